"""`sassgate freeze`."""

from typing import Annotated

import typer

from conformance.cli.common import FAILED, Json, print_json


def freeze(
    check: Annotated[bool, typer.Option("--check", help="Only show the differences.")] = False,
    as_json: Json = False,
) -> None:
    """Accept the named kernels as they build now, and show how they changed."""
    from reference_kernels import freezing

    changes = freezing.freeze(write=not check)
    differences, kernels = changes.differences, changes.kernels
    if as_json:
        written = bool(differences) and not check
        print_json({"kernels": kernels, "changes": differences, "written": written})
    elif differences:
        print(*differences.values(), sep="\n\n")
        state, files = "differ from" if check else "rewritten in", map(str, changes.files)
        print(f"\n{len(differences)} of {kernels} {state} {' and '.join(files)}")
    else:
        print(f"all {kernels} kernels match their frozen digests")
    raise typer.Exit(FAILED if differences and check else 0)

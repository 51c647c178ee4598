"""`sassgate freeze`."""

from contextlib import closing
from typing import Annotated

import typer

from conformance.cli.common import FAILED, Command, Json, Module, print_json, show


def freeze(
    check: Annotated[bool, typer.Option("--check", help="Only show the differences.")] = False,
    module: Module = None,
    command: Command = None,
    as_json: Json = False,
) -> None:
    """Accept the named kernels as they build now, and show how they changed."""
    from conformance.subjects.implementations import freezing
    from conformance.subjects.implementations.outside import load_implementation

    with closing(load_implementation(module, command)) as implementation:
        changes = freezing.freeze(implementation, write=not check)
    differences, kernels = changes.differences, changes.kernels
    if as_json:
        written = bool(differences) and not check
        print_json({"kernels": kernels, "changes": differences, "written": written})
    elif differences:
        show("\n\n".join(differences.values()))
        state, files = "differ from" if check else "rewritten in", map(str, changes.files)
        show(f"\n{len(differences)} of {kernels} {state} {' and '.join(files)}")
    else:
        print(f"all {kernels} kernels match their frozen digests")
    raise typer.Exit(FAILED if differences and check else 0)

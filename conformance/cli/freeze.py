"""`sassgate freeze`."""

from typing import Annotated

import typer

from conformance.cli.common import FAILED, Json, print_json


def freeze(
    check: Annotated[bool, typer.Option("--check", help="Only show the differences.")] = False,
    as_json: Json = False,
) -> None:
    """Accept the named kernels as they build now, and show how they changed."""
    from reference_kernels import frozen
    from reference_kernels.catalogue import CATALOGUE

    built = {name: entry.build().image for name, entry in CATALOGUE.items()}
    stored = frozen.load() if frozen.PATH.exists() else {}
    compared = {name: frozen.difference(name, image, stored) for name, image in built.items()}
    changes = {name: difference for name, difference in compared.items() if difference}
    changes |= {name: f"{name} is no longer a named kernel" for name in stored if name not in built}
    if changes and not check:
        frozen.save(built)
    if as_json:
        print_json(
            {"kernels": len(built), "changes": changes, "written": bool(changes) and not check}
        )
    elif changes:
        print(*changes.values(), sep="\n\n")
        state = "differ from" if check else "rewritten in"
        print(f"\n{len(changes)} of {len(built)} {state} {frozen.PATH}")
    else:
        print(f"all {len(built)} kernels match their frozen digests")
    raise typer.Exit(FAILED if changes and check else 0)

"""`sassgate replay`."""

from pathlib import Path
from typing import Annotated

import typer

from conformance.cli.common import OUTCOMES, Allow, Device, Json, exit_status, print_json, show
from encoder.errors import BadInput


def replay(
    saved: Annotated[Path, typer.Argument(help="A file from sassgate-out/failures.")],
    device: Device = "emulator",
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Run today's reference kernel, not the saved bytes.")
    ] = False,
    allow: Allow = None,
    as_json: Json = False,
) -> None:
    """Run a saved failure again."""
    from conformance import KernelFault, WrongAnswer, verify
    from conformance.judge.cases import Case, reference_for

    case = Case.load(saved)
    if rebuild:
        case.require_reference(saved)
    kernel = reference_for(case.kernel) if rebuild else case.kernel
    try:
        verify(kernel, *case.arguments, device=device, allow=allow or ())
        failure, status = None, 0
    except (KernelFault, WrongAnswer) as error:
        failure, status = str(error), exit_status(error)
    except ValueError as error:
        raise BadInput(f"{saved} cannot be replayed: {error}") from error
    if as_json:
        print_json(
            {"kernel": kernel.name, "device": device, "failure": failure, "saved": case.failure}
        )
    else:
        show(f"{OUTCOMES[status].upper()} on the {device}: {kernel!r}")
        show(failure or f"When it was saved: {case.failure}")
    raise typer.Exit(status)

"""`sassgate replay`."""

from pathlib import Path
from typing import Annotated

import typer

from conformance.cli.common import Allow, Device, Json, exit_with, print_json, show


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
    from conformance.judge.replaying import replay_file

    found = replay_file(saved, device=device, rebuild=rebuild, allow=allow or ())
    failure = str(found.failure) if found.failure else None
    if as_json:
        print_json(
            {
                "kernel": found.kernel.name,
                "device": device,
                "failure": failure,
                "saved": found.saved_message,
            }
        )
    else:
        show(f"{found.outcome.upper()} on the {device}: {found.kernel!r}")
        show(failure or f"When it was saved: {found.saved_message}")
    exit_with(found.outcome)

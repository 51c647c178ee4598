"""`sassgate replay`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from conformance.cli.common import (
    Allow,
    Command,
    Device,
    Json,
    Module,
    Strict,
    exit_with,
    print_json,
    show,
)

if TYPE_CHECKING:
    from conformance.subjects.implementations.implementation import Implementation


def replay(
    saved: Annotated[
        Path, typer.Argument(help="A file from sassgate-out/failures, or a hardware record.")
    ],
    device: Device = "emulator",
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Run today's reference kernel, not the saved bytes.")
    ] = False,
    allow: Allow = None,
    strict: Strict = False,
    module: Module = None,
    command: Command = None,
    as_json: Json = False,
) -> None:
    """Run a saved failure again: its saved bytes, or what an implementation builds today.

    Of a hardware record, hold the emulator to what its GPU gave for each compiled kernel.
    """
    from conformance.judge.failures import facts_of, warning_text
    from conformance.judge.replaying import replay_file
    from conformance.subjects.implementations.outside import load_implementation
    from encoder.errors import BadInput
    from reports.hardware import HardwareRecord

    if saved.suffix == ".json" and HardwareRecord.is_at(saved):
        if device != "emulator" or rebuild or allow or strict or module or command:
            raise BadInput("a hardware record is replayed on the emulator, and takes only --json")
        _replay_record(saved, as_json=as_json)
    with closing(load_implementation(module, command)) as implementation:
        if saved.suffix == ".json":
            _replay_check(saved, implementation, as_json=as_json)
        anew = implementation if rebuild or module or command else None
        found = replay_file(saved, device=device, rebuild=anew, allow=allow or (), strict=strict)
    failure = str(found.failure) if found.failure else None
    if as_json:
        print_json(
            {
                "kernel": found.kernel.name,
                "device": device,
                "failure": failure,
                "saved": found.saved_message,
                "warnings": [*map(facts_of, found.warnings)],
            }
        )
    else:
        show(f"{found.outcome.upper()} on the {device}: {found.kernel!r}")
        show(
            failure or f"When it was saved: {found.saved_message}",
            *map(warning_text, found.warnings),
        )
    exit_with(found.outcome)


def _replay_record(saved: Path, *, as_json: bool) -> None:
    from conformance.hardware.comparing import replayed
    from reports.hardware import HardwareRecord
    from reports.results import describe_machine, worst
    from reports.views.terminal import comparisons_summary

    record = HardwareRecord.load(saved)
    found, machine = replayed(record), describe_machine(record.gpu)
    outcome = worst(each.outcome for each in found)
    if as_json:
        kernels = {
            each.title: {"outcome": each.outcome, "detail": each.detail, "excuses": each.excuses}
            for each in found
        }
        print_json({"outcome": outcome, "recorded_on": machine, "kernels": kernels})
    else:
        show(comparisons_summary(found) if found else "it holds no compiled kernel")
        show(f"{outcome.upper()}: {saved}, recorded on {machine}")
    exit_with(outcome)


def _replay_check(saved: Path, implementation: "Implementation", *, as_json: bool) -> None:
    from conformance.suite.harness import pins

    outcome, reason = pins.outcome_of(pins.load(saved, implementation))
    if as_json:
        print_json({"outcome": outcome, "failure": reason or None})
    else:
        show(f"{outcome.upper()}: {saved}", *filter(None, [reason]))
    exit_with("not run" if outcome == "not offered" else outcome)

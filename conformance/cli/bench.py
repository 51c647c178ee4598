"""`sassgate bench`."""

from contextlib import closing
from typing import Annotated, Literal

import typer

from conformance.cli.common import (
    BASELINES,
    OUT,
    BaselinesFile,
    Command,
    HistoryFile,
    Json,
    Module,
    Out,
    Pin,
    complain,
    exit_with,
    stderr_log,
)


def bench(
    select: Annotated[
        str, typer.Option("--select", "-k", help="Only cases that contain this.")
    ] = "",
    device: Annotated[
        Literal["gpu", "gpu-ptx", "emulator"],
        typer.Option(help="The bytes, the PTX, or sassgate's own tools on the CPU."),
    ] = "gpu",
    rounds: Annotated[int, typer.Option(min=10, help="Samples of each case and each peer.")] = 30,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Time the tuned product's tilings instead.")
    ] = False,
    baselines: BaselinesFile = BASELINES,
    pin: Pin = False,
    gate: Annotated[bool, typer.Option(help="With --no-gate, only a wrong answer fails.")] = True,
    seconds: Annotated[float | None, typer.Option(help="Start no case after this long.")] = None,
    module: Module = None,
    command: Command = None,
    history: HistoryFile = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Time each case against its peers, add it to the history, and hold it to its baseline."""
    from conformance.bench.running import BenchOptions, run_benchmarks
    from conformance.judge.recording import ResultsFolder
    from conformance.subjects.implementations.outside import load_implementation
    from reports.views.terminal import sweep_summary, timings_summary

    options = BenchOptions(
        baselines=baselines,
        device=device,
        select=select,
        rounds=rounds,
        sweep=sweep,
        pin=pin,
        gate=gate,
        seconds=seconds,
        history=history,
        implementation=load_implementation(module, command),
    )
    with closing(options.implementation):
        timings, outcome = run_benchmarks(options, ResultsFolder(out, complain), stderr_log())
    summary = sweep_summary if sweep else timings_summary
    print(timings.to_json() if as_json else summary(timings))
    exit_with(outcome)

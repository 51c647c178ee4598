"""`sassgate bench`."""

import sys
import time
from functools import partial
from typing import Annotated, Literal

import typer

from conformance.cli.common import BASELINES, OUT, BaselinesFile, HistoryFile, Json, Out, Pin


def bench(
    select: Annotated[
        str, typer.Option("--select", "-k", help="Only cases that contain this.")
    ] = "",
    device: Annotated[
        Literal["gpu", "gpu-ptx", "emulator"],
        typer.Option(help="Our bytes, the PTX, or sassgate's own tools on the CPU."),
    ] = "gpu",
    rounds: Annotated[int, typer.Option(min=10, help="Samples of each case and each peer.")] = 30,
    baselines: BaselinesFile = BASELINES,
    pin: Pin = False,
    gate: Annotated[bool, typer.Option(help="With --no-gate, only a wrong answer fails.")] = True,
    seconds: Annotated[float | None, typer.Option(help="Start no case after this long.")] = None,
    history: HistoryFile = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Time each case against its peers, add it to the history, and hold it to its baseline."""
    from conformance import KernelFault, WrongAnswer
    from conformance.gpu import timing as gpu
    from conformance.gpu.device import open_gpu
    from conformance.gpu.errors import GpuUnavailable
    from conformance.tracking import cpu
    from conformance.tracking.recording import record
    from reports.history import HISTORY_FILE
    from reports.perf import TIMINGS_FILE, Baselines, Timings, Verdict
    from reports.results import EXIT_STATUS
    from reports.terminal import timings_summary

    known = [*cpu.CASES] if device == "emulator" else [*gpu.CASES]
    measure = partial(cpu.measure) if device == "emulator" else partial(gpu.measure, device=device)
    if not (cases := [case for case in known if select in case]):
        raise ValueError(f"no case contains {select!r}; the cases are {', '.join(known)}")
    pinned, run, started = Baselines.at(baselines), Timings([], {}), time.monotonic()
    if device != "emulator":
        open_gpu()
    for case in cases:
        print(f"timing {case}", file=sys.stderr)
        try:
            if seconds is not None and time.monotonic() - started > seconds:
                raise GpuUnavailable("the time for this run was up")
            timing = record(measure(case, rounds=rounds), history or out / HISTORY_FILE)
        except (KernelFault, WrongAnswer) as error:
            run.verdicts[case] = Verdict("fail", f"not timed, since it is wrong: {error}")
        except GpuUnavailable as error:
            run.verdicts[case] = Verdict("inconclusive", f"not timed: {error}")
        else:
            run.timings.append(timing)
            run.verdicts[timing.label] = pinned.pin(timing) if pin else pinned.judge(timing)
            if run.verdicts[timing.label].outcome == "pinned":
                pinned.save(baselines)
        run.save(out / TIMINGS_FILE)
    print(run.to_json() if as_json else timings_summary(run))
    raise typer.Exit(EXIT_STATUS[run.outcome] if gate or len(run.timings) < len(cases) else 0)

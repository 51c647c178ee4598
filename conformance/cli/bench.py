"""`sassgate bench`."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import typer

from conformance.cli.common import BASELINES, OUT, BaselinesFile, HistoryFile, Json, Out, Pin

_SWEEP_SECONDS = 280
_CPU_RETRIES = 3


def bench(
    select: Annotated[
        str, typer.Option("--select", "-k", help="Only cases that contain this.")
    ] = "",
    device: Annotated[
        Literal["gpu", "gpu-ptx", "emulator"],
        typer.Option(help="Our bytes, the PTX, or sassgate's own tools on the CPU."),
    ] = "gpu",
    rounds: Annotated[int, typer.Option(min=10, help="Samples of each case and each peer.")] = 30,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Time the tuned product's tilings instead.")
    ] = False,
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
    from conformance.gpu.sweep import sweep_cases
    from conformance.tracking import cpu
    from conformance.tracking.recording import record
    from reports.history import HISTORY_FILE
    from reports.perf import NOISY, TIMINGS_FILE, Baselines, Timing, Timings, Verdict
    from reports.results import EXIT_STATUS
    from reports.terminal import sweep_summary, timings_summary

    known: dict[str, Callable[[int], Timing]]
    if device == "emulator":
        if sweep:
            raise ValueError("--sweep needs a GPU")
        known = {case: partial(cpu.measure, case) for case in cpu.CASES}
    elif sweep:
        known, seconds, gate = sweep_cases(device), seconds or _SWEEP_SECONDS, False
    else:
        known = {case: partial(gpu.measure, case, device) for case in gpu.CASES}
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
            timing = known[case](rounds)
            # A CPU's state drifts, so a baseline should see more of it, and noise may pass.
            for _ in range(_CPU_RETRIES if device == "emulator" and gate else 0):
                if pin or pinned.judge(timing).reason.startswith(NOISY):
                    timing = timing.extended(known[case](rounds))
            # A sweep's cases have no baselines, and would only clutter the history.
            timing = timing if sweep else record(timing, history or out / HISTORY_FILE)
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
    print(run.to_json() if as_json else (sweep_summary if sweep else timings_summary)(run))
    raise typer.Exit(EXIT_STATUS[run.outcome] if gate or len(run.timings) < len(cases) else 0)

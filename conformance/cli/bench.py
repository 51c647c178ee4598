"""`sassgate bench`."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import typer

from conformance.cli.common import BASELINES, OUT, BaselinesFile, HistoryFile, Json, Out, Pin
from encoder.errors import BadInput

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
    from conformance.bench import cpu, gpu
    from conformance.bench.recording import label_of, stamped, timing_or_verdict
    from conformance.bench.sweep import sweep_cases
    from conformance.cli.recording import best_effort
    from conformance.gpu.device import open_gpu
    from conformance.gpu.errors import GpuUnavailable
    from reports.history import HISTORY_FILE, append
    from reports.perf import TIMINGS_FILE, Baselines, Timing, Timings, Verdict
    from reports.results import EXIT_STATUS
    from reports.runs import RunFile
    from reports.views.terminal import sweep_summary, timings_summary

    known: dict[str, Callable[[int], Timing]]
    if device == "emulator":
        if sweep:
            raise BadInput("--sweep needs a GPU")
        known = {case: partial(cpu.measure, case) for case in cpu.CASES}
    elif sweep:
        known, seconds, gate = sweep_cases(device), seconds or _SWEEP_SECONDS, False
    else:
        known = {case: partial(gpu.measure, case, device) for case in gpu.CASES}
    if not (cases := [case for case in known if select in case]):
        raise BadInput(f"no case contains {select!r}; the cases are {', '.join(known)}")
    pinned, run, started = Baselines.at(baselines), Timings([], {}), time.monotonic()
    if device != "emulator":
        open_gpu()
    slots = {case: RunFile(out, "bench", label_of(case, device)) for case in cases}
    with best_effort("the result"):
        for slot in slots.values():
            slot.start()

    def measure(case: str) -> Timing:
        if seconds is not None and time.monotonic() - started > seconds:
            raise GpuUnavailable("the time for this run was up")
        timing = known[case](rounds)
        # A CPU's state drifts, so a baseline should see more of it, and noise may pass.
        for _ in range(_CPU_RETRIES if device == "emulator" and gate else 0):
            if pin or pinned.is_too_noisy(timing):
                timing = timing.extended(known[case](rounds))
        return stamped(timing)

    def judge(timing: Timing) -> Verdict:
        if not pin:
            return pinned.judge(timing)
        with Baselines.changing(baselines) as current:
            return current.pin(timing)

    for case in cases:
        print(f"timing {case}", file=sys.stderr)
        began, found = time.monotonic(), timing_or_verdict(partial(measure, case))
        timed = isinstance(found, Timing)
        if isinstance(found, Timing):
            run.timings.append(found)
            if not sweep:  # Its cases have no baselines, and would only clutter the history.
                with best_effort("the timing"):
                    append(history or out / HISTORY_FILE, found)
            found = judge(found)
        run.verdicts[label_of(case, device)] = found
        with best_effort("the result"):
            outcome = found.as_outcome if gate or not timed else "passed"
            slots[case].finish(outcome, time.monotonic() - began, found.reason, timed=timed)
            run.save(out / TIMINGS_FILE)
    print(run.to_json() if as_json else (sweep_summary if sweep else timings_summary)(run))
    raise typer.Exit(EXIT_STATUS[run.outcome] if gate or len(run.timings) < len(cases) else 0)

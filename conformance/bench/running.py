"""One run of the benchmarks: time each case, add it to the history, and judge or pin it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from conformance.bench import cpu, gpu
from conformance.bench.recording import label_of, offered, stamped, timing_or_verdict
from conformance.bench.sweep import sweep_cases
from conformance.gpu.device import open_gpu
from conformance.judge.recording import ResultsFolder
from conformance.subjects.implementations.errors import NotOffered
from conformance.subjects.implementations.implementation import (
    Implementation,
    ReferenceImplementation,
)
from encoder.errors import BadInput
from reports import history
from reports.perf import TIMINGS_FILE, Baselines, Timing, Timings, Verdict
from reports.results import Outcome
from reports.runs import RunFile

Measure = Callable[[int], Timing]
"""Times one case for that many rounds."""

_SWEEP_SECONDS = 280
_CPU_RETRIES = 3


@dataclass(frozen=True, kw_only=True)
class BenchOptions:
    """What to time, and what to do with the timings. These are the flags of `sassgate bench`."""

    baselines: Path
    device: str = "gpu"
    select: str = ""
    rounds: int = 30
    sweep: bool = False
    pin: bool = False
    gate: bool = True
    seconds: float | None = None
    history: Path | None = None
    implementation: Implementation = field(default_factory=ReferenceImplementation)

    @property
    def on_cpu(self) -> bool:
        return self.device == "emulator"

    @property
    def gates_speed(self) -> bool:
        return self.gate and not self.sweep

    @property
    def time_limit(self) -> float:
        if self.sweep:
            return self.seconds or _SWEEP_SECONDS
        return math.inf if self.seconds is None else self.seconds


class BenchResult(NamedTuple):
    timings: Timings
    outcome: Outcome


def run_benchmarks(
    options: BenchOptions, folder: ResultsFolder, say: Callable[[str], None]
) -> BenchResult:
    """Times the selected cases in turn. What is known is saved after each."""
    cases = select_cases(options)
    pinned, deadline = Baselines.at(options.baselines), time.monotonic() + options.time_limit
    if not options.on_cpu:
        open_gpu()
    labels = {case: label_of(case, options.device, options.implementation) for case in cases}
    files = {case: RunFile(folder.path, "bench", label) for case, label in labels.items()}
    with folder.best_effort("the result"):
        for file in files.values():
            file.start()

    run = Timings([], {})
    for case, measure in cases.items():
        say(f"timing {case}")
        began = time.monotonic()
        found: Timing | Verdict
        if began > deadline:
            found = Verdict("inconclusive", "not timed: the time for this run was up")
        else:
            found = timing_or_verdict(partial(time_case, measure, options, pinned))
        timed = isinstance(found, Timing)
        if isinstance(found, Timing):
            run.timings.append(found)
            _add_to_history(found, options, folder)
            found = _pin(found, options.baselines) if options.pin else pinned.judge(found)
        run.verdicts[labels[case]] = found
        outcome = "passed" if timed and not options.gates_speed else found.as_outcome
        with folder.best_effort("the result"):
            files[case].finish(outcome, time.monotonic() - began, found.reason, timed=timed)
            run.save(folder.path / TIMINGS_FILE)

    all_timed = len(run.timings) == len(cases)
    return BenchResult(run, "passed" if all_timed and not options.gates_speed else run.outcome)


def select_cases(options: BenchOptions) -> dict[str, Measure]:
    known: dict[str, Measure]
    if options.on_cpu and options.sweep:
        raise BadInput("--sweep needs a GPU")
    implementation = options.implementation
    if options.sweep and not implementation.is_reference:
        raise BadInput("--sweep times the tilings of the reference kernels alone")
    if options.on_cpu and not implementation.is_reference:
        cases = offered(cpu.EMULATED, implementation)
        known = {case: partial(cpu.measure_outside, implementation, case) for case in cases}
    elif options.on_cpu:
        known = {case: partial(cpu.measure, case) for case in cpu.CASES}
    elif options.sweep:
        known = sweep_cases(options.device)
    else:
        cases = offered(gpu.CASES, implementation)
        known = {case: partial(gpu.measure, implementation, case, options.device) for case in cases}
    if not known:
        raise NotOffered(f"{implementation.name} builds none of the benchmarks' cases")
    selected = {case: measure for case, measure in known.items() if options.select in case}
    if not selected:
        raise BadInput(f"no case contains {options.select!r}; the cases are {', '.join(known)}")
    return selected


def time_case(measure: Measure, options: BenchOptions, pinned: Baselines) -> Timing:
    """Times one case. On a CPU it adds rounds for a baseline, or while noise hides the verdict.

    A CPU's state drifts, so a baseline should see more of it, and noise may pass.
    """
    timing = measure(options.rounds)
    if options.on_cpu and options.gates_speed:
        for _ in range(_CPU_RETRIES):
            if not (options.pin or pinned.is_too_noisy(timing)):
                break
            timing = timing.extended(measure(options.rounds))
    return stamped(timing)


def _add_to_history(timing: Timing, options: BenchOptions, folder: ResultsFolder) -> None:
    if not options.sweep:  # Its cases have no baselines, and would only clutter the history.
        with folder.best_effort("the timing"):
            history.append(options.history or folder.path / history.HISTORY_FILE, timing)


def _pin(timing: Timing, baselines: Path) -> Verdict:
    with Baselines.changing(baselines) as current:
        return current.pin(timing)

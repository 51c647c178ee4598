"""Attempting a launch until the checks have learned all that they need."""

from dataclasses import dataclass

from conformance.emulator import roles
from conformance.emulator.checks.lessons import Lessons, Restart
from conformance.emulator.checks.races import RaceFound
from conformance.emulator.checks.traffic import Samples
from conformance.emulator.core.attempt import Attempt
from conformance.emulator.core.launch import Launch
from conformance.emulator.core.scheduler import BlockScheduler
from conformance.emulator.counts import Counts
from conformance.emulator.memory.layout import Reach
from conformance.fault import KernelFault


@dataclass(frozen=True)
class Outcome:
    thread_instructions: int
    reach: dict[str, Reach]
    samples: Samples
    is_contended: bool
    warnings: tuple[KernelFault, ...]
    printed: str
    counts: Counts


class _ProgressReport:
    """It never goes back, though an attempt does."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._most = -1

    def __call__(self, finished: int) -> None:
        if self._launch.progress and self._most < finished < self._launch.block_count:
            self._most = finished
            self._launch.progress(finished, self._launch.block_count)


def run_launch(launch: Launch) -> Outcome:
    lessons, report = Lessons(is_curious=launch.finds_all), _ProgressReport(launch)
    unexplained: KernelFault | None = None
    report(0)
    while True:
        lessons.first_news = None
        attempt = Attempt(launch, lessons)
        scheduler = BlockScheduler(attempt, report)
        try:
            scheduler.run()
            if lessons.first_news is None:
                if unexplained or attempt.findings.faults:
                    raise unexplained or attempt.findings.faults[0]
                return _outcome_of(attempt)
        except Restart:
            pass
        except RaceFound as found:
            if lessons.first_news is None:
                fault = attempt.access_faults.of_race(found.race)
                if unexplained or not any(role & roles.OBSERVES for role in launch.program.roles):
                    raise _final(fault, attempt, scheduler) from None
                unexplained, lessons.is_curious, lessons.racing_loads = fault, True, {}
        except KernelFault as fault:
            if lessons.first_news is None:
                raise _final(unexplained or fault, attempt, scheduler) from None
        finally:
            allocator = attempt.allocator
            attempt.close()
        allocator.restore()


def _printed(attempt: Attempt) -> str:
    return attempt.driver.printed.decode(errors="replace")


def _outcome_of(attempt: Attempt) -> Outcome:
    machine = attempt.machine
    attempt.remember_writes()
    return Outcome(
        machine.thread_instructions,
        attempt.reach(),
        Samples(attempt.allocator.samples),
        bool(machine.is_contended or attempt.lessons.watched or not attempt.launch.checks),
        attempt.findings.warnings,
        _printed(attempt),
        attempt.counts(),
    )


def _final(last: KernelFault, attempt: Attempt, scheduler: BlockScheduler) -> KernelFault:
    """The launch's first fault, with all else that it found."""
    faults, warnings, printed = (
        attempt.findings.faults,
        attempt.findings.warnings,
        _printed(attempt),
    )
    if last not in faults and not scheduler.has_dropped_blocks:
        faults.append(last)
    scheduler.catch_up_with_trace()
    first = faults[0]
    first.others, first.warnings, first.printed = faults[1:], warnings, printed
    return first

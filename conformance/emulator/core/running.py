"""Attempting a launch until the checks have learned all that they need."""

from dataclasses import dataclass

from conformance.emulator import roles
from conformance.emulator.checks.lessons import Lessons, Restart
from conformance.emulator.checks.races import RaceFound
from conformance.emulator.checks.traffic import Samples
from conformance.emulator.core.attempt import Attempt
from conformance.emulator.core.launch import Launch
from conformance.emulator.core.scheduler import BlockScheduler
from conformance.emulator.memory.layout import Reach
from conformance.fault import KernelFault


@dataclass(frozen=True)
class Outcome:
    thread_instructions: int
    reach: dict[str, Reach]
    samples: Samples
    is_contended: bool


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
    lessons, report = Lessons(), _ProgressReport(launch)
    unexplained: KernelFault | None = None
    report(0)
    while True:
        lessons.first_news = None
        attempt = Attempt(launch, lessons)
        scheduler = BlockScheduler(attempt, report)
        try:
            scheduler.run()
            if lessons.first_news is None:
                if unexplained:
                    raise unexplained
                samples = Samples(attempt.allocator.samples)
                machine = attempt.machine
                is_contended = bool(machine.is_contended or lessons.watched or not launch.checks)
                return Outcome(machine.thread_instructions, attempt.reach(), samples, is_contended)
        except Restart:
            pass
        except RaceFound as found:
            if lessons.first_news is None:
                fault = attempt.faults.of_race(found.race)
                if unexplained or not any(role & roles.OBSERVES for role in launch.program.roles):
                    scheduler.catch_up_with_trace()
                    raise fault from None
                unexplained, lessons.is_curious, lessons.racing_loads = fault, True, {}
        except KernelFault as fault:
            if lessons.first_news is None:
                scheduler.catch_up_with_trace()
                raise unexplained or fault from None
        finally:
            allocator = attempt.allocator
            attempt.close()
        allocator.restore()

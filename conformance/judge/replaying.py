"""Running a saved failure again."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from conformance.fault import KernelFault
from conformance.judge.cases import Case
from conformance.judge.failures import outcome_of
from conformance.judge.verification import WrongAnswer, verify
from conformance.subjects.implementations.implementation import Implementation
from encoder.errors import BadInput
from reference_kernels import Kernel
from reports.results import Outcome


@dataclass(frozen=True)
class Replayed:
    """The kernel that ran, how it failed now if it did, and what was said when it was saved."""

    kernel: Kernel
    failure: KernelFault | WrongAnswer | None
    saved_message: str
    warnings: tuple[KernelFault, ...] = ()

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.failure)


def replay_file(
    saved: Path,
    *,
    device: str = "emulator",
    rebuild: Implementation | None = None,
    allow: Collection[str] = (),
    strict: bool = False,
) -> Replayed:
    """Runs a saved failure again: its own bytes, or the kernel that `rebuild` gives today."""
    case = Case.load(saved)
    kernel = case.rebuilt_by(rebuild, saved) if rebuild else case.kernel
    schedule = case.schedule if device == "emulator" else None
    try:
        verified = verify(
            kernel, *case.arguments, device=device, allow=allow, strict=strict, schedule=schedule
        )
    except (KernelFault, WrongAnswer) as failure:
        return Replayed(kernel, failure, case.failure)
    except BadInput as error:
        raise BadInput(f"{saved} cannot be replayed: {error}") from error
    return Replayed(kernel, None, case.failure, verified.warnings)

"""How to ask any implementation for a kernel again. Saved failures hold this."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from encoder.arch import ARCHS
from encoder.errors import BadInput

if TYPE_CHECKING:
    from reference_kernels.catalogue import Build


@dataclass(frozen=True)
class BuildRecipe:
    """A subject and its builder's options. `arch` is what the kernel was then lowered to."""

    subject: str
    options: dict[str, Any]
    arch: str = ""

    @property
    def build(self) -> "Build":
        from reference_kernels.catalogue import SUBJECTS  # It loads every family.

        if self.subject not in SUBJECTS:
            raise BadInput(f"no family has the subject {self.subject!r}")
        return SUBJECTS[self.subject].at(**self.options)

    def validate(self) -> None:
        build, specification = self.build, self.build.family.specification
        needed = specification.positional if specification else ()
        if not build.is_specified or not {*needed} <= {*build.arguments}:
            raise BadInput(f"{self.subject} cannot be built from the options {[*self.options]}")
        if self.arch not in ("", *ARCHS):
            raise BadInput(f"nothing is lowered to {self.arch!r}")

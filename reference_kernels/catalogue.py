"""The builds that the families list, gathered by what they are for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from reference_kernels.families import families
from reference_kernels.frozen import NotFrozen
from reference_kernels.model.family import Family, Member, Options
from reference_kernels.model.kernel import Kernel


@dataclass(frozen=True)
class Build:
    """A call of a family's builder for one member. Calling it adds any further options."""

    family: Family
    member: Member
    options: Options = field(default_factory=dict)

    @property
    def subject(self) -> str:
        """The row of a report that the kernel counts toward."""
        return self.member.name

    @property
    def arguments(self) -> Options:
        """All that the builder is called with."""
        return {**self.member.options, **self.options}

    @property
    def is_specified(self) -> bool:
        """Whether anyone's implementation can be asked for it."""
        if not (specification := self.family.specification):
            return False
        return {*self.arguments} <= {*specification.positional, *specification.keywords}

    def at(self, **more: object) -> "Build":
        return replace(self, options={**self.options, **more})

    def __call__(self, **more: object) -> Kernel:
        return self.family.build(**self.at(**more).arguments)


def _subjects() -> dict[str, Build]:
    builds = [Build(family, member) for family in families() for member in family.members]
    return {each.subject: each for each in sorted(builds, key=lambda each: each.member.tuned)}


SUBJECTS = _subjects()
"""Each member's builder, which still needs its sizes. The tuned ones come last."""


def _gathered(listed: Callable[[Member], Mapping[str, Options]]) -> dict[str, Build]:
    return {
        name: replace(build, options=options)
        for build in SUBJECTS.values()
        for name, options in listed(build.member).items()
    }


SMALL = _gathered(lambda member: {member.name: member.small})
NAMED = _gathered(lambda member: member.named)
TIMED = _gathered(lambda member: member.timed)
COUNTED = _gathered(lambda member: {} if member.counted is None else {member.name: member.counted})


@cache
def named_kernel(name: str) -> Kernel:
    """The kernel as it builds today, even if its builder objects that it has changed."""
    try:
        return NAMED[name]()
    except NotFrozen as refusal:
        return refusal.kernel

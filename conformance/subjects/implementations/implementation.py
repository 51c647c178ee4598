"""What every gate reaches its subject through, and the reference kernels as one such subject."""

import shlex
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from conformance.gpu.device import Controls, Gpu
from conformance.gpu.errors import GpuUnavailable
from conformance.subjects.implementations.calls import LOWER, known_functions
from conformance.subjects.implementations.errors import Declined, ImplementationFailed, NotOffered
from conformance.subjects.implementations.recipe import BuildRecipe
from encoder import EncodingError
from encoder.lowering import is_lowerable, lower
from reference_kernels import Kernel, Refused
from reference_kernels.catalogue import COUNTED, NAMED, SMALL, SUBJECTS, Build, named_kernel
from reference_kernels.model.family import Family


@dataclass
class CallLog:
    """What an implementation was asked during one gate. The counts are by function."""

    built: Counter[str] = field(default_factory=Counter)
    refused: Counter[str] = field(default_factory=Counter)
    controls: set[Controls] = field(default_factory=set)
    recipe: BuildRecipe | None = None
    """That of the last kernel."""
    lines: dict[str, str] = field(default_factory=dict)
    """By function, a line that repeats its last call."""

    @property
    def function(self) -> str:
        """The function that the gate is about: a builder only if there was no other."""
        called = [*self.built, *self.refused]
        return min(called, key=lambda name: name.startswith("build"), default="")

    @contextmanager
    def counting(self, function: str) -> Iterator[None]:
        __tracebackhide__ = True
        try:
            yield
        except Declined:
            self.count(function, built=False)
            raise
        self.count(function, built=True)

    def count(self, function: str, *, built: bool) -> None:
        (self.built if built else self.refused)[function] += 1


class Implementation(ABC):
    """Builds, admits and lowers.

    A method raises Declined for a refusal that is allowed, and NotOffered for what it lacks.
    """

    name = ""
    """Empty for the reference kernels."""
    option = "implementation"
    """The command line's option that takes `name`."""
    offered: frozenset[str]
    programs: frozenset[str]
    """The subjects for which it claims the specification's program, and not only the contract."""

    def __init__(self) -> None:
        self.log = CallLog()
        self.gpu: Gpu | None = None
        """If set, `build` returns what should run on this GPU."""

    def __repr__(self) -> str:
        return f"<{self.name or 'reference_kernels'}>"

    @property
    def is_reference(self) -> bool:
        return not self.name

    def command(self, subcommand: str) -> str:
        """The line that runs one of sassgate's commands on it."""
        naming = [] if self.is_reference else [f"--{self.option}", self.name]
        return shlex.join(["sassgate", subcommand, *naming])

    def require(self, function: str) -> None:
        if function not in self.offered:
            raise NotOffered(f"it has no {function}")

    def require_program(self, subject: str) -> None:
        builder = SUBJECTS[subject].family.build.__name__
        self.require(builder)
        if subject not in self.programs:
            raise NotOffered(f"{builder} returned no bytes, so it claims only the contract")

    def builds(self, family: Family) -> bool:
        return family.build.__name__ in self.offered

    def can_be_asked(self, build: Build) -> bool:
        return self.is_reference or (build.is_specified and self.builds(build.family))

    def build(self, what: Build | str, **options: object) -> Kernel:
        """The kernel of a safe build, or of a subject with these options."""
        __tracebackhide__ = True
        build = _build_of(what, options)
        try:
            kernel = self.attempt(build)
        except Declined as refusal:
            if build.subject not in self.programs:
                raise
            raise ImplementationFailed(f"it refuses a size that is safe: {refusal}") from refusal
        return self.for_gpu(kernel, self.gpu) if self.gpu else kernel

    def program(self, what: Build | str, **options: object) -> Kernel:
        """As `build`, for a gate that holds only for the specification's own program."""
        __tracebackhide__ = True
        build = _build_of(what, options)
        self.require_program(build.subject)
        return self.build(build)

    def attempt(self, what: Build | str, **options: object) -> Kernel:
        """As `build`, for a size that may be refused."""
        __tracebackhide__ = True
        build = _build_of(what, options)
        self.log.recipe = BuildRecipe(build.subject, {**build.options})
        with self.log.counting(build.family.build.__name__):
            return self._kernel(build)

    def refusal_of(self, what: Build | str, **options: object) -> str | None:
        """Why the builder refuses, or None if it builds. What it builds need not be launchable."""
        __tracebackhide__ = True
        build = _build_of(what, options)
        try:
            with self.log.counting(build.family.build.__name__):
                self._ask(build)
        except Declined as refusal:
            return str(refusal)
        return None

    def small(self, subject: str, arch: str = "") -> Kernel:
        """The subject's small kernel, or if that is refused, the first larger one that is not."""
        return next(self.each_of(likely_builds(subject), arch))

    def samples(self, subject: str, arch: str = "") -> Iterator[Kernel]:
        """The small kernel, and one that takes every option, so that each instruction counts."""
        yield self.small(subject, arch)
        if plan := SUBJECTS[subject].member.mutation:
            with suppress(Declined):
                yield from self.each_of([SUBJECTS[subject].at(**plan.quick)], arch)

    def each_of(self, builds: Iterable[Build], arch: str = "") -> Iterator[Kernel]:
        """The kernels that are not refused, lowered if there is an `arch`. There must be one."""
        refusals, built = [], False
        for build in builds:
            try:
                kernel = self.lowered(build, arch) if arch else self.build(build)
            except Declined as refusal:
                refusals.append(refusal)
            else:
                built = True
                yield kernel
        if refusals and not built:
            raise refusals[-1]

    def named(self, name: str) -> Kernel:
        __tracebackhide__ = True
        return self.build(NAMED[name])

    def rebuild(self, recipe: BuildRecipe) -> Kernel:
        """A saved failure's kernel. To refuse it is a cure if its size is not safe."""
        if recipe.arch:
            return self.lowered(recipe.build, recipe.arch)
        is_safe = ReferenceImplementation().refusal_of(recipe.build) is None
        return self.build(recipe.build) if is_safe else self.attempt(recipe.build)

    def lowered(self, build: Build, arch: str) -> Kernel:
        """Its lowering of its own kernel, or of the reference one if it builds none."""
        __tracebackhide__ = True
        self.require(LOWER)
        with self.log.counting(LOWER):
            self.log.recipe = BuildRecipe(build.subject, {**build.options})
            return self._lower(self.build(build) if self.builds(build.family) else build(), arch)

    def _lower(self, kernel: Kernel, arch: str) -> Kernel:
        __tracebackhide__ = True
        if not is_lowerable(kernel):
            raise Declined(f"only sm_8x code is lowered, and {kernel.name} is {kernel.arch}")
        assert self.log.recipe
        unlowered, self.log.recipe = self.log.recipe, replace(self.log.recipe, arch=arch)
        try:
            return self._lowered(kernel, arch)
        except Declined:
            self.log.recipe = unlowered
            raise

    def for_gpu(self, kernel: Kernel, gpu: Gpu) -> Kernel:
        """The kernel to run natively. On another architecture, their lowering comes before ours."""
        if gpu.controls_of(kernel, "native") == "derived" and not self.is_reference:
            if LOWER in self.offered:
                with suppress(Declined):
                    kernel = self._lower(kernel, gpu.native_arch)
            try:
                gpu.cubin_for(kernel)
            except EncodingError as error:
                raise GpuUnavailable(f"{gpu.identity.name} cannot run it: {error}") from None
        self.log.controls.add(gpu.controls_of(kernel, "native"))
        return kernel

    @abstractmethod
    def admits(self, build: Build) -> bool:
        """The verdict of the family's admission function."""

    @abstractmethod
    def frozen_file(self, family: Family) -> Path: ...

    def close(self) -> None:  # noqa: B027
        """Ends any process that it started."""

    @abstractmethod
    def _ask(self, build: Build) -> object:
        """What the builder returns."""

    @abstractmethod
    def _kernel(self, build: Build) -> Kernel: ...

    @abstractmethod
    def _lowered(self, kernel: Kernel, arch: str) -> Kernel: ...


class ReferenceImplementation(Implementation):
    def __init__(self) -> None:
        super().__init__()
        builders = (build.family.build.__name__ for build in SUBJECTS.values())
        self.offered = frozenset([*known_functions(), *builders])
        self.programs = frozenset(SUBJECTS)

    def admits(self, build: Build) -> bool:
        specification = build.family.specification
        assert specification
        assert specification.admission
        verdict = bool(specification.admission(**build.arguments))
        self.log.count(specification.admission.__name__, built=verdict)
        return verdict

    def frozen_file(self, family: Family) -> Path:
        return family.frozen_file

    def _ask(self, build: Build) -> Kernel:
        try:
            return build()
        except Refused as refusal:
            raise Declined(str(refusal)) from refusal

    def _kernel(self, build: Build) -> Kernel:
        # A named kernel is built once, and even if its builder objects that it has changed.
        name = next((name for name, each in NAMED.items() if _is_same(each, build)), None)
        return named_kernel(name) if name else self._ask(build)

    def _lowered(self, kernel: Kernel, arch: str) -> Kernel:
        return lower(kernel, arch)


def likely_builds(subject: str) -> list[Build]:
    """The builds that even a builder of few sizes is likely to accept, small ones first."""
    listed = [*SMALL.values(), *COUNTED.values(), *NAMED.values()]
    return [each for each in listed if each.subject == subject]


def _is_same(one: Build, other: Build) -> bool:
    return one.member is other.member and one.options == other.options


def _build_of(what: Build | str, options: dict[str, object]) -> Build:
    return (SUBJECTS[what] if isinstance(what, str) else what).at(**options)

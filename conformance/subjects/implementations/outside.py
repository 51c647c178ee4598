"""Anyone's implementation: what it offers, what it claims, and asking it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from conformance.subjects.implementations.answers import as_code, as_kernel, as_lowered, as_verdict
from conformance.subjects.implementations.calls import LOWER, Call, Generator
from conformance.subjects.implementations.errors import CallTimedOut, Declined, ImplementationFailed
from conformance.subjects.implementations.implementation import (
    Implementation,
    ReferenceImplementation,
    likely_builds,
)
from conformance.subjects.implementations.source import ImplementationSource
from encoder.errors import BadInput
from reference_kernels import Kernel, frozen
from reference_kernels.catalogue import SUBJECTS, Build
from reference_kernels.families import families
from reference_kernels.model.family import Family


def load_implementation(
    module: str | None = None, command: str | None = None, claims: Mapping[str, Any] | None = None
) -> Implementation:
    """The implementation that the options name, or else the reference kernels.

    With the `claims` that another process found, it is asked nothing, and is not yet started.
    """
    if module is not None and command is not None:
        raise BadInput("name the implementation by its module or by its command, and not by both")
    if command is None and module in (None, "reference_kernels"):
        return ReferenceImplementation()
    source = ImplementationSource.of(module or command or "", is_command=module is None)
    implementation = OutsideImplementation(source, claims)
    if claims:
        return implementation
    try:
        frozen.load_if_any(source.frozen_file)  # One message now, and not one for each digest.
        implementation.find_claims()
    except BaseException:
        implementation.close()
        raise
    return implementation


class OutsideImplementation(Implementation):
    def __init__(
        self, source: ImplementationSource, claims: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.source, self.name = source, source.name
        self.option = "implementation-command" if source.is_command else "implementation"
        self._failed: dict[str, str] = {}
        """By call, the failures that are not tried again: hangs, and any before the first gate."""
        self._gave_bytes = False
        if claims:
            self.offered = frozenset(claims["offered"])
            self.programs = frozenset(claims["programs"])
            self._failed |= claims["failed"]

    @property
    def claims(self) -> dict[str, Any]:
        """What `find_claims` found, as JSON's values."""
        found = {"offered": sorted(self.offered), "programs": sorted(self.programs)}
        return found | {"failed": self._failed}

    @cached_property
    def _generator(self) -> Generator:
        return self.source.start()

    def start(self) -> None:
        """Loads it, if that has not been done. Raises BadInput or OSError if it cannot be."""
        self.offered = self._generator.offered

    def find_claims(self) -> None:
        """Asks for one kernel of each subject, to see whether it comes as bytes or as a Kernel.

        A subject that builds nothing claims the program if another of its family does.
        """
        self.start()
        programs: set[str] = set()
        for family in filter(self.builds, families()):
            subjects = [each.name for each in family.members if SUBJECTS[each.name].is_specified]
            kinds = {subject: self._kind_returned(subject) for subject in subjects}
            if bytes in kinds.values():
                programs |= {subject for subject, kind in kinds.items() if kind is not Kernel}
        self.programs = frozenset(programs)

    def _kind_returned(self, subject: str) -> type | None:
        """None if it refuses all. One that only fails is held to the most, so the gates say why."""
        kind: type | None = None
        for build in likely_builds(subject):
            try:
                self._kernel(build)
            except Declined:
                continue
            except CallTimedOut:
                return bytes
            except ImplementationFailed as error:
                if kind is None:  # It may fail only now and then, and that must not be lost.
                    self._failed[str(_call_for(build))] = str(error)
                kind = bytes
            else:
                return bytes if self._gave_bytes else Kernel
        return kind

    def packed(self, *, with_files: bool) -> dict[str, Any]:
        """All that a worker needs, as plain values."""
        source = self.source.packed(self._generator.files() if with_files else None)
        return {"source": source, "claims": self.claims}

    @classmethod
    def unpacked(cls, packed: Mapping[str, Any], scratch: Path) -> "OutsideImplementation":
        return cls(ImplementationSource.unpacked(packed["source"], scratch), packed["claims"])

    def program(self, what: Build | str, **options: object) -> Kernel:
        __tracebackhide__ = True
        kernel = super().program(what, **options)
        if not self._gave_bytes:
            raise Declined("at this size it returns a Kernel, which claims only the contract")
        return kernel

    def admits(self, build: Build) -> bool:
        __tracebackhide__ = True
        assert build.family.specification
        assert build.family.specification.admission
        call = Call.of(build.family.specification.admission.__name__, build)
        try:
            verdict = as_verdict(call, self._answer(call))
        except Declined:
            verdict = False
        self.log.count(call.function, built=verdict)
        return verdict

    def frozen_file(self, family: Family) -> Path:
        return self.source.frozen_file

    def close(self) -> None:
        if "_generator" in vars(self):
            self._generator.close()

    def _ask(self, build: Build) -> bytes | Kernel:
        __tracebackhide__ = True
        call = _call_for(build)
        return as_code(call, self._answer(call))

    def _kernel(self, build: Build) -> Kernel:
        __tracebackhide__ = True
        code = self._ask(build)
        self._gave_bytes = isinstance(code, bytes)
        return as_kernel(_call_for(build), code, build)

    def _lowered(self, kernel: Kernel, arch: str) -> Kernel:
        __tracebackhide__ = True
        call, recipe = Call(LOWER, {"kernel": kernel, "arch": arch}), self.log.recipe
        assert recipe
        built_by = _call_for(recipe.build)
        return as_lowered(call, as_code(call, self._answer(call, built_by)), kernel, arch)

    def _answer(self, call: Call, kernel_from: Call | None = None) -> object:
        __tracebackhide__ = True
        self.require(call.function)
        self.log.lines[call.function] = self._generator.repeat(call, kernel_from)
        if message := self._failed.get(str(call)):
            raise ImplementationFailed(message)
        try:
            return self._generator.answer(call)
        except CallTimedOut as error:  # Shrinking and other gates would wait again.
            self._failed[str(call)] = str(error)
            raise


def _call_for(build: Build) -> Call:
    return Call.of(build.family.build.__name__, build)

"""What a launch has found, and whether that ends it."""

from collections.abc import Collection, Hashable

from conformance.fault import KernelFault
from encoder.binary import Binary


class Findings:
    """Each distinct pair of source lines is kept once.

    Under `strict` a warning is a fault. A fault is raised, unless the launch `goes_on`.
    """

    def __init__(
        self, code: Binary, allow: Collection[str], *, strict: bool, goes_on: bool
    ) -> None:
        self._code = code
        self._strict = strict
        self.allow = allow
        self.goes_on = goes_on
        self._faults: dict[Hashable, KernelFault] = {}
        self._warnings: dict[Hashable, KernelFault] = {}

    @property
    def faults(self) -> list[KernelFault]:
        return [*self._faults.values()]

    @property
    def warnings(self) -> tuple[KernelFault, ...]:
        return (*self._warnings.values(),)

    def _lines_of(self, finding: KernelFault) -> Hashable:
        places = (at for at in (finding.instruction, finding.related) if at is not None)
        return frozenset(str(self._code.source_of(at) or at) for at in places)

    def report(self, fault: KernelFault) -> None:
        if not self.goes_on:
            raise fault
        self._faults.setdefault(self._lines_of(fault), fault)

    def warn(self, warning: KernelFault) -> None:
        if self._strict:
            self.report(warning)
        else:
            self._warnings.setdefault((warning.kind, self._lines_of(warning)), warning)

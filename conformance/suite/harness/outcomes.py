"""What the error that a gate raised comes to, where that is no plain failure."""

from typing import NamedTuple

import pytest

from conformance.fault import KernelFault
from conformance.gpu.errors import GpuUnavailable
from conformance.judge.failures import HazardsFound
from conformance.subjects.implementations.errors import BadImplementation, Declined, NotOffered
from conformance.suite.harness.judged import Judged
from conformance.suite.harness.markers import id_of
from conformance.suite.harness.pins import PinNotRun
from encoder.vendor import ToolMissing
from reports.results import GateOutcome


class NoFrozenDigest(Exception):
    """An outside implementation's kernel has no digest to be held to."""


class Undecided(NamedTuple):
    outcome: GateOutcome
    reason: str


def undecided_by(error: BaseException, item: pytest.Item, judged: Judged) -> Undecided | None:
    if isinstance(error, ToolMissing | GpuUnavailable | PinNotRun):
        return Undecided("not run", str(error))
    if isinstance(error, BadImplementation | pytest.skip.Exception):
        return None
    # In our own kernels, a refusal or a word that we cannot read is a fault of ours.
    if not judged.implementation.is_reference and (allowed := _allowed(error, judged)):
        return allowed
    known = judged.excuse_for(id_of(item))
    return Undecided("known failure", known.reason) if known else None


def _allowed(error: BaseException, judged: Judged) -> Undecided | None:
    log = judged.implementation.log
    if isinstance(error, Declined) and log.refused[log.function]:
        return Undecided("not offered", f"{log.function} refused all the cases of a gate")
    if isinstance(error, Declined | NotOffered):
        return Undecided("not offered", str(error))
    if isinstance(error, NoFrozenDigest):
        return Undecided("not frozen", str(error))
    if isinstance(error, KernelFault | HazardsFound) and error.is_inconclusive:
        return Undecided("not run", str(error))
    return None

"""The compiled kernels that a GPU is compared on: the corpus, and the PTX expressions."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from conformance.hardware.capturing import NAN_PAYLOAD, Capture
from conformance.judge.drawing import examples_of, keep_hypothesis_files_in
from conformance.subjects.compiling import Flags, compiled
from conformance.suite.corpus import CASES, target_of
from conformance.suite.test_expressions import batches, is_miscompiled, on_loads
from encoder import vendor
from encoder.arch import Arch
from encoder.errors import BadInput
from reports.comparisons import KernelComparison
from strategies.expressions.datatypes import F64
from strategies.expressions.drawing import trial_from
from strategies.expressions.inputs import edge_column
from strategies.expressions.kernel import Trial, trial_of
from strategies.expressions.table import GROUPS, groups_on
from strategies.expressions.tree import BLOCK

CORPUS, EXPRESSIONS = "corpus", "expressions"
DRAWN_KERNELS = 40
_EDGE_THREADS = 4 * BLOCK
_LEVELS, _CANDIDATES = 4, 6


Cubins = Mapping[Path, Future[bytes]]
"""What nvcc makes of each source."""


class Workload(NamedTuple):
    """`run` makes its launches through a `Capture`. It needs `source` compiled, if it has one."""

    subject: str
    name: str
    seed: int
    arch: Arch
    source: Path | None = None

    @property
    def title(self) -> str:
        return self.unreached("").title

    def unreached(self, reason: str) -> KernelComparison:
        return KernelComparison(self.subject, self.name, "not run", reason, seed=self.seed)

    def run(self, capture: Capture, cubins: Cubins) -> None:
        if self.source:
            capture.load(cubins[self.source].result(capture.seconds_left), self.name)
            CASES[self.name].failure_on(capture.launch)  # The comparison asks the answer again.
        elif self.name in GROUPS:
            _launch(*_on_edges(self.name, self.arch), capture)
        else:
            _launch(*_drawn(self.seed, self.arch), capture)


def workloads(arch: Arch, select: str, seed: int) -> list[Workload]:
    """Those whose titles have `select` in them, with the most evidence for a second first."""
    listed = [Workload(EXPRESSIONS, group, 0, arch) for group in groups_on(arch.sm)]
    listed += [
        Workload(CORPUS, name, case.seed, arch, case.source)
        for name, case in CASES.items()
        if case.runs_on(arch)
    ]
    listed += [Workload(EXPRESSIONS, f"drawn-{at}", seed + at, arch) for at in range(DRAWN_KERNELS)]
    return [each for each in listed if select in each.title]


@contextmanager
def compiling(listed: Sequence[Workload]) -> Iterator[Cubins]:
    """Has nvcc work on their sources, beside whatever the caller does."""
    pool = ThreadPoolExecutor(max(1, (os.cpu_count() or 1) - 1))
    targets = {each.source: target_of(each.arch) for each in listed if each.source}
    try:
        with tempfile.TemporaryDirectory(prefix="sassgate-") as scratch:
            keep_hypothesis_files_in(Path(scratch))
            yield {path: pool.submit(compiled, path, Flags(to)) for path, to in targets.items()}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_edges(group: str, arch: Arch) -> tuple[Trial, bytes]:
    trial = trial_of([*map(on_loads, groups_on(arch.sm)[group])], _EDGE_THREADS, edge_column)
    return trial, vendor.ptxas(trial["ptx"], target_of(arch))


def _drawn(seed: int, arch: Arch) -> tuple[Trial, bytes]:
    drawn = examples_of(batches(arch.sm), _CANDIDATES, seed)  # type: ignore[no-untyped-call]
    # The longest first, since hypothesis starts with the simplest.
    for batch in sorted(drawn, key=lambda each: -len(repr(each))):
        trial = trial_from(batch, seed)
        cubin = vendor.ptxas(trial["ptx"], target_of(arch), [f"-O{seed % _LEVELS}"])
        if not is_miscompiled(cubin):  # type: ignore[no-untyped-call]
            return trial, cubin
    raise BadInput("ptxas garbles each of the kernels that were drawn")


def _launch(trial: Trial, cubin: bytes, capture: Capture) -> None:
    open_bits = np.array(
        [[_open_bits(of, bits) for bits in column] for of, column in trial["outputs"]], np.uint64
    )
    inputs = np.array([bits for _, bits in trial["inputs"]] or [[0]], np.uint64)
    arguments = np.zeros_like(open_bits), inputs, *trial["parameters"]
    capture.load(cubin, None)
    capture.launch(*arguments, grid=open_bits.shape[1] // BLOCK, block=BLOCK, open_bits=open_bits)


def _open_bits(type_name: str, expected: int | None) -> int:
    if expected is None:
        return 2**64 - 1
    return NAN_PAYLOAD if type_name == F64.name and np.isnan(F64.decode(expected)) else 0

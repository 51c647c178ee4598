"""Timing our own tools. A fixed piece of work runs between the rounds, as a peer, so that a machine
that is busy or slow for a while slows both alike.
"""

import gc
import platform
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import reference_kernels as rk
from conformance.bench.counts import counts_of
from conformance.emulator import execute
from conformance.judge.verification import verify
from conformance.subjects.implementations.implementation import Implementation
from encoder import assemble, disassemble, find_hazards
from reference_kernels.catalogue import COUNTED
from reports.perf import REFERENCE_PEER, Timing
from strategies.data import make_arguments

PEER = "a fixed workload"


class Work(NamedTuple):
    """`sha256` and `inputs` are as in a Timing."""

    sha256: str
    inputs: str
    job: Callable[[], object]
    counts: dict[str, int]

    @classmethod
    def on(cls, kernel: rk.Kernel, job: Callable[[], object], counts: dict[str, int]) -> "Work":
        return cls(kernel.sha256, f"{kernel.name}, grid {kernel.grid}", job, counts)


def _assembling() -> Work:
    kernel = rk.build_matmul(32, 32, 2048, orientation="AtB")
    return Work.on(
        kernel, partial(assemble, disassemble(kernel.image)), {"bytes": len(kernel.image)}
    )


def _linting() -> Work:
    kernel = rk.build_matmul(32, 32, 2048, orientation="AtB")
    return Work.on(kernel, partial(find_hazards, kernel), {"findings": len(find_hazards(kernel))})


def _emulating(build: Callable[[], rk.Kernel], *, lowered: bool = True) -> Work:
    kernel = build()
    assert kernel.contract
    arguments = make_arguments(kernel.contract, "normal")
    verify(kernel, *arguments)
    job = partial(execute, kernel, kernel.bind(*arguments))
    return Work.on(kernel, job, counts_of(kernel, job(), lowered=lowered))


EMULATED = {f"emulate {name}": build for name, build in COUNTED.items()}
CASES: dict[str, Callable[[], Work]] = {
    "assemble": _assembling,
    "lint": _linting,
    **{case: partial(_emulating, build) for case, build in EMULATED.items()},
}


def _fixed_workload() -> None:
    """The peer of every case on the CPU.

    Half interpreter and half NumPy, as our own work is. Changing it voids every baseline.
    """
    table: dict[int, str] = {}
    for number in range(40_000):
        table[number & 255] = hex(number)
    words = np.arange(2**14, dtype=np.uint32)
    for _ in range(150):
        words = (words * 3 + 1).take(words & 0x3FFF)


def _seconds(job: Callable[[], object]) -> float:
    gc.collect(0)
    start = time.process_time()
    job()
    return time.process_time() - start


def this_machine() -> dict[str, Any]:
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    model = next((line.partition(":")[2].strip() for line in lines if "model name" in line), None)
    python = ".".join(platform.python_version_tuple()[:2])
    return {
        "name": f"{model or platform.processor()} {platform.machine()}".strip(),
        "driver": f"Python {python}, NumPy {np.__version__}",
    }


def measure(case: str, rounds: int) -> Timing:
    return timed(case, CASES[case], {}, rounds)


def measure_outside(implementation: Implementation, case: str, rounds: int) -> Timing:
    """Times its kernel on the emulator, with the reference kernel as a second peer."""
    build = EMULATED[case]
    reference = _emulating(build, lowered=False)
    own = partial(_emulating, partial(implementation.build, build), lowered=False)
    timing = timed(case, own, {REFERENCE_PEER: reference.job}, rounds)
    return replace(timing, implementation=implementation.name, reference_counts=reference.counts)


def timed(
    case: str, make: Callable[[], Work], peers: dict[str, Callable[[], object]], rounds: int
) -> Timing:
    # Freeing one large block makes glibc keep its memory from then on. Otherwise a case's page
    # faults would depend on which cases ran before it.
    np.empty(2**25 - 2**16, np.uint8)
    sha256, inputs, job, counts = make()
    peers = {PEER: _fixed_workload} | peers
    _, *samples = [[*map(_seconds, [job, *peers.values()])] for _ in range(rounds + 1)]
    ours, *theirs = map(list, zip(*samples, strict=True))
    head = case, sha256, "cpu", this_machine(), inputs
    return Timing(*head, ours, dict(zip(peers, theirs, strict=True)), counts=counts)

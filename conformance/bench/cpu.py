"""Timing our own tools. A fixed piece of work runs between the rounds, as a peer, so that a machine
that is busy or slow for a while slows both alike.
"""

import gc
import platform
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import reference_kernels as rk
from conformance.bench.counts import counts_of
from conformance.emulator import execute
from conformance.judge.verification import verify
from encoder import assemble, disassemble, find_hazards
from reference_kernels.catalogue import COUNTED
from reports.perf import Timing
from strategies.data import make_arguments

PEER = "a fixed workload"


class Work(NamedTuple):
    kernel: rk.Kernel
    job: Callable[[], object]
    counts: dict[str, int]


def _assembling() -> Work:
    kernel = rk.build_matmul(32, 32, 2048, orientation="AtB")
    return Work(kernel, partial(assemble, disassemble(kernel.image)), {"bytes": len(kernel.image)})


def _linting() -> Work:
    kernel = rk.build_matmul(32, 32, 2048, orientation="AtB")
    return Work(kernel, partial(find_hazards, kernel), {"findings": len(find_hazards(kernel))})


def _emulating(build: Callable[[], rk.Kernel]) -> Work:
    kernel = build()
    assert kernel.contract
    arguments = make_arguments(kernel.contract, "normal")
    verify(kernel, *arguments)
    job = partial(execute, kernel, kernel.bind(*arguments))
    return Work(kernel, job, counts_of(kernel, job()))


CASES: dict[str, Callable[[], Work]] = {
    "assemble": _assembling,
    "lint": _linting,
    **{f"emulate {name}": partial(_emulating, build) for name, build in COUNTED.items()},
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
    # Freeing one large block makes glibc keep its memory from then on. Otherwise a case's page
    # faults would depend on which cases ran before it.
    np.empty(2**25 - 2**16, np.uint8)
    kernel, job, counts = CASES[case]()
    _, *pairs = [(_seconds(job), _seconds(_fixed_workload)) for _ in range(rounds + 1)]
    ours, peers = [pair[0] for pair in pairs], {PEER: [pair[1] for pair in pairs]}
    inputs = f"{kernel.name}, grid {kernel.grid}"
    return Timing(case, kernel.sha256, "cpu", this_machine(), inputs, ours, peers, counts=counts)

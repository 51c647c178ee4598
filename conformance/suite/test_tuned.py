"""The tuned kernels are cheap by every count. None of these is a timing."""

import math

import pytest

from conformance import run
from conformance.bench.occupancy import resident_warps
from conformance.emulator import sparse_zeros
from conformance.suite.parameters import for_each
from encoder import vendor
from encoder.arch import ARCHS
from encoder.cubin import read_cubin
from encoder.lowering import lower
from encoder.ptx import to_ptx
from reference_kernels.catalogue import NAMED, SMALL, named_kernel
from reference_kernels.model.contract import Buffer

counts = pytest.mark.gate("counts")
each_tuned_kernel = for_each(
    "name", [name for name in NAMED if NAMED[name].member.tuned], lambda name: NAMED[name].subject
)


@counts
@each_tuned_kernel
def test_no_bank_conflict_and_no_wasted_sector(name):
    kernel = named_kernel(name)
    arguments = [
        sparse_zeros(each.extent, each.dtypes[0]) if isinstance(each, Buffer) else 1
        for each in kernel.contract.arguments
    ]
    traffic = run(kernel, *arguments, blocks=[0], checks=False).traffic
    assert [
        note for note in traffic if note.kind == "bank-conflict" and note.cost > note.least
    ] == []
    sectors = [note for note in traffic if note.kind == "sectors"]
    buffers = [each for each in kernel.contract.arguments if isinstance(each, Buffer)]
    # Padding can put rows across sectors, which matters only to a kernel that memory bounds.
    if NAMED[name].family.memory_bound or all(each.stride == each.width for each in buffers):
        assert sum(note.cost for note in sectors) <= 1.05 * sum(note.least for note in sectors)


@counts
@each_tuned_kernel
def test_occupancy(name):
    """A kernel that memory bounds hides latency with warps, and needs two thirds of an SM86's.

    Any other hides it in its pipeline, and needs two blocks so that one fills the other's barriers.
    """
    kernel = named_kernel(name)
    least = 32 if NAMED[name].family.memory_bound else 2 * math.prod(kernel.block) // 32
    assert min(resident_warps(lower(kernel, arch)) for arch in ARCHS) >= least


@pytest.mark.gate("ptx")
@for_each("subject", [name for name in SMALL if SMALL[name].member.tuned], str)
def test_ptxas_accepts_a_tuned_kernel_as_ptx(subject):
    kernel = SMALL[subject]()
    assert read_cubin(vendor.ptxas(to_ptx(kernel), "sm_90")).shared_bytes == kernel.shared_bytes

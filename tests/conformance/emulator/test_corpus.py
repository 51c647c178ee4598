"""NVIDIA's own compiled code, which judges the emulator and the hazard rules from outside."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pytest

from conformance import launch
from conformance.emulator.core import attempt
from conformance.emulator.core.program import program_of
from conformance.suite.corpus import CASES, SOURCES, target_of
from conformance.suite.harness.matrix import sampled
from conformance.suite.test_encoder import assert_nvdisasm_agrees
from encoder import EncodingError, assemble, disassemble, find_hazards, vendor
from encoder.arch import ARCHS, SM80, SM86, Arch
from encoder.control import CONTROL_MASK
from encoder.cubin import read_code, read_cubin
from encoder.hazards.latency import is_scoreboarded
from encoder.image import encode_program, words
from tests.support.in_flight import touches_something_in_flight
from tests.support.nvcc import cuda_12_ptxas, nvcc, tritons_ptxas

LEVELS = [f"O{level}" for level in range(4)]
DEBUG_BUILT = ["runtime"]


class Build(NamedTuple):
    source: Path
    arch: Arch
    compiler: str
    """A level of optimisation of CUDA 13's ptxas, or the ptxas of `CUDA 12` or `Triton`."""

    def __str__(self):
        return f"{self.source.stem}-{self.arch}-{self.compiler}"

    @property
    def names(self):
        return [
            n for n, case in CASES.items() if case.source == self.source and case.runs_on(self.arch)
        ]


def builds_of(source):
    """SM86 as nvcc builds it by default, and a sample of the rest from two generations."""
    usual, by_generation = Build(source, SM86, "O3"), defaultdict(list)
    for arch in ARCHS.values():
        compilers = [*LEVELS, "Triton"] + ["CUDA 12"] * (arch in (SM80, SM86))
        builds = (Build(source, arch, each) for each in compilers)
        by_generation[arch.generation] += [each for each in builds if each != usual and each.names]
    generations = sampled([at for at, builds in by_generation.items() if builds], 2, source.stem)
    drawn = [sampled(by_generation[at], 1, f"{source.stem} {at}") for at in generations]
    return [each for each in chain([usual], *drawn) if each.names]


BUILDS = [build for source in SOURCES for build in builds_of(source)]


def each_build(builds):
    return pytest.mark.parametrize("build", builds, ids=str)


@cache
def cubin_of(build):
    # One file of PTX serves both, since nvcc's front end is the slow part.
    virtual = SM80.name if build.arch is SM86 else target_of(build.arch)
    ptx = nvcc(build.source, "-ptx", f"-arch={virtual}", "-lineinfo").decode()
    if build.compiler == "Triton":
        pytest.importorskip("triton")
        return tritons_ptxas(ptx, target_of(build.arch))
    if build.compiler == "CUDA 12":
        return cuda_12_ptxas(ptx, build.arch.name)
    return vendor.ptxas(ptx, target_of(build.arch), [f"-{build.compiler}", "-lineinfo"])


def kernels_of(build):
    return [read_cubin(cubin_of(build), name) for name in build.names]


def each_kernel(builds, count=math.inf):
    cells = [(build, name) for build in builds for name in build.names]
    return pytest.mark.parametrize(("build", "name"), sampled(cells, count, "kernels"), ids=str)


@each_kernel(BUILDS)
def test_the_result_is_right_with_no_finding_and_no_fault(build, name):
    assert [str(each) for each in find_hazards(read_cubin(cubin_of(build), name))] == []
    CASES[name].check(partial(run, cubin_of(build), name, None))


@pytest.mark.parametrize(
    "arch", [SM86, *sampled(sorted({*ARCHS.values()} - {SM86}, key=str), 1, "-G")], ids=str
)
@pytest.mark.parametrize("name", [n for n in CASES if CASES[n].source.stem in DEBUG_BUILT])
def test_a_debug_build_is_right_too(name, arch):
    cubin = nvcc(CASES[name].source, "-cubin", f"-arch={arch}", "-G")
    assert [str(each) for each in find_hazards(read_cubin(cubin, name))] == []
    CASES[name].check(partial(run, cubin, name, None))


@each_kernel([each for each in BUILDS if each.compiler == "O3"], count=50)
def test_it_is_still_right_when_fused_and_in_a_drawn_order(build, name, monkeypatch):
    """A loop is fused only when it is hot, so here everything is hot at once."""
    monkeypatch.setattr(attempt, "HOT", 1)
    program_of.cache_clear()
    for schedule in (None, 1):
        CASES[name].check(partial(run, cubin_of(build), name, schedule))


def run(cubin, name, schedule, *args, **sizes):
    return launch(cubin, name, args=args, schedule=schedule, strict=True, **sizes)


@each_build(BUILDS)
def test_every_word_round_trips_and_reads_as_nvdisasm_reads_it(build):
    images, arch = [kernel.image for kernel in kernels_of(build)], build.arch.name
    for image in images:
        assert assemble(disassemble(image, arch), arch) == image
    # The controls, but for the reuse flags, are not in nvdisasm's text.
    unprinted = CONTROL_MASK & ~(0xF << 122)
    distinct = {word & ~unprinted: word for image in images for word in words(image)}.values()
    assert_nvdisasm_agrees(arch, b"".join(word.to_bytes(16, "little") for word in distinct))


@each_build(sampled(BUILDS, 12, "listings"))
def test_nvdisasms_listing_assembles_to_the_same_code(build):
    listing = vendor.nvdisasm(cubin_of(build), "-c", "-hex")
    _, *parts = re.split(r"(?m)^(?=\s*\.section\s+\.text\.(\w+))", listing)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    for name in build.names:
        if build.compiler == "CUDA 12" and "32@lo" in sections[name]:
            with pytest.raises(EncodingError, match="an address that the driver fills in"):
                assemble(sections[name], build.arch.name)
        else:
            image = read_code(cubin_of(build), name).image
            assert assemble(sections[name], build.arch.name) == image, name


# ptxas 12.0 also gives some tensor instructions a scoreboard that nothing needs.
@each_build([each for each in BUILDS if each.compiler not in ("O0", "CUDA 12")])
def test_ptxas_counts_only_on_what_we_take_to_have_a_variable_latency(build):
    program = {each for kernel in kernels_of(build) for each in kernel.instructions}
    counted = {each.form.unit for each in program if each.control.write is not None}
    assert counted
    assert all(is_scoreboarded(unit, build.arch) for unit in counted)


def without_each_wait(program):
    for at, each in enumerate(program):
        for board in each.control.waited:
            control = each.control._replace(wait=each.control.wait & ~(1 << board))
            yield at, each.scheduled(control)


def is_for_registers(program, at, changed):
    """ptxas also waits at the ends of a collective region, for fences, and for a set-up."""
    (board,) = {*program[at].control.waited} - {*changed.control.waited}
    setters = [each for each in program[:at] if board in (each.control.write, each.control.read)]
    if setters and setters[-1].opcode.startswith(("FENCE", "MEMBAR", "SYNCS.EXCH")):
        return False
    return program[at].opcode not in ("WARPSYNC.COLLECTIVE", "ENDCOLLECTIVE")


@each_build(sampled([each for each in BUILDS if each.compiler in ("O1", "O3")], 6, "waits"))
def test_each_removed_wait_is_caught_unless_it_was_redundant(build, record_property):
    caught = redundant = 0
    for kernel in kernels_of(build):
        image, program = kernel.image, kernel.instructions
        assert not touches_something_in_flight(program, kernel.jump_tables, build.arch)
        for at, changed in without_each_wait(program):
            mutant = replace(
                kernel, image=image[: 16 * at] + encode_program([changed]) + image[16 * at + 16 :]
            )
            if find_hazards(mutant):
                caught += 1
            else:
                redundant += is_for_registers(program, at, changed)
                needed = touches_something_in_flight(
                    mutant.instructions, kernel.jump_tables, build.arch
                )
                assert not needed, (
                    f"{kernel.name} needs the wait at instruction {at}: {program[at]}"
                )
    record_property("waits", {"caught": caught, "redundant": redundant})
    # These two have few waits, and many of them within a unit that keeps order by itself.
    assert caught > (1 if build.source.stem in ("mbarriers", "narrow") else 4) * redundant


def test_the_second_opinion_can_tell_a_needed_wait():
    kernel = read_cubin(cubin_of(Build(CASES["spin_lock"].source, SM86, "O3")), "spin_lock")
    program = kernel.instructions
    at, changed = next(without_each_wait(program))
    assert touches_something_in_flight([*program[:at], changed, *program[at + 1 :]])

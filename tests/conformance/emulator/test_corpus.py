"""NVIDIA's own compiled code, which judges the emulator and the hazard rules from outside."""

import re
from dataclasses import replace
from functools import cache, partial

import pytest

from conformance import launch
from conformance.emulator.core import attempt
from conformance.emulator.core.program import program_of
from conformance.suite.test_encoder import assert_nvdisasm_agrees
from encoder import assemble, disassemble, find_hazards, vendor
from encoder.arch import SM86
from encoder.control import CONTROL_MASK
from encoder.cubin import read_cubin
from encoder.hazards.latency import is_scoreboarded
from encoder.image import decode_program, encode_program, words
from tests.corpus import CASES
from tests.support.in_flight import touches_something_in_flight
from tests.support.nvcc import cuda_12_ptxas, nvcc

COMPILERS = {
    **{
        f"O{level}": partial(vendor.ptxas, arch="sm_86", options=[f"-O{level}"])
        for level in range(4)
    },
    "CUDA 12": cuda_12_ptxas,
    "sm_80": partial(vendor.ptxas, arch="sm_80"),
}
SOURCES = sorted({case.source for case in CASES.values()})
DEBUG_BUILT = ["runtime"]
each_source = pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)


@cache
def cubin_of(source, build):
    return COMPILERS[build](nvcc(source, "-ptx", "-arch=sm_80").decode())


def kernels_of(source, build):
    names = (name for name, case in CASES.items() if case.source == source)
    return [read_cubin(cubin_of(source, build), name) for name in names]


@pytest.mark.parametrize("build", COMPILERS)
@pytest.mark.parametrize("name", CASES)
def test_the_result_is_right_with_no_finding_and_no_fault(name, build):
    cubin = cubin_of(CASES[name].source, build)
    assert [str(each) for each in find_hazards(read_cubin(cubin, name))] == []
    CASES[name].check(partial(run, cubin, name, None))


@pytest.mark.parametrize("name", [n for n in CASES if CASES[n].source.stem in DEBUG_BUILT])
def test_a_debug_build_is_right_too(name):
    cubin = nvcc(CASES[name].source, "-cubin", "-arch=sm_86", "-G")
    assert [str(each) for each in find_hazards(read_cubin(cubin, name))] == []
    CASES[name].check(partial(run, cubin, name, None))


@pytest.mark.parametrize("name", sorted(CASES)[::3])
def test_it_is_still_right_when_fused_and_in_a_drawn_order(name, monkeypatch):
    """A loop is fused only when it is hot, so here everything is hot at once."""
    monkeypatch.setattr(attempt, "HOT", 1)
    program_of.cache_clear()
    cubin = cubin_of(CASES[name].source, "O3")
    for schedule in (None, 1):
        CASES[name].check(partial(run, cubin, name, schedule))


def run(cubin, name, schedule, *args, **sizes):
    return launch(cubin, name, args=args, schedule=schedule, strict=True, **sizes)


@each_source
def test_every_word_round_trips_and_reads_as_nvdisasm_reads_it(source):
    images = [kernel.image for build in COMPILERS for kernel in kernels_of(source, build)]
    for image in images:
        assert assemble(disassemble(image)) == image
    # The controls, but for the reuse flags, are not in nvdisasm's text.
    unprinted = CONTROL_MASK & ~(0xF << 122)
    distinct = {word & ~unprinted: word for image in images for word in words(image)}.values()
    assert_nvdisasm_agrees("sm_86", b"".join(word.to_bytes(16, "little") for word in distinct))


@each_source
def test_nvdisasms_listing_assembles_to_the_same_code(source):
    listing = vendor.nvdisasm(cubin_of(source, "O3"), "-c", "-hex")
    sections = re.split(r"(?m)^(?=\s*\.section\s+\.text\.)", listing)[1:]
    assert {*map(assemble, sections)} == {kernel.image for kernel in kernels_of(source, "O3")}


@each_source
def test_ptxas_counts_only_on_what_we_take_to_have_a_variable_latency(source):
    program = {each for kernel in kernels_of(source, "O3") for each in kernel.instructions}
    counted = {each.form.unit for each in program if each.control.write is not None}
    assert counted
    assert all(is_scoreboarded(unit, SM86) for unit in counted)


def without_each_wait(program):
    for at, each in enumerate(program):
        for board in each.control.waited:
            control = each.control._replace(wait=each.control.wait & ~(1 << board))
            yield at, each.scheduled(control)


@pytest.mark.parametrize("build", ["O1", "O3"])
@each_source
def test_each_removed_wait_is_caught_unless_it_was_redundant(source, build, record_property):
    caught = redundant = 0
    for kernel in kernels_of(source, build):
        image, program = kernel.image, decode_program(kernel.image)
        assert not touches_something_in_flight(program, kernel.jump_tables)
        for at, changed in without_each_wait(program):
            mutant = replace(
                kernel, image=image[: 16 * at] + encode_program([changed]) + image[16 * at + 16 :]
            )
            if find_hazards(mutant):
                caught += 1
            else:
                redundant += 1
                needed = touches_something_in_flight(mutant.instructions, kernel.jump_tables)
                assert not needed, (
                    f"{kernel.name} needs the wait at instruction {at}: {program[at]}"
                )
    record_property("waits", {"caught": caught, "redundant": redundant})
    assert caught > 4 * redundant


def test_the_second_opinion_can_tell_a_needed_wait():
    kernel = read_cubin(cubin_of(CASES["spin_lock"].source, "O3"), "spin_lock")
    program = kernel.instructions
    at, changed = next(without_each_wait(program))
    assert touches_something_in_flight([*program[:at], changed, *program[at + 1 :]])

"""What compiled cubins declare beyond their code, from CUDA 13 and CUDA 12."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from encoder import EncodingError, assemble, find_hazards, vendor
from encoder.cubin import elf, kernel_names, original_cubin, read_code, read_cubin, with_constants
from encoder.cubin.lines import read_ptx_lines
from tests.conftest import ROOT
from tests.encoder.test_cubin import in_section, in_section_header
from tests.support.nvcc import cubin_of, cuda_12_cubin_of, line_of, nvcc

SOURCE = "resources.cu"


@pytest.fixture(params=[cubin_of, cuda_12_cubin_of], ids=["cuda13", "cuda12"])
def cubin(request):
    return request.param(SOURCE)


def test_the_two_compilers_write_different_abis():
    assert (cubin_of(SOURCE)[8], cuda_12_cubin_of(SOURCE)[8]) == (8, 7)


def test_small_parameters_and_structs(cubin):
    layout = [(each.offset, each.size) for each in read_cubin(cubin, "by_value").parameters]
    assert layout == [(0, 1), (2, 2), (4, 3), (8, 24), (32, 8)]


def test_a_kernel_gets_the_data_that_it_reads_and_no_more(cubin):
    ((number, contents),) = read_cubin(cubin, "filter").constant_banks
    assert (number, contents) == (3, np.float32([1, 2, 3, 4, 0]).tobytes())
    variables = {each.name: each.contents for each in read_cubin(cubin, "look_up").variables}
    assert variables == {"table": np.float32([5, 6, 7]).tobytes(), "counter": bytes(4)}
    sine = read_cubin(cubin, "sine")
    (table,) = sine.variables
    banks = [bank.number for bank in sine.constant_banks]
    # CUDA 13 puts the table's address in a bank, and 12.0 puts its two words in the code.
    places = banks, len(table.pointers), {word for _, word, _ in table.immediates}
    assert table.name == "__cudart_i2opi_f"
    assert places in (([2, 4], 1, set()), ([2], 0, {0, 1}))
    assert read_cubin(cubin, "bounded").constant_banks == ()


def test_the_stack(cubin):
    sizes = [read_cubin(cubin, name).local_bytes for name in ("filter", "calls", "recurses")]
    assert sizes == [0, 80, 1024]


def test_jump_tables_are_those_of_the_indirect_branches(cubin):
    binary = read_cubin(cubin, "switches")
    branches = [at for at, each in enumerate(binary.instructions) if each.mnemonic == "BRX"]
    assert [table.branch for table in binary.jump_tables] == branches != []
    offsets = np.frombuffer(dict(binary.constant_banks)[2], np.uint32)
    assert {16 * at for table in binary.jump_tables for at in table.targets} == {*offsets}


def test_inlined_code_has_the_innermost_line_that_is_the_users(cubin):
    binary = read_cubin(cubin, "inlines")
    atomics = [at for at, each in enumerate(binary.instructions) if each.mnemonic == "RED"]
    assert [str(binary.source_of(at)) for at in atomics] == [
        line_of(SOURCE, "atomicAdd(x + i"),
        line_of(SOURCE, "atomicAdd(x + 1"),
    ]


def test_lines_are_those_that_nvdisasm_prints():
    cubin, compared = cubin_of(SOURCE), 0
    listing = vendor.nvdisasm(cubin, "--print-line-info", "--print-code")
    for name, text in re.findall(r"(?ms)^\.text\.(\w+):(.*?)(?=^//---|\Z)", listing):
        binary = read_code(cubin, name)
        for line, at in re.findall(rf'{SOURCE}", line (\d+)\n\s*/\*(\w{{4}})\*/', text):
            assert binary.source_of(int(at, 16) // 16).line == int(line)
            compared += 1
    assert compared > 50


def test_without_pyelftools_only_the_lines_are_missing():
    script = """
import sys
sys.modules["elftools"] = None
from encoder.cubin import read_cubin
binary = read_cubin(sys.stdin.buffer.read(), "calls")
print(binary.source_lines, binary.local_bytes)
"""
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, input=cubin_of(SOURCE), cwd=ROOT) == b"() 80\n"


def test_what_cannot_be_loaded_is_refused_by_its_cause(cubin):
    with pytest.raises(EncodingError, match="take 268435456 bytes; the limit is 134217728"):
        read_cubin(cubin, "hoards")
    assert read_code(cubin, "hoards").image


@pytest.mark.parametrize("name", ["prints", "asserts", "follows"])
def test_what_the_driver_links_is_linked(cubin, name):
    assert find_hazards(read_cubin(cubin, name)) == []


def test_a_debug_build_comes_with_its_callees():
    cubin = nvcc(SOURCE, "-cubin", "-arch=sm_86", "-G")
    linked = read_cubin(cubin, "calls")
    assert len(linked.image) > len(read_code(cubin, "calls").image)
    assert find_hazards(linked) == []


@pytest.mark.parametrize(
    ("cause", "plant"),
    [
        ("does not hold up to 65536", in_section_header(".nv.constant3", "size", 65540)),
        ("line table is damaged", in_section(".debug_line", "0200", "0900")),
    ],
    ids=["bank", "lines"],
)
def test_damaged_data_is_refused(cause, plant):
    with pytest.raises(EncodingError, match=cause):
        read_cubin(plant(cubin_of(SOURCE) + bytes(2**16)), "filter")


def test_a_stack_beyond_the_hardwares_is_refused():
    cubin = cubin_of(SOURCE)
    planted = re.sub(rb"(?s)(\x04\x12\x08\0.\0\0\0)\x50\0\0\0", lambda m: m[1] + b"P\0\0\1", cubin)
    with pytest.raises(EncodingError, match="local memory; the limit is 524288"):
        read_cubin(planted, "calls")


@pytest.mark.parametrize(
    ("given", "symbol"),
    [
        ("filter", "_Z6filterPf"),
        ("_Z10overloadedPi", "_Z10overloadedPi"),
        ("fill<float, 3, true>", "_ZN3ops4fillIfLi3ELb1EEEvPT_"),
        ("ops::fill<int,-4,false>", "_ZN3ops4fillIiLin4ELb0EEEvPT_"),
        ("internal", "_Z8internalPi"),
    ],
)
def test_a_kernel_goes_by_its_name_in_the_source(given, symbol):
    assert read_cubin(cubin_of(SOURCE), given).name == symbol
    assert symbol in kernel_names(cubin_of(SOURCE))


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("fill", "2 kernels called fill; name one of ops::fill<float,3,true>, ops::fill<int,"),
        ("overloaded", "name one of _Z10overloadedPf, _Z10overloadedPi"),
        ("fliter", "did you mean filter?"),
        (None, "more"),
    ],
)
def test_a_name_that_picks_no_one_kernel(given, complaint):
    with pytest.raises(EncodingError, match=re.escape(complaint)):
        read_cubin(cubin_of(SOURCE), given)


def test_constants_are_set_in_the_file(cubin):
    changed = with_constants(cubin, {"bias": b"\7\0\0\0", "taps": bytes(4)})
    ((_, contents),) = read_cubin(changed, "filter").constant_banks
    assert contents == np.float32([0, 2, 3, 4]).tobytes() + b"\7\0\0\0"
    with pytest.raises(EncodingError, match="bias has 4 bytes, and got 8"):
        with_constants(cubin, {"bias": bytes(8)})
    with pytest.raises(EncodingError, match="did you mean taps"):
        with_constants(cubin, {"tap": bytes(4)})


@pytest.mark.parametrize(("sm", "gpus"), [(80, [80, 86, 89]), (86, [86, 89]), (89, [89])])
def test_its_relatives_load_where_the_driver_says(sm, gpus):
    cubin = cubin_of(SOURCE, f"sm_{sm}")
    binary = read_cubin(cubin, "bounded")
    assert (binary.arch, binary.max_threads) == (f"sm_{sm}", 64)
    assert [gpu for gpu in (75, 80, 86, 89, 90) if original_cubin(binary, gpu) == cubin] == gpus
    assert assemble(f".target sm_{sm}\nEXIT") == assemble("EXIT")


@pytest.mark.parametrize(
    "change",
    [
        {"image": assemble("EXIT")},
        {"constant_banks": ()},
        {"shared_bytes": 4},
        {"registers": 200},
        {"parameters": ()},
        {"name": "other"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_changed_kernel_is_no_longer_its_file(change):
    assert original_cubin(replace(read_cubin(cubin_of(SOURCE), "filter"), **change), 86) is None


def test_a_sequence_of_ptx_lines_far_outside_its_table_is_damage(monkeypatch):
    file = elf.parse(cubin_of("bugs.cu"))
    moved = [
        each._replace(offset=each.offset << 40) for each in file.relocations(".nv_debug_line_sass")
    ]
    monkeypatch.setattr(elf.Elf, "relocations", lambda *_: moved)
    with pytest.raises(EncodingError, match="line table is damaged"):
        read_ptx_lines(file, file.sections[moved[0].symbol.section].name, "bugs.ptx")

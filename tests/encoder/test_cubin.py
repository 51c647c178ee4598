"""Writing, reading and validating cubins. The comparison with ptxas is a gate of the suite."""

import random
import re
import struct
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from conformance.suite.harness.matrix import sampled
from conformance.suite.test_cubins import described, opened
from encoder import Binary, EncodingError, Parameter, assemble, vendor
from encoder.arch import ARCHS, SM86, SM90, TARGETS
from encoder.binary import ConstantBank, JumpTable, Variable
from encoder.cubin import read_cubin, validate_cubin, write_cubin
from encoder.cubin.elf import parse
from encoder.cubin.target import compiled_for
from tests.support.nvcc import cuda_12_ptxas

each_arch = pytest.mark.parametrize("arch", ARCHS.values(), ids=str)
some_archs = pytest.mark.parametrize("arch", sampled(ARCHS.values(), 2, "cubins"), ids=str)
PARAMETERS = (Parameter("count", 0, 4, pointer=False), Parameter("out", 8))


def kernel(arch=SM86, **changes):
    code = f"""
        LDC.64 R4, c[0x0][{arch.parameter_base + 8:#x}]
        BAR.SYNC.DEFER_BLOCKING 0x1
        @P0 EXIT
        NOP
        EXIT
    """
    binary = Binary(
        image=assemble(code, arch.name),
        arch=arch.name,
        name="k",
        parameters=PARAMETERS,
        parameter_base=arch.parameter_base,
        registers=8,
        shared_bytes=64,
    )
    return replace(binary, **changes)


@some_archs
def test_cuobjdump_accepts_ours(arch, tmp_path):
    path = tmp_path / "k.cubin"
    path.write_bytes(write_cubin(kernel(arch)))
    shared, constants = 64 + arch.reserved_shared_bytes, arch.parameter_base + 16
    for option, expected in {
        "-sass": "BAR.SYNC.DEFER_BLOCKING 0x1",
        "-elf": "EIATTR_EXIT_INSTR_OFFSETS Format: EIFMT_SVAL Value: 0x20 0x40",
        "-res-usage": f"REG:8 STACK:0 SHARED:{shared} LOCAL:0 CONSTANT[0]:{constants}",
    }.items():
        # cuobjdump looks for nvdisasm on the path.
        environment = {"PATH": str(Path(vendor.find_tool("nvdisasm")).parent)}
        command = [vendor.find_tool("cuobjdump"), option, path]
        printed = subprocess.check_output(command, text=True, env=environment)
        assert expected in " ".join(printed.split())


@each_arch
@pytest.mark.parametrize("shared_bytes", [0, 4, 48 * 1024])
def test_what_is_written_reads_back(arch, shared_bytes):
    binary = kernel(arch, shared_bytes=shared_bytes, registers=255)
    cubin = write_cubin(binary)
    read = read_cubin(cubin)
    renamed = tuple(replace(each, name=f"parameter{at}") for at, each in enumerate(PARAMETERS))
    assert read == replace(binary, image=read.image, parameters=renamed)
    assert read.image.startswith(binary.image)
    assert write_cubin(read) == cubin


@pytest.mark.parametrize("length", range(1, 10))
def test_the_padding_has_8_to_15_nops(length):
    image = assemble("NOP\n" * (length - 1) + "EXIT")
    padding = read_cubin(write_cubin(kernel(image=image))).instructions[length:]
    assert [each.mnemonic for each in padding] == ["BRA"] + ["NOP"] * (8 + (7 - length) % 8)


def test_pyelftools_is_not_needed():
    script = f"""
import sys
sys.modules["elftools"] = None
from encoder.cubin import read_cubin, write_cubin
sys.stdout.buffer.write(write_cubin(read_cubin({write_cubin(kernel())!r})))
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == write_cubin(kernel())


def coded(text):
    return {"image": assemble(text)}


UNLAUNCHABLE = {
    "parameter base at 0x210, but on sm_86 the driver puts it at 0x160": {"parameter_base": 0x210},
    "declares 7 registers, but its code needs 8": {"registers": 7},
    "49153 bytes of static shared memory": {"shared_bytes": 48 * 1024 + 1},
    "has local memory, which": {"local_bytes": 8},
    "has constant banks, which": {"constant_banks": (ConstantBank(3, bytes(4)),)},
    "has __device__ variables, which": {"variables": (Variable("v", bytes(4), ((4, 0),)),)},
    "has jump tables, which": {"jump_tables": (JumpTable(0, (1,)),)},
    "has a launch bound, which": {"max_threads": 32},
    "'a b' is not a valid symbol": {"name": "a b"},
    "'1st' is not a valid symbol": {"name": "1st"},
    "'' is not a valid symbol": {"name": ""},
    "k has no EXIT": coded("NOP"),
    "has no EXIT": {"image": b""},
    "can run past its last instruction": coded("@P0 EXIT"),
    "0x0020: k can run past": coded("@P0 BRA 0x20\nEXIT\nNOP"),
    "branch leaves the code": coded("@P0 BRA 0x20\nEXIT"),
    "opcode 0x000 is not in the sm_86 table": {"image": bytes(16)},
    "outside its declared parameters": {"parameters": PARAMETERS[:1]},
    "natural alignment it would be at 0": {"parameters": PARAMETERS[1:]},
    "a pointer has 8": {"parameters": (Parameter("out", 0, 4),)},
    "parameters take 4360 bytes": {"parameters": (Parameter("all", 0, 4360, pointer=False),)},
}


@pytest.mark.parametrize("cause", UNLAUNCHABLE)
def test_what_cannot_launch_is_not_written(cause):
    with pytest.raises(EncodingError, match=re.escape(cause)):
        write_cubin(kernel(**UNLAUNCHABLE[cause]))


def test_code_that_keeps_a_number_in_r1_gets_no_stack():
    counting = coded("MOV R1, c[0x0][0x28]\n" + "IADD3 R1, R1, -0x8, RZ\n" * 2 + "EXIT")
    assert read_cubin(write_cubin(kernel(**counting))).local_bytes == 0


def overwritten(cubin, at, contents):
    return cubin[:at] + contents + cubin[at + len(contents) :]


def in_header(at, contents):
    return lambda cubin: overwritten(cubin, at, contents)


def in_section(name, old, new):
    def plant(cubin):
        section = opened(cubin).get_section_by_name(name)
        at = section["sh_offset"] + section.data().index(bytes.fromhex(old))
        return overwritten(cubin, at, bytes.fromhex(new))

    return plant


def in_attributes(old, new):
    return in_section(".nv.info.k", old, new)


def in_section_header(name, field, value):
    at = {"offset": 24, "size": 32, "info": 44}[field]

    def plant(cubin):
        file = opened(cubin)
        start = file["e_shoff"] + 64 * file.get_section_index(name)
        return overwritten(cubin, start + at, struct.pack("<I", value))

    return plant


def in_code(index, text):
    def plant(cubin):
        start = opened(cubin).get_section_by_name(".text.k")["sh_offset"]
        word = assemble(text, "sm_90") if text else bytes(16)
        return overwritten(cubin, start + 16 * index, word)

    return plant


def register_count(count):
    return in_section(".nv.info", "0a000000 08000000", "0a000000" + struct.pack("<I", count).hex())


def renamed(name):
    return in_section(".shstrtab", name.encode().hex(), b"_".hex())


KERNEL_SYMBOL = "12100d00 0000000000000000"
"""Its kind, section and value, which its size follows."""
SM90_FAULTS = {
    "for section .text.k": in_section_header(".text.k", "size", 1 << 20),
    "flags are 0x05005a04": in_header(51, b"\x05"),
    "flags are 0x06005a02": in_header(48, b"\x02"),
    "parameter base is 0x210, but sm_86 has 0x160": in_header(49, b"\x56"),
    "is for sm_75": in_header(49, b"\x4b"),
    "no program header loads .text.k": in_header(56, b"\x02"),
    "no section .nv.compat": renamed(".nv.compat"),
    "no section .nv.constant0.k": renamed(".nv.constant0.k"),
    ".nv.callgraph is not aligned": in_section_header(".nv.callgraph", "offset", 0x41),
    "does not span the 128 bytes": in_section_header(".text.k", "size", 128),
    "ends inside an instruction": in_section_header(".text.k", "size", 250),
    "not padded to a multiple of 128": lambda cubin: in_section_header(".text.k", "size", 240)(
        in_section(".symtab", KERNEL_SYMBOL + "0001", KERNEL_SYMBOL + "f000")(cubin)
    ),
    "does not point to its symbol": in_section_header(".text.k", "info", 3),
    ".nv.info.k belongs to section 3": in_section_header(".nv.info.k", "info", 3),
    "declares 2 registers, but its code needs 8": register_count(2),
    "declares 300 registers; the limit is 255": register_count(300),
    "declares 8 registers, but its code needs 9": in_code(3, "MOV R6, RZ"),
    "no register count for k": in_section(".nv.info", "042f", "0400"),
    "parameter base is 0x160": in_attributes("10021000", "6001"),
    "PARAMETER_BANK gives 8": in_attributes("10021000", "10020800"),
    "PARAMETER_BYTES gives 8": in_attributes("03191000", "03190800"),
    ".nv.constant0.k gives 8": in_section_header(".nv.constant0.k", "size", 0x218),
    "parameters are in symbol 3": in_attributes("040a0800", "040a0800 03"),
    "numbers its parameters [0, 2]": in_attributes("01000800 00f0", "02"),
    "parameter1 does not come after parameter0": in_attributes("01000800 00f0", "01000000"),
    "layout is known up to 4352": in_attributes("01000800 00f0", "01000011"),
    "reads 4 bytes at c[0x0][0x220]": in_code(0, "LDC R4, c[0x0][0x220]"),
    "reads 8 bytes at c[0x0][0x210]": in_code(0, "LDC.64 R4, c[0x0][0x210]"),
    "there is no .nv.constant3": in_code(0, "LDC R4, c[0x3][0x10]"),
    "declares EXIT at 0x30, 0x40": in_attributes("041c0800", "041c0800 30"),
    "declares EXIT at no offset": in_attributes("041c0800", "0400"),
    "code has EXIT at 0x20, 0x30, 0x40": in_code(3, "EXIT"),
    "has no EXIT": lambda cubin: in_code(2, "NOP")(in_code(4, "NOP")(cubin)),
    "declares 1 barriers, but its code needs 2": in_attributes("024c02", "024c01"),
    "declares 2 barriers, but its code needs 0": in_code(1, "NOP"),
    "branch leaves the code": in_code(3, "BRA 0x1000"),
    "instruction 3 at 0x0030: kernel k: its code cannot be validated": in_code(3, None),
    "fewer than the 1024 that sm_90 reserves": in_section_header(".nv.shared.k", "size", 64),
    "49153 bytes of static shared": in_section_header(".nv.shared.k", "size", 0x400 + 49153),
    "runs past the end of .nv.info.k": in_attributes("04360400", "04360800"),
    "has format 9": in_attributes("04360400", "09"),
}


@pytest.mark.parametrize("cause", SM90_FAULTS)
def test_validation_finds_a_planted_fault(cause):
    faulty = SM90_FAULTS[cause](write_cubin(kernel(SM90)))
    with pytest.raises(EncodingError, match=re.escape(cause)):
        validate_cubin(faulty)


@pytest.mark.parametrize(
    ("fact", "plant"),
    [
        ("e_flags", in_header(51, b"\x05")),
        (".nv.compat contents", in_section(".nv.compat", "02020100", "02020200")),
        (".nv.shared.k sh_info", in_section_header(".nv.shared.k", "info", 3)),
        (".nv.shared.k contents", in_section_header(".nv.shared.k", "size", 0x400)),
        ("symbol 10", in_section(".symtab", KERNEL_SYMBOL, "22")),
        ("segment 4", lambda cubin: overwritten(cubin, len(cubin) - 8, b"\x10")),
    ],
)
def test_the_comparison_with_ptxas_sees_a_planted_difference(fact, plant):
    cubin = write_cubin(kernel(SM90))
    assert described(plant(cubin))[fact] != described(cubin)[fact]


def test_sm86_must_give_the_same_register_count_twice():
    faulty = in_section_header(".text.k", "info", 4 << 24 | 9)(write_cubin(kernel()))
    with pytest.raises(EncodingError, match=r"8 registers, but \.text\.k declares 4"):
        validate_cubin(faulty)


@some_archs
def test_damage_raises_no_other_error(arch):
    cubin, generator, messages = write_cubin(kernel(arch)), random.Random(0), set()
    for _ in range(600):
        damaged = overwritten(cubin, generator.randrange(len(cubin)), generator.randbytes(1))
        for use in (read_cubin, validate_cubin):
            try:
                use(damaged)
            except EncodingError as error:
                messages.add(str(error))
    assert len(messages) > 20
    assert not [message for message in messages if "\n" in message]


TWO_KERNELS = """
.version 9.0
.target sm_80
.address_size 64
.visible .entry first(.param .u32 count, .param .u64 out) {
    .reg .b32 %value;  .reg .b64 %out;
    ld.param.u32 %value, [count];  ld.param.u64 %out, [out];  st.global.u32 [%out], %value;
}
.visible .entry second(.param .u64 out) {
    .reg .b32 %value;  .reg .b64 %out;  .shared .align 4 .b8 tile[40];
    ld.volatile.shared.u32 %value, [tile];  ld.param.u64 %out, [out];  st.global.u32 [%out], %value;
}
"""


@cache
def two_kernels(arch, *options):
    return vendor.ptxas(TWO_KERNELS, arch.name, options)


@each_arch
def test_each_kernel_of_ptxas_is_read(arch):
    cubin = two_kernels(arch)
    for name, layout, shared_bytes in (
        ("first", [(0, 4, False), (8, 8, True)], 0),
        ("second", [(0, 8, True)], 40),
    ):
        binary = read_cubin(cubin, name)
        assert (binary.name, binary.arch, binary.shared_bytes) == (name, arch.name, shared_bytes)
        assert binary.parameter_base == arch.parameter_base
        assert [(each.offset, each.size, each.pointer) for each in binary.parameters] == layout
        text = opened(cubin).get_section_by_name(f".text.{name}")
        assert binary.image == text.data()
        if arch is SM86:
            assert binary.registers == text["sh_info"] >> 24


@pytest.mark.parametrize("target", TARGETS)
def test_the_build_that_ptxas_was_asked_for_is_read(target):
    cubin = vendor.ptxas(TWO_KERNELS, target)
    assert compiled_for(parse(cubin)) == (None if target in ARCHS else target)


@pytest.mark.parametrize("target", ["sm_90", "sm_90a"])
def test_the_build_is_read_from_a_cubin_of_cuda_12(target):
    assert (compiled_for(parse(cuda_12_ptxas(TWO_KERNELS, target))) or "sm_90") == target


def test_every_kernel_is_validated():
    validate_cubin(two_kernels(SM86))
    for name in ("first", "second"):
        faulty = in_section(f".nv.info.{name}", "041c0400", "041c0400 00")(two_kernels(SM86))
        with pytest.raises(EncodingError, match=f"kernel {name}: it declares EXIT at 0x0,"):
            validate_cubin(faulty)


def test_the_error_lists_the_kernels():
    with pytest.raises(EncodingError, match="has 2 kernels; name one of first, second"):
        read_cubin(two_kernels(SM86))
    with pytest.raises(EncodingError, match="no kernel 'third'; it has first, second"):
        read_cubin(two_kernels(SM86), "third")


def test_parameters_beyond_4352_bytes_are_read():
    ptx = TWO_KERNELS.replace(
        "second(.param .u64 out", "second(.param .u64 out, .param .b8 a[5000]"
    )
    binary = read_cubin(vendor.ptxas(ptx, "sm_90"), "second")
    assert [(each.offset, each.size) for each in binary.parameters] == [(0, 8), (8, 5000)]


NOT_CUBINS = {
    "truncated": lambda: two_kernels(SM86)[: len(two_kernels(SM86)) // 2],
    "needs 64 for the ELF header": lambda: two_kernels(SM86)[:20],
    "for the program headers": lambda: two_kernels(SM86)[:-1],
    "link a relocatable one": lambda: two_kernels(SM86, "-c"),
    "of CUDA 12 and 13 are known": lambda: overwritten(two_kernels(SM86), 7, b"\x33\x06"),
    "ELF file for machine 224": lambda: overwritten(two_kernels(SM86), 18, b"\xe0"),
    "a host object": lambda: Path(vendor.find_tool("nvdisasm")).read_bytes(),
    "a fatbin": lambda: bytes.fromhex("50ed55ba 01001000") + bytes(8),
    "PTX text": TWO_KERNELS.encode,
    "CUDA source": lambda: b"__global__ void k() {}",
    "an empty file": bytes,
    "starts with 4d 79 00 00": lambda: assemble("EXIT"),
    "bytes, not str": lambda: "k.cubin",
}


@pytest.mark.parametrize("use", [read_cubin, validate_cubin])
@pytest.mark.parametrize("what", NOT_CUBINS)
def test_another_file_is_named_for_what_it_is(what, use):
    with pytest.raises(EncodingError, match=re.escape(what)) as raised:
        use(NOT_CUBINS[what]())
    assert "\n" not in str(raised.value)

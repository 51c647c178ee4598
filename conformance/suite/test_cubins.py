"""Our cubins, judged by those that ptxas writes for the same code."""

import io
from functools import cache
from typing import NamedTuple

import pytest

from encoder import Binary, EncodingError, Parameter, assemble, vendor
from encoder.arch import ARCHS, TARGETS, get_arch
from encoder.cubin import validate_cubin, write_cubin
from encoder.image import words
from encoder.instruction import decode
from encoder.traits import Transfer

pytestmark = [pytest.mark.subject("cubins"), pytest.mark.gate("encoding")]
each_arch = pytest.mark.parametrize("arch", ARCHS.values(), ids=str)

PINNED_PTXAS = "13.0.88"

# The allowed differences. Sections with other contents may have another size too, and all file
# offsets move with them, so segments are compared by the sections that they span.
OTHER_CONTENTS = {
    ".note.nv.tkinfo": "names our tool",
    ".debug_frame": "is empty: we write no unwinding information",
    ".rel.debug_frame": "is empty, as .debug_frame is",
    ".rela.debug_frame": "is empty, as .debug_frame is",
    ".shstrtab": "leaves out ptxas's unused names; the others are compared with their sections",
    ".strtab": "leaves out ptxas's unused names; the others are compared with their symbols",
    ".symtab": "has other offsets into .strtab; it is compared symbol by symbol",
}
MERCURY_SECTIONS = (".nv.capmerc.", ".nv.merc.")
"""From SM100 on, ptxas adds a second copy of the kernel in a form that we cannot write."""


class Sample(NamedTuple):
    body: str
    parameters: tuple[Parameter, ...] = ()
    shared_bytes: int = 0


COUNT_AND_POINTER = (Parameter("count", 0, 4, pointer=False), Parameter("out", 8))
START = """
    .reg .b32 %count, %lane, %value, %at;  .reg .b64 %out;  .reg .pred %done;
    ld.param.u32 %count, [count];  ld.param.u64 %out, [out];  cvta.to.global.u64 %out, %out;
    mov.u32 %lane, %tid.x;  setp.ge.u32 %done, %lane, %count;
"""
SAMPLES = {
    "empty": Sample(""),
    "shuffles": Sample(
        START
        + """
        shfl.sync.bfly.b32 %value, %lane, 1, 31, -1;  xor.b32 %value, %value, %count;
        shfl.sync.bfly.b32 %value, %value, 2, 31, -1;
        @%done ret;
        st.global.u32 [%out], %value;
        """,
        (*COUNT_AND_POINTER, Parameter("unused", 16, 8, pointer=False)),
    ),
    "shared": Sample(
        START
        + """
        .shared .align 16 .b8 tile[272];
        mov.u32 %at, tile;  mad.lo.u32 %at, %lane, 4, %at;  st.shared.u32 [%at], %lane;
        bar.sync 2;
        @%done ret;
        ld.shared.u32 %value, [tile];  st.global.u32 [%out], %value;
        """,
        COUNT_AND_POINTER,
        shared_bytes=272,
    ),
    "dynamic shared": Sample(
        START
        + """
        mov.u32 %at, dynamic;  mad.lo.u32 %at, %lane, 4, %at;  st.shared.u32 [%at], %lane;
        bar.sync 0;
        ld.shared.u32 %value, [dynamic];  st.global.u32 [%out], %value;
        """,
        COUNT_AND_POINTER,
    ),
    "divergent": Sample(
        START
        + "@%done bra LAST;"
        + "ld.volatile.global.u32 %value, [%out]; st.global.u32 [%out + 4], %value;" * 6
        + "ret; LAST: st.global.u32 [%out], %lane;",
        COUNT_AND_POINTER,
    ),
}


def opened(cubin):
    from elftools.elf.elffile import ELFFile

    return ELFFile(io.BytesIO(cubin))


@cache
def compiled(sample, target):
    # nvcc marks pointer parameters in this way from SM100 on.
    pointer = ".ptr .align 1" if get_arch(target).sm >= 100 else ""
    parameters = ", ".join(
        f".param .u{8 * each.size} {pointer if each.pointer else ''} {each.name}"
        for each in sample.parameters
    )
    head = f".version 9.0\n.target {target}\n.address_size 64\n"
    head += ".extern .shared .align 16 .b8 dynamic[];\n" if "dynamic" in sample.body else ""
    return vendor.ptxas(f"{head}.visible .entry k({parameters}) {{ {sample.body} ret; }}", target)


def within_our_table(cubin, arch):
    """ptxas's file, with a NOP for each word that we cannot decode and so refuse to write."""
    text, patched = opened(cubin).get_section_by_name(".text.k"), bytearray(cubin)
    for at, word in enumerate(words(text.data())):
        try:
            decode(word, arch)
        except EncodingError:
            start = text["sh_offset"] + 16 * at
            patched[start : start + 16] = assemble("NOP", arch.name)
    return bytes(patched)


def ours_like(theirs, sample, target):
    """Our cubin for their code up to its last EXIT, so that the padding is ours."""
    file, arch = opened(theirs), get_arch(target)
    text = file.get_section_by_name(".text.k").data()
    transfers = [decode(word, arch).traits.transfer for word in words(text)]
    end = len(transfers) - transfers[::-1].index(Transfer.EXIT)
    binary = Binary(
        image=text[: 16 * end],
        arch=arch.name,
        name="k",
        parameters=sample.parameters,
        parameter_base=arch.parameter_base,
        registers=file.get_section_by_name(".nv.info").data()[8],
        shared_bytes=sample.shared_bytes,
        compiled_for=target,
    )
    return write_cubin(binary)


def described(cubin):
    """Everything about a cubin but the allowed differences, one entry for each fact."""
    file = opened(cubin)
    sections = [s for s in file.iter_sections() if not s.name.startswith(MERCURY_SECTIONS)]
    facts = {"ident": cubin[:16], "sections": [section.name for section in sections]}
    for field in file.header.keys() - {"e_ident", "e_phoff", "e_shoff", "e_shnum"}:
        facts[field] = file[field]

    for section in sections:
        for field in section.header.keys() - {"sh_name", "sh_offset", "sh_size"}:
            facts[f"{section.name} {field}"] = section[field]
        if section.name not in OTHER_CONTENTS:
            facts[f"{section.name} contents"] = section.data().hex(" ", -4)

    table = file.get_section_by_name(".symtab")
    for at, symbol in enumerate(table.iter_symbols()):
        facts[f"symbol {at}"] = (symbol.name, table.data()[24 * at + 4 : 24 * at + 24].hex())

    places = {s.name: s["sh_offset"] for s in sections if s["sh_flags"] & 2}
    places["program headers"] = file["e_phoff"]
    for at, segment in enumerate(file.iter_segments()):
        fields = dict(segment.header)
        start = fields.pop("p_offset")
        end = start + fields["p_filesz"]
        fields["starts at"] = [name for name, place in places.items() if place == start]
        if joins_constants_and_code(places, start, end):
            # The gap that aligns the code depends on the offset, so only the end is compared.
            text = file.get_section_by_name(".text.k")
            fields["p_memsz"] -= fields.pop("p_filesz")
            fields["past the code"] = end - text["sh_offset"] - text["sh_size"]
        facts[f"segment {at}"] = fields
    return facts


def joins_constants_and_code(places, start, end):
    return start == places[".nv.constant0.k"] < places[".text.k"] < end


@pytest.mark.parametrize("arch", TARGETS)
@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
def test_ptxas_writes_the_same_sections(sample, arch):
    if (version := vendor.tool_version("ptxas")) != PINNED_PTXAS:
        pytest.skip(f"ptxas is {version}, and our cubins copy those of {PINNED_PTXAS}")
    cubin = within_our_table(compiled(sample, arch), get_arch(arch))
    validate_cubin(cubin)

    ours, theirs = described(ours_like(cubin, sample, arch)), described(cubin)
    differences = [
        f"{fact}: ours {ours.get(fact)}, theirs {theirs.get(fact)}"
        for fact in sorted(ours.keys() | theirs.keys())
        if ours.get(fact) != theirs.get(fact)
    ]
    assert not differences, "\n".join(differences)


@each_arch
def test_nvdisasm_accepts_our_cubin(arch):
    load = f"LDC.64 R2, c[0x0][{arch.parameter_base + 8:#x}]"
    binary = Binary(
        image=assemble(f"{load}\nBAR.SYNC.DEFER_BLOCKING 0x0\n@P0 EXIT\nEXIT", arch.name),
        arch=arch.name,
        name="by_hand",
        parameters=COUNT_AND_POINTER,
        parameter_base=arch.parameter_base,
        registers=8,
        shared_bytes=64,
    )
    listing = " ".join(vendor.nvdisasm(write_cubin(binary)).split())
    for expected in (f".target {arch}", ".global by_hand", load, "@P0 EXIT"):
        assert expected in listing

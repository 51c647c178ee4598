"""Exact or refused, for text as people write, save and paste it."""

import pytest

from conformance.suite import DATA
from conformance.suite.spelling import as_nvdisasm_prints
from encoder import EncodingError, assemble, disassemble, vendor
from encoder.text.operands import parse_operand


def word(text, arch="sm_86"):
    return int.from_bytes(assemble(text, arch), "little")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("FFMA R300, R1, R2, R3", "R300 is outside R0..R254"),
        ("MOV R255, R1", "R255 is outside R0..R254"),
        ("@P9 MOV R0, R1", "P9 is outside P0..P6"),
        ("MOV R0, 0x1ffffffff", "immediate 0x1ffffffff is outside -0x80000000..0xffffffff"),
        ("MOV R0, -0x80000001", "outside -0x80000000..0xffffffff"),
        ("MOV R0, 1.5", "not an integer"),
        ("[B------:R-:W-:Y:S16] NOP", "stall 16 is outside 0..15"),
        ("[B------:R-:W-:-:S15] NOP", "needs the yield flag"),
        ("[B------:R-:W6:Y:S01] NOP", "scoreboard 6 is outside 0..5"),
        ("[B1-----:R-:W-:Y:S01] NOP", "only 0 or -"),
        ("[B------:R-:W0:Y:S01] STS [R0], R1", "cannot set a write scoreboard"),
        ("[B------:R-:W-:Y:S01] FADD R0, R1.reuse, R2", "without the yield flag"),
        ("FADD R0.reuse, R1, R2", "cannot take .reuse"),
        ("LDG.E R0, [R2.64+0x800000]", "offset 0x800000 is outside -0x800000..0x7fffff"),
        ("LDGSTS.E.BYPASS.128 [R1], [R8.64+0x800]", "outside -0x800..0x7ff"),
        ("FADD R0, R1, 1e40", "beyond the range of binary32"),
        ("FADD R0, R1, 1e-50", "the nearest is 0"),
        ("FADD R0, R1, 16777217", "the nearest is 16777216"),
        ("FADD R0, R1, 0x3f800000", "a number or a bit pattern"),
        ("DADD R0, R2, 0.1", "top 32 bits"),
        ("LDG.E.128 R5, [R2.64]", "aligned to a multiple of 4"),
        ("LDG.E.128 R252, [R2.64]", "outside R0..R248"),
        ("LDG.E R5, [R3.64]", "aligned to a multiple of 2"),
        ("DADD R3, R4, R6", "aligned to a multiple of 2"),
        ("MOV R0, c[0x0][0x162]", "not a multiple of 4"),
        ("MOV R0, -R1", "cannot take the sign"),
        ("FMLU R0, R1, R2", "did you mean FMUL?"),
        ("LDG.E.256 R0, [R2.64]", "modifiers that are unknown"),
        ("FADD R0, R1", "FADD takes (Rd, Ra, Rc)"),
        ("FADD R0, R1, R2,", "cannot read the operand"),
        ("NOP; NOP", "as one instruction"),
        ("BRA nowhere", "label nowhere is not defined"),
        ("BRA 0x18", "inside an instruction"),
        ("a: a: NOP", "defined twice"),
        ("/* NOP", "never closed"),
        (".word 0x1", "as one instruction"),
        ("code for sm_90", "is for sm_90, not sm_86"),
    ],
)
def test_refused_with_line_and_cause(text, complaint):
    with pytest.raises(EncodingError, match=r"^k\.sass:2: ") as error:
        assemble(f"NOP\n{text}", source="k.sass")
    assert complaint in str(error.value)
    assert error.value.line == 2


@pytest.mark.parametrize(
    ("text", "low", "width", "bits"),
    [
        ("MOV R0, -0x1", 32, 32, 0xFFFFFFFF),
        ("MOV R0, 10", 32, 32, 10),
        ("LDG.E R0, [R2.64-0x10]", 40, 24, 0xFFFFF0),
        ("LDG.E R0, [R2.64+-0x800000]", 40, 24, 0x800000),
        ("STG.E [R2.64+-0x10], R0", 40, 24, 0xFFFFF0),
        ("STG.E [R2-0x800000], R0", 40, 24, 0x800000),
        ("FADD R0, R1, 1", 32, 32, 0x3F800000),
        ("FADD R0, R1, -0.0", 32, 32, 0x80000000),
        ("FADD R0, R1, 0.1", 32, 32, 0x3DCCCCCD),
        ("FADD R0, R1, -INF", 32, 32, 0xFF800000),
        ("FADD R0, R1, 0f7fc00001", 32, 32, 0x7FC00001),
        ("DADD R0, R2, 0.5", 32, 32, 0x3FE00000),
        ("[B0----5:R-:W-:-:S04] NOP", 105, 17, 0b100001_111_111_1_0100),
    ],
)
def test_legal_values_keep_their_bits(text, low, width, bits):
    assert word(text) >> low & (1 << width) - 1 == bits
    assert assemble(disassemble(assemble(text))) == assemble(text)


def test_a_descriptor_that_nvdisasm_hides_is_kept():
    image = (word("LDG.E R1, [R2.64+0x10]") ^ (4 ^ 8) << 32).to_bytes(16, "little")
    assert "desc(UR8)[R2.64+0x10]" in disassemble(image)
    assert assemble(disassemble(image)) == image


def test_every_guard_and_carry_reads_back():
    names = [f"P{n}" for n in range(7)]
    for guard in [*names, *(f"!{name}" for name in names), "!PT"]:
        for carry in names:
            text = f"@{guard} IADD3.X R6, {carry}, R6, R9, RZ, {carry}, !PT"
            assert disassemble(assemble(text)) == f"[B------:R-:W-:Y:S15] {text} ;\n"


CLEAN = (
    "top:\n[B0-----:R-:W1:Y:S04] LDG.E R1, [R2.64+0x10] ;\nFADD R0, -|R1|, 2.5 ;\n@!P0 BRA top ;\n"
)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(", ", ","),
        CLEAN.lower(),
        CLEAN.replace(";", ""),
        CLEAN.replace("\n", " // a; b: c\n\n# more\n"),
        CLEAN.replace("\n", " /* one\n two */\n"),
        CLEAN.replace("top:\n", "top: ").replace("BRA top", "BRA `(top)"),
        CLEAN.replace("BRA top", "BRA 0x0"),
    ],
)
def test_text_as_people_save_it(text):
    assert assemble(text) == assemble(CLEAN)


def test_listings_pasted_from_nvidias_tools(tmp_path):
    import subprocess

    ptx = (DATA / "forms.ptx").read_text()
    head, scalars, _ = ptx.split(".visible")
    cubin = vendor.ptxas(f"{head}.visible{scalars}", "sm_86")
    (tmp_path / "k.cubin").write_bytes(cubin)
    dump = [vendor.find_tool("cuobjdump"), "-sass", tmp_path / "k.cubin"]
    path = {"PATH": vendor.find_tool("nvdisasm").removesuffix("nvdisasm")}
    from_cuobjdump = assemble(subprocess.check_output(dump, text=True, env=path))

    assert from_cuobjdump in cubin
    assert len(from_cuobjdump) > 16 * 20
    assert assemble(vendor.nvdisasm(cubin, "-hex")) == from_cuobjdump
    assert assemble(vendor.nvdisasm(from_cuobjdump, "-b", "SM86", "-hex")) == from_cuobjdump
    with pytest.raises(EncodingError, match="a second kernel"):
        assemble(vendor.nvdisasm(vendor.ptxas(ptx, "sm_86"), "-hex"))


def test_an_edited_listing_keeps_its_controls_and_its_branches():
    listing = vendor.nvdisasm(assemble("NOP\n" + CLEAN), "-b", "SM86", "-hex")
    edited = "NOP\n" + listing.replace("FADD R0", "FMUL R7")
    assert assemble(edited) == assemble("NOP\nNOP\n" + CLEAN.replace("FADD R0", "FMUL R7"))


@pytest.mark.parametrize(
    ("image", "complaint"),
    [
        (bytes(17), "17 bytes"),
        (bytes(16), "instruction 0 at 0x0000: opcode 0x000"),
        (b"\x7fELF" + bytes(12), "ELF file"),
        (
            assemble("NOP") + (word("EXIT") | 1 << 70).to_bytes(16, "little"),
            "1 at 0x0010: a variant of EXIT",
        ),
    ],
)
def test_bytes_that_are_not_understood(image, complaint):
    with pytest.raises(EncodingError, match=complaint):
        disassemble(image)


def test_the_allowances_for_nvdisasms_spelling_are_narrow():
    assert as_nvdisasm_prints("LDG.E R0, desc(UR8)[R2.64]", 86) == "LDG.E R0, [R2.64]"
    assert as_nvdisasm_prints("FADD R0, R1, 0fff800001", 86) == "FADD R0, R1, -SNAN"
    assert as_nvdisasm_prints("IADD3 R0, PT, P1, R2, R3, RZ", 86) == "IADD3 R0, P1, R2, R3, RZ"
    for same in (
        "LDG.E R0, desc[UR8][R2.64]",
        "IADD3 R0, P0, P1, R2, R3, RZ",
        "MOV R0, 0x7fc00001",
    ):
        assert as_nvdisasm_prints(same, 86) == same


def test_an_operand_prints_as_it_was_read():
    for text in ("-|R3|", "~UR4", "!P2", "c[0x3][R2+0x10]", "[R1.X4+-0x8]", "desc[UR4][R2.64]"):
        assert str(parse_operand(text)) == text

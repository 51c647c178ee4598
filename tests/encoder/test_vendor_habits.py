"""What NVIDIA's own code does is no finding, and the rule stays strict just beside it."""

from pathlib import Path

import pytest

from encoder import EncodingError, assemble, disassemble, find_hazards, vendor
from encoder.cubin import read_code, read_cubin
from tests.encoder.test_hazards import program
from tests.support.nvcc import nvcc

EMPTY = ".version 8.7\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n"


def kinds(code, arch=None, **options):
    return [each.kind for each in find_hazards(code, arch, **options)]


def with_bits(text, *bits, arch="sm_86"):
    word = int.from_bytes(assemble(text, arch), "little") | sum(1 << bit for bit in bits)
    return word.to_bytes(16, "little") + assemble("EXIT", arch)


@pytest.mark.parametrize(
    "text",
    [
        "[B------:R-:W0:-:S02] LDG.E.NODESC R0, [R2]",
        "[B------:R-:W-:-:S07] STG.E [R2], R0",
        "[B------:R-:W-:Y:S04] DEPBAR.LE SB0, 0x0",
        "[B------:R-:W-:Y:S05] @P0 BRA 0x10",
    ],
)
def test_the_hint_bits_are_clean_and_survive_text(text):
    image = with_bits(text, 122, 124)
    assert find_hazards(image) == []
    assert ":H] " in disassemble(image)
    assert assemble(disassemble(image)) == image
    assert kinds(with_bits(text, 122)) == kinds(with_bits(text, 123, 124)) == ["illegal-control"]


def test_a_pasted_listing_keeps_the_hint_bits():
    image = with_bits("[B------:R-:W0:-:S02] LDS R0, [R2]", 122, 124)
    assert assemble(vendor.nvdisasm(image, "-b", "SM86", "-hex")) == image


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[B------:R-:W-:-:S02:H] FADD R0, R1, R2", "those bits mean .reuse"),
        ("[B------:R-:W-:-:S04:H] DEPBAR.LE SB0, 0x0", "only with the yield flag"),
        ("[B------:R-:W-:Y:S00:H] EXIT", "stall of 1 or more"),
    ],
)
def test_a_hint_that_nvdisasm_rejects_is_refused(text, complaint):
    with pytest.raises(EncodingError, match=complaint):
        assemble(text)


def test_blackwell_reuses_only_the_second_source_of_a_product():
    text = "[B------:R-:W-:-:S01] HMMA.16816.F32 R0, R4, R8, R0"
    image = with_bits(text, 123, arch="sm_121")
    assert find_hazards(image, "sm_121") == []
    assert assemble(disassemble(image, "sm_121"), "sm_121") == image
    assert kinds(with_bits(text, 122, arch="sm_121"), "sm_121") == ["illegal-control"]


UNIFORM = "s{} | UIADD3 UR4, UR4, 0x10, URZ; UMOV UR5, UR4"
DESCRIPTOR = "s{} | ULDC.64 UR4, c[0x0][0x208]; w0 | LDG.E R0, desc[UR4][R2.64]"


@pytest.mark.parametrize(
    ("text", "arch", "least", "kind"),
    [
        (UNIFORM, "sm_80", 6, "read-too-soon"),
        (UNIFORM, "sm_86", 7, "read-too-soon"),
        (DESCRIPTOR, "sm_90", 2, "read-too-soon"),
        ("s{} | DADD R2, R4, R6; w0 | LDS.64 R4, [R0]", "sm_90", 1, None),
        ("s{} | DADD R2, R4, R6; w0 | LDC.64 R4, c[0x0][0x210]", "sm_90", 1, None),
        ("s{} | FADD R2, R4, R6; w0 | DADD R4, R8, R8", "sm_121", 1, None),
        ("s{} | FADD R2, R4, R6; w0 | LDS R4, [R0]", "sm_90", 2, "overwrite-too-soon"),
        ("s{} | DEPBAR.LE SB0, 0x0", "sm_86", 4, "illegal-control"),
        ("s{} | MOV R0, RZ; w0 | LDS R0, [R2]", "sm_86", 1, None),
        ("s{} | @P0 MOV R0, RZ; w0 | LDS R0, [R2]", "sm_86", 6, "write-too-soon"),
        ("s{} | @P0 MOV R0, RZ; IMAD.WIDE R0, R2, R3, RZ", "sm_86", 3, "write-too-soon"),
        ("s{} | HFMA2.MMA R0, R2, R2, R2; MOV R0, RZ", "sm_86", 3, "write-too-soon"),
        ("s{} | HMMA.1688.F32 R0, R4, R8, RZ; MOV R0, RZ", "sm_86", 11, "write-too-soon"),
        ("s{} | UMOV UR4, 0x1; w0 | S2UR UR4, SR_CTAID.X", "sm_86", 4, "write-too-soon"),
    ],
)
def test_the_least_distance(text, arch, least, kind):
    assert kinds(program(text.format(least)), arch) == []
    if kind:
        assert kinds(program(text.format(least - 1)), arch) == [kind]


@pytest.mark.parametrize(("target", "found"), [("sm_80", []), ("sm_86", ["read-too-soon"])])
def test_a_cubin_or_a_listing_is_held_to_its_own_targets_latencies(target, found):
    text, cubin = program(UNIFORM.format(6)), vendor.ptxas(EMPTY, target)
    own, image = read_code(cubin).image, assemble(text)
    binary = read_cubin(cubin.replace(own, image + own[len(image) :]))
    assert (binary.arch, kinds(binary)) == (target, found)
    assert kinds(f".target {target}\n{text}") == found


def test_an_instruction_of_another_architecture_is_refused_as_such():
    with pytest.raises(EncodingError, match="I2FP is not in the sm_80 table"):
        assemble("I2FP.F32.S32 R0, R1", "sm_80")


@pytest.mark.parametrize("options", ["sm_80 -c", "sm_90 -c", "sm_120", "sm_120 -c", "sm_89"])
def test_cubins_that_lint_and_disasm_read(options, sassgate):
    arch, *more = options.split()
    Path("k.cubin").write_bytes(vendor.ptxas(EMPTY, arch, more))
    assert sassgate("lint", "k.cubin", "--arch", arch).stdout == "clean\n"
    assert "EXIT" in sassgate("disasm", "k.cubin").stdout


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_120"])
def test_an_unlinked_cubin_is_linted_as_it_is(arch):
    cubin = nvcc("unlinked.cu", "-cubin", "-rdc=true", "-lineinfo", f"-arch={arch}")
    assert not kinds(read_code(cubin))
    with pytest.raises(EncodingError, match="nvlink"):
        read_cubin(cubin)


def test_an_unlinked_cubin_may_lack_its_register_count():
    cubin = vendor.ptxas(EMPTY, "sm_80", ["-c"])
    record = bytes.fromhex("042f0800")
    assert cubin.count(record) == 1
    without = cubin.replace(record, bytes.fromhex("04110800"))
    assert read_code(without).registers == read_code(cubin).registers


@pytest.mark.parametrize(
    "text",
    [
        "IADD3 R0, -R1, -R2, R3",
        "IADD3 R0, -R1, -c[0x0][0x0], R3",
        "IADD3.X R0, ~R1, ~R2, R3, P0, !PT",
        "UIADD3 UR4, -UR5, -UR6, URZ",
        "LEA R0, -R1, -R2, 0x2",
        "LEA.HI.X R0, ~R1, ~UR4, R3, 0x2, P0",
    ],
)
def test_only_one_of_the_first_two_sources_may_be_negated(text):
    with pytest.raises(EncodingError, match=r"cannot negate both.*NAK.*ptxas"):
        assemble(text)
    sign = "-" if "-" in text else "~"
    plain = assemble(text.replace(sign, "", 1))
    assert kinds(with_bits(disassemble(plain), 72)) == ["unchecked"]


def test_a_call_out_of_a_loop_takes_as_long_as_the_branch_that_it_skips():
    def loop(padding):
        return f"""
            top:
            [B------:R-:W-:-:S01] HMMA.16816.F32 R12, R20, R34, R12
            [B------:R-:W-:-:S01] @P3 CALL.REL.NOINC `(out)
            [B------:R-:W-:-:S06] BRA `(again)
            out:
            [B------:R-:W-:Y:S11] NOP
            [B------:R-:W-:Y:S{padding:02}] NOP
            [B------:R-:W-:Y:S05] IMAD.MOV.U32 R42, RZ, RZ, R12
            EXIT
            again:
            [B------:R-:W-:Y:S15] NOP
            BRA `(top)
        """

    assert (kinds(loop(5)), kinds(loop(4))) == ([], ["read-too-soon"])


def test_a_tensor_cores_source_may_be_overwritten_again_after_a_wait():
    def after(first):
        return f"""
            [B------:R-:W-:-:S01] HMMA.16816.F32 R12, R20, R34, R4
            [B------:R-:W0:-:S02] SHFL.BFLY PT, {first}, R17, 0x1, 0x1f
            [B0-----:R-:W-:Y:S04] FADD R4, R17, R18
            EXIT
        """

    assert (kinds(after("R4")), kinds(after("R18"))) == ([], ["overwrite-too-soon"])

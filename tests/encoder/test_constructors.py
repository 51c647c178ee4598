"""The specification's constructors, against words that were measured with nvdisasm."""

import pytest

from encoder import EncodingError, assemble
from encoder import constructors as op
from encoder.image import encode_program, encoding_telemetry
from encoder.operands import Constant, Label, P, R, Relative

R0, R1, R2, R3, R4, R5 = map(R, range(6))
SCALED = 1 << 78
MEASURED = [
    (op.mov_constant(R1, Constant(0, 0x160)), 0x000FDE0000000F00_0000580000017A02),
    (op.s2r(R0, "SR_TID.X"), 0x000FDE0000002100_0000000000007919),
    (op.mov(R5, 4), 0x000FDE0000000F00_0000000400057802),
    (op.imad_constant(R1, R2, Constant(0, 0x170), R3), 0x000FDE00078E0203_00005C0002017A24),
    (op.imad(R1, R2, 0x4D, R3), 0x000FDE00078E0203_0000004D02017824),
    (op.imad_wide(R2, R4, R5, Constant(0, 0x168)), 0x000FDE00078E0005_00005A0004027625),
    (op.iadd(R1, R2, 0x1234), 0x000FDE0007FFE0FF_0000123402017810),
    (op.iadd_register(R1, R2, R3), 0x000FDE0007FFE0FF_0000000302017210),
    (op.shr(R1, R2, 5), 0x000FDE0000011602_00000005FF017819),
    (op.lop3(R1, R2, R3, 0x3C), 0x000FDE00078E3CFF_0000000302017212),
    (op.i2f(R1, R2), 0x000FDE0000201400_0000000200017245),
    (op.fadd(R1, R2, R3), 0x000FDE0000000000_0000000302017221),
    (op.fmul(R1, R2, R3), 0x000FDE0000400000_0000000302017220),
    (op.ffma(R1, R2, R3, R4), 0x000FDE0000000004_0000000302017223),
    (op.mufu(R1, R2, "EX2"), 0x000FDE0000000800_0000000200017308),
    (op.fmnmx(R1, R2, R3, "max"), 0x000FDE0007800000_0000000302017209),
    (op.fneg(R1, R2), 0x000FDE0000000100_800000FF02017221),
    (op.pack_halves(R1, R2, R3), 0x000FDE00000000FF_000000030201723E),
    (op.pack_bfloat16(R1, R2, R3), 0x000FDE00000010FF_000000030201723E),
    (op.widen_half(R1, R2, "low"), 0x000FDE0000004100_20000002FF017230),
    (op.widen_bfloat16(R1, R2, "low"), 0x000FDE00000000FF_0000104402017816),
    (op.hmma(R(16), R(8), R(12), R(16)), 0x000FDE0000001810_0000000C0810723C),
    (op.hmma_bfloat16(R(16), R(8), R(12), R(16)), 0x000FDE0000041810_0000000C0810723C),
    (op.ldg(R1, R2, 0x10), 0x000FDE00001E1900_0000100002017381),
    (op.ldg128(R4, R2, 0x10), 0x000FDE00001E1D00_0000100002047381),
    (op.shfl(R1, R2, 0x10), 0x000FDE00000E0000_0E001F0002017F89),
    (op.lds(R1, R2, 0x40), 0x000FDE0000000800_0000400002017984 | SCALED),
    (op.ldsm(R4, R2, 0x40, 4, True), 0x000FDE0000004200_000040000204783B),
    (op.sts(R2, R3, 0x40), 0x000FDE0000000800_0000400302007388 | SCALED),
    (op.copy_async(R1, 0x20, R(8), 0x40), 0x000FDE000B900C7F_0002004008017FAE),
    (op.commit_copies().sets(None), 0x000FDE0000000000_00000000000079AF),
    (op.wait_for_copies(1), 0x000FDE0000000000_000080400000791A),
    (op.barrier(), 0x000FDE0000010000_0000000000007B1D),
    (op.stg(R2, R4, 0x10), 0x000FDE0000101900_0000100402007386),
    (op.stg64(R2, R4, 0x10), 0x000FDE0000101B00_0000100402007386),
    (op.stg128(R2, R4, 0x10), 0x000FDE0000101D00_0000100402007386),
    (op.red_add(R2, R4, 0x10), 0x000FDE000010E700_000010040200798E),
    (op.greater_than(P(0), R2, 0x25), 0x000FDE0003F04270_000000250200780C),
    (op.branch(Relative(-0x90)).when(P(0)), 0x000FDE000383FFFF_FFFFFF7000000947),
    (op.exit_thread(), 0x000FDE0003800000_000000000000794D),
    (op.float64("add", R2, R4, R(6)), 0x000FDE0000000006_0000000004027229),
    (op.float64("multiply", R2, R4, R(6)), 0x000FDE0000000000_0000000604027228),
]


@pytest.mark.parametrize(("instruction", "word"), MEASURED, ids=lambda value: str(value)[:12])
def test_a_constructor_gives_the_measured_word(instruction, word):
    assert f"{instruction.encode():032x}" == f"{word:032x}"


def test_all_forty_and_fp64_are_there():
    assert len(op.CONSTRUCTORS) == 41


def test_labels_resolve_as_in_text():
    top, end = Label("top"), Label("end")
    program = [top, op.branch(end).when(P(0)), op.branch(top), end, op.exit_thread()]
    assert encode_program(program) == assemble("top: @P0 BRA end\nBRA top\nend: EXIT")


def test_telemetry_counts_fields_and_comes_with_a_failure():
    # An opcode, a guard and six control fields; EXIT adds a predicate, and MOV two operands.
    telemetry = encoding_telemetry([op.exit_thread(), op.mov(R0, 1)])
    assert (telemetry.instructions, telemetry.bytes, telemetry.fields) == (2, 32, 9 + 10)
    assert (telemetry.bits, telemetry.highest_bit) == (41 + 77, 125)
    with pytest.raises(EncodingError) as error:
        encode_program([op.exit_thread(), op.ldg(R0, R2, 2**23)])
    assert (error.value.index, error.value.telemetry.bytes) == (1, 16)

"""The static check: a planted fault for each rule, and silence on NVIDIA's own code."""

import pytest

from encoder import Binary, assemble, find_hazards
from encoder.arch import ARCHS
from tests.support.nvcc import compiled_kernels


def program(text):
    """A short form: `w1` sets a write scoreboard, `r1` a read one, `b1` waits, `s4` stalls."""
    lines = []
    for line in map(str.strip, text.split(";")):
        marks, _, instruction = line.rpartition(" | ")
        given = {mark[0]: mark[1:] for mark in marks.split()}
        waits = "".join(board if board in given.get("b", "") else "-" for board in "012345")
        column = f"[B{waits}:R{given.get('r', '-')}:W{given.get('w', '-')}:Y:S{given.get('s', 15)}]"
        lines.append(line if line.endswith(":") else f"{column} {instruction}")
    return "\n".join([*lines, "EXIT"])


HMMA = "HMMA.16816.F32 R16, R8, R12, R16"
COMPARE = "ISETP.GT.AND P0, PT, R0, RZ, PT"


# Each row: the fault with `{}` where the planted and the mended text differ, and what is found.
@pytest.mark.parametrize(
    ("text", "planted", "mended", "kind", "register", "pair", "fix"),
    [
        (
            "w1 | LDG.E R0, [R2]; {} | MOV R4, R0",
            "b0",
            "b1",
            "read-before-wait",
            "R0",
            (0, 1),
            "wait on scoreboard 1",
        ),
        (
            "{} | LDS R0, [R2]; b0 | MOV R4, R0",
            "s9",
            "w0",
            "read-before-wait",
            "R0",
            (0, 1),
            "set write scoreboard 0",
        ),
        (
            "w1 | LDG.E.64 R0, [R2]; {} | MOV R1, RZ",
            "s9",
            "b1",
            "write-before-wait",
            "R1",
            (0, 1),
            "scoreboard 1",
        ),
        (
            "r2 | STS [R2], R0; {} | MOV R0, RZ",
            "s9",
            "b2",
            "overwrite-before-wait",
            "R0",
            (0, 1),
            "scoreboard 2",
        ),
        (
            "{} | STS [R2], R0; b0 w1 | LDG.E R0, [R4]",
            "s9",
            "r0",
            "overwrite-before-wait",
            "R0",
            (0, 1),
            "set read",
        ),
        (
            "w0 | LDS R0, [R2]; BAR.SYNC.DEFER_BLOCKING 0x0; {} | MOV R1, R0",
            "s9",
            "b0",
            "read-before-wait",
            "R0",
            (0, 2),
            "B0",
        ),
        (
            "w0 | LDG.E R0, [R2]; w1 | LDG.E R1, [R2]; {} | MOV R4, R0",
            "b1",
            "b0",
            "read-before-wait",
            "R0",
            (0, 2),
            "B0",
        ),
        (
            "w0 | LDS R0, [R2]; w1 | LDS R1, [R2]; {} | MOV R4, R1",
            "b0",
            "b1",
            "read-before-wait",
            "R1",
            (1, 2),
            "B1",
        ),
        (
            "w0 | DMUL R0, R2, R4; {} | STG.E.64 [R6], R0",
            "s9",
            "b0",
            "read-before-wait",
            "R0",
            (0, 1),
            "B0",
        ),
        (
            "w0 | SHFL.UP P1, RZ, R1, 0x1, RZ; {} | @P1 NOP",
            "s9",
            "b0",
            "read-before-wait",
            "P1",
            (0, 1),
            "B0",
        ),
        (
            "top:; {} | MOV R4, R0; w0 | LDG.E R0, [R2]; @P0 BRA top",
            "s9",
            "b0",
            "read-before-wait",
            "R0",
            (1, 0),
            "B0",
        ),
        (
            "w0 | LDS R0, [R2]; {} | @P0 BRA on; b0 | NOP; on:; MOV R4, R0",
            "s9",
            "b0",
            "read-before-wait",
            "R0",
            (0, 3),
            "B0",
        ),
        (
            "w0 | LDS R0, [R2]; w0 | LDS R1, [R2]; DEPBAR.LE SB0, {}; MOV R4, R0",
            "0x2",
            "0x1",
            "read-before-wait",
            "R0",
            (0, 3),
            "B0",
        ),
        (
            "w0 | @P0 LDS R1, [R2]; {}; @!P0 MOV R1, RZ",
            COMPARE,
            "NOP",
            "write-before-wait",
            "R1",
            (0, 2),
            "B0",
        ),
        (
            "{} | IADD3 R0, R1, R2, RZ; MOV R4, R0",
            "s3",
            "s4",
            "read-too-soon",
            "R0",
            (0, 1),
            "from 3 to 4",
        ),
        (
            "{} | IADD3 R0, R1, R2, RZ; s1 | NOP; FMUL R4, R0, R0",
            "s3",
            "s4",
            "read-too-soon",
            "R0",
            (0, 2),
            "from 3 to 4",
        ),
        (
            "{} | IMAD.WIDE R0, R4, R5, RZ; MOV R4, R1",
            "s4",
            "s5",
            "read-too-soon",
            "R1",
            (0, 1),
            "to 5",
        ),
        (
            f"{HMMA}; {{}} | NOP; FADD R0, R19, R1",
            "s8",
            "s9",
            "read-too-soon",
            "R19",
            (0, 2),
            "NOP that stalls 1",
        ),
        (f"{{}} | {HMMA}; MOV R13, RZ", "s6", "s7", "overwrite-too-soon", "R13", (0, 1), "to 7"),
        (f"{HMMA}; {{}} | NOP; MOV R17, RZ", "s7", "s8", "write-too-soon", "R17", (0, 2), "NOP"),
        (
            f"{{}} | {COMPARE}; @P0 EXIT",
            "s12",
            "s13",
            "guard-too-soon",
            "P0",
            (0, 1),
            "from 12 to 13",
        ),
        (
            "top:; s1 | MOV R4, R0; s1 | MOV R0, RZ; {} | @P0 BRA top",
            "s2",
            "s3",
            "read-too-soon",
            "R0",
            (1, 0),
            "to 2",
        ),
        (
            "w0 {} | S2R R0, SR_TID.X; b0 | MOV R1, R0",
            "s1",
            "s2",
            "scoreboard-too-soon",
            "SB0",
            (0, 1),
            "to 2",
        ),
    ],
)
def test_a_planted_hazard_is_named_and_its_fix_is_enough(
    text, planted, mended, kind, register, pair, fix
):
    (finding,) = find_hazards(assemble(program(text.format(planted))))
    assert (finding.kind, finding.register) == (kind, register)
    assert (finding.cause.index, finding.at.index) == pair
    assert fix in finding.fix
    assert find_hazards(assemble(program(text.format(mended)))) == []


@pytest.mark.parametrize(
    "text",
    [
        "w0 | LDG.E R0, [R2]; b0 | MOV R2, RZ",
        "STS [R2], R0; w0 | LDS R1, [R3]; b0 | MOV R0, R1",
        "LDS R0, [R2]; w0 | LDS R1, [R2]; b0 | FADD R4, R0, R1",
        "STS [R2], R0; w0 | LDS R0, [R3]",
        "STS [R2], R0; w0 | LDL R0, [R1]",
        "STG.E [R2], R0; w0 | LDG.E R1, [R4]; b0 | MOV R0, R1",
        "w0 | LDG.E R0, [R2]; EXIT; MOV R1, R0",
        "@!PT LDS R0, [RZ]; MOV R1, R0",
    ],
)
def test_what_only_looks_like_a_hazard(text):
    assert find_hazards(assemble(program(text))) == []


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("", "off-the-end"),
        ("@P0 EXIT", "off-the-end"),
        ("@P0 BRA 0x100\nEXIT", "off-the-end"),
        ("[B------:R-:W-:-:S15] EXIT", "illegal-control"),
        ("[B------:R6:W-:Y:S15] NOP\nEXIT", "illegal-control"),
        ("[B------:R-:W1:Y:S15] STS [R0], R1\nEXIT", "illegal-control"),
        ("LDGDEPBAR\nEXIT", "illegal-control"),
    ],
)
def test_findings_about_one_instruction(text, kind):
    assert [finding.kind for finding in find_hazards(text)] == [kind]


@pytest.mark.parametrize("barrier", ["BAR.ARV 0x1, 0x40", "BAR.SYNC.DEFER_BLOCKING 0x0"])
def test_a_barrier_that_lets_the_warp_go_on_frees_no_source(barrier):
    (finding,) = find_hazards(program(f"r0 | STS [R2], R0; {barrier}; MOV R0, RZ"))
    assert finding.kind == "overwrite-before-wait"


def test_a_barrier_reads_its_register_late():
    (finding,) = find_hazards(program("r0 | BAR.ARV R0, 0x40; MOV R0, RZ"))
    assert finding.kind == "overwrite-before-wait"
    assert find_hazards(program("r0 | BAR.ARV R0, 0x40; b0 | MOV R0, RZ")) == []


def test_bytes_can_hold_illegal_controls_and_unknown_words():
    word = int.from_bytes(assemble("EXIT"), "little") | 1 << 109
    findings = find_hazards(bytes(16) + word.to_bytes(16, "little"))
    assert [finding.kind for finding in findings] == ["unchecked", "illegal-control"]


def test_a_binary_brings_its_register_count():
    image = assemble("MOV R22, RZ\nEXIT")
    assert find_hazards(Binary(image=image, registers=25)) == []
    assert find_hazards(Binary(image=image, registers=24))[0].fix == "declare 25 registers"


def test_text_findings_give_file_and_line():
    text = "// load\n[B------:R-:W2:Y:S04] LDS R0, [R2]\n\nFADD R1, R0, R0\nEXIT"
    (finding,) = find_hazards(text, source="k.sass")
    assert str(finding).startswith("k.sass:4: read-before-wait: R0")
    assert "k.sass:2: [B------:R-:W2:Y:S04] LDS R0, [R2]" in str(finding)


@pytest.mark.parametrize("level", [1, 3])
@pytest.mark.parametrize("arch", ARCHS)
def test_no_false_alarm_on_compiled_kernels(arch, level):
    findings = [find_hazards(image, arch) for image in compiled_kernels(arch, level).values()]
    assert [str(each) for own in findings for each in own] == []
    assert len(findings) == 44


@pytest.mark.parametrize(
    ("keeper", "between", "reader", "is_stale"),
    [
        ("FADD R0, R0.reuse, R1", "", "FADD R5, R0, R1", True),
        ("FFMA R4, R1, R3, R0.reuse", "MOV R0, 0x1", "FFMA R5, R1, R3, R0", True),
        ("FADD R4, R0.reuse, R1", "FADD R0, R3, R1", "FADD R5, R0, R1", True),
        ("FADD R4, R0.reuse, R1", "", "FADD R0, R0, R1", False),
        ("FADD R0, R0.reuse, R1", "", "FADD R5, R1, R0", False),
        ("FADD R0, R0.reuse, R1", "FADD R6, R2, R1", "FADD R5, R0, R1", False),
    ],
    ids=["own result", "third", "other bank", "not written", "other position", "evicted"],
)
def test_a_reused_operand_does_not_see_a_write(keeper, between, reader, is_stale):
    lines = [f"[B------:R-:W-:-:S06] {each}" for each in (keeper, between, reader) if each]
    text = "\n".join([*lines, "EXIT"])
    assert [each.kind for each in find_hazards(text)] == ["stale-reuse"] * is_stale
    assert find_hazards(text.replace(".reuse", "")) == []

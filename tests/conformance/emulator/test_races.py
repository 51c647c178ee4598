"""The emulator's dynamic checks, and the five faults that a right answer hides."""

import re
from dataclasses import replace

import numpy as np
import pytest

import reference_kernels as rk
from conformance import KernelFault, run, verify
from encoder.image import encode_program
from reference_kernels.matmul import program
from strategies.data import make_arguments
from tests.support.programs import kernel_of, run_body

BAR = "BAR.SYNC.DEFER_BLOCKING 0x0"
OTHER_WARP, NEIGHBOUR = (f"LOP3.LUT R6, R0, {bit}, RZ, 0x3c, !PT\n" for bit in ("0x20", "0x1"))
FIRST = "ISETP.EQ.AND P0, PT, R0, RZ, PT\n"
ODD = "LOP3.LUT P0, RZ, R0, 0x1, RZ, 0xc0, !PT\n"
WORD_0 = "IMAD.WIDE.U32 R2, RZ, R1, c[0x0][0x160]\n"
THEIRS = OTHER_WARP + "IMAD.WIDE.U32 R8, R6, R1, c[0x0][0x160]\n"
ADD = "RED.E.ADD.F32.FTZ.RN.STRONG.GPU [R2], R0\n"
COPY = "IMAD R7, R0, 0x4, RZ\nLDGSTS.E [R7], [R4.64]\n"
SECOND_COPY = "LDGDEPBAR\nLDGSTS.E [R7+0x100], [R4.64]\nLDGDEPBAR\nDEPBAR.LE SB0, 0x1\n"


# A racing load is a fault only if its value counts. This makes a register count, and does no harm.
USED = "ISETP.EQ.AND P2, PT, R{}, 0x7777, PT\n@P2 EXIT\n"


def launch(body, threads=64, **options):
    return run_body(body + "\nEXIT", threads=threads, shared_bytes=512, **options)


def using_its_loads(body):
    """Shared memory is written first, so that only a race can make a load undefined."""
    uses = [USED.format(each) for each in (8, 9, 10) if re.search(rf"LD[SG]\S* R{each},", body)]
    return "\n".join(["STS [R0.X4], RZ", BAR, body, *uses])


@pytest.mark.parametrize(
    "body",
    [
        OTHER_WARP + "STS [R0.X4], R0\n{}\nLDS R8, [R6.X4]",
        OTHER_WARP + "LDS R8, [R6.X4]\n{}\nSTS [R0.X4], R0",
        OTHER_WARP + "STS [R0.X4], R0\n{}\nSTS [R6.X4], R0",
        FIRST + "LDS R8, [RZ]\n{}\n@P0 STS [RZ], R0",
        "ISETP.EQ.AND P0, PT, R0, 0x3f, PT\nLDS R8, [RZ]\n{}\n@P0 STS [RZ], R0",
        "ISETP.EQ.AND P0, PT, R0, 0x28, PT\n@P0 STS [0xc], R0\n{}\nLDS.128 R8, [RZ]\nMOV R8, R11",
        NEIGHBOUR + ODD + "@P0 BRA odd\nSTS [R0.X4], R0\nodd:\n{}\nLDS R8, [R6.X4]",
        THEIRS + "STG.E [R2], R0\n{}\nLDG.E R10, [R8]",
        THEIRS + "LDG.E R10, [R8]\n{}\nSTG.E [R2], R0",
        THEIRS + ADD + "{}\nLDG.E R10, [R8]",
        THEIRS + "STG.E [R8], RZ\n{}\n" + ADD,
        OTHER_WARP + COPY + BAR + "\nLDGDEPBAR\nDEPBAR.LE SB0, 0x0\n{}\nLDS R8, [R6.X4]",
    ],
)
def test_a_race_that_a_barrier_mends(body):
    body = using_its_loads(body)
    with pytest.raises(KernelFault, match="no barrier lies between") as fault:
        launch(body.format("NOP"))
    assert fault.value.kind == "race"
    assert fault.value.related < fault.value.instruction
    launch(body.format("NOP"), checks=False)
    launch(body.format(BAR))


@pytest.mark.parametrize(
    ("body", "threads"),
    [
        ("STS [RZ], R0", 32),
        ("STS [RZ], R0", 64),
        (WORD_0 + "STG.E [R2], R0", 2),
        (WORD_0 + "LDG.E R8, [R2]\nIADD3 R8, R8, 0x1, RZ\nSTG.E [R2], R8", 32),
    ],
)
def test_lanes_of_one_store_can_race(body, threads):
    with pytest.raises(KernelFault, match="race"):
        launch(body, threads)


@pytest.mark.parametrize("blocks", [2, 300])
@pytest.mark.parametrize("first", ["STG.E [R2], R0", "LDG.E R9, [R2]"])
def test_no_barrier_orders_two_blocks(first, blocks):
    body = f"""
        S2R R8, SR_CTAID.X
        ISETP.EQ.AND P0, PT, R8, RZ, PT
        ISETP.EQ.AND P1, PT, R8, {blocks - 1}, PT
        @P0 {first}
        {BAR}
        @P1 STG.E [R2], R1
    """
    with pytest.raises(
        KernelFault, match=r"of block \(0, 0, 0\).*nothing orders two blocks"
    ) as fault:
        launch(using_its_loads(body).replace("@P2", "@!P0 EXIT\n@P2"), blocks=blocks)
    assert (fault.value.block, fault.value.buffer) == ((blocks - 1, 0, 0), "out")


@pytest.mark.parametrize(
    ("body", "options"),
    [
        (NEIGHBOUR + "STS [R0.X4], R0\nLDS R8, [R6.X4]", {}),
        ("STS [RZ], R1", {"threads": 32}),
        ("STS [R0.X4], R0\nLDS R8, [R0.X4]\nSTS [R0.X4], R8", {"blocks": 3}),
        (WORD_0 + ADD + ADD, {"blocks": 3}),
        ("LDG.E R8, [R4]\nLDG.E R9, [R2]", {"blocks": 3}),
        (FIRST + f"@P0 STS [RZ], R0\n@P0 EXIT\n{BAR}\nLDS R8, [RZ]", {}),
        (COPY + SECOND_COPY + "LDS R8, [R7]", {}),
        (COPY + "LDGDEPBAR\n[B0-----:R-:W1:Y:S15] LDS R8, [R7]", {}),
    ],
)
def test_what_is_no_race(body, options):
    assert len(launch(body, **options)) == options.get("threads", 64)


@pytest.mark.parametrize(
    "body",
    [
        COPY + "LDS R8, [R7]",
        COPY + "DEPBAR.LE SB0, 0x0\nLDS R8, [R7]",
        COPY + f"LDGDEPBAR\n{BAR}\nLDS R8, [R7]",
        COPY + "LDGDEPBAR\nDEPBAR.LE SB0, 0x1\nLDS R8, [R7]",
        COPY + "LDGDEPBAR\nDEPBAR.LE SB3, 0x0\nSTS [R7], R0",
        COPY + SECOND_COPY + "LDS R8, [R7+0x100]",
    ],
)
def test_a_copy_used_before_its_wait(body):
    with pytest.raises(KernelFault, match="LDGSTS") as fault:
        launch(body)
    assert fault.value.kind == "copy-in-flight"


def test_a_barrier_that_can_never_complete():
    body = f"ISETP.GE.AND P0, PT, R0, 0x20, PT\n@P0 {BAR}\n@!P0 BAR.SYNC.DEFER_BLOCKING 0x1"
    with pytest.raises(KernelFault, match="deadlock: barrier 0 can never complete"):
        launch(body)
    with pytest.raises(KernelFault, match="others wait at the barrier"):
        launch(FIRST + f"@!P0 {BAR}\nspin:\n@P0 BRA spin", step_budget=200)


def unwaited(each):
    return each.scheduled(each.control._replace(wait=0))


@pytest.mark.parametrize(
    ("mnemonic", "fault", "kind"),
    [
        ("STS", lambda each: [unwaited(each)], "hazard"),
        ("IMAD", lambda each: [each.stalls(1)], "hazard"),
        ("HMMA", lambda each: [unwaited(each)], "hazard"),
        ("BAR", lambda each: [], "race"),
    ],
    ids=["load wait", "short stall", "LDSM wait", "barrier"],
)
def test_a_right_answer_does_not_hide(mnemonic, fault, kind):
    """The fifth, a missing wait for an asynchronous copy, is above."""
    kernel = rk.build_matmul(32, 32, 64)
    code = [
        new
        for each in kernel.instructions
        for new in (fault(each) if each.mnemonic == mnemonic else [each])
    ]
    broken = replace(kernel, image=encode_program(code))
    arguments = make_arguments(kernel.contract, "small integers")
    if kind == "hazard":  # Without its barriers, the answer depends on the order of the warps.
        assert verify(broken, *arguments, checks=False).worst == 0
    with pytest.raises(KernelFault) as caught:
        verify(broken, *arguments)
    assert caught.value.kind == kind


def test_one_shared_buffer_is_not_enough(monkeypatch):
    shape = rk.admit_matmul(32, 32, 96).shape
    kernel = rk.build_matmul(32, 32, 96)
    monkeypatch.setattr(program, "BUFFER_BYTES", 0)
    broken = replace(kernel, image=encode_program(program.generate(shape)))
    with pytest.raises(KernelFault, match="race"):
        verify(broken, *make_arguments(kernel.contract, "normal"))


def test_the_reductions_trailing_barrier_is_needed():
    kernel = rk.build_softmax(rows=1)
    code = list(kernel.instructions)
    assert code.pop(41).mnemonic == "BAR"
    with pytest.raises(KernelFault, match="race"):
        run(replace(kernel, image=encode_program(code)), *np.zeros((2, 256), np.float32))


def test_a_copy_that_bypasses_l1_has_its_traffic_counted():
    body = (
        "IMAD R7, R0, 0x10, RZ\nIMAD.WIDE R4, R0, 0xc, R4\nLDGSTS.E.BYPASS.128 [R7], [R4.64]\nEXIT"
    )
    execution = run(kernel_of(body, shared_bytes=512), *np.zeros((2, 128), np.uint32))
    assert [(each.kind, each.cost) for each in execution.traffic] == [
        ("sectors", 16),
        ("bank-conflict", 4),
    ]


@pytest.mark.parametrize(
    ("kernel", "notes"),
    [
        (rk.build_matmul(32, 32, 32), {"a 4-way bank conflict"}),
        (
            rk.build_matmul(32, 32, 32, orientation="AtB"),
            {"a 4-way bank conflict", "a 16-way bank conflict"},
        ),
        (rk.build_softmax(rows=2), set()),
        (
            rk.build_softmax("causal-forward-1024", rows=2),
            {"16 sectors an access where 4 would do"},
        ),
    ],
    ids=["ABt", "AtB", "softmax", "wide softmax"],
)
def test_slow_accesses_are_notes(kernel, notes):
    assert {*map(str, run(kernel, *make_arguments(kernel.contract, "normal")).notes)} == notes

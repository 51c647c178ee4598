"""The register rules of wgmma: planted faults in compiled code, and the edges of each rule."""

from functools import cache

import pytest

from encoder import find_hazards
from encoder.arch import SM90
from encoder.hazards.scheduler import schedule
from encoder.image import encode_program, with_labels
from encoder.instruction import instruction
from encoder.text.program import parse
from tests.encoder.test_hazards import program
from tests.support.ptx_probes import COMMIT, FENCE, kernel_around, listed, loaded, stored, wait


def multiplied(sums, a):
    rest = "1, 1, 1, 0, 0" if a == "g" else "1, 1, 1, 0"
    shape = "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16"
    return f"{shape} {listed('d', sums)}, {a}, m, {rest};"


def looped(body):
    return f'mov.b32 i, 0; top: .pragma "nounroll"; {body} add.u32 i, i, 1; {AGAIN}'


AGAIN = "setp.lt.u32 p, i, c0; @p bra.uni top;"
FIRST, SECOND, BOTH = range(8), range(8, 16), range(16)
PIPELINES = {
    "one group behind": loaded("d", FIRST)
    + looped(FENCE + 2 * multiplied(FIRST, "g") + COMMIT + wait(1))
    + wait(0)
    + stored("d", FIRST),
    "A in registers": loaded("d", FIRST)
    + looped(
        loaded("a", range(4)) + FENCE + multiplied(FIRST, listed("a", range(4))) + COMMIT + wait(0)
    )
    + stored("d", FIRST),
    "two accumulators": loaded("d", BOTH)
    + "".join(FENCE + multiplied(sums, "g") + COMMIT for sums in (FIRST, SECOND))
    + wait(1)
    + stored("d", FIRST)
    + wait(0)
    + stored("d", SECOND),
}
each_pipeline = pytest.mark.parametrize("name", PIPELINES)


@cache
def compiled(name):
    return kernel_around(PIPELINES[name]).instructions


def kinds(instructions):
    return {each.kind for each in find_hazards(encode_program(instructions), "sm_90a")}


def places(name, trait):
    return [at for at, each in enumerate(compiled(name)) if getattr(each.traits, trait)]


def edited(name, at, new=None):
    """With no `new`, the instruction becomes a NOP with the same waits."""
    code = [*compiled(name)]
    nop = instruction("NOP", arch=SM90).waits(*code[at].control.waited)
    return [*code[:at], new or nop, *code[at + 1 :]]


@each_pipeline
def test_compiled_pipelines_are_clean(name):
    assert places(name, "multiplies_async")
    assert kinds(compiled(name)) == set()


@each_pipeline
def test_the_last_wait_can_be_neither_removed_nor_raised(name):
    at = places(name, "waits_for_products")[-1]
    raised = compiled(name)[at].with_operand("count", 1)
    assert "read-in-flight" in kinds(edited(name, at)) & kinds(edited(name, at, raised))


def test_a_wait_covers_only_the_groups_before_its_count():
    name = "two accumulators"
    at = places(name, "waits_for_products")[0]
    assert compiled(name)[at].operand("count") == 1
    assert kinds(edited(name, at, compiled(name)[at].with_operand("count", 2))) == {
        "read-in-flight"
    }


def test_a_fault_that_ptxas_does_not_mend_is_found_in_what_it_compiles():
    body = PIPELINES["A in registers"].replace(wait(0), wait(1))
    body = body.replace(AGAIN, AGAIN + wait(0))
    assert kinds(kernel_around(body).instructions) == {"overwrite-in-flight"}


def test_the_next_round_must_not_load_over_a():
    name = "A in registers"
    assert "overwrite-in-flight" in kinds(edited(name, places(name, "waits_for_products")[0]))


@each_pipeline
def test_the_first_fence_cannot_be_removed(name):
    assert kinds(edited(name, places(name, "fences_products")[0])) == {"unfenced-product"}


@each_pipeline
def test_the_scheduler_derives_clean_controls(name):
    assert kinds(schedule(with_labels(compiled(name)), SM90)) == set()


ARRIVE, WAIT = "WARPGROUP.ARRIVE", "WARPGROUP.DEPBAR.LE gsb0, {}"
OPEN = "HGMMA.64x8x16.F32 R24, gdesc[UR4], R24"
CLOSED, OTHER = f"{OPEN}, gsb0", "HGMMA.64x8x16.F32 R32, gdesc[UR4], R32, gsb0"
EMPTY = "HGMMA.64x8x16.F16 RZ, gdesc[URZ], RZ, !UPT, gsb0"
WIDER = "HGMMA.64x16x16.F32 R24, gdesc[UR4], R24, gsb0"
OF_A = "HGMMA.SP.64x8x32.F32 R32, R24, gdesc[UR4], R32, R40, 0x0, gsb0"
ALL, BUT_ONE, READ = WAIT.format(0), WAIT.format(1), "MOV R0, R27"


def found(text):
    return find_hazards(program(text), "sm_90a")


@pytest.mark.parametrize(
    ("text", "planted", "mended", "kind"),
    [
        (f"{{}}; {ALL}; {READ}", OPEN, CLOSED, "read-in-flight"),
        (f"{OPEN}; {{}}; {ALL}; {READ}", "NOP", EMPTY, "read-in-flight"),
        (f"{OPEN}; {OTHER}; {{}}; {BUT_ONE}; {READ}", "NOP", EMPTY, "read-in-flight"),
        (f"{CLOSED}; {{}}; {BUT_ONE}; {READ}", CLOSED, OTHER, "read-in-flight"),
        (f"{CLOSED}; {{}} {OTHER}; {BUT_ONE}; {READ}", "@P0", "", "read-in-flight"),
        (f"{CLOSED}; {{}} {ALL}; {READ}", "@P0", "", "read-in-flight"),
        (f"@P0 {CLOSED}; {{}} {ALL}; {READ}", "@P1", "@P0", "read-in-flight"),
        (f"{CLOSED}; {{}}; {ALL}; on:; {READ}", "@P0 BRA on", "NOP", "read-in-flight"),
        (f"{CLOSED}; MOV {{}}, RZ", "R27", "R28", "write-in-flight"),
        (f"{OF_A}; MOV {{}}", "R27, R0", "R0, R27", "overwrite-in-flight"),
        (f"{OF_A}; MOV {{}}, RZ", "R40", "R41", "overwrite-in-flight"),
        (f"{OF_A}; {{}}; {CLOSED}", "NOP", ALL, "overwrite-in-flight"),
        (f"{CLOSED}; {{}}; {ARRIVE}; {OF_A}", "NOP", ALL, "read-in-flight"),
        (f"{CLOSED}; {ALL}; {{}}; {OF_A}", "NOP", ARRIVE, "unfenced-product"),
        (f"{CLOSED}; {{}}; {WIDER}", "NOP", ARRIVE, "unfenced-product"),
        (f"MOV R25, RZ; {{}} {ARRIVE}; {CLOSED}", "@P0", "", "unfenced-product"),
        (f"MOV {{}}, RZ; {OF_A}", "R40", "R41", "unfenced-product"),
        (f"top:; {CLOSED}; {ALL}; MOV {{}}, RZ; @P0 BRA top", "R24", "R0", "unfenced-product"),
        (f"w0 | LDS R24, [R0]; {{}} | {ARRIVE}; b0 | {CLOSED}", "s6", "b0", "fence-before-wait"),
        (f"{{}} | UIADD3 UR6, UR6, 0x2, URZ; {CLOSED}", "s8", "s9", "read-too-soon"),
    ],
)
def test_a_planted_fault_is_found_and_its_mend_is_clean(text, planted, mended, kind):
    assert [each.kind for each in found(f"{ARRIVE}; {text.format(planted)}")] == [kind]
    assert found(f"{ARRIVE}; {text.format(mended)}") == []


def test_the_first_product_needs_a_fence_on_every_path():
    (finding,) = found(f"@P0 BRA on; {ARRIVE}; on:; {CLOSED}")
    assert (finding.kind, finding.fix) == ("unfenced-product", f"put {ARRIVE} before it")


def test_a_finding_names_both_instructions_and_the_wait_that_is_enough():
    (finding,) = found(f"{ARRIVE}; {CLOSED}; {OTHER}; {WAIT.format(2)}; {READ}")
    assert (finding.cause.index, finding.at.index, finding.register) == (1, 4, "R27")
    assert finding.fix == f"put {WAIT.format('0x1')} before this"
    (finding,) = found(f"{ARRIVE}; {OPEN}; {ALL}; {READ}")
    assert finding.fix.startswith("close the group with gsb0 on line 2")


STORE, FLUSH = "UTMASTG.1D [UR4], [UR6]", "UTMACMDFLUSH"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{STORE}; r0 | {FLUSH}; DEPBAR.LE SB0, 0x0", []),
        (f"{STORE}; r0 | {FLUSH}; DEPBAR.LE SB0, 0x1", ["overwrite-before-wait"]),
        (f"{STORE}; r0 | {FLUSH}; r0 | {FLUSH}; DEPBAR.LE SB0, 0x1", []),
        (f"r0 | {FLUSH}; {STORE}; DEPBAR.LE SB0, 0x0", ["overwrite-before-wait"]),
        (f"r3 | {STORE}; DEPBAR {{3}}", []),
        (f"r3 | {STORE}; DEPBAR {{2}}", ["overwrite-before-wait"]),
        (FLUSH, ["illegal-control"]),
    ],
)
def test_a_wait_for_a_group_of_bulk_stores_frees_their_registers(text, expected):
    assert [each.kind for each in found(f"{text}; UMOV UR5, URZ")] == expected


def test_the_scheduler_keeps_the_scoreboard_of_bulk_stores_to_them():
    text = program(f"{STORE}; r0 | {FLUSH}; UMOV UR5, URZ; DEPBAR.LE SB0, 0x0")
    store, flush, *_ = code = schedule([each for _, each in parse(text, SM90)], SM90)
    assert (store.control.read, flush.control.read, kinds(code)) == (1, 0, set())

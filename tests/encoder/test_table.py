"""What the table of forms says about each form, and that the rest of the code asks it."""

import ast
from dataclasses import replace

import pytest

from conformance.shadowing import PACKAGES
from encoder.arch import ARCHS, PORTABLE, SM80, SM86, SM90, SM121
from encoder.arch.availability import EVERYWHERE, SM8X, Availability
from encoder.instruction import instruction
from encoder.operands import Address, P, R
from encoder.ptx.registry import TRANSLATIONS
from encoder.registers import RegisterFile
from encoder.table import entries, forms, uncovered
from encoder.table.lookup import spelled_on
from encoder.text.program import parse
from encoder.traits import Space, Transfer
from tests.conftest import ROOT

each_arch = pytest.mark.parametrize("arch", ARCHS.values(), ids=str)


def parsed(text, arch=SM86):
    ((_, each),) = parse(text, arch)
    return each


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        (
            "ISETP.GE.U32.OR P0, PT, R0, R1, PT",
            {"comparison": "GE", "type": "U32", "combine": "OR"},
        ),
        ("FSET.BF.LT.AND R0, R1, R2, PT", {"comparison": "LT", "FTZ": ""}),
        ("F2F.F16.F64.RZ R0, R2", {"result": "F16", "source": "F64", "rounding": "RZ"}),
        ("F2I R0, R1", {"result": "S32", "source": "F32"}),
        ("LDG.E.STRONG.GPU R0, [R2.64]", {"width": "32", "scope": "STRONG.GPU"}),
    ],
)
def test_a_modifier_is_read_by_name_even_where_the_text_leaves_it_out(text, chosen):
    assert {name: parsed(text).modifier(name) for name in chosen} == chosen


def test_a_modifier_that_the_form_lacks_needs_a_default():
    assert parsed("NOP").modifier("rounding", "none") == "none"
    with pytest.raises(KeyError):
        parsed("NOP").modifier("rounding")


@each_arch
def test_the_modifiers_and_the_slots_of_a_form_each_have_their_own_name(arch):
    for form in forms(arch):
        for parts in (form.modifiers, form.slots):
            assert len({part.name for part in parts}) == len(parts), form


def test_registers_are_typed_values_and_have_names():
    load = instruction("LDG.E.64", R(4), Address(R(2)))
    assert load.registers_written == R(4).registers(2)
    assert [(each.file, each.index) for each in load.registers_read] == [
        (RegisterFile.GENERAL, 2),
        (RegisterFile.GENERAL, 3),
    ]
    assert (load.reads, load.writes, R(4).names(2)) == (("R2", "R3"), ("R4", "R5"), ("R4", "R5"))
    assert parsed("R2P PR, R0, 0x5").registers_written == (P(0).register, P(2).register)


@each_arch
def test_an_access_is_of_one_kind_and_has_a_space(arch):
    for form in forms(arch):
        traits = form.traits
        kinds = [traits.loads, traits.stores, traits.atomic, traits.copies_async]
        assert sum(kinds) == (traits.space is not None), form


def test_a_form_with_an_address_or_a_target_says_what_it_does_there():
    def with_slot(name):
        return [form for form in forms(SM86) if any(slot.name == name for slot in form.slots)]

    # These name a place, and do not go there.
    hints = {f.mnemonic for f in with_slot("address") if not f.traits.space}
    assert hints == {"CCTL", "CCTLL", "QSPC"}
    assert {f.mnemonic for f in forms(SM86) if f.has_target and not f.traits.transfer} == {"BSSY"}


@pytest.mark.parametrize(
    ("text", "trait", "value"),
    [
        ("LDL R0, [R1]", "space", Space.LOCAL),
        ("ATOM.E.ADD.STRONG.GPU PT, R0, [R2.64], R1", "space", Space.GENERIC),
        ("RET.REL.NODEC R2 0x0", "transfer", Transfer.RETURN),
        ("MEMBAR.SC.GPU", "fences", True),
        ("DMMA.884 R0, R4, R6, R0", "needs_whole_warp", True),
    ],
)
def test_a_form_says_what_it_does(text, trait, value):
    assert getattr(parsed(text).traits, trait) is value


def test_portability_is_apart_from_which_architectures_have_a_thing():
    everywhere_but_not_portable, later_and_portable = (
        Availability(),
        Availability(90, portable=True),
    )
    archs = (PORTABLE, SM80, SM86, SM90, SM121)
    assert [arch in everywhere_but_not_portable for arch in archs] == [0, 1, 1, 1, 1]
    assert [arch in later_and_portable for arch in archs] == [1, 0, 0, 1, 1]
    assert [arch in SM8X & EVERYWHERE for arch in archs] == [0, 1, 1, 0, 0]


@pytest.mark.parametrize("text", ["FMUL R0, R1, R2", "BAR.SYNC.DEFER_BLOCKING 0x0", "EXIT"])
def test_the_bits_of_what_an_architecture_lacks_are_fixed_at_its_default(text):
    whole, narrowed = parsed(text), parsed(text, PORTABLE)
    assert narrowed.form.field_mask.bit_count() < whole.form.field_mask.bit_count()
    assert narrowed.encode() == whole.encode()


def test_a_new_architecture_starts_with_the_forms_of_its_generation():
    assert [*map(repr, forms(replace(SM121, sm=122)))] == [*map(repr, forms(SM121))]


@pytest.mark.parametrize("arch", [each for each in ARCHS.values() if each is not SM80], ids=str)
def test_every_portable_form_has_a_spelling_on_every_architecture(arch):
    """SM80 lacks I2FP, for which lowering has a rule."""
    known = {".".join((form.mnemonic, *each)) for form in forms(arch) for each in form.spellings}
    for form in forms(PORTABLE):
        assert {spelled_on(arch, form, each) for each in form.spellings} <= known


def test_exactly_the_portable_forms_have_ptx():
    assert {form.mnemonic for form in forms(PORTABLE)} == {*TRANSLATIONS}


def test_the_names_for_refusals_do_not_contradict_the_table():
    for form in forms(SM86):
        assert uncovered.mnemonic_of(form.opcode, SM86) in (None, form.mnemonic)


_SUFFIXES = {suffix for form in entries(SM86) for run in form.spellings for suffix in run}
_MNEMONICS = {form.mnemonic for form in entries(SM86)} - _SUFFIXES


def _is_named(node, name):
    return getattr(node, "attr", None) == name or getattr(node, "id", None) == name


def _is_mnemonic(node):
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return any(map(_is_mnemonic, node.elts))
    literal = isinstance(node, ast.Constant) and str(node.value).split(".")[0] in _MNEMONICS
    return literal or _is_named(node, "mnemonic")


def _goes_round_the_table(node):
    match node:
        case ast.Compare(left=left, comparators=rest):
            return any(map(_is_mnemonic, (left, *rest)))
        case ast.Match(subject=subject):
            return _is_mnemonic(subject)
        case ast.Attribute(value=value, attr="startswith" | "endswith"):
            return _is_mnemonic(value)
        case ast.Call(func=ast.Attribute(value=ast.Dict(), attr="get"), args=[key, *_]):
            return _is_mnemonic(key)
        case (
            ast.Subscript(value=ast.Attribute(attr="modifiers"))
            | ast.Assign(targets=[ast.Tuple()], value=ast.Attribute(attr="modifiers"))
        ):
            return True
    return False


def offences(source):
    return [node.lineno for node in ast.walk(ast.parse(source)) if _goes_round_the_table(node)]


@pytest.mark.parametrize(
    "source",
    [
        "each.mnemonic == name",
        "each.form.mnemonic not in _TRANSFERS",
        "opcode[:3] in ('RET', 'BRX')",
        "each.mnemonic.startswith('LD')",
        "match each.mnemonic:\n  case _: pass",
        "step.modifiers[0]",
        "first, second = step.modifiers",
        "each.opcode == 'LDG.E.128'",
        "{'MOV': 1}.get(each.mnemonic)",
    ],
)
def test_the_check_of_the_source_finds(source):
    assert offences(source) == [1]


def test_the_check_of_the_source_lets_a_registry_be():
    assert offences("SEMANTICS[each.mnemonic](step); step.modifier('reduction') == 'POPC'") == []


def test_only_the_table_compares_mnemonics_or_takes_a_modifier_by_position():
    """Ask `traits` or `modifier(name)`. If the form cannot answer, give it a new trait."""
    paths = [path.relative_to(ROOT) for each in PACKAGES for path in (ROOT / each).rglob("*.py")]
    assert len(paths) > 100
    found = [
        f"{path}:{line}"
        for path in paths
        if not path.as_posix().startswith("encoder/table/")
        for line in offences((ROOT / path).read_text())
    ]
    assert found == []

"""The admission rules of the matrix product, one clause each, in the order they are checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum

from reference_kernels.matmul.shape import TILE, Operands, Shape

WORDS = 2**32
DISPLACEMENT = 2**23
"""A memory instruction's offset is a signed 24-bit field."""
MAX_GROUPS = 65535
MAX_CODE_BYTES = 16 * 2**20
STRIDE_MULTIPLES = Operands(8, 8, 2)

Measure = Callable[[Shape], int]


class RuleGroup(Enum):
    """The rules that decide one of admission's verdicts. The value is the code of a refusal.

    The specification's builder checks only the first two. It states the third and never applies
    it, and has nothing like the fourth.
    """

    GEOMETRY = "HMMAProductionInvalidGeometry"
    GROUPING = "HMMAProductionInvalidGrouping"
    STRIDES = "RowStridesNotAdmitted"
    CODE_SIZE = "CodeTooLarge"


@dataclass(frozen=True)
class Rule:
    """One clause of admission: `quantity`, computed by `measure`, is `relation` `limit`."""

    name: str
    verdict: RuleGroup
    quantity: str
    measure: Measure
    relation: str
    limit: int | Measure

    def limit_for(self, shape: Shape) -> int:
        return self.limit if isinstance(self.limit, int) else self.limit(shape)

    def holds(self, shape: Shape) -> bool:
        return _RELATIONS[self.relation](self.measure(shape), self.limit_for(shape))

    def explain(self, shape: Shape) -> str:
        demand = f"{self.relation} {self.limit_for(shape)}"
        return f"{self.quantity} must be {demand}, and is {self.measure(shape)}"


_RELATIONS: dict[str, Callable[[int, int], bool]] = {
    "at least": lambda value, limit: value >= limit,
    "at most": lambda value, limit: value <= limit,
    "below": lambda value, limit: value < limit,
    "equal to": lambda value, limit: value == limit,
    "a multiple of": lambda value, limit: value % limit == 0,
}


def _extent_rules(name: str) -> Iterator[Rule]:
    def extent(shape: Shape) -> int:
        return int(getattr(shape, name))

    yield Rule(f"{name}-positive", RuleGroup.GEOMETRY, name, extent, "at least", 1)
    yield Rule(f"{name}-multiple", RuleGroup.GEOMETRY, name, extent, "a multiple of", TILE)
    # For n, the specification demands that 32n fit a word as well.
    limit = WORDS // TILE if name == "n" else WORDS
    yield Rule(f"{name}-fits", RuleGroup.GEOMETRY, name, extent, "below", limit)


def _grouped_words_rule(at: int, side: str) -> Rule:
    def words(shape: Shape) -> int:
        # A dense product has no such limit, and strides play no part.
        elements = shape.stored_rows[at] * shape.widths[at]
        return (shape.groups or 0) * (elements if side == "output" else elements // 2)

    quantity = f"the words in all groups of the {side} matrix"
    return Rule(f"{side}-grouped-words", RuleGroup.GROUPING, quantity, words, "at most", WORDS)


def _stride_rules(at: int, side: str) -> Iterator[Rule]:
    def rule(name: str, relation: str, limit: int | Measure) -> Rule:
        quantity = f"the {side} row stride"
        return Rule(name, RuleGroup.STRIDES, quantity, lambda s: s.row_strides[at], relation, limit)

    yield rule(f"{side}-stride-minimum", "at least", lambda shape: shape.widths[at])
    yield rule(f"{side}-stride-multiple", "a multiple of", STRIDE_MULTIPLES[at])


def _plane_rule(at: int, side: str) -> Rule:
    def words(shape: Shape) -> int:
        return shape.group_count * shape.plane_words[at]

    quantity = f"the words in the {side} buffer, padding included,"
    return Rule(f"{side}-plane-fits", RuleGroup.STRIDES, quantity, words, "below", WORDS)


def _displacement_rule(name: str, quantity: str, measure: Measure) -> Rule:
    quantity = f"the displacement {quantity}"
    return Rule(f"{name}-displacement", RuleGroup.STRIDES, quantity, measure, "below", DISPLACEMENT)


_SIDES = list(enumerate(Operands._fields))
# fmt: off
RULES = (
    *(rule for name in "mnk" for rule in _extent_rules(name)),
    Rule("stages", RuleGroup.GEOMETRY, "stages", lambda s: s.stage_count, "equal to",
         lambda s: s.k // TILE),
    Rule("groups-positive", RuleGroup.GROUPING, "groups", lambda s: s.group_count, "at least", 1),
    Rule("groups-fit", RuleGroup.GROUPING, "groups", lambda s: s.group_count, "at most",
         MAX_GROUPS),
    *(_grouped_words_rule(at, side) for at, side in _SIDES),
    *(rule for at, side in _SIDES for rule in _stride_rules(at, side)),
    _displacement_rule("left", "6 * left stride", lambda s: 6 * s.row_strides.left),
    _displacement_rule("output", "32 * output stride + 32",
                       lambda s: 32 * s.row_strides.output + 32),
    _displacement_rule("k", "2k", lambda s: 2 * s.k),
    *(_plane_rule(at, side) for at, side in _SIDES),
    Rule("code-size", RuleGroup.CODE_SIZE, "the size in bytes of the unrolled code",
         lambda s: 16 * s.instructions, "at most", MAX_CODE_BYTES),
)
# fmt: on


def broken_rules(shape: Shape) -> tuple[Rule, ...]:
    return tuple(rule for rule in RULES if not rule.holds(shape))

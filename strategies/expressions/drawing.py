"""Strategies for expressions."""

from collections.abc import Sequence
from functools import cache, partial

from hypothesis import strategies as st

from strategies.expressions.datatypes import AMOUNT, FLOATS, PRED, S8, S16, S32, S64, U32, Type
from strategies.expressions.inputs import edges, random_column
from strategies.expressions.kernel import Trial, trial_of
from strategies.expressions.operation import Operation
from strategies.expressions.table import groups_on
from strategies.expressions.tree import (
    BLOCK,
    Apply,
    Branch,
    Expression,
    Immediate,
    Index,
    KernelArgument,
    Load,
    Loop,
)

_RESULTS = (S32, U32, S64, *FLOATS, PRED, S16, S8)
_SHAPES = ("leaf",) * 4 + ("apply",) * 10 + ("branch", "loop")
_DEPTH = 3
_THREADS = 2 * BLOCK


@cache
def _operations(kind: str, repeatable: bool, sm: int) -> st.SearchStrategy[Operation]:
    """Operations with a result of that kind.

    The group is drawn first, or the many conversions would crowd out the arithmetic.
    """

    def fits(each: Operation) -> bool:
        return each.result.kind == kind and (not repeatable or each.sources[0].kind == kind)

    groups = [found for rows in groups_on(sm).values() if (found := [*filter(fits, rows)])]
    return st.one_of([st.sampled_from(rows) for rows in groups])


@cache
def _constants(of: Type) -> st.SearchStrategy[int]:
    return st.sampled_from(edges(of)) | st.integers(0, 70 if of == AMOUNT else 2**of.bits - 1)


@st.composite
def _expressions(draw: st.DrawFn, of: Type, depth: int, uniform: bool, sm: int) -> Expression:
    """Expression trees. Each node is a strategy, so hypothesis can shrink it to a child."""

    def child(of: Type) -> Expression:
        return draw(_expressions(of, depth - 1, uniform, sm))

    def step(repeatable: bool) -> Apply:
        operation = draw(_operations(of.kind, repeatable, sm))
        return Apply(operation, tuple(map(child, operation.sources)))

    shape = draw(st.sampled_from(_SHAPES))
    if shape == "leaf" or not depth:
        return draw(_leaves(of, uniform))
    if shape == "branch":
        return Branch(child(PRED), child(of), child(of))
    return Loop(child(U32), step(True)) if shape == "loop" else step(False)


@cache
def _leaves(of: Type, uniform: bool) -> st.SearchStrategy[Expression]:
    """Leaves of a tree. `uniform` ones are the same in a warp, so ptxas uses that datapath."""
    loads = [st.just(Load(of, slot)) for slot in range(4)]
    leaves: list[st.SearchStrategy[Expression]] = [] if uniform else [*loads]
    leaves += [_constants(of).map(partial(make, of)) for make in (KernelArgument, Immediate)]
    if of.kind == U32.kind:
        leaves.append(st.sampled_from([Index("ctaid")] + ([] if uniform else [Index("tid")])))
    return st.one_of(leaves)


@st.composite
def expressions(draw: st.DrawFn, sm: int = 86) -> Expression:
    """Of the operations that an architecture has."""
    uniform = draw(st.sampled_from([False, False, False, True]))
    return draw(_expressions(draw(st.sampled_from(_RESULTS)), _DEPTH, uniform, sm))


def trial_from(drawn: Sequence[Expression], seed: int) -> Trial:
    return trial_of(drawn, _THREADS, partial(random_column, seed=seed))

"""Expressions, and their values in each thread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import assert_never

from strategies.expressions.datatypes import U32, Type
from strategies.expressions.operation import Column, Operation

BLOCK = 32
TRIP_MASK = 3


@dataclass(frozen=True)
class Load:
    """Each thread's own input."""

    type: Type
    slot: int


@dataclass(frozen=True)
class Immediate:
    type: Type
    bits: int


@dataclass(frozen=True)
class KernelArgument:
    """A value that every thread gets as a parameter of the kernel, so ptxas cannot fold it."""

    type: Type
    bits: int


@dataclass(frozen=True)
class Index:
    """`%tid.x` or `%ctaid.x`."""

    name: str
    type = U32


@dataclass(frozen=True)
class Apply:
    operation: Operation
    sources: tuple["Expression", ...]

    @property
    def type(self) -> Type:
        return self.operation.result


@dataclass(frozen=True)
class Branch:
    """An if and an else. A thread runs only the side that it takes."""

    condition: "Expression"
    taken: "Expression"
    otherwise: "Expression"

    @property
    def type(self) -> Type:
        return self.taken.type


@dataclass(frozen=True)
class Loop:
    """Feeds a step's result back as its first source, `trips & TRIP_MASK` times."""

    trips: "Expression"
    step: Apply

    @property
    def type(self) -> Type:
        return self.step.type


Expression = Load | Immediate | KernelArgument | Index | Apply | Branch | Loop


def evaluate(expression: Expression, threads: int, inputs: Callable[[Load], Column]) -> Column:
    def column(node: Expression) -> Column:
        match node:
            case Load():
                return inputs(node)
            case Immediate() | KernelArgument():
                return [node.bits] * threads
            case Index(name):
                return [at % BLOCK if name == "tid" else at // BLOCK for at in range(threads)]
            case Apply(operation, sources):
                return operation.over(*map(column, sources))
            case Branch(condition, taken, otherwise):
                return [*map(_chosen, column(condition), column(taken), column(otherwise))]
            case Loop(trips, step):
                return _repeated(step.operation, column(trips), *map(column, step.sources))
        assert_never(node)

    return column(expression)


def _chosen(condition: int | None, taken: int | None, otherwise: int | None) -> int | None:
    return None if condition is None else taken if condition else otherwise


def _repeated(operation: Operation, trips: Column, first: Column, *others: Column) -> Column:
    after = [first]
    for _ in range(TRIP_MASK):
        after.append(operation.over(after[-1], *others))
    return [None if n is None else after[n & TRIP_MASK][at] for at, n in enumerate(trips)]

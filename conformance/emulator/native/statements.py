"""Python's statements, where a condition or a count is known only when the code runs.

A function's body is walked once. Expressions are evaluated by Python, which emits their code.
An `if` on a constant keeps one side only. A `for` over `range` or `bits_of` becomes a loop, and
one over anything else is unrolled. `and`, `or` and `not` give a truth value, not an operand.
"""

import ast
import inspect
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from copy import copy
from functools import cache, reduce
from itertools import pairwise
from typing import Any, NamedTuple

from conformance.emulator.native.function import current, is_compiling
from conformance.emulator.native.lanes import Lanes, as_lanes
from conformance.emulator.native.records import Record, Table
from conformance.emulator.native.scalars import Int, as_any, choose, condition, lowest_bit, operand


class _StackSlot:
    """A place on the stack, for values like its first. LLVM moves it into a register."""

    def __init__(self, first: Any) -> None:
        self._first = first
        self._type = first.type if isinstance(first, Lanes) else "i64"
        self._place = current().on_stack(self._type)

    def store(self, value: Any) -> None:
        if isinstance(self._first, Lanes):
            name = as_lanes(value, self._first.dtype, len(self._first)).name
        else:
            name = operand(getattr(value, "address", value))
        current().do(f"store {self._type} {name}, ptr {self._place}")

    def load(self) -> Any:
        first, name = self._first, current().value(f"load {self._type}, ptr {self._place}")
        if isinstance(first, Lanes):
            return Lanes(name, first.dtype, len(first))
        return first.moved(Int(name)) if isinstance(first, Record | Table) else Int(name)


class _Walk(NamedTuple):
    """A `for` loop, as the state that it starts from and three functions of that state."""

    start: Any
    goes_on: Callable[[Any], Any]
    item: Callable[[Any], Any]
    following: Callable[[Any], Any]


def _range(first: Any, end: Any = None, step: Any = 1) -> _Walk:
    first, end = (0, first) if end is None else (first, end)
    return _Walk(first, lambda at: at < end, lambda at: at, lambda at: at + step)


def bits_of(mask: int) -> Iterator[int]:
    """The positions of the bits that are set, from the lowest up."""
    if is_compiling():
        return as_any(_Walk(mask, lambda rest: rest, lowest_bit, lambda rest: rest & rest - 1))  # type: ignore[no-any-return]
    return (at for at in range(mask.bit_length()) if mask >> at & 1)


def _truth(value: Any) -> Any:
    return value != 0 if isinstance(value, Int) else bool(value)


def _conditional(test: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    if not isinstance(test, Int):
        return yes() if test else no()
    function, result = current(), None
    *sides, end = (function.label() for _ in range(3))
    function.branch(condition(test), *sides)
    for label, compute in zip(sides, (yes, no), strict=True):
        function.enter(label)
        value = compute()
        result = result or _StackSlot(value)
        result.store(value)
        function.jump(end)
    function.enter(end)
    return as_any(result).load()


_BUILT_IN = {
    "range": _range,
    "min": lambda *values: reduce(lambda a, b: choose(a < b, a, b), values),
    "max": lambda *values: reduce(lambda a, b: choose(a > b, a, b), values),
    "bool": _truth,
    "_conditional": _conditional,
}


class _WithoutBranches(ast.NodeTransformer):
    """Turns the expressions that would ask an `Int` for its truth into calls of `_conditional`."""

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        test, yes, no = map(self.visit, (node.test, node.body, node.orelse))
        nothing = ast.arguments([], [], None, [], [], None, [])
        return _call("_conditional", test, ast.Lambda(nothing, yes), ast.Lambda(nothing, no))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        first, *others = node.values
        rest = ast.BoolOp(node.op, others) if others[1:] else _call("bool", *others)
        if isinstance(node.op, ast.And):
            return self.visit(ast.IfExp(first, rest, ast.Constant(False)))
        return self.visit(ast.IfExp(first, ast.Constant(True), rest))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return self.visit(ast.Compare(_call("bool", node.operand), [ast.Eq()], [ast.Constant(0)]))

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) == 1:
            return self.generic_visit(node)
        pairs = zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
        return self.visit(
            ast.BoolOp(ast.And(), [ast.Compare(a, [op], [b]) for op, (a, b) in pairs])
        )


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), [*arguments], [])


@cache
def _parsed(function: Callable[..., Any]) -> tuple[list[ast.stmt], frozenset[str]]:
    """Its body, and the names that are given a value more than once."""
    lines, first = inspect.getsourcelines(function)
    tree = ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first - 1)
    stores = Counter([*inspect.signature(function).parameters])
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            stores[node.id] += 1
    tree = ast.fix_missing_locations(_WithoutBranches().visit(tree))
    return as_any(tree).body[0].body, frozenset(name for name in stores if stores[name] > 1)


class Expansion:
    """One function's body, written out at the current place."""

    def __init__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self._body, self._reassigned = _parsed(function)
        self._file = function.__code__.co_filename
        self._names = function.__globals__ | _BUILT_IN
        self._variables: dict[str, _StackSlot] = {}
        self._loops: list[tuple[str, str]] = []
        self._depth = 0
        """How many run-time branches and loops enclose the current statement."""
        self._end = current().label()
        self._result: Any = None
        for name, value in arguments.items():
            self._bind(name, value)

    def write(self) -> Any:
        """What the function returns."""
        self._block(self._body)
        current().enter(self._end)
        return self._result.load() if isinstance(self._result, _StackSlot) else self._result

    def _block(self, statements: list[ast.stmt], *, nested: bool = False) -> None:
        self._depth += nested
        for statement in statements:
            if current().is_reachable:
                getattr(self, f"_on_{type(statement).__name__.lower()}")(statement)
        self._depth -= nested

    def _evaluate(self, expression: ast.expr) -> Any:
        used = (node.id for node in ast.walk(expression) if isinstance(node, ast.Name))
        for name in dict.fromkeys(used):
            if name in self._variables:
                self._names[name] = self._variables[name].load()
        return eval(compile(ast.Expression(expression), self._file, "eval"), self._names)

    def _bind(self, name: str, value: Any) -> None:
        if name in self._reassigned and isinstance(value, int | Int | Lanes | Record | Table):
            if name not in self._variables:
                self._variables[name] = _StackSlot(value)
            self._variables[name].store(value)
        else:
            self._names[name] = value

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self._bind(name, value)
            case ast.Tuple(targets):
                for each, part in zip(targets, value, strict=True):
                    self._assign(each, part)
            case ast.Attribute(owner, name):
                setattr(self._evaluate(owner), name, value)
            case ast.Subscript(owner, index):
                at = slice(None) if isinstance(index, ast.Slice) else self._evaluate(index)
                self._evaluate(owner)[at] = value

    def _on_expr(self, node: ast.Expr) -> None:
        self._evaluate(node.value)

    def _on_assign(self, node: ast.Assign) -> None:
        value = self._evaluate(node.value)
        for target in node.targets:
            self._assign(target, value)

    def _on_annassign(self, node: ast.AnnAssign) -> None:
        assert node.value
        self._assign(node.target, self._evaluate(node.value))

    def _on_augassign(self, node: ast.AugAssign) -> None:
        old = copy(node.target)
        old.ctx = ast.Load()
        new = ast.copy_location(ast.BinOp(old, node.op, node.value), node)
        self._assign(node.target, self._evaluate(new))

    def _on_if(self, node: ast.If) -> None:
        test, function = self._evaluate(node.test), current()
        if not isinstance(test, Int):
            self._block(node.body if test else node.orelse)
            return
        *sides, end = (function.label() for _ in range(3))
        function.branch(condition(test), *sides)
        for label, statements in zip(sides, (node.body, node.orelse), strict=True):
            function.enter(label)
            self._block(statements, nested=True)
            function.jump(end)
        function.enter(end)

    def _on_while(self, node: ast.While) -> None:
        self._loop(lambda: self._evaluate(node.test), lambda: None, node.body)

    def _on_for(self, node: ast.For) -> None:
        walk = self._evaluate(node.iter)
        if not isinstance(walk, _Walk):
            for item in walk:
                self._assign(node.target, item)
                self._block(node.body)
            return
        state = _StackSlot(walk.start)
        state.store(walk.start)

        def advance() -> None:
            self._assign(node.target, walk.item(now := state.load()))
            state.store(walk.following(now))

        self._loop(lambda: walk.goes_on(state.load()), advance, node.body)

    def _loop(
        self, test: Callable[[], Any], begin: Callable[[], None], body: list[ast.stmt]
    ) -> None:
        function = current()
        head, inside, end = (function.label() for _ in range(3))
        function.enter(head)
        if (goes_on := test()) is not True:
            function.branch(condition(goes_on), inside, end)
        function.enter(inside)
        begin()
        self._loops.append((head, end))
        self._block(body, nested=True)
        self._loops.pop()
        function.jump(head)
        function.enter(end)

    def _on_continue(self, _: ast.Continue) -> None:
        current().jump(self._loops[-1][0])

    def _on_break(self, _: ast.Break) -> None:
        current().jump(self._loops[-1][1])

    def _on_return(self, node: ast.Return) -> None:
        value = self._evaluate(node.value) if node.value else None
        if value is not None and (self._depth or self._result is not None):
            self._result = self._result or _StackSlot(value)
            self._result.store(value)
        elif value is not None:
            self._result = value
        current().jump(self._end)

"""Integer arithmetic on a problem's sizes. Python parses the text, and never runs it."""

import ast
import operator
import warnings
from collections.abc import Callable, Collection, Mapping

from encoder.errors import BadInput
from reference_kernels.model.options import suggestion

Formula = Callable[[Mapping[str, int]], int]

_LONGEST = 200
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "ceil_div": lambda a, b: -(-a // b),
    "round_up": lambda a, b: a + -a % b,
    "min": min,
    "max": max,
}


def parse(text: str, sizes: Collection[str], others: Collection[str] = ()) -> Formula:
    """The text as a function of `sizes`. `others` are further names to suggest for a typo."""
    if len(text) > _LONGEST:
        raise BadInput(f"an expression has at most {_LONGEST} characters, and this {len(text)}")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(text.split()), mode="eval")
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise BadInput(f"{text!r} is not an expression such as 'ceil_div(n, 32)'") from None
    formula = _formula(tree.body, sizes, others)

    def evaluate(values: Mapping[str, int]) -> int:
        try:
            return formula(values)
        except ZeroDivisionError:
            raise BadInput(f"{text!r} divides by zero") from None

    return evaluate


def _formula(node: ast.expr, sizes: Collection[str], others: Collection[str]) -> Formula:
    def applied(function: Callable[..., int], *operands: ast.expr) -> Formula:
        parts = [_formula(each, sizes, others) for each in operands]
        return lambda values: function(*(part(values) for part in parts))

    match node:
        case ast.Constant(int(number)) if not isinstance(number, bool):
            return lambda _: number
        case ast.Name(name) if name in sizes:
            return operator.itemgetter(name)
        case ast.Name(name) if name in others:
            raise BadInput(f"{name} is no size, so it has to stand alone")
        case ast.Name(name):
            raise BadInput(f"{name!r} is unknown; {suggestion(name, [*others, *sizes])}")
        case ast.UnaryOp(ast.USub(), operand):
            return applied(operator.neg, operand)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return applied(_OPERATORS[type(op)], left, right)
        case ast.BinOp(op=ast.Div()):
            raise BadInput("/ does not say which way to round; use // or ceil_div(a, b)")
        case ast.Call(ast.Name(name)) if name not in _FUNCTIONS:
            raise BadInput(f"there is no function {name!r}; {suggestion(name, _FUNCTIONS)}")
        case ast.Call(ast.Name(name), [left, right], []):
            return applied(_FUNCTIONS[name], left, right)
    raise BadInput(
        f"{ast.unparse(node)!r} is not allowed; use integers, sizes, + - * // %, "
        f"and {', '.join(_FUNCTIONS)} of two values"
    )

"""Expressions as a PTX kernel, with its inputs and the results that it must give."""

from collections.abc import Callable, Sequence
from string import Template
from typing import TypedDict

from strategies.expressions.datatypes import PRED, U32, Integer, Type
from strategies.expressions.operation import Operation
from strategies.expressions.tree import (
    BLOCK,
    TRIP_MASK,
    Apply,
    Branch,
    Expression,
    Immediate,
    Index,
    KernelArgument,
    Load,
    Loop,
    evaluate,
)

_KERNEL = Template("""\
.version $version
.target sm_$sm
.address_size 64
.visible .entry expressions($parameters)
{
    .reg .pred %p, %q;  .reg .b16 %t16;  .reg .b32 %t32, %block;  .reg .b64 %t64, %in, %out;
    mov.u32 %t32, %tid.x;  mov.u32 %block, %ctaid.x;  mad.lo.u32 %t32, %block, $block, %t32;
    mul.wide.u32 %t64, %t32, 8;
    ld.param.u64 %out, [outputs];  cvta.to.global.u64 %out, %out;  add.s64 %out, %out, %t64;
    ld.param.u64 %in, [inputs];  cvta.to.global.u64 %in, %in;  add.s64 %in, %in, %t64;
$body
    ret;
}
""")


class Trial(TypedDict):
    """A kernel with its inputs and its expected outputs.

    It holds plain values only, so that a failure can be kept and does not depend on the table.
    The kernel takes two uint64 arrays, of outputs and of inputs by thread, and then the parameters.
    """

    ptx: str
    parameters: list[int]
    inputs: list[tuple[str, list[int]]]
    """The name of a type, and bits by thread."""
    outputs: list[tuple[str, list[int | None]]]


def trial_of(
    expressions: Sequence[Expression],
    threads: int,
    column: Callable[[Type, int, int], Sequence[int]],
) -> Trial:
    """The trial of some expressions. `column` gives inputs by type, slot and number of threads."""
    writer = _Writer(threads)
    for at, expression in enumerate(expressions):
        writer.store(expression, at)
    inputs = {load: [*column(load.type, load.slot, threads)] for load in writer.loads}
    declared = [".param .u64 outputs", ".param .u64 inputs"]
    declared += [f".param .b{max(32, p.type.bits)} k{at}" for p, at in writer.parameters.items()]
    body = "\n".join(f"    {line}" for line in writer.lines)
    target = {"sm": writer.first_sm, "version": "8.1" if writer.first_sm < 100 else "8.6"}
    return Trial(
        ptx=_KERNEL.substitute(target, parameters=", ".join(declared), block=BLOCK, body=body),
        parameters=[each.bits for each in writer.parameters],
        inputs=[(load.type.name, bits) for load, bits in inputs.items()],
        outputs=[
            (each.type.name, [*evaluate(each, threads, inputs.__getitem__)]) for each in expressions
        ],
    )


def _register_type(of: Type) -> str:
    return "pred" if of == PRED else f"b{of.bits}"


def _move(of: Type) -> str:
    return "cvt.u8.u8" if of.bits == 8 else f"mov.{_register_type(of)}"


class _Writer:
    def __init__(self, threads: int) -> None:
        self.lines: list[str] = []
        self.loads: dict[Load, int] = {}
        self.parameters: dict[KernelArgument, int] = {}
        self.first_sm = 80
        self._stride = 8 * threads
        self._registers = 0
        self._known: dict[Expression, str] = {}

    def store(self, expression: Expression, at: int) -> None:
        value, of = self._value(expression), expression.type
        if of == PRED:
            self.lines.append(f"selp.u32 %t32, 1, 0, {value};")
            value, of = "%t32", U32
        self.lines.append(f"st.global.b{of.bits} [%out+{at * self._stride}], {value};  // out {at}")

    def _value(self, node: Expression) -> str:
        """The register that holds a node's value. Equal subexpressions share one."""
        if node not in self._known:
            self._known[node] = self._compute(node)
        return self._known[node]

    def _declare(self, of: Type) -> str:
        self._registers += 1
        self.lines.append(f".reg .{_register_type(of)} %v{self._registers};")
        return f"%v{self._registers}"

    def _compute(self, node: Expression) -> str:
        if isinstance(node, Branch):
            return self._branch(node)
        if isinstance(node, Loop):
            return self._loop(node)
        if isinstance(node, Apply):
            sources = [*map(self._value, node.sources)]
            result = self._declare(node.type)
            self.lines[-1] += f"  {self._statement(node.operation, result, sources)}"
        else:
            result = self._declare(node.type)
            self.lines[-1] += f"  {self._leaf(node, result)}"
        return result

    def _leaf(self, node: Load | Immediate | KernelArgument | Index, result: str) -> str:
        of = node.type
        if isinstance(node, Index):
            return f"mov.u32 {result}, %{node.name}.x;"
        if isinstance(node, Immediate):
            return f"{_move(of)} {result}, {node.bits:#x};"
        if isinstance(node, Load):
            at = self.loads.setdefault(node, len(self.loads))
            space, address, note = "global", f"%in+{at * self._stride}", f"  // in {at}"
        else:
            at = self.parameters.setdefault(node, len(self.parameters))
            space, address, note = "param", f"k{at}", f"  // {node.bits:#x}"
        if of == PRED:
            return f"ld.{space}.u32 %t32, [{address}];  setp.ne.u32 {result}, %t32, 0;{note}"
        sign = "s" if isinstance(of, Integer) and of.signed else "b"
        return f"ld.{space}.{sign}{of.bits} {result}, [{address}];{note}"

    def _copy(self, to: str, node: Expression) -> None:
        source = self._value(node)
        self.lines.append(f"{_move(node.type)} {to}, {source};")

    def _branch(self, node: Branch) -> str:
        condition, result = self._value(node.condition), self._declare(node.type)
        label, known = result[1:], self._known
        self.lines.append(f"@!{condition} bra else_{label};")
        for side, after in (
            (node.taken, f"bra end_{label};  else_{label}:"),
            (node.otherwise, f"end_{label}:"),
        ):
            self._known = dict(known)  # What one side computes, not every thread has.
            self._copy(result, side)
            self.lines.append(after)
        self._known = known
        return result

    def _loop(self, node: Loop) -> str:
        first, *others = node.step.sources
        trips, sources = self._value(node.trips), [*map(self._value, others)]
        left, result, following = map(self._declare, (U32, node.type, node.type))
        self._copy(result, first)
        label, move = result[1:], _move(node.type)
        self.lines += [
            f"and.b32 {left}, {trips}, {TRIP_MASK};",
            f"loop_{label}:  setp.eq.u32 %p, {left}, 0;  @%p bra end_{label};",
            self._statement(node.step.operation, following, [result, *sources]),
            f"{move} {result}, {following};  sub.u32 {left}, {left}, 1;  bra loop_{label};",
            f"end_{label}:",
        ]
        return result

    def _statement(self, operation: Operation, result: str, sources: Sequence[str]) -> str:
        self.first_sm = max(self.first_sm, operation.first_sm)
        names = dict(zip("abce", sources, strict=False))
        return Template(operation.template).substitute(names, d=result) + ";"

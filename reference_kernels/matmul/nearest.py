"""The admitted shape nearest to a refused one."""

from bisect import bisect_left
from dataclasses import replace

from reference_kernels.matmul.rules import MAX_GROUPS, STRIDE_MULTIPLES, WORDS, Rule, broken_rules
from reference_kernels.matmul.shape import TILE, Operands, Shape

# A shape as knobs that can each be turned down alone: a stride is its padding over the width.
Knobs = dict[str, int]
_STEPS = {"groups": 1, **STRIDE_MULTIPLES._asdict(), "k": TILE, "n": TILE, "m": TILE}


def nearest_admitted(shape: Shape) -> Shape:
    """Round every size, then meet each limit by the change that is smallest in proportion."""
    knobs = {name: _rounded(name, getattr(shape, name)) for name in "mnk"}
    knobs["groups"] = min(max(shape.group_count, 1), MAX_GROUPS)
    widths = _shape(shape, knobs | dict.fromkeys(Operands._fields, 0)).widths
    for side, stride, width in zip(Operands._fields, shape.row_strides, widths, strict=True):
        knobs[side] = 0 if shape.strides is None else _rounded(side, stride - width)

    while broken := broken_rules(_shape(shape, knobs)):
        rule = broken[0]
        fixes = {name: _largest(shape, knobs, name, rule) for name in _STEPS}
        if enough := {name: value for name, value in fixes.items() if value is not None}:
            name = max(enough, key=lambda name: _share_kept(shape, knobs, name, enough[name]))
            knobs[name] = enough[name]
        else:
            lowered = {name: knobs | {name: _least(name)} for name in _STEPS}
            smaller = min(lowered.values(), key=lambda each: rule.measure(_shape(shape, each)))
            if smaller == knobs:  # Only a faulty rule refuses the smallest shape.
                break
            knobs = smaller
    return _shape(shape, knobs)


def _least(name: str) -> int:
    return 0 if name in Operands._fields else _STEPS[name]


def _rounded(name: str, value: int) -> int:
    step = _STEPS[name]
    return min(max((value + step // 2) // step * step, _least(name)), WORDS)


def _shape(like: Shape, knobs: Knobs) -> Shape:
    groups = None if like.groups is None else knobs["groups"]
    shape = Shape(knobs["m"], knobs["n"], knobs["k"], like.orientation, groups)
    if like.strides is None:
        return shape
    return replace(shape, strides=[w + knobs[side] for side, w in shape.widths._asdict().items()])


def _largest(like: Shape, knobs: Knobs, name: str, rule: Rule) -> int | None:
    values = range(_least(name), knobs[name], _STEPS[name])
    holding = bisect_left(
        values, True, key=lambda v: not rule.holds(_shape(like, knobs | {name: v}))
    )
    return values[holding - 1] if holding else None


def _share_kept(like: Shape, knobs: Knobs, name: str, value: int) -> float:
    width: int = _shape(like, knobs).widths._asdict().get(name, 0)
    return (width + value) / (width + knobs[name])

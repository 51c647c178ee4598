"""Shapes of the matrix product: admitted, at a limit, and past exactly one.

The limits are restated here and not read from the admission rules. A strategy that followed a
wrong rule would never reach the shapes on which it is wrong.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from hypothesis import strategies as st

from encoder.errors import BadInput
from reference_kernels.matmul.shape import ORIENTATIONS, Shape
from reference_kernels.model.drawing import near_limits

Holds = Callable[[Shape], bool]

_SIDES = ("left", "right", "output")
# Knobs that can be turned one at a time: left, right and output are the padding of a stored row.
_STEPS = {"m": 32, "n": 32, "k": 32, "groups": 1, "left": 8, "right": 8, "output": 2}
_LEAST = {name: 0 if name in _SIDES else step for name, step in _STEPS.items()}

_GEOMETRY: dict[str, Holds] = {
    "m-fits": lambda s: s.m < 2**32,
    "n-fits": lambda s: 32 * s.n < 2**32,
    "k-fits": lambda s: s.k < 2**32,
}
_GROUPING: dict[str, Holds] = {
    "groups-fit": lambda s: s.group_count <= 65535,
    "left-grouped-words": lambda s: (s.groups or 0) * s.m * s.k // 2 <= 2**32,
    "right-grouped-words": lambda s: (s.groups or 0) * s.k * s.n // 2 <= 2**32,
    "output-grouped-words": lambda s: (s.groups or 0) * s.m * s.n <= 2**32,
}
_STRIDES: dict[str, Holds] = {
    "left-displacement": lambda s: s.row_strides.left <= 1398096,
    "output-displacement": lambda s: s.row_strides.output <= 262142,
    "k-displacement": lambda s: s.k <= 4194272,
    "left-plane-fits": lambda s: s.group_count * s.plane_words.left < 2**32,
    "right-plane-fits": lambda s: s.group_count * s.plane_words.right < 2**32,
    "output-plane-fits": lambda s: s.group_count * s.plane_words.output < 2**32,
}
_CODE: dict[str, Holds] = {"code-size": lambda s: s.instructions <= 2**20}
_VERDICTS = (_GEOMETRY, _GROUPING, _STRIDES, _CODE)

# For each limit: the knob that reaches it, and what the rest must be for it to be reached first.
_FEW, _MANY = st.integers(1, 4), st.sampled_from([1024, 2048]) | st.integers(1024, 4096)
_SMALL, _LARGE = st.sampled_from([32, 64]), st.sampled_from([128, 160, 256])
_APPROACHES: dict[str, tuple[str, dict[str, st.SearchStrategy[Any]]]] = {
    "m-fits": ("m", {}),
    "n-fits": ("n", {}),
    "k-fits": ("k", {}),
    "groups-fit": ("groups", {"groups": _FEW}),
    "left-grouped-words": ("k", {"groups": _FEW | _MANY, "m": _LARGE, "n": _SMALL}),
    "right-grouped-words": ("k", {"groups": _FEW | _MANY, "m": _SMALL, "n": _LARGE}),
    "output-grouped-words": ("m", {"groups": _FEW | _MANY, "n": _LARGE}),
    "left-displacement": ("left", {}),
    "output-displacement": ("output", {}),
    "k-displacement": ("k", {"orientation": st.just("AtB")}),
    "left-plane-fits": ("left", {"groups": _MANY}),
    "right-plane-fits": ("right", {}),
    "output-plane-fits": ("output", {"groups": _MANY}),
    "code-size": ("k", {"orientation": st.just("AtB")}),
}

# Turning one knob moves these figures in long strides. So here, from the factors of the figure
# wanted, are the shapes nearest to each limit: the last to keep it and the first to break it.
_NEAREST = {
    "left-grouped-words": (
        Shape(2**16, 32, 2**17, groups=1),
        Shape(96, 32, 32 * 2796203, groups=1),
    ),
    "right-grouped-words": (
        Shape(32, 2**16, 2**17, groups=1),
        Shape(32, 96, 32 * 2796203, groups=1),
    ),
    "output-grouped-words": (
        Shape(2**16, 2**16, 32, groups=1),
        Shape(32 * 397, 32 * 2113, 32, groups=5),
    ),
    "left-plane-fits": (
        Shape(32 * 601, 32, 32, groups=31, strides=(8 * 1801, 32, 32)),
        Shape(2**16, 32, 2**17),
    ),
    "right-plane-fits": (
        Shape(32, 32 * 601, 32, groups=31, strides=(32, 8 * 1801, 32 * 601)),
        Shape(32, 2**16, 2**17),
    ),
    "output-plane-fits": (
        Shape(32 * 2731, 32, 32, groups=3, strides=(32, 32, 2 * 8191)),
        Shape(2**16, 2**16, 32),
    ),
    "code-size": (Shape(32, 32, 32 * 26212, "AtB", groups=1), Shape(32, 32, 32 * 26213, "AtB")),
}


def _turned(shape: Shape, knob: str, value: int) -> Shape:
    padding = dict(zip(_SIDES, map(int.__sub__, shape.row_strides, shape.widths), strict=True))
    sizes = {"m": shape.m, "n": shape.n, "k": shape.k, "groups": shape.group_count}
    knobs = sizes | padding | {knob: value}
    groups = None if shape.groups is None else knobs["groups"]
    turned = Shape(knobs["m"], knobs["n"], knobs["k"], shape.orientation, groups)
    if shape.strides is None and knob not in _SIDES:
        return turned
    strides = [width + knobs[side] for side, width in zip(_SIDES, turned.widths, strict=True)]
    return replace(turned, strides=strides)


def _highest(shape: Shape, knob: str, limits: Iterable[Holds]) -> int:
    """The last value of the knob at which all the limits hold."""
    values, limits = range(_LEAST[knob], 2**33, _STEPS[knob]), list(limits)

    def breaks(value: int) -> bool:
        turned = _turned(shape, knob, value)
        return not all(holds(turned) for holds in limits)

    return values[bisect_left(values, True, key=breaks) - 1]


@st.composite
def matmul_shapes(
    draw: st.DrawFn,
    orientations: Sequence[str] = ORIENTATIONS,
    *,
    max_tiles: int = 3,
    max_stages: int = 4,
    max_groups: int = 4,
) -> Shape:
    """Admitted shapes small enough to emulate: dense and grouped, contiguous and padded."""
    m, n, k = (32 * draw(st.integers(1, most)) for most in (max_tiles, max_tiles, max_stages))
    groups = draw(st.none() | st.integers(1, max_groups))
    shape = Shape(m, n, k, draw(st.sampled_from(orientations)), groups)
    for side in _SIDES if draw(st.booleans()) else ():
        shape = _turned(shape, side, _STEPS[side] * draw(st.integers(0, 5)))
    return shape


@st.composite
def admitted_matmul_shapes(draw: st.DrawFn, orientations: Sequence[str] = ORIENTATIONS) -> Shape:
    """Any admitted shape, up to buffers of 16 GiB, and often as large as the rules allow."""
    shape = draw(matmul_shapes(orientations))
    limits = [holds for verdict in _VERDICTS for holds in verdict.values()]
    knobs = [knob for knob in _STEPS if knob != "groups" or shape.groups is not None]
    for knob in draw(st.lists(st.sampled_from(knobs), unique=True, max_size=4)):
        highest = _highest(shape, knob, limits)
        shape = _turned(
            shape, knob, draw(st.just(highest) | near_limits(_LEAST[knob], highest, _STEPS[knob]))
        )
    return shape


@st.composite
def _around(draw: st.DrawFn, rule: str, past: bool) -> Shape:
    if rule in _NEAREST and not draw(st.integers(0, 3)):
        return _NEAREST[rule][past]
    knob, demands = _APPROACHES[rule]
    shape = draw(matmul_shapes())
    chosen = {name: draw(strategy) for name, strategy in demands.items()}
    shape = replace(shape, strides=None, **chosen) if chosen else shape
    # Rules of a later verdict may break too, but they never get to decide.
    last = next(at for at, verdict in enumerate(_VERDICTS) if rule in verdict)
    others = {name: holds for verdict in _VERDICTS[: last + 1] for name, holds in verdict.items()}
    limit = _highest(shape, knob, [others.pop(rule)])
    if not past:
        return _turned(shape, knob, limit)
    first, step = limit + _STEPS[knob], _STEPS[knob]
    beyond = st.just(first) | near_limits(first, _highest(shape, knob, others.values()), step)
    return _turned(shape, knob, draw(beyond))


@st.composite
def _malformed(draw: st.DrawFn, rule: str) -> Shape:
    shape = draw(matmul_shapes())
    if rule == "stages":
        return replace(shape, stages=shape.stage_count + draw(st.sampled_from([-1, 1, 2**32])))
    knob = (_TOO_SMALL | _NO_MULTIPLE)[rule]
    step = _STEPS[knob]
    if rule in _TOO_SMALL:
        shape = replace(shape, groups=1) if knob == "groups" else shape
        return _turned(shape, knob, _LEAST[knob] - step * draw(st.just(1) | st.integers(1, 4)))
    # Half a step is what a rule that asks for too small a multiple lets through.
    remainder = draw(st.just(step // 2) | near_limits(1, step - 1))
    return _turned(shape, knob, step * draw(st.integers(0, 3)) + remainder)


# Each of these rules, with the size that breaks it.
_TOO_SMALL = {f"{name}-positive": name for name in ("m", "n", "k", "groups")} | {
    f"{side}-stride-minimum": side for side in _SIDES
}
_NO_MULTIPLE = {f"{name}-multiple": name for name in "mnk"} | {
    f"{side}-stride-multiple": side for side in _SIDES
}
LIMITS = tuple(_APPROACHES)
RULE_NAMES = (*_TOO_SMALL, *_NO_MULTIPLE, "stages", *LIMITS)


def matmul_shapes_breaking(rule: str) -> st.SearchStrategy[Shape]:
    """Shapes that break this rule and no other of its own verdict or an earlier one."""
    if rule not in RULE_NAMES:
        raise BadInput(f"unknown rule {rule!r}; use one of {', '.join(RULE_NAMES)}")
    return _around(rule, past=True) if rule in LIMITS else _malformed(rule)


def matmul_shapes_at(limit: str) -> st.SearchStrategy[Shape]:
    """Shapes one step short of breaking this upper limit."""
    if limit not in LIMITS:
        raise BadInput(f"unknown limit {limit!r}; use one of {', '.join(LIMITS)}")
    return _around(limit, past=False)

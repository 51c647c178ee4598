"""The sizes at which anyone's kernel is tried, and the contract that is fair to it at each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from encoder.errors import BadInput
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.matmul.shape import ORIENTATIONS, Shape
from reference_kernels.model.contract import Buffer, Contract
from reference_kernels.model.refusal import suggestion
from reference_kernels.scatter.contract import ScatterContract
from reference_kernels.scatter.geometry import Geometry
from reference_kernels.softmax.contract import SoftmaxBackwardContract, SoftmaxContract
from reference_kernels.update.contract import UpdateContract

MAX_ELEMENTS = 2**26
"""In any one buffer. The reference takes several float64 copies of each."""
_SIDES = ("left", "right", "output")

Made = tuple[Contract, dict[str, int]]
"""A contract, and the sizes that follow from the chosen ones."""


def _matmul(m: int, n: int, k: int, groups: int, orientation: str, dtype: str, **pads: int) -> Made:
    widths = Shape(m, n, k, orientation).widths
    strides = {f"{side}_stride": getattr(widths, side) + pads[f"{side}_padding"] for side in _SIDES}
    padded = tuple(strides.values()) if any(pads.values()) else None
    shape = Shape(m, n, k, orientation, groups if groups > 1 else None, padded)
    return MatmulContract(shape, dtype, wide=True, any_method=True), strides


def _softmax(rows: int, width: int) -> Made:
    return SoftmaxContract(rows, width, width - 1, alignment=16, any_method=True), {}


def _causal_softmax(rows: int, width: int, period: int) -> Made:
    contract = SoftmaxContract(
        rows, width, width - 1, causal=True, period=period or width, alignment=16, any_method=True
    )
    return contract, {"period": period or width}


def _softmax_backward(rows: int, width: int) -> Made:
    return SoftmaxBackwardContract(rows, width, width - 1, alignment=16), {}


def _scatter(rows: int, width: int, destination_rows: int) -> Made:
    return ScatterContract(Geometry(rows, width, destination_rows), any_method=True), {}


def _update(elements: int, may_fuse: bool) -> Made:
    return UpdateContract(elements, wide=True, any_method=may_fuse), {}


@dataclass(frozen=True)
class Family:
    """`sizes` holds what is tried unless the user says otherwise; one that is 0 there may be 0.

    The first choice of each of `options` is its default.
    """

    make: Callable[..., Made]
    sizes: Mapping[str, range]
    options: Mapping[str, Sequence[str | bool]]

    @property
    def defaults(self) -> dict[str, Sequence[Any]]:
        return {**self.sizes, **{name: choices[:1] for name, choices in self.options.items()}}

    def check(self, name: str, value: object) -> None:
        if name in self.options:
            choices = self.options[name]
            if type(value) is not type(choices[0]) or value not in choices:
                hint = suggestion(str(value), [str(each) for each in choices])
                raise BadInput(f"{name} cannot be {value!r}; {hint}")
        elif name not in self.sizes:
            raise BadInput(f"there is no size {name!r}; {suggestion(name, self.defaults)}")
        elif type(value) is not int or not self.sizes[name][0] <= value <= MAX_ELEMENTS:
            raise BadInput(
                f"{name} must be an integer from {self.sizes[name][0]} to {MAX_ELEMENTS}, "
                f"and is {value!r}"
            )


_ZERO, _ONE, _WIDTHS = range(1), range(1, 2), range(1, 301)
FAMILIES = {
    "matmul": Family(
        _matmul,
        {
            **dict.fromkeys("mnk", range(1, 97)),
            "groups": _ONE,
            **{f"{side}_padding": _ZERO for side in _SIDES},
        },
        {
            "orientation": sorted(ORIENTATIONS, key=lambda each: each != Shape.orientation),
            "dtype": ("float16", "bfloat16", "float32"),
        },
    ),
    "softmax": Family(_softmax, {"rows": range(1, 9), "width": _WIDTHS}, {}),
    "softmax-causal": Family(
        _causal_softmax, {"rows": range(1, 301), "width": _WIDTHS, "period": _ZERO}, {}
    ),
    "softmax-backward": Family(_softmax_backward, {"rows": range(1, 9), "width": _WIDTHS}, {}),
    "scatter": Family(
        _scatter, {"rows": range(1, 25), "width": _WIDTHS, "destination_rows": range(1, 49)}, {}
    ),
    "update": Family(_update, {"elements": range(1, 2001)}, {"may_fuse": (True, False)}),
}


def family_of(contract: str) -> Family:
    if contract not in FAMILIES:
        raise BadInput(f"there is no contract {contract!r}; {suggestion(contract, FAMILIES)}")
    return FAMILIES[contract]


class Problem:
    """One geometry of a named contract, such as `Problem("softmax", rows=2, width=33)`.

    Its sizes and options are attributes, and all of them are in `values`. One that is left out
    has its least or default value. `contract` has the reference kernel's arguments, and an error
    bound that allows for any usual way of computing the result.
    """

    def __init__(self, name: str, /, **chosen: int | str | bool) -> None:
        family = family_of(name)
        for key, value in chosen.items():
            family.check(key, value)
        defaults = family.defaults
        values: dict[str, Any] = {key: choices[0] for key, choices in defaults.items()} | chosen
        self.contract, derived = family.make(**values)
        self.name, self.values = name, values | derived
        self._shown = {
            key: value
            for key, value in values.items()
            if key in family.options or defaults[key] != range(value, value + 1)
        }
        for each in self.contract.arguments:
            if isinstance(each, Buffer) and each.extent > MAX_ELEMENTS:
                raise BadInput(
                    f"{each.name} has {each.extent} elements at {self}; the limit is {MAX_ELEMENTS}"
                )

    def __getattr__(self, name: str) -> Any:
        values = vars(self).get("values", {})
        if name not in values:
            raise AttributeError(f"the problem has no {name!r}; {suggestion(name, values)}")
        return values[name]

    def __repr__(self) -> str:
        chosen = ", ".join(f"{key}={value!r}" for key, value in self._shown.items())
        return f"Problem({self.name!r}, {chosen})"

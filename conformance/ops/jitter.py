"""Arrays that move a little whenever NumPy computes with them, as if they had been rounded.

Moving a reference's inputs shows how its problem is conditioned. This also shows what cancels
inside it, such as 1 + tanh(x) for a negative x, where a right kernel loses digits too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from reference_kernels.model.contract import Array

_EXACT = {
    *("maximum", "minimum", "fmax", "fmin", "clip", "absolute", "fabs", "negative", "positive"),
    *("conjugate", "sign", "copysign", "equal", "not_equal", "less", "less_equal", "greater"),
    *("greater_equal", "logical_and", "logical_or", "logical_not"),
}
"""Moved operands would spoil `x == x.max()`."""
_NEAR_ONE = {"tanh", "expm1", "log1p", "logaddexp", "sin", "cos"}
"""Kernels compute these by way of a number near 1, so their errors are absolute."""
_PRODUCTS = (np.einsum, np.dot, np.tensordot)
_POOL = 262_139
"""A prime, so that no row of a large array repeats another."""


@cache
def _noise_pool() -> Array:
    return np.random.default_rng(0).standard_normal(2 * _POOL)


@dataclass
class Jitter:
    """The standard deviations of each operand's move, and of a result of `_NEAR_ONE`.

    `was_used` stays false for a reference that leaves NumPy at once, as for torch.
    """

    rng: np.random.Generator
    relative: float
    absolute: float
    near_one: float
    was_used: bool = False

    def noise(self, like: Any) -> Array:
        """Gaussian. Drawing it anew each time would take most of a probe."""
        start, count = int(self.rng.integers(_POOL)), np.size(like)
        drawn = _noise_pool()[start : start + min(count, _POOL)]
        return (drawn if count <= _POOL else np.resize(drawn, count)).reshape(np.shape(like))

    def follow(self, value: Any, spread: Array | None = None) -> Any:
        if not isinstance(value, np.ndarray | float) or isinstance(value, np.ma.MaskedArray):
            return value
        followed = np.asarray(value).view(_Jittering)
        followed.jitter, followed.spread = self, spread
        return followed

    def call(self, function: Callable[..., object], /, **values: Any) -> object:
        result = function(**{name: self.follow(value) for name, value in values.items()})
        parts = result if isinstance(result, tuple | list) else [result]
        self.was_used |= all(isinstance(each, _Jittering) for each in parts)
        return result

    def moved(self, value: Any) -> Any:
        plain = _plain(value)
        if not isinstance(value, _Jittering) or value.dtype != np.float64:
            return plain
        if not value.ndim and plain % 1 == 0:  # It may be an exponent.
            return plain
        self.was_used = True
        moved = plain * (1 + self.relative * self.noise(plain))
        if self.absolute:  # A zero stays one, in any format.
            moved = moved + self.absolute * self.noise(plain) * (plain != 0)
        return moved if value.spread is None else moved + value.spread * self.noise(plain)

    def summed(self, compute: Callable[[], Any]) -> Any:
        """A kernel may work out one sum in two ways, so each use gets an error of its own."""
        result, again = compute(), compute()
        is_float = np.result_type(result) == np.float64
        spread = np.nan_to_num(np.abs(result - again), posinf=0) / 2 if is_float else None
        return self.follow(result, spread)


class _Jittering(np.ndarray):
    jitter: Jitter
    spread: Array | None

    def __array_finalize__(self, parent: Any) -> None:
        self.jitter, self.spread = getattr(parent, "jitter", None), None  # type: ignore[assignment]

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        jitter, name, targets = self.jitter, ufunc.__name__, options.get("out")
        in_place = operands[: method == "at"]

        def compute() -> Any:
            others = map(_plain if name in _EXACT else jitter.moved, operands[len(in_place) :])
            plain = {key: _plain(value) for key, value in options.items()}
            return getattr(ufunc, method)(*_plain(in_place), *others, **plain)

        if targets:
            compute()
            return targets[0] if len(targets) == 1 else targets
        if name == "matmul" or (name, method) == ("add", "reduce"):
            return jitter.summed(compute)
        result = compute()
        if name in _NEAR_ONE:
            result = result + jitter.near_one * jitter.noise(result)
        return jitter.follow(result)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in _PRODUCTS and "out" not in kwargs:
            return self.jitter.summed(lambda: function(*map(self.jitter.moved, args), **kwargs))
        result = super().__array_function__(function, types, args, kwargs)
        return result if isinstance(result, _Jittering) else self.jitter.follow(result)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return (*map(_plain, value),)
    return value.view(np.ndarray) if isinstance(value, _Jittering) else value

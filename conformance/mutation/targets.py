"""The kernels that are mutated, and the behavioural gates that each mutant must get past."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import reference_kernels as rk
from conformance.judge.last_block import assert_last_block_is_right
from conformance.judge.verification import verify
from encoder import find_hazards
from reference_kernels.matmul.shape import ORIENTATIONS
from reference_kernels.softmax.variants import VARIANTS
from strategies.data import KINDS, make_arguments

_SEEDS = {"special": 9, "subnormal": 9, "offset": 2}


@dataclass(frozen=True)
class Probe:
    """One build of the kernel, and a check that raises if a mutant of it misbehaves."""

    gate: str
    kernel: rk.Kernel
    check: Callable[[rk.Kernel], object]


@dataclass(frozen=True)
class Target:
    """The builds differ only in their immediates. `kernel` has every index take several values."""

    kernel: rk.Kernel
    probes: Sequence[Probe]
    slow_probes: Sequence[Probe] = ()
    """Run only on mutants that no rule shows to be equivalent."""


def _numerics(kernel: rk.Kernel, kinds: Sequence[str] = KINDS) -> Iterator[Probe]:
    """The suite's own data, at fixed seeds."""
    assert kernel.contract
    for kind in kinds:
        for seed in range(_SEEDS.get(kind, 1)):
            planted = (
                [(7 * seed + 257 * step, seed) for step in range(3)] if kind == "special" else []
            )
            arguments = make_arguments(kernel.contract, kind, seed, planted=planted)
            yield Probe("numerics", kernel, partial(_verify, arguments))


def _verify(arguments: Sequence[object], kernel: rk.Kernel) -> None:
    verify(kernel, *arguments)


def _hazards(kernel: rk.Kernel) -> Probe:
    def check(mutant: rk.Kernel) -> None:
        if findings := find_hazards(mutant):
            raise AssertionError(findings[0])

    return Probe("hazards", kernel, check)


def _bounds(kernel: rk.Kernel) -> Probe:
    return Probe("bounds", kernel, assert_last_block_is_right)


def _target(kernel: rk.Kernel, *huge: rk.Kernel) -> Target:
    quick = [_hazards(kernel), *_numerics(kernel, ["normal"]), *map(_bounds, huge)]
    return Target(kernel, quick, [*_numerics(kernel)])


def _matmul(orientation: str) -> Target:
    build = partial(rk.build_matmul, k=96, orientation=orientation)
    # One huge build for each buffer, in which that buffer's word index passes 2^31.
    huge = (
        build(1024, 1024, groups=4095),
        build(1024, 32, groups=65535),
        build(32, 1024, groups=65535),
    )
    return _target(build(64, 96, groups=2, strides=(104, 112, 98)), *huge)


def _softmax(variant: str) -> Target:
    width = VARIANTS[variant].width

    def build(rows: int) -> rk.Kernel:
        # The one erratum that the hazard check reports would otherwise kill every mutant.
        return replace(rk.build_softmax(variant, rows=rows, allow_unmasked_rows=True), registers=32)

    few = _target(build(40), build(2**32 // width))
    if VARIANTS[variant].backward:
        return few
    square = build(width + 2)
    slow = [*few.slow_probes, *_numerics(square, ["normal", "peaked", "wide"])]
    # A causal mask shows every column only in a full square.
    return Target(square if "causal" in variant else few.kernel, few.probes, slow)


def _scatter() -> Target:
    return _target(rk.build_scatter(12, 100, 12), rk.build_scatter(2**22, 1024, 2**22))


def _update() -> Target:
    return _target(*map(rk.build_gradient_update, (600, 2**31 - 1, 2**32 - 9)))


_BUILDERS: dict[str, Callable[[], Target]] = {
    **{f"matmul {each}": partial(_matmul, each) for each in ORIENTATIONS},
    **{f"softmax {each}": partial(_softmax, each) for each in VARIANTS},
    "scatter": _scatter,
    "update": _update,
}
SUBJECTS = tuple(_BUILDERS)


@cache
def target(subject: str) -> Target:
    return _BUILDERS[subject]()

"""The named kernels: those whose digests are frozen, and which the suite gates one by one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

from reference_kernels.matmul import build as matmul
from reference_kernels.matmul.shape import ORIENTATIONS, Shape
from reference_kernels.model.kernel import Kernel
from reference_kernels.scatter import build as scatter
from reference_kernels.scatter.geometry import NAMED
from reference_kernels.softmax import build as softmax
from reference_kernels.softmax.variants import VARIANTS
from reference_kernels.update.build import build_gradient_update


@dataclass(frozen=True)
class Entry:
    """`subject` is the row of a report that the kernel counts toward."""

    name: str
    subject: str
    build: Callable[[], Kernel]


def _shapes(orientation: str) -> Iterator[Shape]:
    for m, n, k in ((32, 32, 32), (64, 96, 64), (256, 256, 256), (6144, 1024, 1024)):
        yield Shape(m, n, k, orientation)
    for m, n, k in ((64, 96, 64), (384, 1024, 256)):
        yield Shape(m, n, k, orientation, groups=matmul.ROUTED_GROUPS)
    yield Shape(1024, 1024, 64, orientation, groups=64)
    yield Shape(64, 96, 64, orientation, strides=(72, 112, 130))
    yield Shape(96, 32, 160, orientation, groups=3, strides=(168, 176, 34))


def _entries() -> Iterator[Entry]:
    for orientation in ORIENTATIONS:
        for shape in _shapes(orientation):
            yield Entry(shape.name, f"matmul {orientation}", partial(matmul.build, shape))
    for variant, specified in VARIANTS.items():
        # Not through build_softmax, which refuses an image that is not yet frozen.
        build = partial(softmax.build_unfrozen, softmax.manifest_for(variant, specified.width))
        yield Entry(f"softmax_{variant.replace('-', '_')}", f"softmax {variant}", build)
    for name in NAMED:
        yield Entry(f"scatter_{name}", "scatter", partial(scatter.build_named, name))
    for elements in (1, 1000, 2**24):
        yield Entry(f"update_{elements}", "update", partial(build_gradient_update, elements))


def _tuned_entries() -> Iterator[Entry]:
    shapes = [Shape(6144, 1024, 1024, each) for each in ORIENTATIONS]
    shapes += [Shape(384, 1024, 256, "AtB", 16), Shape(96, 32, 160, "AB", 3, (168, 176, 40))]
    for shape in shapes:
        yield Entry(f"tuned_{shape.name}", "tuned matmul", partial(matmul.build, shape, tuned=True))
    bfloat16 = partial(matmul.build, Shape(1024, 1024, 64, groups=8), tuned=True, dtype="bfloat16")
    yield Entry("tuned_matmul_bf16", "tuned matmul", bfloat16)
    for variant, width in product(("forward", "causal-forward", "backward"), (256, 1024, 8192)):
        build = partial(softmax.build_softmax, variant, rows=300, width=width, tuned=True)
        yield Entry(f"tuned_softmax_{variant.replace('-', '_')}_{width}", "tuned softmax", build)
    for name in NAMED:
        yield Entry(
            f"tuned_scatter_{name}", "tuned scatter", partial(scatter.build_named, name, tuned=True)
        )
    ordered = partial(scatter.build_scatter, 256, 256, 512, tuned=True, ordered=True)
    yield Entry("tuned_scatter_ordered", "tuned scatter", ordered)
    yield Entry(
        "tuned_update", "tuned update", partial(build_gradient_update, 2**20 + 1, tuned=True)
    )


CATALOGUE = {
    entry.name: replace(entry, build=cache(entry.build))
    for entry in (*_entries(), *_tuned_entries())
}

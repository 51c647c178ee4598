"""The matrix product, as the suite, the benchmarks and the command line know it."""

from collections.abc import Iterator
from dataclasses import asdict

from hypothesis import strategies as st

from reference_kernels import frozen
from reference_kernels.matmul.admission import admit_matmul
from reference_kernels.matmul.build import ROUTED_GROUPS, build_matmul, launch_for
from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.matmul.cublas import cublas
from reference_kernels.matmul.data import MatmulData
from reference_kernels.matmul.problems import PROBLEM
from reference_kernels.matmul.rules import RULES
from reference_kernels.matmul.shape import ORIENTATIONS, TILE, Shape
from reference_kernels.matmul.strategies import matmul_shapes
from reference_kernels.matmul.tiling import Tiling, tilings
from reference_kernels.model.family import TUNED_FLAG, Family, Flag, Member, Options
from reference_kernels.model.kernel import Kernel
from reference_kernels.model.mutation import MutationPlan
from reference_kernels.model.specification import Specification

_TIMED = {
    "matmul ABt 4096x4096x4096": Shape(4096, 4096, 4096),
    "matmul AB 6144x1024x1024": Shape(6144, 1024, 1024, "AB"),
    "matmul AtB 16x384x1024x256": Shape(384, 1024, 256, "AtB", groups=16),
    "matmul ABt 64x1024x1024x64": Shape(1024, 1024, 64, groups=64),
}


def _sizes(m: int, n: int, k: int, **more: object) -> Options:
    return {"m": m, "n": n, "k": k, **more}


def _named_shapes(orientation: str) -> Iterator[Shape]:
    for m, n, k in ((32, 32, 32), (64, 96, 64), (256, 256, 256), (6144, 1024, 1024)):
        yield Shape(m, n, k, orientation)
    for m, n, k in ((64, 96, 64), (384, 1024, 256)):
        yield Shape(m, n, k, orientation, groups=ROUTED_GROUPS)
    yield Shape(1024, 1024, 64, orientation, groups=64)
    yield Shape(64, 96, 64, orientation, strides=(72, 112, 130))
    yield Shape(96, 32, 160, orientation, groups=3, strides=(168, 176, 34))


def _faithful(orientation: str) -> Member:
    return Member(
        f"matmul {orientation}",
        {"orientation": orientation},
        small=_sizes(64, 64, 128),
        drawn=[matmul_shapes([orientation]).map(asdict)],
        named={shape.name: asdict(shape) for shape in _named_shapes(orientation)},
        # Each output is within a thousandth of 16 GiB, the most that a word index can reach.
        largest=[
            _sizes(16384, 262112, 64),
            _sizes(1398080, 3072, 32),
            _sizes(1024, 1024, 64, groups=4095),
            _sizes(32, 2048, 32, groups=65535),
        ],
        mutation=MutationPlan(
            quick=_sizes(64, 96, 96, groups=2, strides=(104, 112, 98)),
            # One for each buffer, in which that buffer's word index passes 2^31.
            huge=[
                _sizes(1024, 1024, 96, groups=4095),
                _sizes(1024, 32, 96, groups=65535),
                _sizes(32, 1024, 96, groups=65535),
            ],
        ),
        counted=_sizes(128, 128, 128),
        timed={
            name: asdict(shape)
            for name, shape in _TIMED.items()
            if shape.orientation == orientation
        },
    )


@st.composite
def _tuned_builds(draw: st.DrawFn, orientation: str) -> Options:
    shape = draw(matmul_shapes([orientation], max_tiles=4, max_stages=9, max_groups=2))
    tiling = draw(st.none() | st.sampled_from([*tilings(shape)]))
    dtype = draw(st.sampled_from(["float16", "bfloat16"]))
    return asdict(shape) | {"tiling": tiling, "dtype": dtype}


def _promising_tilings(sizes: Options) -> dict[str, Options]:
    """The tilings that are worth timing.

    Small tiles load too much, and small warp tiles spend their time on LDSM.
    """
    return {
        str(each): {"tiling": each}
        for each in tilings(Shape(**sizes))
        if min(each.rows, each.columns) >= 64
        and each.rows * each.columns >= 32 * 64 * each.warp_rows * each.warp_columns
        and each.stages <= 3
    }


_TUNED_SHAPES = (
    *(Shape(6144, 1024, 1024, each) for each in ORIENTATIONS),
    Shape(384, 1024, 256, "AtB", groups=16),
    Shape(96, 32, 160, "AB", groups=3, strides=(168, 176, 40)),
)
_TUNED = Member(
    "tuned matmul",
    {"tuned": True},
    small=_sizes(64, 64, 224, orientation="AB"),
    drawn=[_tuned_builds(each) for each in ORIENTATIONS],
    named={
        **{f"tuned_{shape.name}": asdict(shape) for shape in _TUNED_SHAPES},
        "tuned_matmul_bf16": _sizes(1024, 1024, 64, groups=8, dtype="bfloat16"),
    },
    largest=[
        _sizes(1024, 1024, 64, groups=4095),
        _sizes(32, 32, 64, orientation="AB", strides=(64, 2**27 - 8, 32)),  # A step of 4 GiB.
    ],
    mutation=MutationPlan(
        quick=_sizes(64, 96, 288, orientation="AB", groups=2, strides=(296, 104, 98)),
        huge=[
            _sizes(m, n, 288, orientation="AB", groups=groups, tiling=Tiling(32, 32, 2, 2, 3))
            for m, n, groups in ((1024, 1024, 4095), (1024, 32, 14000), (32, 1024, 14000))
        ],
    ),
    counted=_sizes(128, 128, 128, tiling=Tiling(128, 128, 2, 2, 3)),
    timed={f"tuned {name}": asdict(shape) for name, shape in _TIMED.items()},
    sweep=_promising_tilings,
    tuned=True,
)


def _rebuild_options(kernel: Kernel) -> Iterator[Options]:
    contract = kernel.contract
    assert isinstance(contract, MatmulContract)
    if not contract.wide:
        yield asdict(contract.shape)
    elif not contract.any_method:
        for tiling in sorted(tilings(contract.shape), key=lambda each: not _fits(each, kernel)):
            yield asdict(contract.shape) | {
                "tuned": True,
                "dtype": contract.dtype,
                "tiling": tiling,
            }


def _fits(tiling: Tiling, kernel: Kernel) -> bool:
    shared_bytes = tiling.stages * tiling.stage_bytes
    return (tiling.threads, shared_bytes) == (kernel.block[0], kernel.shared_bytes)


def _simplified(sizes: Options) -> Options:
    shape = Shape(**sizes)
    return asdict(shape) | {
        "strides": None if shape.row_strides == shape.widths else shape.strides,
        "stages": None if shape.stage_count == shape.k // TILE else shape.stages,
    }


FAMILY = Family(
    name="matmul",
    summary="The FP16 matrix product, accumulated in FP32.",
    build=build_matmul,
    flags=[
        *(Flag(size, int, positional=True) for size in "mnk"),
        Flag("orientation", str, "ABt", "AB, ABt or AtB."),
        Flag("groups", int | None, None, "Dense if not given."),
        Flag("strides", tuple[int, int, int] | None, None, "Left, right and output, in elements."),
        Flag("dtype", str, "float16", "float16, or if tuned bfloat16."),
        TUNED_FLAG,
    ],
    members=[*map(_faithful, ORIENTATIONS), _TUNED],
    contracts={MatmulContract: MatmulData},
    rebuild_options=_rebuild_options,
    frozen_file=frozen.PATH,
    specification=Specification(
        positional=("m", "n", "k"),
        keywords=("orientation", "groups", "strides", "stages"),
        simplify=_simplified,
        launch=launch_for,
        admission=admit_matmul,
    ),
    problems={"matmul": PROBLEM},
    peers={"cuBLAS": cublas},
    memory_bound=False,
    admission_rules=[rule.name for rule in RULES],
)

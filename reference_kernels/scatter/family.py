"""The scatter, as the suite, the benchmarks and the command line know it."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from hypothesis import strategies as st

from reference_kernels import frozen
from reference_kernels.model.family import TUNED_FLAG, Family, Flag, Member, Options
from reference_kernels.model.kernel import Kernel
from reference_kernels.model.mutation import MutationPlan
from reference_kernels.model.peers import TimedCall, pytorch_peer
from reference_kernels.model.problem import ContractAndSizes, ProblemSpace
from reference_kernels.model.specification import Specification
from reference_kernels.scatter.build import build_scatter
from reference_kernels.scatter.contract import ScatterContract
from reference_kernels.scatter.data import ScatterData
from reference_kernels.scatter.geometry import NAMED, SPECIFIED_DESTINATION_ROWS, Geometry
from reference_kernels.scatter.strategies import scatter_geometries


def _sizes(rows: int, width: int, destination_rows: int, **more: bool) -> Options:
    return {"rows": rows, "width": width, "destination_rows": destination_rows, **more}


def _either_order(geometry: Geometry, ordered: bool) -> Options:
    return _sizes(**asdict(geometry), ordered=ordered)


_NAMED = {f"scatter_{name}": asdict(geometry) for name, (geometry, _) in NAMED.items()}
_LARGEST = [_sizes(2**22, 1024, 2**22)]
# Each moves 256 MiB or more, several times any L2.
_TIMED = {
    "scatter 32768x1024": _sizes(2**15, 1024, 2**15),
    "scatter 131072x256": _sizes(2**17, 256, 2**17),
}

_FAITHFUL = Member(
    "scatter",
    small=_sizes(8, 256, 2),
    drawn=[scatter_geometries().map(asdict)],
    named=_NAMED,
    largest=_LARGEST,
    mutation=MutationPlan(quick=_sizes(12, 100, 12), huge=_LARGEST),
    counted=_sizes(256, 256, 256),
    timed=_TIMED,
)
_TUNED = Member(
    "tuned scatter",
    {"tuned": True},
    small=_sizes(9, 136, 2, ordered=True),
    drawn=[st.builds(_either_order, scatter_geometries(40), st.booleans())],
    named={
        **{f"tuned_{name}": sizes for name, sizes in _NAMED.items()},
        "tuned_scatter_ordered": _sizes(256, 256, 512, ordered=True),
    },
    largest=_LARGEST,
    mutation=MutationPlan(
        quick=_sizes(13, 136, 13), huge=[_sizes(2**32 // 136, 136, 2**32 // 136)]
    ),
    counted=_sizes(256, 256, 256),
    timed={f"tuned {name}": sizes for name, sizes in _TIMED.items()},
    tuned=True,
)


def _rebuild_options(kernel: Kernel) -> Iterator[Options]:
    assert isinstance(kernel.contract, ScatterContract)
    for options in ({}, {"tuned": True}, {"tuned": True, "ordered": True}):
        yield asdict(kernel.contract.geometry) | options


def _problem(rows: int, width: int, destination_rows: int) -> ContractAndSizes:
    return ScatterContract(Geometry(rows, width, destination_rows), any_method=True), {}


def _in_pytorch(torch: Any, contract: ScatterContract, *arguments: Any) -> TimedCall:
    destination, source, ids = arguments
    return lambda: destination.index_add_(0, ids[0], source)


FAMILY = Family(
    name="scatter",
    summary="Atomic addition of rows into the rows that their ids name.",
    build=build_scatter,
    flags=[
        Flag("rows", int, positional=True),
        Flag("width", int, positional=True),
        Flag("destination_rows", int, SPECIFIED_DESTINATION_ROWS),
        Flag("ordered", bool, False, "If tuned, add in source order."),
        TUNED_FLAG,
    ],
    members=[_FAITHFUL, _TUNED],
    contracts={ScatterContract: ScatterData},
    rebuild_options=_rebuild_options,
    frozen_file=frozen.PATH,
    specification=Specification(positional=("rows", "width"), keywords=("destination_rows",)),
    problems={
        "scatter": ProblemSpace(
            _problem,
            {"rows": range(1, 25), "width": range(1, 301), "destination_rows": range(1, 49)},
        )
    },
    peers={"PyTorch": pytorch_peer(_in_pytorch)},
)

"""The update, as the suite, the benchmarks and the command line know it."""

from collections.abc import Iterator
from typing import Any

from hypothesis import strategies as st

from reference_kernels import frozen
from reference_kernels.model.family import TUNED_FLAG, Family, Flag, Member, Options
from reference_kernels.model.kernel import Kernel
from reference_kernels.model.mutation import MutationPlan
from reference_kernels.model.peers import TimedCall, pytorch_peer
from reference_kernels.model.problem import ContractAndSizes, ProblemSpace
from reference_kernels.model.specification import Specification
from reference_kernels.update.build import build_gradient_update
from reference_kernels.update.contract import UpdateContract
from reference_kernels.update.data import UpdateData
from reference_kernels.update.strategies import update_sizes

_DRAWN = [st.fixed_dictionaries({"elements": update_sizes()})]
_TIMED = {"elements": 2**23}  # It moves 320 MiB, several times any L2.

_FAITHFUL = Member(
    "update",
    small={"elements": 600},
    drawn=_DRAWN,
    named={f"update_{count}": {"elements": count} for count in (1, 1000, 2**24)},
    largest=[{"elements": 2**32}],
    mutation=MutationPlan(
        quick={"elements": 600}, huge=[{"elements": 2**31 - 1}, {"elements": 2**32 - 9}]
    ),
    counted={"elements": 100_000},
    timed={"update 8388608": _TIMED},
)
_TUNED = Member(
    "tuned update",
    {"tuned": True},
    small={"elements": 601},
    drawn=_DRAWN,
    named={"tuned_update": {"elements": 2**20 + 1}},
    largest=[{"elements": 2**32 - 1}],
    mutation=MutationPlan(quick={"elements": 1101}, huge=[{"elements": 2**32 - 1}]),
    counted={"elements": 100_000},
    timed={"tuned update 8388608": _TIMED},
    tuned=True,
)


def _rebuild_options(kernel: Kernel) -> Iterator[Options]:
    assert isinstance(kernel.contract, UpdateContract)
    yield {"elements": kernel.contract.elements, "tuned": kernel.contract.wide}


def _problem(elements: int, may_fuse: bool) -> ContractAndSizes:
    return UpdateContract(elements, wide=True, any_method=may_fuse), {}


def _in_pytorch(torch: Any, contract: UpdateContract, *arguments: Any) -> TimedCall:
    parameters, momentum, gradient, decay, rate = arguments
    return lambda: parameters.sub_(
        torch.add(gradient, momentum, alpha=decay, out=momentum), alpha=rate
    )


FAMILY = Family(
    name="update",
    summary="A momentum step in FP64.",
    build=build_gradient_update,
    flags=[Flag("elements", int, positional=True), TUNED_FLAG],
    members=[_FAITHFUL, _TUNED],
    contracts={UpdateContract: UpdateData},
    rebuild_options=_rebuild_options,
    frozen_file=frozen.PATH,
    specification=Specification(positional=("elements",)),
    problems={
        "update": ProblemSpace(_problem, {"elements": range(1, 2001)}, {"may_fuse": (True, False)})
    },
    peers={"PyTorch": pytorch_peer(_in_pytorch)},
)

"""Softmax, as the suite, the benchmarks and the command line know it."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from hypothesis import strategies as st

from reference_kernels import frozen
from reference_kernels.model.family import TUNED_FLAG, Family, Flag, Member, Options
from reference_kernels.model.kernel import Kernel
from reference_kernels.model.mutation import MutationPlan
from reference_kernels.model.peers import TimedCall, pytorch_peer
from reference_kernels.model.specification import Specification
from reference_kernels.softmax.build import build_softmax
from reference_kernels.softmax.contract import SoftmaxBackwardContract, SoftmaxContract
from reference_kernels.softmax.data import SoftmaxBackwardData, SoftmaxData
from reference_kernels.softmax.equivalences import EQUIVALENCES
from reference_kernels.softmax.problems import PROBLEMS
from reference_kernels.softmax.strategies import softmax_rows, tuned_widths
from reference_kernels.softmax.variants import VARIANTS

# Stated apart from the builder's own list, so that a gate can hold the one to the other.
_ERRATA = {
    "causal-forward-1024": {"prefix": (30, 31), "global_stores": (1, 4)},
    "causal-backward-1024": {"registers": (24, 25), "global_stores": (1, 4)},
}
# Each moves 256 MiB or more, several times any L2.
_TIMED_ROWS = {"forward": 2**17, "causal-backward-1024": 2**15}
_TUNED_VARIANTS = ("forward", "causal-forward", "backward")


def _name(variant: str) -> str:
    return f"softmax_{variant.replace('-', '_')}"


def _any_rows(variant: str, rows: int) -> Options:
    if VARIANTS[variant].unmasks(rows):
        return {"rows": rows, "allow_unmasked_rows": True}
    return {"rows": rows}


def _mutation(variant: str) -> MutationPlan:
    specified = VARIANTS[variant]
    square = None if specified.backward else _any_rows(variant, specified.width + 2)
    return MutationPlan(
        quick={"rows": 40},
        huge=[_any_rows(variant, 2**32 // specified.width)],
        slow=square,
        slow_kinds=("normal", "peaked", "wide"),
        # A causal mask shows every column only in a full square.
        compared=square if specified.causal else None,
        registers=32,
        equivalences=EQUIVALENCES,
    )


def _faithful(variant: str) -> Member:
    timed_rows = _TIMED_ROWS.get(variant)
    return Member(
        f"softmax {variant}",
        {"variant": variant},
        small={"rows": 3},
        drawn=[st.fixed_dictionaries({"rows": softmax_rows()})],
        named={_name(variant): {}},
        largest=[_any_rows(variant, 2**32 // VARIANTS[variant].width)],
        mutation=_mutation(variant),
        counted={"rows": 128} if timed_rows else None,
        timed={f"softmax {variant} {timed_rows}": {"rows": timed_rows}} if timed_rows else {},
        errata=_ERRATA.get(variant, {}),
    )


def _sizes(variant: str, rows: int, width: int | None = None) -> Options:
    return {"variant": variant, "rows": rows, "width": width}


_TUNED = Member(
    "tuned softmax",
    {"tuned": True},
    small=_sizes("causal-forward", 3, 1100),
    drawn=[
        st.builds(_sizes, st.just(variant), st.integers(1, 9), tuned_widths())
        for variant in _TUNED_VARIANTS
    ],
    named={
        f"tuned_{_name(variant)}_{width}": _sizes(variant, 300, width)
        for variant, width in product(_TUNED_VARIANTS, (256, 1024, 8192))
    },
    largest=[_sizes("causal-forward", 2**19, 8192), _sizes("backward", 2**32 // 100, 100)],
    mutation=MutationPlan(
        quick=_sizes("forward", 3, 2048),
        huge=[_sizes("forward", 2**21, 2048)],
        # So many rows that each column is the peak of one.
        slow=_sizes("forward", 2050, 2048),
        slow_kinds=("normal", "peaked", "wide"),
        equivalences=EQUIVALENCES,
    ),
    counted=_sizes("causal-forward-1024", 128),
    timed={
        f"tuned softmax {name} {rows}": _sizes(name, rows) for name, rows in _TIMED_ROWS.items()
    },
    tuned=True,
)


def _rebuild_options(kernel: Kernel) -> Iterator[Options]:
    assert isinstance(kernel.contract, SoftmaxContract | SoftmaxBackwardContract)
    rows, width = kernel.contract.rows, kernel.contract.width
    for name, variant in VARIANTS.items():
        if variant.width == width:
            yield {"variant": name, **_any_rows(name, rows)}
    for name in _TUNED_VARIANTS:
        yield {**_sizes(name, rows, width), "tuned": True}


def _in_pytorch(torch: Any, contract: Any, output: Any, *inputs: Any) -> TimedCall:
    if isinstance(contract, SoftmaxBackwardContract):
        (probabilities, adjoints), backward = inputs, torch.ops.aten._softmax_backward_data.out
        return lambda: backward(adjoints, probabilities, 1, output.dtype, grad_input=output)
    scores = inputs[0]
    if not contract.causal:
        return lambda: torch.softmax(scores, 1, out=output)
    hidden = torch.as_tensor(~contract.visible(), device=output.device)
    return lambda: torch.softmax(scores.masked_fill(hidden, -math.inf), 1, out=output)


FAMILY = Family(
    name="softmax",
    summary="Softmax over rows, forward or backward.",
    build=build_softmax,
    flags=[
        Flag("variant", str, "forward", "Such as causal-forward-1024.", positional=True),
        Flag("width", int | None, None, "If tuned, any up to 8192."),
        Flag("rows", int | None, None, "As many as a row is wide if not given."),
        TUNED_FLAG,
    ],
    members=[*map(_faithful, VARIANTS), _TUNED],
    contracts={SoftmaxContract: SoftmaxData, SoftmaxBackwardContract: SoftmaxBackwardData},
    rebuild_options=_rebuild_options,
    frozen_file=frozen.PATH,
    specification=Specification(
        positional=("variant",),
        keywords=("rows",),
        digests={_name(name): variant.specified_sha256 for name, variant in VARIANTS.items()},
    ),
    problems=PROBLEMS,
    peers={"PyTorch": pytorch_peer(_in_pytorch)},
)

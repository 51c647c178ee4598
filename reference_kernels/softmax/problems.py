"""The softmax contracts that anyone's kernel can be held to."""

from reference_kernels.model.problem import ContractAndSizes, ProblemSpace
from reference_kernels.softmax.contract import SoftmaxBackwardContract, SoftmaxContract

_WIDTHS = range(1, 301)


def _forward(rows: int, width: int) -> ContractAndSizes:
    return SoftmaxContract(rows, width, width - 1, alignment=16, any_method=True), {}


def _causal(rows: int, width: int, period: int) -> ContractAndSizes:
    contract = SoftmaxContract(
        rows, width, width - 1, causal=True, period=period or width, alignment=16, any_method=True
    )
    return contract, {"period": period or width}


def _backward(rows: int, width: int) -> ContractAndSizes:
    return SoftmaxBackwardContract(rows, width, width - 1, alignment=16), {}


PROBLEMS = {
    "softmax": ProblemSpace(_forward, {"rows": range(1, 9), "width": _WIDTHS}),
    "softmax-causal": ProblemSpace(
        _causal, {"rows": range(1, 301), "width": _WIDTHS, "period": range(1)}
    ),
    "softmax-backward": ProblemSpace(_backward, {"rows": range(1, 9), "width": _WIDTHS}),
}

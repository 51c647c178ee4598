"""The matrix product's contract for anyone's kernel."""

from reference_kernels.matmul.contract import MatmulContract
from reference_kernels.matmul.shape import ORIENTATIONS, Operands, Shape
from reference_kernels.model.problem import ContractAndSizes, ProblemSpace


def _contract_at(
    m: int, n: int, k: int, groups: int, orientation: str, dtype: str, **pads: int
) -> ContractAndSizes:
    widths = Shape(m, n, k, orientation).widths._asdict()
    strides = {f"{side}_stride": width + pads[f"{side}_padding"] for side, width in widths.items()}
    padded = tuple(strides.values()) if any(pads.values()) else None
    shape = Shape(m, n, k, orientation, groups if groups > 1 else None, padded)
    return MatmulContract(shape, dtype, wide=True, any_method=True), strides


PROBLEM = ProblemSpace(
    _contract_at,
    sizes={
        **dict.fromkeys("mnk", range(1, 97)),
        "groups": range(1, 2),
        **{f"{side}_padding": range(1) for side in Operands._fields},
    },
    options={
        "orientation": sorted(ORIENTATIONS, key=lambda each: each != Shape.orientation),
        "dtype": ("float16", "bfloat16", "float32"),
    },
)

"""How the tensor cores of each generation add.

The figures are published by Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores"
(doi:10.1145/3830409), and by Xie et al., "MMA-Sim" (arXiv:2511.10909), who measured them.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Adder:
    """It adds `block` products at a time, each cut to `fraction_bits` below the largest."""

    block: int
    fraction_bits: int
    lowest_exponent: int
    """The largest counts as having at least this exponent. For FP8 and FP4 it is assumed."""
    sum_bits: int = 23
    """The fraction bits that an FP32 sum keeps."""


@dataclass(frozen=True, kw_only=True)
class TensorCore:
    halves: Adder
    """For FP16 and BF16. TF32 has blocks of half as many."""
    fp8: Adder
    """Also for FP6 and FP4 that take a byte each, which is assumed."""
    measured_on: tuple[str, ...]


AMPERE = ADA = TensorCore(
    halves=Adder(block=8, fraction_bits=24, lowest_exponent=-132),
    fp8=Adder(block=16, fraction_bits=13, lowest_exponent=-132, sum_bits=13),  # Ada alone has it.
    measured_on=("sm_80", "sm_86", "sm_89"),
)
HOPPER = TensorCore(
    halves=Adder(block=16, fraction_bits=25, lowest_exponent=-133),
    fp8=Adder(block=32, fraction_bits=13, lowest_exponent=-133, sum_bits=13),  # That of wgmma.
    measured_on=("sm_90",),
)
BLACKWELL = replace(
    HOPPER,
    fp8=Adder(block=32, fraction_bits=25, lowest_exponent=-133),
    measured_on=("sm_100", "sm_120"),
)

PACKED_FP4 = Adder(block=4, fraction_bits=35, lowest_exponent=-133)
"""That of OMMA. Each of its terms is the exact sum of 16 products, times their scales."""

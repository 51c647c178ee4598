"""A generator that admits what the specification's builders admit, to the letter.

It borrows the reference kernels' programs, so it fails only where those rules are wrong:

    sassgate check --implementation literal.py --xfails literal-xfails.txt
"""

import reference_kernels as rk
from encoder.image import encode_program
from reference_kernels.matmul.program import generate
from reference_kernels.matmul.shape import Shape


def admit_matmul(m, n, k, *, groups=None, stages=None, **layout):
    """Geometry and grouping. The specification states a rule on strides, and never applies it."""
    geometry = (
        all(size > 0 and size % 32 == 0 for size in (m, n, k))
        and stages in (None, k // 32)
        and max(m, 32 * n, k) < 2**32
    )
    words = max(m * k // 2, k * n // 2, m * n)
    return geometry and (groups is None or (1 <= groups <= 65535 and groups * words <= 2**32))


def build_matmul(m, n, k, **options):
    if not admit_matmul(m, n, k, **options):
        raise ValueError("invalid geometry or grouping")
    return encode_program(generate(Shape(m, n, k, **options)))


def build_softmax(variant, rows=1):
    """The specification's softmax takes any number of rows, each in a block of its own."""
    if rows < 1:
        raise ValueError("a launch has at least one block")
    return rk.build_softmax(variant).image

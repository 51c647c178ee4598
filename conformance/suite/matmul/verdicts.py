"""Holding anyone's admission of one shape to the specification.

A safe shape must be admitted, and one that the specification's builder refuses must be refused.
That builder admits more than is safe. A shape between the two is refused, or computed rightly.
"""

from dataclasses import asdict, replace

from conformance.judge.last_block import assert_last_block_is_right
from conformance.judge.verification import verify
from conformance.subjects.implementations.errors import Declined
from conformance.subjects.implementations.implementation import Implementation
from conformance.suite.matmul import build_for
from encoder.errors import BadInput
from encoder.image import encode_program
from reference_kernels import Kernel
from reference_kernels.matmul.admission import admit
from reference_kernels.matmul.build import launch_for
from reference_kernels.matmul.program import generate
from reference_kernels.matmul.shape import Shape
from reference_kernels.model.contract import Buffer
from strategies.data import make_arguments

ADMIT, BUILD = "admit_matmul", "build_matmul"
MOST_STAGES_BUILT = 64
"""k is unrolled, so a builder is asked for a longer product only if it should refuse it."""
_MOST_VERIFIED_ELEMENTS = 2**20
_MOST_MAPPED_ELEMENTS = 2**40


def stated_instructions(shape: Shape, stages: int) -> int:
    """The specification's formula, stated apart from the builder's own."""
    outside, in_stage = {"AB": (70, 23), "ABt": (69, 21), "AtB": (70, 40)}[shape.orientation]
    return outside + in_stage * stages + (0 if shape.groups is None else 5)


def stated_verdicts(shape: Shape) -> tuple[bool, bool, bool, bool]:
    """Geometry valid, grouping valid, row strides admitted and safe, as first stated."""
    m, n, k, orientation = shape.m, shape.n, shape.k, shape.orientation
    stages = k // 32 if shape.stages is None else shape.stages
    count = 1 if shape.groups is None else shape.groups
    contiguous = {"AB": (k, n, n), "ABt": (k, k, n), "AtB": (m, n, n)}[orientation]
    left_rows, right_rows = {"AB": (m, k), "ABt": (m, n), "AtB": (k, k)}[orientation]
    left, right, output = strides = shape.strides or contiguous
    planes = left_rows * left // 2, right_rows * right // 2, m * output

    geometry = (
        all(size > 0 and size % 32 == 0 for size in (m, n, k))
        and stages == k // 32
        and max(m, n, k, 32 * n) < 2**32
    )
    grouping = shape.groups is None or (
        1 <= count <= 65535 and count * max(m * k // 2, k * n // 2, m * n) <= 2**32
    )
    admitted = (
        geometry
        and 1 <= count <= 65535
        and all(least <= stride < 2**32 for least, stride in zip(contiguous, strides, strict=True))
        and left % 8 == right % 8 == output % 2 == 0
        and max(6 * left, 32 * output + 32, 2 * k) < 2**23
        and all(plane > 0 and count * plane <= 2**32 - 1 for plane in planes)
    )
    length = stated_instructions(shape, stages)
    return geometry, grouping, admitted, grouping and admitted and 16 * length <= 16 * 2**20


def assert_decided_rightly(
    implementation: Implementation, shape: Shape, most_stages: int = MOST_STAGES_BUILT
) -> str | None:
    """Returns a note if the shape is admitted, and nothing here can tell whether it is right."""
    __tracebackhide__ = True
    geometry, grouping, _, safe = stated_verdicts(shape)
    rows_overlap = any(map(int.__lt__, shape.row_strides, shape.widths))
    impossible = not (geometry and grouping) or rows_overlap
    build, verdicts, refusal = build_for(shape), {}, None
    if ADMIT in implementation.offered:
        verdicts[ADMIT] = implementation.admits(build)
    else:
        implementation.require_program(build.subject)
    is_short = shape.stage_count <= most_stages
    if implementation.builds(build.family) and (
        is_short or impossible or False in verdicts.values()
    ):
        refusal = implementation.refusal_of(build)
        verdicts[BUILD] = refusal is None
    if not verdicts:
        raise Declined(f"it has no {ADMIT}, and these products are too long to ask a builder for")

    why = f": {refusal}" if refusal else ""
    for function, admitted in verdicts.items():
        if safe and not admitted:
            raise AssertionError(f"{function} refuses {shape.name}, which is safe{why}")
        if impossible and admitted:
            raise AssertionError(f"{function} admits {shape.name}, which {_broken_rule(shape)}")
    if len({*verdicts.values()}) > 1:
        admits, refuses = (ADMIT, BUILD) if verdicts[ADMIT] else (BUILD, ADMIT)
        raise AssertionError(f"{admits} admits {shape.name}, and {refuses} refuses it{why}")
    if safe or not any(verdicts.values()):
        return None
    try:
        return _assert_computed_rightly(implementation, shape, is_built=BUILD in verdicts)
    except Exception as error:
        error.add_note(f"{shape.name} {_broken_rule(shape)}. Refuse it, or compute it rightly.")
        raise


def _broken_rule(shape: Shape) -> str:
    rule = next(iter(admit(shape).broken), None)
    return f"breaks the rule {rule.name}: {rule.explain(shape)}" if rule else "is not safe"


def _assert_computed_rightly(
    implementation: Implementation, shape: Shape, *, is_built: bool
) -> str | None:
    __tracebackhide__ = True
    build = build_for(shape)
    unchecked = "it admits shapes beyond the safe ones that are too large to check"
    if is_built:
        kernel = implementation.attempt(build)
    elif build.subject in implementation.programs or not implementation.builds(build.family):
        kernel = first_and_last_stages(shape)
    else:
        return unchecked
    assert kernel.contract
    elements = sum(each.extent for each in kernel.contract.arguments if isinstance(each, Buffer))
    if is_built and elements <= _MOST_VERIFIED_ELEMENTS:
        verify(kernel, *make_arguments(kernel.contract, "normal"))
    elif kernel.grid == shape.grid and elements <= _MOST_MAPPED_ELEMENTS:
        assert_last_block_is_right(kernel)
    else:
        return unchecked
    return None


def first_and_last_stages(shape: Shape) -> Kernel:
    """The specification's program, cut short. Addresses grow with the stage, so these show all.

    They keep to alternate buffers, which is what makes one barrier a stage enough.
    """
    last = shape.stage_count - 1
    stages = sorted({0, min(1, last), last} if last % 2 == 0 else {0, last})
    try:
        return replace(launch_for(**asdict(shape)), image=encode_program(generate(shape, stages)))
    except BadInput as error:
        raise AssertionError(f"the specification's program cannot run it: {error}") from None

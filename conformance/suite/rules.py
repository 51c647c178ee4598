"""Holding a builder of the specification's program to its sizes and its counts."""

from collections.abc import Mapping

from conformance.subjects.implementations.implementation import (
    Implementation,
    ReferenceImplementation,
)
from encoder.arch import SM86
from encoder.text.difference import instruction_diff
from reference_kernels import Kernel
from reference_kernels.catalogue import SUBJECTS, Build


def assert_built_only_if(
    implementation: Implementation, subject: str, sizes: Mapping[str, int], *, safe: bool
) -> None:
    __tracebackhide__ = True
    implementation.require_program(subject)
    build = SUBJECTS[subject].at(**sizes)
    refusal = implementation.refusal_of(build)
    if safe and refusal is not None:
        raise AssertionError(f"it refuses a size that is safe: {refusal}")
    if not safe and refusal is None:
        rule = ReferenceImplementation().refusal_of(build) or dict(sizes)
        raise AssertionError(f"it builds a size that must be refused: {rule}")


def assert_counted(
    kernel: Kernel, build: Build, counted: Mapping[str, object], wanted: Mapping[str, object]
) -> None:
    """Names each figure that is wrong, and shows how the program differs from the specified one."""
    __tracebackhide__ = True
    wrong = [
        f"{figure} = {counted[figure]}, where the specification has {value}"
        for figure, value in wanted.items()
        if counted[figure] != value
    ]
    if wrong:
        programs = ("the specification's program", build().image), ("built", kernel.image)
        diff = instruction_diff(*programs, SM86, controls=False)
        raise AssertionError(f"{kernel.name} has {'; '.join(wrong)}\n{diff}".strip())

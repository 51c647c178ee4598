"""Running one test over many subjects, so that each run counts toward its own row of the report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import pytest

from reference_kernels import Kernel, Refused
from reference_kernels.catalogue import NAMED, SUBJECTS
from reference_kernels.model.family import Member

T = TypeVar("T")


def for_each(name: str, values: Iterable[T], subject: Callable[[T], str]) -> Any:
    """Like `pytest.mark.parametrize`, where each value counts toward its own subject."""
    marked = [pytest.param(value, marks=pytest.mark.subject(subject(value))) for value in values]
    return pytest.mark.parametrize(name, marked)


def for_each_listed(name: str, listed: Callable[[Member], Sequence[object]]) -> Any:
    """Gives a test each `subject`, and under `name` each of the things that its member lists."""
    marked = []
    for subject, build in SUBJECTS.items():
        values = listed(build.member)
        for number, value in enumerate(values, start=1):
            label = subject if len(values) == 1 else f"{subject} {number}"
            marks = [pytest.mark.subject(subject)]
            if isinstance(value, Mapping) and not build.at(**value).is_specified:
                marks.append(pytest.mark.reference_only)
            marked.append(pytest.param(subject, value, id=label, marks=marks))
    return pytest.mark.parametrize(("subject", name), marked)


each_subject = for_each("subject", SUBJECTS, str)
each_specified_subject = for_each(
    "subject", [name for name, build in SUBJECTS.items() if build.is_specified], str
)
each_named_kernel = for_each("name", NAMED, lambda name: NAMED[name].subject)


def is_built(build: Callable[..., object], *arguments: object, **options: object) -> bool:
    try:
        build(*arguments, **options)
    except Refused:
        return False
    return True


def with_true_registers(kernel: Kernel, member: Member) -> Kernel:
    """Mends a register count that is a known erratum, so that any other finding shows."""
    declared, true = member.errata.get("registers", (None, None))
    if true is None or not kernel.manifest or kernel.registers != declared:
        return kernel
    return replace(kernel, registers=true)

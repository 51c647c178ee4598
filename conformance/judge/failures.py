"""What a report shows of a failure, as plain values of a bounded size."""

from collections.abc import Sequence

import numpy as np

from conformance.fault import KernelFault
from conformance.judge.cases import Case
from conformance.judge.verification import WrongAnswer
from encoder import Binary, EncodingError, Finding, find_hazards
from encoder.arch import SM86, get_arch
from encoder.image import words
from encoder.instruction import decode
from encoder.text.program import format_at
from reference_kernels.model.contract import Array
from reports.results import FailureDetails, Input, Line, Outcome, WrongMap

_CONTEXT_LINES = 4
_MAP_CELLS = 64
Marks = dict[int, tuple[str, str]]


class HazardsFound(AssertionError):
    """Static findings, with the code that they point into."""

    def __init__(self, code: Binary | bytes, findings: Sequence[Finding]) -> None:
        super().__init__("\n".join(map(str, findings)))
        self.code = code
        self.findings = findings

    @property
    def is_inconclusive(self) -> bool:
        return all(each.kind == "unchecked" for each in self.findings)


def assert_clean(code: Binary | bytes) -> None:
    __tracebackhide__ = True
    if findings := find_hazards(code):
        raise HazardsFound(code, sorted(findings, key=lambda each: each.kind == "unchecked")[:5])


def outcome_of(failure: KernelFault | WrongAnswer | None) -> Outcome:
    """The outcome of a run that ended in this failure, or in none."""
    if failure is None:
        return "passed"
    return "not run" if isinstance(failure, KernelFault) and failure.is_inconclusive else "failed"


def warning_text(warning: KernelFault) -> str:
    return f"warning: {warning}"


def facts_of(finding: KernelFault) -> dict[str, str]:
    """A fault or a warning as plain values."""
    return {"kind": finding.kind, "message": str(finding)}


def details_of(error: BaseException | None) -> FailureDetails | None:
    """The inputs, the listing and the wrong elements of a failure, as far as it has them."""
    while isinstance(error, BaseExceptionGroup):  # Hypothesis found several distinct failures.
        error = error.exceptions[0]
    failure = FailureDetails(kernel="", launch="", inputs=[], listing=[], wrong=None)
    if isinstance(error, HazardsFound):
        failure["kernel"] = error.code.name if isinstance(error.code, Binary) else ""
        failure["listing"] = _listing(error.code, _marks_of(error.findings))
        return failure
    if not isinstance(error, KernelFault | WrongAnswer):
        return None
    if isinstance(error, WrongAnswer):
        failure["wrong"] = wrong_map(error.buffer, error.wrong)
    if case := error.case:
        failure["kernel"] = case.kernel.name
        failure["launch"] = f"grid {case.kernel.grid}, block {case.kernel.block}"
        failure["inputs"] = inputs_of(case)
    if isinstance(error, KernelFault):
        failure["listing"] = _faulting_listing(error)
    return failure


def wrong_map(buffer: str, wrong: Array) -> WrongMap:
    """A small picture of the wrong elements. A lone one shows, however far it is scaled down."""
    wrong = (
        wrong.reshape(-1, wrong.shape[-1]) if wrong.ndim and wrong.size else np.ones((1, 1), bool)
    )
    cell = [-(-size // _MAP_CELLS) for size in wrong.shape]
    some = every = wrong
    for axis, step in enumerate(cell):
        starts = np.arange(0, wrong.shape[axis], step)
        some = np.logical_or.reduceat(some, starts, axis)
        every = np.logical_and.reduceat(every, starts, axis)
    cells = ["".join(row) for row in np.where(every, "#", np.where(some, "+", "."))]
    return WrongMap(
        buffer=buffer, shape=[*wrong.shape], count=int(wrong.sum()), cell=cell, cells=cells
    )


def inputs_of(case: Case) -> list[Input]:
    inputs = []
    declared = case.kernel.contract.arguments if case.kernel.contract else case.kernel.parameters
    for each, value in zip(declared, case.arguments, strict=False):
        array = np.asarray(value)
        if getattr(each, "use", None) == "overwritten":
            values = "poisoned"
        elif array.size > 1 and array.tobytes() == array.flat[:1].tobytes() * array.size:
            values = f"all {array.flat[0]!s}"
        else:
            values = np.array2string(array, max_line_width=100, threshold=32, edgeitems=3)
        kind = f"{array.dtype}{[*array.shape] or ''}"
        inputs.append(Input(name=each.name, type=kind, values=values))
    return inputs


def _marks_of(findings: Sequence[Finding]) -> Marks:
    causes = {each.cause.index: ("related", "cause") for each in findings if each.cause}
    return causes | {each.at.index: ("fault", each.kind) for each in findings}


def _faulting_listing(fault: KernelFault) -> list[Line]:
    if fault.instruction is None or fault.code is None:
        return []
    marks: Marks = {} if fault.related is None else {fault.related: ("related", "involved")}
    marks[fault.instruction] = ("fault", fault.kind)
    return _listing(fault.code, marks)


def _listing(code: Binary | bytes, marks: Marks) -> list[Line]:
    image, arch = (code.image, get_arch(code.arch)) if isinstance(code, Binary) else (code, SM86)
    lines = []
    for index, word in enumerate(words(image)):
        if any(abs(index - marked) <= _CONTEXT_LINES for marked in marks):
            try:
                instruction = decode(word, arch)
                control, text = str(instruction.control), format_at(instruction, index)
            except EncodingError:
                control, text = "", f"{word:#034x}"
            mark, remark = marks.get(index, ("", ""))
            lines.append(Line(index=index, control=control, text=text, mark=mark, remark=remark))
    return lines

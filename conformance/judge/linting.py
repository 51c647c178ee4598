"""Finding the hazards in a user's files of code, without running anything."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.subjects.compiling import Folders, Macros, read_machine_code, with_ptx_lines
from conformance.subjects.files import as_text, is_elf, is_text, name_of, reading
from encoder import Finding
from encoder.arch import Arch
from encoder.cubin import kernel_names, read_code
from encoder.cubin.names import readable
from encoder.hazards.check import check_code
from encoder.hazards.code import DecodedCode, read_any
from encoder.text.unknown import explained, opcodes_of
from reports.results import Outcome


@dataclass(frozen=True)
class LintResult:
    """The findings, among them the places that could not be checked."""

    findings: list[Finding]

    @property
    def unchecked(self) -> int:
        return sum(finding.kind == "unchecked" for finding in self.findings)

    @property
    def hazards(self) -> int:
        return len(self.findings) - self.unchecked

    @property
    def outcome(self) -> Outcome:
        if self.hazards:
            return "failed"
        return "not run" if self.unchecked else "passed"


def lint_files(
    paths: Iterable[Path],
    *,
    arch: str | None = None,
    registers: int | None = None,
    kernel: str | None = None,
    include: Folders | None = None,
    define: Macros | None = None,
) -> LintResult:
    """Checks every kernel of each file, or only the one that `kernel` names."""
    findings = []
    for path in paths:
        parts, name = read_machine_code(path, arch, include, define, kernel), name_of(path)
        with reading(parts[0], name):
            codes = _kernels_in(parts, name, arch, kernel)
        in_file = [
            finding
            for label, code in codes
            for finding in _with_source(check_code(code, registers), label)
        ]
        findings += _with_opcode_names(in_file, codes[0][1].arch)
    return LintResult(findings)


def _kernels_in(
    parts: list[bytes], name: str, arch: str | None, kernel: str | None
) -> list[tuple[str, DecodedCode]]:
    """Each kernel in the file, with what findings call it. Only cubins come in several parts."""
    if is_text(parts[0]):
        return [(name, read_any(as_text(parts[0], name), arch, name))]
    if not is_elf(parts[0]):
        return [(name, read_any(parts[0], arch, None))]
    chosen = [
        (label, with_ptx_lines(read_code(cubin, symbol), cubin, name))
        for cubin in parts
        for symbol, label in ({kernel: kernel} if kernel else readable(kernel_names(cubin))).items()
    ]
    return [
        (f"{name}({label})" if len(chosen) > 1 else name, read_any(code, arch, None))
        for label, code in chosen
    ]


def _with_opcode_names(findings: list[Finding], arch: Arch) -> list[Finding]:
    """Adds nvdisasm's name for each unknown word. It is slow to start, so it is asked once."""
    opcodes = opcodes_of((int(each.at.word, 16) for each in findings if each.at.word), arch)
    return [
        replace(each, reason=explained(each.reason, opcodes.get(int(each.at.word, 16))))
        if each.at.word
        else each
        for each in findings
    ]


def _with_source(findings: list[Finding], source: str) -> list[Finding]:
    """Gives `source` to each finding that has no source line of its own."""
    return [
        each if each.at.source else replace(each, at=replace(each.at, source=source))
        for each in findings
    ]

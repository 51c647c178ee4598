"""JUnit XML. Whatever did not run, or was inconclusive, is skipped and never a pass."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from reports.bundle import Bundle
from reports.mutation import MutationResults
from reports.perf import Timings
from reports.results import Result, describe_machine
from reports.runs import Run
from reports.text import DERIVED_CONTROLS, of_implementation, printable

_SKIPPED = ("not run", "inconclusive", "not offered", "not frozen", "known failure")
_TAGS = {"failed": "failure", "fail": "failure", **dict.fromkeys(_SKIPPED, "skipped")}


def render(bundle: Bundle) -> str:
    suites: list[tuple[str, list[Element]]] = []
    if bundle.results:
        for subject, results in bundle.results.by_subject().items():
            name = of_implementation(subject, bundle.results.implementation)
            suites.append((name, [_gate(result) for result in results]))
        if not bundle.results.results:
            suites.append(("gates", [_case("gates", "any", "not run", "no gate ran")]))
    if bundle.runs:
        suites.append(("runs", [_run(run) for run in bundle.runs]))
    if bundle.mutation:
        suites.append(("mutation", [*_mutants(bundle.mutation)]))
    if bundle.timings:
        suites.append(("speed", [*_timings(bundle.timings)]))

    root = Element("testsuites", name="sassgate")
    for name, cases in suites or [("gates", [_case("gates", "any", "not run", "nothing ran")])]:
        suite = SubElement(root, "testsuite", name=printable(name))
        suite.extend(cases)
        _count(suite)
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _count(parent: Element) -> None:
    for name, tag in {"tests": "testcase", "failures": "failure", "skipped": "skipped"}.items():
        parent.set(name, str(len(parent.findall(f".//{tag}"))))
    parent.set("errors", "0")
    parent.set("time", f"{sum(float(each.get('time', 0)) for each in parent):.3f}")


def _case(group: str, name: str, outcome: str, reason: str, *output: str) -> Element:
    case = Element("testcase", classname=printable(group), name=printable(name))
    if tag := _TAGS.get(outcome):
        reason = printable(reason)
        SubElement(case, tag, message=reason.partition("\n")[0]).text = reason
    if output:
        SubElement(case, "system-out").text = printable("\n".join(output))
    return case


def _gate(result: Result) -> Element:
    output = [*result.notes, *(f"{name} sha256 {sha}" for name, sha in result.digests.items())]
    if result.error_over_bound is not None:
        output.append(f"error/bound {result.error_over_bound:.3g}")
    if result.function:
        output.append(f"{result.function}: {result.built} built, {result.refused} refused")
    if result.controls == "derived":
        output.append(DERIVED_CONTROLS)
    # In the name, since that is all that most viewers show of a pass.
    name = f"{result.test} ({result.platform})" if result.gpu else result.test
    group = f"{result.subject}.{result.column}"
    case = _case(group, name, result.outcome, result.reason, *output)
    case.set("time", f"{result.seconds:.3f}")
    return case


def _run(run: Run) -> Element:
    reason = f"{run.outcome.upper()} at {run.when}\n{run.explanation}"
    case = _case(run.command, run.subject or run.command, run.outcome, reason, f"ran {run.when}")
    case.set("time", f"{run.seconds:.3f}")
    return case


def _mutants(mutation: MutationResults) -> Iterator[Element]:
    """One case for a subject, since a campaign has thousands of mutants."""
    if not mutation.mutants:
        yield _case("mutation", "any", "not run", "no mutant was tried")
    for subject in dict.fromkeys(each.subject for each in mutation.mutants):
        left = [f"{m.index}: {m.change}" for m in mutation.survivors if m.subject == subject]
        reason = "\n".join([f"{len(left)} unexplained survivors", *left])
        yield _case("mutation", subject, "failed" if left else "passed", reason)


def _timings(record: Timings) -> Iterator[Element]:
    if not record.verdicts:
        yield _case("speed", "any", "not run", "nothing was timed")
    places = {t.label: f" ({t.route} on {describe_machine(t.machine)})" for t in record.timings}
    for case, (outcome, reason) in record.verdicts.items():
        yield _case("speed", case + places.get(case, ""), outcome, reason, reason)

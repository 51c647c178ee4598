"""A comment for a pull request, in GitHub's Markdown: the verdict, then what needs reading."""

import re
from collections.abc import Iterable, Iterator, Sequence

from reports.bundle import Bundle
from reports.mutation import MutationResults
from reports.perf import Timings
from reports.results import (
    FailureDetails,
    Result,
    Results,
    describe_machine,
    leading_outcome,
    listing_text,
)
from reports.runs import Run
from reports.statistics import estimate
from reports.text import duration, of_implementation, printable, shortened

LIMIT = 65_536
"""The longest comment that GitHub takes, in characters. We count bytes, which are never fewer."""
_ROOM_FOR_NOTICE = 500
_LONGEST_PHRASE, _LONGEST_BLOCK = 400, 3000
_WORDS = {
    "passed": "pass",
    "failed": "**FAIL**",
    "fail": "**FAIL**",
    "not run": "*not run*",
    "inconclusive": "*inconclusive*",
    **{each: each for each in ("known failure", "not frozen", "not offered")},
}
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])")
# GitHub links these even when they are escaped, so a zero-width space has to part them.
_LINK_STARTS = re.compile(r"@|#(?=\d)|:(?=\S)|\bwww(?=\.)|\bGH-(?=\d)", re.IGNORECASE)


def render(bundle: Bundle) -> str:
    results = bundle.results or Results("", [])
    sections = {
        "verdict lines": [*_verdict(bundle)],
        "failures": [
            *map(_failure, results.having("failed")),
            *(_failed_run(run) for run in bundle.runs if run.outcome == "failed"),
        ],
        "tables of runs": [_runs(bundle.runs)] if bundle.runs else [],
        "reasons for not running": [
            f"**{outcome.capitalize()} ({len(tests)}):** {_inline(reason)}"
            for (outcome, reason), tests in results.undecided().items()
        ],
        "mutation tables": [*_mutation(bundle.mutation)] if bundle.mutation else [],
        "speed tables": [*_speed(bundle.timings)] if bundle.timings else [],
        "result tables": [*_grids(results), *_evidence(results)],
    }
    return _within_limit(sections)


def _within_limit(sections: dict[str, list[str]]) -> str:
    """Joins as many blocks as fit in a comment.

    A block is kept or dropped whole, so no fence is left open, and no section takes more than half
    of the room that later ones need.
    """
    blocks, cut = [], []
    room = LIMIT - _ROOM_FOR_NOTICE
    sizes = {name: [len(each.encode()) + 2 for each in own] for name, own in sections.items()}
    later = sum(map(sum, sizes.values()))
    for name, own in sections.items():
        later -= sum(sizes[name])
        reserved, left_out = min(later, room // 2), 0
        for block, size in zip(own, sizes[name], strict=True):
            if size <= room - reserved:
                blocks.append(block)
                room -= size
            else:
                left_out += 1
        cut += [f"{left_out} of {len(own)} {name}"] if left_out else []
    if cut:
        blocks.append(f"**Cut to fit a comment:** {', '.join(cut)}. The HTML report has them all.")
    return "\n\n".join(blocks) + "\n"


def _inline(text: object) -> str:
    line = shortened(" ".join(printable(text).split()), _LONGEST_PHRASE)
    return _MARKUP.sub(r"\\\g<0>", _LINK_STARTS.sub("\\g<0>\u200b", line))


def _fenced(text: str, language: str = "text") -> str:
    text = shortened(printable(text), _LONGEST_BLOCK)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def _folded(title: str, body: str) -> str:
    """A section that is closed at first. `title` is not escaped, so it must be our own words."""
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _verdict(bundle: Bundle) -> Iterator[str]:
    yield f"## sassgate: {bundle.outcome.upper()}"
    if results := bundle.results:
        gates = _inline(of_implementation("Gates", results.implementation))
        yield f"{gates}: {results.tally} ({_inline(results.profile)} profile)."
        yield from map(_inline, results.remarks)
        yield from [f"Ran on {_inline(gpu)}." for gpu in results.gpus] or ["No gate ran on a GPU."]
    else:
        yield "No gate ran."


def _failure(result: Result) -> str:
    title = f"{result.subject}, {result.gate} ({result.platform})"
    parts = [f"### Failed: {_inline(title)}", _fenced(f"{result.test}\n\n{result.reason}")]
    return "\n\n".join([*parts, *(_details(result.failure) if result.failure else ())])


def _failed_run(run: Run) -> str:
    return f"### Failed: {_inline(run.title)}\n\n{_fenced(run.explanation)}"


def _runs(runs: Sequence[Run]) -> str:
    rows = [
        [
            _inline(run.title),
            _WORDS[run.outcome],
            _inline(run.when),
            duration(run.seconds) if run.seconds else "",
            _inline(run.detail.partition("\n")[0]),
        ]
        for run in runs
    ]
    return f"### Runs\n\n{_table(['', 'verdict', 'last run', 'took', ''], rows)}"


def _details(failure: FailureDetails) -> Iterator[str]:
    if failure["listing"]:
        yield _fenced(listing_text(failure["listing"], pointer="-"), "diff")
    if inputs := [
        f"{each['name']}: {each['type']}\n{each['values']}" for each in failure["inputs"]
    ]:
        heading = f"{failure['kernel']}, {failure['launch']}"
        yield _folded("Input", _fenced("\n\n".join([heading, *inputs])))


def _grids(results: Results) -> Iterator[str]:
    for platform, gates in results.grid().items():
        rows = [
            [_inline(subject)]
            + [
                _WORDS[leading_outcome(own[subject])] if subject in own else ""
                for own in gates.values()
            ]
            for subject in sorted({subject for own in gates.values() for subject in own})
        ]
        yield f"### Gates: {_inline(platform)}\n\n{_table(['', *map(_inline, gates)], rows)}"


def _evidence(results: Results) -> Iterator[str]:
    errors = [
        [_inline(subject), _inline(platform), "**over**" if share > 1 else f"{share:.3g}"]
        for (subject, platform), share in results.worst_errors().items()
    ]
    if errors:
        yield _folded("Error against its bound", _table(["", "where", "error/bound"], errors))
    digests = [
        [_inline(name), _inline(digest[:16]), _WORDS[result.outcome]]
        for result in results.results
        for name, digest in result.digests.items()
    ]
    if digests:
        yield _folded("Digests", _table(["kernel", "SHA-256", "frozen"], digests))
    if notes := {f"{each.subject}: {note}" for each in results.results for note in each.notes}:
        yield _folded("Notes", _fenced("\n".join(sorted(notes))))


def _mutation(mutation: MutationResults) -> Iterator[str]:
    fates = ", ".join(f"{count} {fate}" for fate, count in mutation.headline().items())
    yield f"### Mutation\n\n{len(mutation.mutants)} of {mutation.possible} mutants tried: {fates}."
    if left := [f"{each.subject}, {each.index}: {each.change}" for each in mutation.survivors]:
        yield f"Survivors:\n\n{_fenced(chr(10).join(left))}"


def _speed(record: Timings) -> Iterator[str]:
    places = {t.label: f"{t.route} on {describe_machine(t.machine)}" for t in record.timings}
    times = {t.label: duration(estimate(t.seconds).median) for t in record.timings}
    rows = [
        [
            _inline(case),
            _WORDS.get(outcome) or _inline(outcome),
            times.get(case, ""),
            _inline(reason),
            _inline(places.get(case, "not timed")),
        ]
        for case, (outcome, reason) in record.verdicts.items()
    ]
    body = (
        _table(["case", "verdict", "time", "why", "where"], rows) if rows else "Nothing was timed."
    )
    yield f"### Speed\n\n{body}"
    for timing in (each for each in record.timings if each.implementation):
        ratios = [f"{timing.ratio(peer)} times the speed of {peer}" for peer in timing.peers]
        lines = [f"{timing.label}:", *ratios, *timing.remarks]
        yield _folded("Beside the reference kernel", _fenced("\n".join(lines)))

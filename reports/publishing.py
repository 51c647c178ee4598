"""Judging all the results in a folder, and writing the report's files there."""

from base64 import b64decode
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from reports.bundle import Bundle
from reports.errors import BadRecord
from reports.files import write_whole
from reports.gathering import gather, newest_timings
from reports.hardware import HardwareRecord, newest_records
from reports.history import HISTORY_FILE, History, read
from reports.perf import Baselines, Timing, Timings
from reports.views import benchmarks, html, junit, markdown

_MOST_WARNINGS = 10


class Report(NamedTuple):
    """What was reported, and the files that it was written to."""

    bundle: Bundle
    files: list[Path]


def publish(
    out: Path,
    baselines: Path,
    *,
    history: Path | None = None,
    pin: bool = False,
    only_counts: bool = False,
    warn: Callable[[str], None],
) -> Report:
    """Holds the newest timings to `baselines`, or pins them there, and writes every view."""
    if history and not history.exists():
        raise BadRecord(f"there is no history at {history}; `sassgate bench` starts one")
    history = history or out / HISTORY_FILE
    past, records = read(history), newest_records(out)
    for line in past.damaged[:_MOST_WARNINGS]:
        warn(f"{history}:{line} is not a whole record, and was passed over")

    latest = [each for each in newest_timings(past, records) if each.counts or not only_counts]
    if not pin:
        judged = _judged(latest, past, Baselines.at(baselines), only_counts)
    elif latest:
        judged = _pinned(latest, baselines, only_counts)
    else:
        raise BadRecord(f"{history} has nothing to pin; `sassgate bench` adds to it")

    bundle = gather(out, past, records, judged)
    if not (bundle.results or bundle.mutation or bundle.timings or bundle.runs or bundle.coverage):
        raise BadRecord(f"{out} has nothing to report; run `sassgate check` or `sassgate bench`")
    pages = {
        out / "report.html": html.render(bundle),
        out / "report.md": markdown.render(bundle),
        out / "junit.xml": junit.render(bundle),
        out / "benchmarks.json": benchmarks.render(latest),
    }
    for path, page in pages.items():
        write_whole(path, page.encode(errors="replace"))
    _unpack_failures(records, out / "failures")
    return Report(bundle, [*pages])


def _judged(latest: list[Timing], past: History, pinned: Baselines, only_counts: bool) -> Timings:
    """A timing of the history needs a baseline. One of a hardware record may have none yet."""
    tracked = past.latest()
    judge = pinned.judge_counts if only_counts else pinned.judge
    verdicts = {
        each.label: judge(each) if each in tracked else pinned.judge_if_pinned(each)
        for each in latest
    }
    return Timings(latest, verdicts)


def _pinned(latest: list[Timing], baselines: Path, only_counts: bool) -> Timings:
    with Baselines.changing(baselines) as pinned:
        verdicts = {each.label: pinned.pin(each, only_counts=only_counts) for each in latest}
    return Timings(latest, verdicts)


def _unpack_failures(records: Sequence[HardwareRecord], folder: Path) -> None:
    for record in records:
        for name, contents in record.failures.items():
            write_whole(folder / name, b64decode(contents))

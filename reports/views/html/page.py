"""Filling the templates."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from reports.bundle import Bundle
from reports.results import Results, describe_machine, leading_outcome
from reports.statistics import estimate
from reports.text import duration, printable, split_at_replay_line
from reports.views.html import figures
from reports.views.html.wrong_map import outline


def render(bundle: Bundle) -> str:
    environment = Environment(
        loader=PackageLoader("reports.views.html"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        leading_outcome=leading_outcome,
        machine=describe_machine,
        estimate=estimate,
        outline=outline,
        duration=duration,
        split_at_replay_line=split_at_replay_line,
    )
    results = bundle.results or Results("", [])
    timed = bundle.timings.timings if bundle.timings else []
    failures = results.having("failed")
    return environment.get_template("page.html").render(
        bundle=bundle,
        results=results,
        failures=failures,
        failure_numbers={each.test: at for at, each in enumerate(failures, start=1)},
        notes=sorted({(each.subject, note) for each in results.results for note in each.notes}),
        fates=bundle.mutation.fates_by_subject() if bundle.mutation else {},
        timed={timing.label: timing for timing in timed},
        ratios=figures.ratios(timed),
        trends=figures.trends(bundle.history.timings),
        telemetry=figures.telemetry(results.results, bundle.history.timings or timed),
    )


def _shown(value: object) -> object:
    return value if hasattr(value, "__html__") else printable(value)

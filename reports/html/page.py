"""Filling the templates."""

from collections import Counter

from jinja2 import Environment, PackageLoader, StrictUndefined

from reports.bundle import Bundle
from reports.html import figures
from reports.html.wrong_map import outline
from reports.mutation import Campaign
from reports.results import Results, describe_machine, printable, verdict
from reports.statistics import duration, estimate


def render(bundle: Bundle) -> str:
    environment = Environment(
        loader=PackageLoader("reports.html"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        verdict=verdict,
        machine=describe_machine,
        estimate=estimate,
        outline=outline,
        duration=duration,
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
        fates=_fates_by_subject(bundle.campaign) if bundle.campaign else {},
        timed={timing.label: timing for timing in timed},
        ratios=figures.ratios(timed),
        trends=figures.trends(bundle.history.timings),
        telemetry=figures.telemetry(results.results, bundle.history.timings or timed),
    )


def _shown(value: object) -> object:
    return value if hasattr(value, "__html__") else printable(value)


def _fates_by_subject(campaign: Campaign) -> dict[str, Counter[str]]:
    fates: dict[str, Counter[str]] = {}
    for mutant in campaign.mutants:
        fates.setdefault(mutant.subject, Counter())[mutant.fate] += 1
    return fates

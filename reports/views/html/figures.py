"""Choosing what to plot. Importing matplotlib is slow, so it waits until there is something."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from reports.perf import Timing
from reports.results import Result, describe_machine

_MOST_RUNS = 60
_SENSORS = {"sm_clock_mhz": "SM clock, MHz", "power_watts": "power, W", "temperature_celsius": "°C"}


class Plot(NamedTuple):
    title: str
    caption: str
    svg: Markup


def _place(timing: Timing) -> str:
    return f"{timing.route} on {describe_machine(timing.machine)}"


def ratios(timings: Iterable[Timing]) -> list[Plot]:
    groups: dict[tuple[str, str], list[Timing]] = {}
    for timing in timings:
        for peer in timing.peers:
            groups.setdefault((peer, _place(timing)), []).append(timing)
    if not groups:
        return []
    from reports.views.html import plots

    return [
        Plot(f"Against {peer}", place, plots.intervals([(t.title, t.ratio(peer)) for t in own]))
        for (peer, place), own in groups.items()
    ]


def trends(history: Iterable[Timing]) -> list[Plot]:
    """Each case's speed over time. A line joins runs of one machine, route, input and peer."""
    series: dict[tuple[str, str, str], list[Timing]] = {}
    for timing in history:
        if timing.peers:
            caption = f"against {timing.peer}, {_place(timing)}"
            series.setdefault((timing.title, caption, timing.inputs), []).append(timing)
    series = {key: runs for key, runs in series.items() if len(runs) > 1}
    if not series:
        return []
    from reports.views.html import plots

    drawn = []
    for (case, caption, _), runs in series.items():
        points = [((t.commit or "")[:7] or t.date[:10], t.ratio()) for t in runs[-_MOST_RUNS:]]
        drawn.append(Plot(case, f"{caption}; last {len(points)} runs", plots.trend(points)))
    return drawn


def telemetry(results: Iterable[Result], timings: Sequence[Timing]) -> list[Plot]:
    series: dict[tuple[str, str], list[tuple[float, dict[str, Any]]]] = {}
    ordered = sorted(results, key=lambda result: result.started)
    for result in ordered:
        if result.gpu and result.gpu.get("telemetry"):
            key = describe_machine(result.gpu), "seconds into the gates"
            elapsed = result.started + result.seconds - ordered[0].started
            series.setdefault(key, []).append((elapsed, result.gpu["telemetry"]))
    for timing in timings[-_MOST_RUNS:]:
        key = describe_machine(timing.machine), "timing rounds, oldest first"
        readings = series.setdefault(key, [])
        readings += list(enumerate(timing.telemetry, start=len(readings)))
    drawn = (_sensors(machine, axis, readings) for (machine, axis), readings in series.items())
    return [plot for plot in drawn if plot]


def _sensors(machine: str, axis: str, readings: list[tuple[float, dict[str, Any]]]) -> Plot | None:
    panels = {
        label: points
        for name, label in _SENSORS.items()
        if (points := [(at, each[name]) for at, each in readings if each.get(name) is not None])
    }
    if not panels:
        return None
    from reports.views.html import plots

    reasons = sorted({why for _, each in readings for why in each.get("throttle_reasons") or ()})
    caption = f"throttled: {', '.join(reasons)}" if reasons else "no throttling was reported"
    return Plot(machine, caption, plots.panels(panels, axis))

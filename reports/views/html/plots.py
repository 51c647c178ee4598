"""Drawing with matplotlib, as inline SVG that takes its colours from the page."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

from reports.statistics import Estimate
from reports.text import printable

_INK, _RULE, _ACCENT = "#010101", "#020202", "#030303"
_VARIABLES = {_INK: "var(--muted)", _RULE: "var(--rule)", _ACCENT: "var(--accent)"}
_WIDTH_INCHES = 4.2
_LONGEST_LABEL = 48
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sassgate",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.edgecolor": _RULE,
    "grid.color": _RULE,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
}


@contextmanager
def _figure(height_inches: float) -> Iterator[Figure]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((_WIDTH_INCHES, height_inches), layout="constrained")


def _svg(figure: Figure) -> Markup:
    file = io.StringIO()
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(file, format="svg", transparent=True, metadata=metadata)
    svg = file.getvalue()
    # Inline, its style sheet would reach the whole page, and its group ids would repeat.
    svg = re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"', "", svg[svg.index("<svg") :])
    coloured = rf"(?<=: )({'|'.join(_VARIABLES)})(?=[^<>]*>)"
    return Markup(re.sub(coloured, lambda colour: _VARIABLES[colour[0]], svg))


def _label(text: str) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= _LONGEST_LABEL else f"{line[: _LONGEST_LABEL - 1]}…"


def intervals(rows: Sequence[tuple[str, Estimate]]) -> Markup:
    with _figure(0.6 + 0.38 * len(rows)) as figure:
        axes = figure.subplots()
        for at, (name, ratio) in enumerate(rows):
            axes.barh(at, ratio.median, height=0.3, color=_ACCENT, alpha=0.55)
            if math.isfinite(ratio.high):
                axes.plot([ratio.low, ratio.high], [at, at], color=_INK, linewidth=1.5)
            label = f"{_label(name)}: {ratio.median:.3g}"
            axes.text(0, at - 0.25, label, in_layout=False)
        axes.axvline(1, color=_INK, linewidth=0.7, linestyle=":")
        axes.set(yticks=[], ylim=(len(rows) - 0.6, -0.7), xlabel="our speed / theirs")
        axes.spines["left"].set_visible(False)
        return _svg(figure)


def trend(points: Sequence[tuple[str, Estimate]]) -> Markup:
    with _figure(1.7) as figure:
        axes = figure.subplots()
        runs, ratios = range(len(points)), [ratio for _, ratio in points]
        axes.plot(runs, [each.median for each in ratios], ".-", color=_ACCENT, linewidth=1.2)
        for run, ratio in enumerate(ratios):
            if math.isfinite(ratio.high):
                axes.plot([run, run], [ratio.low, ratio.high], color=_ACCENT, alpha=0.4)
        ticks = runs[:: -math.ceil(len(runs) / 4)]
        axes.set_xticks(ticks, [_label(points[run][0]) for run in ticks])
        axes.set_ylabel("our speed / theirs")
        axes.grid(axis="y")
        return _svg(figure)


def panels(series: dict[str, list[tuple[float, float]]], axis: str) -> Markup:
    with _figure(0.4 + 0.95 * len(series)) as figure:
        column = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
        for axes, (label, points) in zip(column, series.items(), strict=True):
            marker = "." if len(points) < 50 else ""
            axes.plot(*zip(*points, strict=True), color=_ACCENT, linewidth=1, marker=marker)
            axes.set_title(label, loc="left", fontsize=9, pad=3)
            axes.grid(axis="y")
        column[-1].set_xlabel(axis)
        return _svg(figure)

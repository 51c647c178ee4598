"""The map of wrong elements as SVG paths."""

import re


def outline(cells: list[str], symbol: str) -> str:
    """A path that covers every cell that holds `symbol`, one unit to a cell."""
    return "".join(
        f"M{run.start()} {row}h{len(run[0])}v1H{run.start()}z"
        for row, line in enumerate(cells)
        for run in re.finditer(f"{re.escape(symbol)}+", line)
    )

"""One self-contained page, with no script and nothing to fetch."""

from reports.views.html.page import render

__all__ = ["render"]

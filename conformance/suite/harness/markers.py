"""What a gate's markers say of it."""

import pytest


def marker_value(item: pytest.Item, name: str) -> str:
    """The argument of a marker such as `gate` or `subject`, or "" if the test has none."""
    marker = item.get_closest_marker(name)
    return str(marker.args[0]) if marker else ""


def route_of(item: pytest.Item) -> str:
    """How a GPU gate reaches the GPU: `native` or `ptx`."""
    marker = item.get_closest_marker("gpu")
    return str(marker.kwargs.get("route", "native")) if marker else "native"

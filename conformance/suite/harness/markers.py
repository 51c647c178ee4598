"""What a gate's markers and its place say of it."""

import pytest

from conformance.suite import FOLDER


def marker_value(item: pytest.Item, name: str) -> str:
    """The argument of a marker such as `gate` or `subject`, or "" if the test has none."""
    marker = item.get_closest_marker(name)
    return str(marker.args[0]) if marker else ""


def route_of(item: pytest.Item) -> str:
    """How a GPU gate reaches the GPU: `native` or `ptx`."""
    marker = item.get_closest_marker("gpu")
    return str(marker.kwargs.get("route", "native")) if marker else "native"


def id_of(item: pytest.Item) -> str:
    """A test's id without the folders of its file. Slashes in a parameter are kept."""
    path, colons, rest = item.nodeid.partition("::")
    return f"{path.rpartition('/')[2]}{colons}{rest}"


def is_in_suite(item: pytest.Item) -> bool:
    """Whether it is one of sassgate's gates, and no test of the user's own."""
    return item.path.resolve().is_relative_to(FOLDER)

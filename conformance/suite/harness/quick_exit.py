"""A pytest plugin for the processes that sassgate starts, which spares them a last collection."""

import atexit
import gc


def pytest_configure() -> None:
    atexit.register(gc.freeze)

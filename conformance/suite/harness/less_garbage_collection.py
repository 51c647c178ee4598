"""A pytest plugin for the processes that sassgate starts, which spares them collecting garbage.

There is next to none before the first test, and none that matters after the last.
"""

import atexit
import gc

import pytest


def pytest_addoption() -> None:
    gc.disable()


def pytest_configure() -> None:
    atexit.register(gc.freeze)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop() -> None:
    gc.freeze()
    gc.enable()

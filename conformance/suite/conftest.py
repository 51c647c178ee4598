from collections import Counter

import pytest


def pytest_collection_modifyitems(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin("sassgate-recorder"):
        raise pytest.UsageError("sassgate's gates need its plugin: add -p conformance.plugin")


@pytest.fixture(scope="session")
def decisions() -> Counter[str]:
    """How often each admission rule was the first to refuse a build. Fuzzing reads and empties it.

    One object for the session, since hypothesis objects to narrower fixtures.
    """
    return Counter()

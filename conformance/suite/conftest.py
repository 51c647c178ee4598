import pytest


def pytest_collection_modifyitems(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin("sassgate-recorder"):
        raise pytest.UsageError("sassgate's gates need its plugin: add -p conformance.plugin")

"""The cases that `sassgate fuzz --pin` kept."""

import pytest

from conformance.suite.harness import pins

pytestmark = [pytest.mark.subject("pinned cases"), pytest.mark.gate("regressions")]

# With no parameters the test would be skipped, and count as a gate that could not run.
if PINNED := pins.pinned(pins.default_folder().resolve()):

    @pytest.mark.parametrize("path", PINNED, ids=lambda path: path.name)
    def test_a_pinned_case_stays_fixed(path, implementation):
        replay = pins.load(path, implementation)
        replay()

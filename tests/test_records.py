"""The emulator, held to every record of a real GPU in tests/records."""

from pathlib import Path

import pytest

from conformance.hardware.comparing import replayed
from reports.hardware import HardwareRecord

RECORDS = sorted(Path(__file__).with_name("records").glob("*.json"))
NONE = pytest.param(None, marks=pytest.mark.skip("not run: no GPU's record has been committed"))


def assert_replays(record):
    """Nothing fails, and all that passed on the day still does."""
    pairs = [*zip(record.comparisons, replayed(record), strict=True)]
    worse = [
        f"{now.title}: {now.outcome}: {now.detail}"
        for then, now in pairs
        if now.outcome == "failed" or (now.outcome == "not run" and then.outcome != "not run")
    ]
    assert not worse, "\n".join(worse)
    assert any(now.outcome == "passed" for _, now in pairs), "it holds no compiled kernel that ran"


@pytest.mark.parametrize("path", RECORDS or [NONE], ids=lambda path: path and path.name)
def test_the_emulator_gives_what_a_gpu_gave(path):
    record = HardwareRecord.load(path)
    assert not record.gpu["stand_in"], "the stand-in made it, and that is only the emulator"
    assert_replays(record)

import gc
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.ops.listeners import LISTENERS
from conformance.shadowing import PACKAGES

ROOT = Path(__file__).resolve().parent.parent
# `make test` gives each commit its own sample, and `make matrix` runs everything.
os.environ.setdefault("SASSGATE_MATRIX", "0")


def pytest_collection_finish():
    """Every full collection of garbage would otherwise walk all of torch."""
    gc.freeze()


def pytest_unconfigure():
    gc.unfreeze()  # Or Triton reports leaks at exit.


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory, worker_id):
    """One for the whole run, so that the workers compile the emulator only once between them."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        cache = (base if worker_id == "master" else base.parent) / "cache"
        patch.setenv("XDG_CACHE_HOME", str(cache))
        patch.setenv("TRITON_CACHE_DIR", str(cache / "triton"))
        yield


@pytest.fixture
def sassgate(tmp_path, monkeypatch):
    """Runs the command in an empty folder, as a user would."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("SASSGATE_PROFILE", raising=False)

    def call(*arguments, stdin=None):
        command = [sys.executable, "-P", "-m", "conformance.cli", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return call


@pytest.fixture
def plant(sassgate, tmp_path, monkeypatch):
    """Makes `sassgate` run a copy of the project, and edits a file in that copy."""
    copy = tmp_path / "copy"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, copy / package)
    monkeypatch.setenv("PYTHONPATH", str(copy))

    def edit(path, old, new):
        text = (copy / path).read_text()
        assert old in text
        (copy / path).write_text(text.replace(old, new))

    return edit


@pytest.fixture
def stand_in(sassgate, monkeypatch):
    """Returns a function that changes the stand-in's settings."""
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join(map(str, [ROOT / "tests/standin/site", ROOT, Path.cwd()]))
    )
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda **settings: monkeypatch.setenv("STAND_IN", json.dumps(settings))


@pytest.fixture(scope="package", autouse=True)
def _no_op_reports():
    """The ops of these tests are no results for `sassgate report`."""
    listeners, LISTENERS[:] = LISTENERS[:], []
    yield
    LISTENERS[:] = listeners

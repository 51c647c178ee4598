"""`sassgate fuzz` on an outside implementation, in shards, and over a real gateway."""

import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from conformance.fuzz.gateways import workers_of
from conformance.fuzz.shards import shard_of
from tests.conformance.fuzz.test_fuzz import fuzz
from tests.support.implementations import SCATTER, write

MINE = "--implementation", "mine.py"
# Each fails another kind of check: a crash, a wrong answer, and a size that must be refused.
FAULTY = """
def build_scatter(rows, width, destination_rows=12288):
    if width == 1025:
        return rk.build_scatter(1, 1).image
    text = disassemble(rk.build_scatter(rows, width, destination_rows).image)
    return assemble(text.replace("R3, R11,", "R3, RZ,"))

def build_gradient_update(elements):
    assert elements < 257
    return rk.build_gradient_update(elements).image
"""


@given(workers=st.integers(1, 600), examples=st.integers(1, 10**6))
@example(workers=500, examples=500_000)
def test_shards_add_up_and_leave_no_worker_idle(workers, examples):
    shards = [shard_of(worker, workers, examples) for worker in range(workers)]
    totals = Counter()
    for shard in shards:
        totals[shard.group] += shard.examples
    assert totals == dict.fromkeys(range(shards[0].groups), examples)
    assert min(shard.examples for shard in shards) >= min(examples, 5)
    if examples >= 5 * workers:
        assert {shard.examples for shard in shards} <= {
            examples // workers,
            -(-examples // workers),
        }


def test_repeated_gateways_are_counted():
    assert workers_of(["16*ssh=box//python=3", "popen", "socket=box:1"]) == 18


def test_workers_share_one_property_and_draw_their_own_examples(sassgate):
    write(
        """
        import os

        def build_gradient_update(elements):
            with open(f"asked-{os.getpid()}", "a") as log:
                print(elements, file=log)
            return rk.build_gradient_update(elements).image
        """
    )
    status, found = fuzz(sassgate, *MINE, "-k", "update_sizes", "--examples", 90, "-j", 3)
    assert (status, [*found["examples_by_worker"].values()]) == (0, [30, 30, 30])
    assert len({path.read_text() for path in Path().glob("asked-*")}) == 4  # With the controller.


def test_failures_shrink_and_pin_and_the_pins_replay_on_that_implementation(sassgate):
    write(FAULTY)
    select = "scatter_sizes or (drawn_build and (scatter or update))"
    status, found = fuzz(sassgate, *MINE, "-k", select, "--examples", 150, "--pin", "-j", 1)
    reasons = "\n".join(each["reason"] for each in found["failures"])
    pins = sorted(Path("sassgate-regressions").iterdir())
    assert (status, [path.suffix for path in pins]) == (1, [".json", ".json", ".npz"])
    assert "To repeat the call: mine.build_gradient_update(257)" in reasons
    assert re.search(r"mine.build_scatter\([12], 1, destination_rows=2\)", reasons)

    check = "check", "-j", 1, "-k", "pinned_case"
    assert "0 passed, 3 failed" in sassgate(*check, *MINE).stdout
    assert sassgate("replay", pins[0], *MINE).returncode == 1
    done = sassgate(*check)  # The reference kernels would pass them, which says nothing.
    assert (done.returncode, "it is a failure of mine.py" in done.stdout) == (3, True)

    write(SCATTER + "def build_gradient_update(n): return rk.build_gradient_update(n).image")
    status, found = fuzz(sassgate, *MINE, "-k", select, "--examples", 2, "-j", 1)
    assert (status, found["pinned_replayed"], found["excused"]) == (0, 3, {})


def test_what_is_not_offered_or_known_to_fail_is_excused_but_is_no_pass_alone(sassgate):
    write(FAULTY + SCATTER)
    Path("known.txt").write_text("test_update_sizes  # it asserts")
    options = *MINE, "--examples", 20, "-j", 1, "--xfails", "known.txt", "-k"
    status, found = fuzz(sassgate, *options, "update_sizes or softmax_rows or colliding")
    assert (status, len(found["examples"])) == (0, 1)
    assert Counter(found["excused"].values()) == {
        "not offered: it has no build_softmax": 5,
        "known failure: it asserts": 1,
    }
    assert fuzz(sassgate, *options, "softmax_rows")[0] == 3


@pytest.fixture
def gateway(sassgate, tmp_path_factory):
    """A server on loopback, in a folder that has none of the implementation's files."""
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
    folder = tmp_path_factory.mktemp("server")
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = re.search(r"'127.0.0.1', (\d+)", server.stdout.readline())[1]
            yield "--gateway", f"socket=127.0.0.1:{port}"
        finally:
            server.kill()


def test_the_implementation_travels_to_a_gateway_and_its_failure_comes_back(sassgate, gateway):
    write(FAULTY, "backend.py")
    write("from backend import build_gradient_update")
    status, found = fuzz(sassgate, *MINE, *gateway, "-k", "update_sizes", "--examples", 50)
    (failure,) = found["failures"]
    assert (status, "raised AssertionError" in failure["reason"]) == (1, True)
    assert json.loads(Path(failure["case"]).read_text())["implementation"] == "mine.py"


def test_what_a_gateway_lacks_is_named(sassgate, gateway, tmp_path_factory, monkeypatch):
    only_here = tmp_path_factory.mktemp("site")
    (only_here / "their_compiler.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(only_here), prepend=":")
    write(f"import their_compiler\n{SCATTER}")
    status, found = fuzz(sassgate, *MINE, *gateway, "-k", "scatter_sizes", "--examples", 5)
    (reason,) = found["not_run"].values()
    assert (status, "does not load on" in reason, "their_compiler" in reason) == (3, True, True)

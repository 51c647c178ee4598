"""A gate whose shrinking is cut short still reports its own failure, and what was drawn."""

import subprocess
import sys

import pytest

GATE = """
from types import SimpleNamespace

import pytest
from hypothesis import given, settings, strategies as st

from conformance.suite.harness import shrinking

shrinking.ShrinkLimit.seconds = 1000
calls_left = {calls}
failed = False


@pytest.mark.gate("numerics")
@settings(max_examples=1000)
@given(data=st.data(), rows=st.integers(0, 2**40))
def test_gate(data, rows):
    global calls_left, failed
    width = data.draw(st.integers(0, 2**40), label="width")
    depth = data.draw(st.integers(0, 2**40))
    wrong = min(rows, width, depth) > 1000
    if failed and not (calls_left := calls_left - 1):
        shrinking.time = SimpleNamespace(monotonic=lambda: float("inf"))
    failed |= wrong
    if wrong:
        raise ArithmeticError(f"wrong at {{rows}} {{width}} {{depth}} here")
"""


@pytest.mark.parametrize("calls", [1, 12, 25])
def test_time_may_run_out_at_any_call(calls, tmp_path):
    (tmp_path / "test_gate.py").write_text(GATE.format(calls=calls))
    command = [sys.executable, "-m", "pytest", "-p", "conformance.plugin", "--tb=short"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    output = done.stdout.replace("_", "")  # Hypothesis prints 1_000.
    assert "Shrinking was stopped after 1000 s" in output
    assert "Flaky" not in output
    rows, width, depth = output.partition("ArithmeticError: wrong at ")[2].split()[:3]
    for line in (f"rows={rows}\n", f"Draw 1 (width): {width}\n", f"Draw 2: {depth}\n"):
        assert line in output

"""The emulator as machine code: its cache, other CPUs, hot loops, Ctrl-C and hostile input."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import reference_kernels as rk
from conformance import KernelFault, launch
from conformance.emulator import execute
from conformance.emulator.semantics import SEMANTICS
from conformance.suite.harness.matrix import sampled
from encoder.operands import RZ
from strategies.data import make_arguments
from tests.conftest import ROOT
from tests.support.programs import kernel_of

ADDS_ONE = """
from conformance.emulator.native import library
from tests.support.programs import run_body

compiled, compile_ = [], library.Library._compiled
library.Library._compiled = lambda *given: compiled.append(1) or compile_(*given)
assert run_body("IADD3 R8, R0, 0x1, RZ\\nSTG.E [R2], R8\\nEXIT").tolist() == [*range(1, 33)]
print(len(compiled))
"""


def python(*arguments, timeout=500, **variables):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_cache_spares_compiling_and_is_never_trusted(tmp_path):
    def compiled():
        return int(python("-c", ADDS_ONE, XDG_CACHE_HOME=tmp_path, PATH=""))

    everything = compiled()
    assert everything > compiled() == 0
    (folder,) = (tmp_path / "sassgate").iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    for at, entry in enumerate(sorted(folder.iterdir())[::3]):
        entry.write_bytes(entry.read_bytes()[: -1 if at % 2 else 40])
    assert everything >= compiled() > 0
    folder.chmod(0o777)
    assert compiled() == everything


def test_with_no_folder_to_write_to_it_compiles_in_memory():
    assert int(python("-c", ADDS_ONE, XDG_CACHE_HOME="/dev/null/cache")) > 0


def test_a_cpu_with_no_extensions_gives_the_same_results():
    """These tests have halves, fused and directed rounding, and the functions of libm."""
    tests = ROOT / "tests/conformance/emulator"
    chosen = tests / "test_semantics.py", f"{tests}/test_tensor_core.py::test_nans_and_infinities"
    assert " passed" in python(
        "-m", "pytest", "-q", "-p", "no:cacheprovider", *chosen, SASSGATE_CPU="generic"
    )


@pytest.mark.parametrize("arch", sampled(["sm_86", "sm_90", "sm_120"], 1, "crash fuzzer"))
def test_random_words_and_damaged_cubins_do_no_harm(arch):
    outcomes = json.loads(python("-m", "tests.support.crash_fuzzer", 1, 600, arch))
    assert {"ran", "out-of-bounds", "misaligned", "race", "off-the-end", "bad input"} <= {*outcomes}


def test_ctrl_c_stops_an_endless_launch():
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    options = {"grid": 100, "block": 64}
    with pytest.raises(KernelFault):  # So that nothing is left to compile.
        launch("spin:\nBRA spin", **options, step_budget=10)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            launch("spin:\nBRA spin", **options, step_budget=10**10)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(64)[::2], "in a gap"),
        (np.broadcast_to(np.zeros(1), 64), "out, which has 8 bytes"),
        (np.array([None] * 32), "holds Python objects"),
    ],
)
def test_nothing_is_written_that_is_not_an_arrays_own_numbers(array, cause):
    with pytest.raises((ValueError, KernelFault), match=cause):
        execute(kernel_of("STG.E [R2], R0\nEXIT"), [array, np.zeros(1)])


def with_meanings(body, **meanings):
    out = np.zeros(40, np.uint32)
    kernel = kernel_of(f"{body}\nSTG.E [R2], R8\nEXIT", threads=40)
    execute(kernel, [out, out.copy()], semantics=SEMANTICS | meanings)
    return out.tolist()


def test_a_callers_meaning_runs_in_python_on_arrays():
    def sorted_down(step):
        values = step.read("a")
        assert isinstance(values, np.ndarray)
        step.write("d", np.sort(values)[::-1] + step.read("b"))

    body = "MOV R0, RZ\nS2R R9, SR_LANEID\nIADD3 R8, R9, 0x2, RZ"
    assert with_meanings(body, IADD3=sorted_down)[:32] == [*range(33, 1, -1)]
    with pytest.raises(KernelFault, match="R30, which this thread never wrote"):
        with_meanings("IADD3 R8, R0, R30, RZ", IADD3=sorted_down)
    with pytest.raises(ZeroDivisionError):
        with_meanings(body, IADD3=lambda step: 1 // 0)


def test_it_may_change_an_operand_and_call_the_built_in_one():
    def without_c(step):
        step.operands["c"] = RZ
        SEMANTICS["IADD3"](step)

    assert with_meanings("IADD3 R8, R0, 0x2, R30", IADD3=without_c) == [*range(2, 42)]


@pytest.mark.parametrize(
    "kernel",
    [rk.build_softmax(rows=3), rk.build_matmul(32, 32, 64, tuned=True)],
    ids=lambda k: k.name,
)
def test_every_meaning_can_be_called_from_python(kernel):
    wrapped = {name: lambda step, each=each: each(step) for name, each in SEMANTICS.items()}
    results = []
    for semantics in (SEMANTICS, wrapped):
        arguments = kernel.bind(*make_arguments(kernel.contract, "normal"))
        execution = execute(kernel, arguments, semantics=semantics)
        results.append((execution, execution.traffic, arguments[0].tobytes()))
    assert results[0] == results[1]

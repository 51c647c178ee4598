"""Triton's own features, through its real compiler."""

import gc
import inspect
import re

import numpy as np
import pytest

import conformance
from conformance import BadInput, KernelFault, WrongAnswer, emulate_triton, verify_op
from conformance.judge.scope import LaunchScope
from encoder.cubin import read_cubin
from tests.conformance.gpu.test_gpu_device import python

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")
tl = triton.language


@triton.jit
def copy(y, x, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    values = tl.load(x + at)

    tl.store(y + at, values)


def line_of(function, text):
    lines, first = inspect.getsourcelines(function.fn)
    return first + next(at for at, each in enumerate(lines) if text in each)


def test_a_fault_names_the_true_line_and_the_argument():
    with emulate_triton(), pytest.raises(KernelFault) as raised:
        copy[(1,)](torch.zeros(128), torch.zeros(100), 128)
    fault = raised.value
    assert (fault.kind, fault.buffer) == ("out-of-bounds", "x")
    assert str(fault.source) == f"test_triton.py:{line_of(copy, 'tl.load')}"
    assert "values = tl.load(x + at)" in str(fault)

    source = triton.compiler.ASTSource(
        copy,
        {"y": "*fp32", "x": "*fp32", "BLOCK": "constexpr"},
        {"BLOCK": 128},
        {(at,): [["tt.divisibility", 16]] for at in range(2)},
    )
    own = triton.compile(source, triton.backends.compiler.GPUTarget("cuda", 86, 32))
    assert read_cubin(own.asm["cubin"]).image == fault.code.image


def test_each_target_has_its_own_kernels_and_all_is_put_back():
    driver = triton.runtime.driver
    before, run = driver._active, triton.JITFunction.run
    x, y = np.arange(128, dtype=np.float32), conformance.empty(128)
    with emulate_triton("sm_80"):
        with emulate_triton("sm_86") as inner:
            assert copy[(1,)](y, x, 128).metadata.target.arch == 86
        assert copy[(0,)](y, x, 128).metadata.target.arch == 80
    assert (y == x).all()
    assert inner.lines["test_triton.py", line_of(copy, "tl.store")] > 0
    assert (driver._active, triton.JITFunction.run) == (before, run)
    copy.device_caches.clear()
    gc.collect()  # A kernel's finaliser must not look for a driver.


def test_what_cannot_be_emulated_says_why(monkeypatch):
    with pytest.raises(BadInput, match="sm_75"), emulate_triton("sm_75"):
        pass
    monkeypatch.setattr(triton, "__version__", "4.0.0")
    with (
        pytest.warns(RuntimeWarning, match=r"tested with Triton 3\.6.*this is 4"),
        emulate_triton(),
    ):
        pass
    monkeypatch.undo()
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    with pytest.raises(BadInput, match="TRITON_INTERPRET"), emulate_triton():
        pass


@triton.heuristics({"HAS_BIAS": lambda arguments: arguments["bias"] is not None})
@triton.jit(debug=True)
def everything(y, pair, bias, one, large, flag, HAS_BIAS: tl.constexpr):
    x, scale = pair
    tl.device_assert(large > 0, "not positive")
    value = tl.load(x) * scale * one + (large >> 32)
    if HAS_BIAS:
        value += tl.load(bias)
    if flag:
        tl.device_print("value", value)
    tl.store(y, value)


def test_arguments_heuristics_prints_and_asserts(capsys):
    x, y = torch.tensor([3.0], dtype=torch.bfloat16), torch.zeros(1)
    with emulate_triton() as session:
        everything[(1,)](y, (x, 0.5), None, 1, 2**33, True, num_warps=1)
        assert y.item() == 3.5
        with pytest.raises(KernelFault, match="assert: `not positive`") as raised:
            everything[(1,)](y, (x, 0.5), None, 1, -(2**33), True, num_warps=1)
    assert raised.value.source.line == line_of(everything.fn, "device_assert")
    assert "value: 3.500000" in session.printed
    assert capsys.readouterr().out == session.printed


@triton.jit
def through_addresses(descriptor, addresses):
    target = tl.load(addresses + 1).to(tl.pointer_type(tl.float32))
    tl.store(target + tl.arange(0, 16), descriptor.load([16]))


def test_descriptors_and_tables_of_addresses():
    from triton.tools.tensor_descriptor import TensorDescriptor

    x, y, short = torch.arange(24.0), torch.ones(16), torch.ones(15)
    descriptor = TensorDescriptor.from_tensor(x, [16])
    with emulate_triton():
        through_addresses[(1,)](descriptor, torch.tensor([0, y.data_ptr()]))
        with pytest.raises(KernelFault, match=r"of addresses\[1\], which has 60 bytes"):
            through_addresses[(1,)](descriptor, torch.tensor([0, short.data_ptr()]))
    assert y.tolist() == [*range(16, 24), *[0] * 8]


def test_scratch_memory_is_given(monkeypatch):
    with emulate_triton():
        kernel = copy[(1,)](torch.zeros(128), torch.zeros(128), 128)
        needs = kernel.metadata._replace(global_scratch_size=64, profile_scratch_size=8)
        monkeypatch.setattr(kernel, "metadata", needs)
        with LaunchScope().entered() as scope:
            copy[(1,)](torch.zeros(128), torch.zeros(128), 128)
    assert [each.nbytes for each in scope.launches[0].arguments[2:]] == [64, 8]


@triton.jit
def add_one(y, n, limit, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK <= 512)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < (n if BLOCK == 128 else limit)
    tl.store(y + at, tl.load(y + at, inside) + 1, inside)


def tuned(**options):
    def no_clock(*_, **__):
        pytest.fail("it was timed")

    configs = [triton.Config({"BLOCK": each}) for each in (1024, 128, 256)]
    tuner = triton.autotune(configs, key=["n"], do_bench=no_clock, **options)(add_one)
    return tuner, tuner[lambda meta: (triton.cdiv(meta["n"], meta["BLOCK"]),)]


def test_autotuning_runs_each_configuration_that_fits_from_the_same_inputs():
    (tuner, launch), y = tuned(), torch.zeros(304)
    with emulate_triton(), LaunchScope().entered() as scope:
        launch(y, 304, 304)
        assert (y.tolist(), len(scope.launches)) == ([1] * 304, 2)
        with pytest.raises(KernelFault, match="with the configuration BLOCK: 256"):
            launch(y, 304, 320)
        resetting = tuned(reset_to_zero=["y"])[1]
        for wanted in (1, 2):  # As on a GPU, only the call that tunes is reset.
            resetting(y, 304, 304)
            assert y.tolist() == [wanted] * 304
    assert (tuner.cache, tuner.best_config.kwargs) == ({}, {"BLOCK": 256})


def test_verify_op_judges_each_configuration():
    launch, given = tuned()[1], ({"y": "float32[n]"}, {"n": 304})

    def run(limit):
        return lambda y: launch(y, 304, limit) and y

    assert verify_op(run(304), lambda y: y + 1, *given, examples=2).configurations == 2
    with pytest.raises(WrongAnswer, match="That is from add_one with the configuration BLOCK: 256"):
        verify_op(run(288), lambda y: y + 1, *given)


@triton.jit
def product(c, a, b, FACTORS: tl.constexpr):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at).to(FACTORS), tl.load(b + at).to(FACTORS)))


def multiplying(factors, before=lambda a: a):
    def run(a, b):
        product[(1,)](c := torch.empty(16, 16), before(a), b, factors, num_warps=1)
        return c

    return run


@pytest.mark.parametrize(
    ("dtype", "factors", "before", "allowed"),
    [
        ("float32", "float32", lambda a: a, ["values rounded to tf32"]),
        ("float32", "float16", lambda a: a, ["values rounded to float16"]),
        ("float16", "float16", lambda a: a, []),
        ("float16", "float16", lambda a: a.T.contiguous(), []),
        ("float16", "float16", lambda a: a / 3, ["values rounded to float16"]),
    ],
)
def test_the_rounding_that_tensor_cores_are_fed_is_allowed_for(dtype, factors, before, allowed):
    run, inputs = multiplying(getattr(tl, factors), before), dict.fromkeys("ab", f"{dtype}[16, 16]")

    def reference(a, b):
        return np.asanyarray(before(torch.from_numpy(a))) @ b

    verdict = verify_op(run, reference, inputs, arrays="torch", examples=18)
    assert verdict.allowed_for == allowed
    assert all(f"allow for {each}" in str(verdict) for each in allowed)
    if allowed:
        with pytest.raises(WrongAnswer):
            verify_op(run, reference, inputs, arrays="torch", tolerance="float32")
    with pytest.raises(WrongAnswer):
        verify_op(lambda a, b: run(a, b) * 1.01, reference, inputs, arrays="torch")


ON_A_GPU = """
import numpy as np, triton, triton.language as tl, conformance
{kernel}
def run(a, b):
    product[(1,)](c := conformance.empty((16, 16)), a, b, tl.float32, num_warps=1)
    return c
inputs = dict.fromkeys("ab", "float32[16, 16]")
conformance.verify_op(run, lambda a, b: a @ b, inputs, examples=3, device="gpu")
"""


def test_on_a_gpu_the_emulator_is_asked_what_is_rounded(stand_in, tmp_path):
    stand_in(gpus=["sm_80"], log=str(log := tmp_path / "calls"))
    (tmp_path / "op.py").write_text(ON_A_GPU.format(kernel=inspect.getsource(product.fn)))
    done = python("op.py")
    assert re.search(r"(?s)PASSED run on the gpu.*rounded to tf32", done.stdout), done.stderr
    assert log.read_text().count("cuLaunchKernel") == 3

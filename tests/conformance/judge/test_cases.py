"""Saved failures come back whole."""

from dataclasses import fields, replace

import pytest

import reference_kernels as rk
from conformance.judge.cases import Case, reference_for
from encoder import Parameter
from encoder.cubin import read_cubin
from reference_kernels.matmul.tiling import Tiling
from strategies.data import make_arguments
from tests.support.nvcc import cubin_of


@pytest.mark.parametrize(
    "kernel",
    [
        rk.build_matmul(32, 64, 32, orientation="AB", groups=2, strides=(40, 64, 66)),
        rk.build_softmax("causal-forward", rows=2),
        rk.build_softmax("backward", rows=2),
        rk.build_scatter(3, 5, 7),
        rk.build_gradient_update(9),
        rk.build_matmul(64, 32, 32, tuned=True, dtype="bfloat16", tiling=Tiling(64, 32, 2, 1, 4)),
        rk.build_softmax("causal-forward", rows=2, width=12, tuned=True),
        rk.build_scatter(3, 4, 7, tuned=True, ordered=True),
    ],
    ids=repr,
)
def test_a_case_survives_saving(kernel, tmp_path):
    arguments = make_arguments(kernel.contract, "special", planted=[(1, 0), (2, 3)])
    loaded = Case.load(Case(kernel, arguments, "why").save(tmp_path))
    assert (loaded.kernel, loaded.failure) == (replace(kernel, telemetry=None), "why")
    assert [(a.dtype, a.shape, a.tobytes()) for a in loaded.arguments] == [
        (a.dtype, a.shape, a.tobytes()) for a in arguments
    ]
    assert reference_for(loaded.kernel) == kernel


@pytest.mark.parametrize("name", ["sine", "switches", "bounded"])
def test_a_compiled_kernel_keeps_its_resources_and_its_file(name, tmp_path):
    binary = read_cubin(cubin_of("resources.cu"), name)
    pointers = [Parameter(f"buffer{at}", 8 * at) for at in range(3)]
    binary = replace(binary, parameters=(*pointers, Parameter("scale", 24, 4, pointer=False)))
    kernel = rk.Kernel(
        **{each.name: getattr(binary, each.name) for each in fields(binary)},
        grid=(1,),
        block=(1,),
        dynamic_shared_bytes=12,
        contract=rk.Problem("scatter").contract,
        args=("ids", "source", "destination", -0.5),
    )
    loaded = Case.load(Case(kernel, make_arguments(kernel.contract, "normal"), "").save(tmp_path))
    assert (loaded.kernel, loaded.kernel.origin) == (kernel, binary.origin)

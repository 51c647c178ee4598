"""The corpus of CUDA kernels, as NVIDIA's compiler emits them."""

from functools import cache
from pathlib import Path

from encoder import vendor
from encoder.cubin import kernel_names, read_code
from tests.nvcc import nvcc

SOURCE = Path(__file__).with_name("corpus") / "hazard_free.cu"


def corpus_ptx():
    return nvcc(SOURCE, "-ptx", "-arch=sm_80").decode()


@cache
def compiled_kernels(arch, level=3):
    """Each kernel's code, by its mangled name."""
    cubin = vendor.ptxas(corpus_ptx(), arch, [f"-O{level}"])
    return {name: read_code(cubin, name).image for name in kernel_names(cubin)}

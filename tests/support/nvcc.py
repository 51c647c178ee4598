"""The CUDA sources in tests/sources, through the compilers of CUDA 13 and 12."""

import re
import subprocess
import tempfile
from functools import cache
from importlib import metadata
from pathlib import Path

from encoder import vendor
from encoder.cubin import kernel_names, read_code
from tests.conftest import ROOT

SOURCES = ROOT / "tests/sources"
HAZARD_FREE = ROOT / "tests/corpus/hazard_free.cu"


def _output_of(*command):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        subprocess.run([*command, "-o", output], check=True)
        return output.read_bytes()


@cache
def nvcc(source, *options):
    return _output_of(vendor.find_tool("nvcc"), *options, SOURCES / source)


def cubin_of(source, arch="sm_86"):
    return nvcc(source, "-cubin", f"-arch={arch}", "-lineinfo")


@cache
def cuda_12_cubin_of(source):
    return cuda_12_ptxas(nvcc(source, "-ptx", "-arch=sm_86", "-lineinfo").decode())


def cuda_12_ptxas(ptx):
    (ptxas,) = (each for each in metadata.files("nvidia-cuda-nvcc-cu12") if each.name == "ptxas")
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(re.sub(r"(?m)^\.version .*", ".version 8.0", ptx))
        file.flush()
        return _output_of(ptxas.locate(), "-arch=sm_86", "-lineinfo", file.name)


def corpus_ptx():
    return nvcc(HAZARD_FREE, "-ptx", "-arch=sm_80").decode()


@cache
def compiled_kernels(arch, level=3):
    """The code of each kernel of hazard_free.cu, by its mangled name."""
    cubin = vendor.ptxas(corpus_ptx(), arch, [f"-O{level}"])
    return {name: read_code(cubin, name).image for name in kernel_names(cubin)}


def line_of(source, text):
    """As a fault would name the one line that holds the text."""
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, start=1) if text in line)
    return f"{Path(source).name}:{number}"

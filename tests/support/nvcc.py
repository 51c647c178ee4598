"""The CUDA sources in tests/sources, through the compilers of CUDA 13 and 12."""

import hashlib
import os
import re
import subprocess
import tempfile
from functools import cache, partial
from importlib import metadata
from pathlib import Path

import pytest

from conformance.suite.harness.matrix import sampled
from encoder import vendor
from encoder.arch import ARCHS
from encoder.arch.targets import sm_of
from encoder.cubin import kernel_names, read_code
from reports.files import write_whole
from tests.conftest import ROOT

SOURCES = ROOT / "tests/sources"
HAZARD_FREE = ROOT / "tests/sources/hazard_free.cu"


def _output_of(*command):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        subprocess.run([*command, "-o", output], check=True)
        return output.read_bytes()


@cache
def nvcc(source, *options):
    """The workers of one run share what it compiles."""
    command = vendor.find_tool("nvcc"), *options, SOURCES / source
    if "PYTEST_XDIST_WORKER" not in os.environ:
        return _output_of(*command)
    kept = Path(os.environ["XDG_CACHE_HOME"], hashlib.sha256(repr(command).encode()).hexdigest())
    if not kept.exists():
        write_whole(kept, _output_of(*command))
    return kept.read_bytes()


def cubin_of(source, arch="sm_86"):
    return nvcc(source, "-cubin", f"-arch={arch}", "-lineinfo")


@cache
def cuda_12_cubin_of(source):
    return cuda_12_ptxas(nvcc(source, "-ptx", "-arch=sm_86", "-lineinfo").decode())


def _by_ptxas(tool, version, ptx, target):
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(re.sub(r"(?m)^\.version .*", f".version {version}", ptx))
        file.flush()
        return _output_of(tool, f"-arch={target}", "-lineinfo", file.name)


def cuda_12_ptxas(ptx, arch="sm_86"):
    (ptxas,) = (each for each in metadata.files("nvidia-cuda-nvcc-cu12") if each.name == "ptxas")
    return _by_ptxas(ptxas.locate(), "8.0", ptx, arch)


def tritons_ptxas(ptx, target):
    """Triton brings two of its own, of which the newer is for Blackwell."""
    from triton import knobs

    tool = knobs.nvidia.ptxas_blackwell if sm_of(target) >= 100 else knobs.nvidia.ptxas
    return _by_ptxas(tool.path, "8.8", ptx, target)


def other_targets(topic):
    """By name, CUDA 13 for a sample of the other architectures."""
    drawn = sampled([name for name in ARCHS if name != "sm_86"], 1, topic)
    return {name: partial(cubin_of, arch=name) for name in drawn}


def each_compiler(topic):
    named = {"CUDA 13": cubin_of, "CUDA 12": cuda_12_cubin_of} | other_targets(topic)
    return pytest.mark.parametrize("compiler", named.values(), ids=named)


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

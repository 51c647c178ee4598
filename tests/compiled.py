"""The corpus of CUDA kernels, as NVIDIA's compiler emits them."""

import io
import subprocess
from functools import cache
from pathlib import Path

from elftools.elf.elffile import ELFFile

from encoder import vendor

SOURCE = Path(__file__).with_name("corpus") / "hazard_free.cu"


@cache
def corpus_ptx():
    command = [vendor.find_tool("nvcc"), "-ptx", "-arch=sm_80", SOURCE, "-o", "/dev/stdout"]
    return subprocess.check_output(command, text=True)


@cache
def compiled_kernels(arch, level=3):
    """Each kernel's code, by its mangled name."""
    cubin = ELFFile(io.BytesIO(vendor.ptxas(corpus_ptx(), arch, [f"-O{level}"])))
    texts = [section for section in cubin.iter_sections() if section.name.startswith(".text.")]
    return {section.name.removeprefix(".text."): section.data() for section in texts}

"""Kernels out of fatbins, objects, archives, shared libraries and executables."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from conformance import BadInput, launch
from conformance.judge.linting import lint_files
from conformance.subjects.assembling import disassemble_file
from conformance.subjects.fatbins import Fatbin
from encoder import vendor
from encoder.cubin import read_cubin

FIRST = """
__global__ void mark(int *out) { *out = ARCH; }
static __global__ void local(int *out) { *out = 1; }
void *first() { return (void *)local; }
"""
SECOND = """
__global__ void other(int *out) { *out = 7; }
static __global__ void local(int *out) { *out = 2; }
void *second() { return (void *)local; }
int main() {}
"""
PRELUDE = "#ifdef __CUDA_ARCH__\n#define ARCH __CUDA_ARCH__\n#else\n#define ARCH 0\n#endif\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Both sources are called k.cu, so cuobjdump gives their cubins one name."""
    folder = tmp_path_factory.mktemp("fat bins")

    def nvcc(name, source, *targets):
        (folder / name).mkdir()
        (folder / name / "k.cu").write_text(PRELUDE + source)
        options = [f"-gencode=arch=compute_{each[-2:]},code={each}" for each in targets]
        options += ["-lineinfo", "-Xcompiler=-fPIC", "-c", "k.cu", "--keep"]
        subprocess.run([vendor.find_tool("nvcc"), *options], cwd=folder / name, check=True)

    nvcc("first", FIRST, "sm_80", "sm_86", "sm_89")
    nvcc("second", SECOND, "sm_86")
    objects, unresolved = ["first/k.o", "second/k.o"], "-Wl,--unresolved-symbols=ignore-all"
    for command in (
        ["g++", "-shared", *objects, "-o", "lib.so"],
        ["g++", unresolved, *objects, "-o", "program"],
        ["ar", "q", "lib.a", *objects],
    ):
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


def result_of(code, name=None, arch=None):
    launch(code, name, grid=1, block=1, args=[out := np.zeros(1, np.int32)], arch=arch)
    return out[0]


def fatbin_of(folder, *images):
    tool = Path(vendor.find_tool("nvcc")).with_name("fatbinary")
    options = [f"--image3=kind={kind},sm={sm},file={file}" for kind, sm, file in images]
    subprocess.run([tool, "--create=own.fatbin", "-64", *options], cwd=folder, check=True)
    return (folder / "own.fatbin").read_bytes()


def test_each_kind_of_file_and_each_choice(built):
    """One test, so that one worker builds them."""
    for name in ("first/k.fatbin", "first/k.o", "lib.a", "lib.so", "program"):
        assert [result_of(built / name, "mark", arch) for arch in (None, "sm_80")] == [860, 800]
    assert result_of((built / "lib.so").read_bytes(), "other") == 7

    assert lint_files([built / "lib.so"]).outcome == "passed"
    assert "0x7" in disassemble_file(built / "lib.so", kernel="other").text
    assert Fatbin.of(built / "lib.so").target_for_gpu("mark", 87) == "sm_86"

    for name, arch, choices in (
        (None, None, "has 3 kernels; name one of local, mark, other"),
        ("makr", None, "did you mean mark"),
        ("mark", "sm_90", "has mark for sm_80, sm_86, sm_89, and not for sm_90"),
        ("other", "sm_80", "has other for sm_86, and not for sm_80"),
        ("local", None, "has 2 kernels called local for sm_86, and their code differs"),
    ):
        with pytest.raises(BadInput, match=choices):
            result_of(built / "lib.so", name, arch)

    cubins = [("elf", sm, f"k.compute_{sm}.cubin") for sm in (80, 89)]
    assert result_of(fatbin_of(built / "first", cubins[1]), "mark") == 890
    with pytest.raises(BadInput, match="has mark for sm_80, sm_89; choose one with arch"):
        result_of(fatbin_of(built / "first", *cubins), "mark")
    assert result_of(fatbin_of(built / "first", ("ptx", 80, "k.compute_80.ptx")), "mark") == 800

    assert Fatbin.of(built / "first/own.fatbin").target_for_gpu("mark", 121) == "sm_121"

    whole = (built / "lib.so").read_bytes()
    for damaged in (whole[: len(whole) // 2], Path("/bin/sh").read_bytes()):
        with pytest.raises(BadInput, match=r"has no (CUDA code|kernel)"):
            result_of(damaged, "mark")


def test_a_gpu_gets_the_build_that_its_driver_would_load(tmp_path):
    def fatbin(*targets):
        for each in targets:
            ptx = ".version 9.0 .target sm_80 .address_size 64 .visible .entry k() { ret; }"
            (tmp_path / each).write_bytes(vendor.ptxas(ptx, f"sm_{each}"))
        return Fatbin.of(fatbin_of(tmp_path, *(("elf", each, each) for each in targets)))

    def chosen(of, gpu):
        target = of.target_for_gpu("k", gpu)
        code = target and read_cubin(of.cubin("k", target))
        return code and (code.compiled_for or code.arch)

    many = fatbin("80", "90", "90a", "120f", "120a")
    wanted = {89: "sm_80", 90: "sm_90a", 100: None, 120: "sm_120a", 121: "sm_120f"}
    assert {gpu: chosen(many, gpu) for gpu in wanted} == wanted
    assert chosen(fatbin("120a"), 121) is None

"""NVIDIA's own disassembler and assembler, which judge ours."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from encoder.arch import Arch

_LISTED = re.compile(r"^\s*/\*[0-9a-f]{4,}\*/\s+(.*?)\s*;", re.MULTILINE)


class ToolMissing(RuntimeError):
    """An NVIDIA tool is not installed, so what depends on it cannot run."""


class ToolFailed(RuntimeError):
    """An NVIDIA tool refused its input. `complaints` is all that it said."""

    def __init__(self, message: str, complaints: str = "") -> None:
        super().__init__(message)
        self.complaints = complaints


@cache
def find_tool(name: str) -> str:
    """A tool's path: in NVIDIA's wheel if that is installed, or else in the CUDA toolkit."""
    from shutil import which

    from cuda import pathfinder

    finder = getattr(pathfinder, "find_nvidia_binary_utility", None)
    path = (finder(name) if finder else None) or which(name)
    if not path:
        wheel = "nvcc" if name in ("ptxas", "nvlink") else name
        raise ToolMissing(f"{name} was not found; on Linux, pip install nvidia-cuda-{wheel}")
    return str(path)


def _call(name: str, *arguments: str | Path, folder: str | None = None) -> str:
    command = [find_tool(name), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace", check=False)
    if done.returncode:
        first = "\n".join(done.stderr.strip().splitlines()[:20])
        raise ToolFailed(f"{name} exited with status {done.returncode}:\n{first}", done.stderr)
    return done.stdout


@cache
def tool_version(name: str) -> str:
    match = re.search(r"V(\d+\.\d+\.\d+)", _call(name, "--version"))
    return match[1] if match else "unknown"


def nvdisasm(contents: bytes, *options: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.bin")
        path.write_bytes(contents)
        return _call("nvdisasm", *options, path)


def nvdisasm_words(image: bytes, arch: Arch) -> list[str]:
    """nvdisasm's text for each word. Starting it takes half a second, so pass many at once."""
    return listed_texts(nvdisasm(image, "-b", arch.nvdisasm_target))


def listed_texts(listing: str) -> list[str]:
    return [" ".join(text.split()) for text in _LISTED.findall(listing)]


def cuobjdump(path: Path, *options: str, folder: str | None = None) -> str:
    """What it prints of the file at an absolute path. What it extracts goes into `folder`."""
    return _call("cuobjdump", *options, path, folder=folder)


def ptxas(ptx: str, arch: str, options: Sequence[str] = ()) -> bytes:
    """Compile PTX to a cubin for `arch`, such as `sm_86`."""
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "input.ptx"), Path(folder, "output.cubin")
        source.write_text(ptx)
        _call("ptxas", f"-arch={arch}", *options, source, "-o", cubin)
        return cubin.read_bytes()


def nvlink(cubin: bytes, arch: str) -> bytes:
    """Link one relocatable cubin by itself."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "input.cubin").write_bytes(cubin)
        _call("nvlink", f"-arch={arch}", "input.cubin", "-o", "output.cubin", folder=folder)
        return Path(folder, "output.cubin").read_bytes()

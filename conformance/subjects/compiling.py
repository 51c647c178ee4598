"""CUDA and PTX files as cubins with line information, cached by their contents."""

import binascii
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

from conformance.caching import cache_folder
from conformance.subjects.fatbins import Fatbin
from conformance.subjects.files import is_elf, name_of, read_file, read_input
from encoder import Binary, vendor
from encoder.arch import target_name
from encoder.binary import MAX_FILE_BYTES
from encoder.cubin import elf
from encoder.cubin.lines import read_ptx_lines
from encoder.errors import BadInput
from reports.errors import BadRecord
from reports.files import write_whole
from reports.schema import read_as
from reports.stored import parse_json

COMPILE_SECONDS = 300
_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?(=[^\r\n\0]*)?")
_DEPENDENCY = re.compile(r"(?:\\[ #]|\S)+")
_HAS_INCLUDE = re.compile(rb'__has_include\s*\(\s*[<"]([^>"\n]+)')
_SETTINGS = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH")
_UNIT, _CUBIN = "sassgate_unit", "output.cubin"
_MAX_ENTRY_BYTES = 2 * MAX_FILE_BYTES

Folders = Iterable[str | os.PathLike[str]]
Macros = Iterable[str] | Mapping[str, object]


class _CacheEntry(TypedDict):
    """A cubin in Base64, with the fingerprint of each file that it depends on."""

    files: dict[str, str | None]
    cubin: str
    sha256: str


@dataclass(frozen=True)
class Flags:
    """What nvcc's `-arch`, `-I` and `-D` would say."""

    arch: str | None = None
    include: tuple[Path, ...] = ()
    define: tuple[str, ...] = ()

    @classmethod
    def of(cls, arch: str | None, include: Folders | None, define: Macros | None) -> "Flags":
        if isinstance(define, Mapping):
            define = [f"{name}={value}" for name, value in define.items()]
        macros = [define] if isinstance(define, str) else [*(define or ())]
        folders = [include] if isinstance(include, str | os.PathLike) else [*(include or ())]
        for macro in macros:
            if not isinstance(macro, str) or not _MACRO.fullmatch(macro):
                raise BadInput(f"{macro!r} does not define a macro; write NAME or NAME=VALUE")
        for folder in folders:
            if not isinstance(folder, str | os.PathLike) or not Path(folder).is_dir():
                raise BadInput(f"there is no folder {folder} to include from")
        return cls(arch, tuple(Path(each).absolute() for each in folders), tuple(macros))

    @property
    def target(self) -> str:
        return target_name(self.arch or "sm_86")

    def require_unused(self, name: str) -> None:
        if self != Flags():
            raise BadInput(
                f"{name} is no .cu or .ptx file, so it takes no arch, include folder or macro"
            )


def is_source(code: object) -> bool:
    is_text = isinstance(code, str) and "\n" in code
    if is_text or not isinstance(code, str | os.PathLike):
        return False
    return Path(code).suffix.lower() in (".cu", ".ptx")


def read_machine_code(
    path: Path,
    arch: str | None = None,
    include: Folders | None = None,
    define: Macros | None = None,
    kernel: str | None = None,
) -> list[bytes]:
    """The cubin of a .cu or .ptx file, or else the contents of a file or of standard input.

    Of a fatbin it is the cubins for `arch`, or only the one with `kernel`.
    """
    if is_source(path):
        return [compiled(path, Flags.of(arch, include, define))]
    contents = b"" if (fatbin := Fatbin.of(path)) else read_input(path)
    fatbin = fatbin or Fatbin.of(contents, name_of(path))
    return fatbin.cubins(kernel, arch and Flags(arch).target) if fatbin else [contents]


def compiled(path: Path, flags: Flags) -> bytes:
    """The cubin of a source file. Raises BadInput, with the compiler's errors, if there is none."""
    contents = read_file(path)
    if is_elf(contents):  # Compiled already, whatever it is called.
        return contents
    if b"\0" in contents:
        raise BadInput(f"{path} is binary or UTF-16, and not source text in UTF-8")
    is_ptx = path.suffix.lower() == ".ptx"
    tool = Path(vendor.find_tool("ptxas" if is_ptx else "nvcc"))
    settings = [os.environ.get(name) for name in _SETTINGS]
    facts = path.absolute(), flags.target, flags.include, flags.define, tool, _stamp(tool), settings
    entry = cache_folder() / hashlib.sha256(repr(facts).encode() + contents).hexdigest()
    if cubin := _cached(entry, tool):
        return cubin
    started = time.time()
    with tempfile.TemporaryDirectory(prefix="sassgate-") as name:
        folder = Path(name)
        if is_ptx:
            _assemble(tool, path, contents, flags, folder)
            headers = []
        else:
            headers = _compile(tool, path, flags, folder)
        cubin = (folder / _CUBIN).read_bytes()
    watched = {str(each): _fingerprint(str(each), tool) for each in headers}
    record = _CacheEntry(files=watched, cubin=b64encode(cubin).decode(), sha256=_sha256(cubin))
    with suppress(OSError):  # Without a cache it is only slower.
        edited = (each.stat().st_ctime > started for each in headers if each.exists())
        if read_file(path) == contents and not any(edited):
            write_whole(entry, json.dumps(record).encode())
    return cubin


def with_ptx_lines(binary: Binary, cubin: bytes, source: str) -> Binary:
    """Gives a kernel the lines of its .ptx file, unless that names lines of a source of its own."""
    if binary.source_lines or not source.lower().endswith(".ptx"):
        return binary
    lines = read_ptx_lines(elf.parse(cubin), f".text.{binary.name}", Path(source).name)
    files = ((Path(source).name, str(Path(source).absolute())),)
    return replace(binary, source_lines=lines, source_files=files)


def _assemble(ptxas: Path, path: Path, contents: bytes, flags: Flags, folder: Path) -> None:
    # ptxas refuses anything but ASCII, even in a comment.
    text = contents.decode("utf-8-sig", errors="replace").encode("ascii", errors="replace")
    (folder / f"{_UNIT}.ptx").write_bytes(text)
    _call(ptxas, [f"{_UNIT}.ptx"], path, flags, folder)


def _compile(nvcc: Path, path: Path, flags: Flags, folder: Path) -> list[Path]:
    """Runs nvcc in `folder`, and returns the files that decide its result.

    nvcc hands its arguments to a shell, so no path or macro of the user's is among them.
    """
    source = path.absolute()
    if re.search('["\r\n]', str(source)):
        raise BadInput(f"nvcc cannot take the path {str(path)!r}; rename it")
    if not (shutil.which("gcc") or os.environ.get("NVCC_CCBIN")):
        raise vendor.ToolMissing("nvcc needs gcc and g++ to read CUDA source; install them")
    (folder / f"{_UNIT}.cu").write_bytes(os.fsencode(f'#include "{source}"\n'))
    options = [*(f"-I{each}" for each in flags.include), *(f"-D{each}" for each in flags.define)]
    escaped = (re.sub(r"""[\s'"\\]""", r"\\\g<0>", each) for each in options)
    (folder / "options").write_bytes(os.fsencode("\n".join(escaped)))
    arguments = ["-cubin", "-Xcompiler=@options", "-MD", "-MF", "headers", f"{_UNIT}.cu"]
    _call(nvcc, arguments, path, flags, folder)
    rule = os.fsdecode((folder / "headers").read_bytes()).partition(":")[2].replace("\\\n", " ")
    names = (re.sub(r"\\([ #])", r"\1", each) for each in _DEPENDENCY.findall(rule))
    headers = [Path(name) for name in names if Path(name).is_absolute()]
    own = [each for each in headers if not _is_installed(str(each), nvcc)]
    return [*headers, *_alternatives(own, [source.parent, *flags.include])]


def _alternatives(headers: Sequence[Path], folders: Sequence[Path]) -> set[Path]:
    """The paths at which a new file would hide a header, or change what __has_include says."""
    asked = {
        folder / os.fsdecode(name)
        for header in filter(Path.is_file, headers)
        for name in _HAS_INCLUDE.findall(header.read_bytes())
        for folder in (header.parent, *folders)
    }
    names = {
        header.relative_to(folder)
        for header in headers
        for folder in folders
        if header.is_relative_to(folder)
    }
    return asked | {folder / name for folder in folders for name in names}


def _call(tool: Path, arguments: list[str], path: Path, flags: Flags, folder: Path) -> None:
    command = [str(tool), f"-arch={flags.target}", "-lineinfo", *arguments, "-o", _CUBIN]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=COMPILE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise BadInput(f"{tool.name} took over {COMPILE_SECONDS} s on {path}") from None
    if done.returncode:
        said = done.stdout.decode(errors="replace").replace(str(path.absolute()), str(path))
        said = re.sub(rf"In file included from {_UNIT}.*\n", "", said)
        said = re.sub(rf"{_UNIT}\.(cu|ptx)", lambda _: str(path), said)
        raise BadInput(f"{tool.name} could not compile {path}:\n{said.strip()}")


def _cached(entry: Path, tool: Path) -> bytes | None:
    """The cached cubin, or None if the entry is missing, damaged or out of date."""
    try:
        record: _CacheEntry = read_as(_CacheEntry, parse_json(entry.read_bytes(), _MAX_ENTRY_BYTES))
        cubin = b64decode(record["cubin"].encode(errors="replace"))
    except (OSError, BadRecord, binascii.Error):
        return None
    unchanged = all(_fingerprint(name, tool) == was for name, was in record["files"].items())
    return cubin if unchanged and _sha256(cubin) == record["sha256"] else None


def _is_installed(name: str, tool: Path) -> bool:
    return name.startswith((f"{tool.parent}/../", "/usr/include/", "/usr/lib/"))


def _fingerprint(name: str, tool: Path) -> str | None:
    """The digest of a user's header. Size and time stand in for the hundreds of installed ones."""
    try:
        return _stamp(Path(name)) if _is_installed(name, tool) else _sha256(Path(name).read_bytes())
    except (OSError, ValueError):  # A damaged entry may have a NUL in a name.
        return None


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _sha256(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()

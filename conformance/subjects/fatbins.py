"""The cubins inside a fatbin, an object, an archive, an executable or a shared library."""

import re
import struct
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path

from encoder import EncodingError, vendor
from encoder.arch import SM86
from encoder.arch.targets import build_of, loads_on, newest_for, sm_of
from encoder.cubin import elf, kernel_names, read_code
from encoder.cubin.names import choose, matching, readable
from encoder.errors import BadInput

_FUNCTION = re.compile(r"(?m)^SASS text section.*-([^-\n]+)\.(sm_\w+)\.elf\.bin$")
_EXTRACTED = re.compile(r"(?m)^Extracting ")
_FATBIN_START = re.compile(re.escape(elf.FATBIN_MAGIC + b"\x01\x00\x10\x00"))
_FATBIN_HEADER = struct.Struct("<8xQ")
"""Measured: it ends in the size of what follows."""


@dataclass(frozen=True)
class Fatbin:
    """A file of that kind, or its contents. `stamp` tells one version of a file from the next."""

    name: str
    source: Path | bytes
    stamp: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, code: object, name: str = "<bytes>") -> "Fatbin | None":
        """None if the code is of another kind. A file is not read whole, so has no limit."""
        if isinstance(code, bytes | bytearray | memoryview):
            return cls(name, bytes(code)) if elf.may_hold_fatbins(bytes(code[:64])) else None
        if not isinstance(code, str | PathLike):
            return None
        with suppress(OSError, ValueError):  # Whoever reads it next says what is wrong.
            if (path := Path(code)).is_file():
                with path.open("rb") as file:
                    if elf.may_hold_fatbins(file.read(64)):
                        status = path.stat()
                        return cls(str(code), path.absolute(), (status.st_size, status.st_mtime_ns))
        return None

    def cubins(self, kernel: str | None, arch: str | None) -> list[bytes]:
        """Those for one target: all that have a kernel, or the one that has this kernel."""
        return [self.cubin(kernel, arch)] if kernel else [*_cubins(self, self._target(None, arch))]

    @lru_cache(maxsize=8)  # noqa: B019  Or each launch would parse all of a library's cubins.
    def cubin(self, kernel: str | None, arch: str | None) -> bytes:
        """The one that has this kernel, or the only kernel."""
        target, holders = self._target(kernel, arch), defaultdict(list)
        for cubin in _cubins(self, target):
            for symbol in kernel_names(cubin):
                holders[symbol].append(cubin)
        symbol = self._chosen(holders, kernel, f"{self.name} for {target}")
        first, *others = holders[symbol]
        if any(read_code(each, symbol).image != read_code(first, symbol).image for each in others):
            raise BadInput(
                f"{self.name} has {len(others) + 1} kernels called {readable([symbol])[symbol]} "
                f"for {target}, and their code differs; pass the object file of the one you mean"
            )
        return first

    def target_for_gpu(self, kernel: str | None, gpu_sm: int) -> str | None:
        """The one that the driver would load, or compile for if there is only PTX."""
        if not (targets := self._targets(kernel)):
            return arch.name if (arch := newest_for(gpu_sm)) else None
        fitting = (each for each in targets if loads_on(each, gpu_sm))
        return max(
            fitting, key=lambda each: (sm_of(each), build_of(each) == "a", each), default=None
        )

    def _targets(self, kernel: str | None) -> list[str]:
        functions = _functions(self)
        having = [target for target, symbols in functions.items() if matching(symbols, kernel)]
        if functions and not having:
            self._chosen({each for own in functions.values() for each in own}, kernel, self.name)
        return sorted(having, key=sm_of)

    def _target(self, kernel: str | None, arch: str | None) -> str:
        targets, wanted = self._targets(kernel), arch or SM86.name
        if not targets or wanted in targets:  # With no machine code, its PTX is compiled.
            return wanted
        close = [each for each in targets if each.rstrip("af") == wanted] if arch else targets
        if len(close) == 1:
            return close[0]
        what = f"{self.name} has {kernel or 'code'} for {', '.join(targets)}"
        raise BadInput(f"{what}, and not for {arch}" if arch else f"{what}; choose one with arch")

    @staticmethod
    def _chosen(symbols: Collection[str], kernel: str | None, of: str) -> str:
        try:
            return choose(symbols, kernel, "kernel", of)
        except EncodingError as error:
            raise BadInput(str(error)) from None


@contextmanager
def _as_file(source: Path | bytes) -> Iterator[Path]:
    if isinstance(source, Path):
        yield source
        return
    with tempfile.NamedTemporaryFile(prefix="sassgate-") as file:
        file.write(source)
        file.flush()
        yield Path(file.name)


def _cuobjdump(fatbin: Fatbin, path: Path, *options: str, folder: str | None = None) -> str:
    try:
        return vendor.cuobjdump(path, *options, folder=folder)
    except vendor.ToolFailed as error:
        said = " ".join(error.complaints.replace(str(path), fatbin.name).split())
        raise BadInput(f"{fatbin.name} has no CUDA code that can be read ({said})") from None


@lru_cache(maxsize=8)
def _functions(fatbin: Fatbin) -> dict[str, set[str]]:
    """The symbols that have machine code, by target."""
    found = defaultdict(set)
    with _as_file(fatbin.source) as path:
        for symbol, target in _FUNCTION.findall(_cuobjdump(fatbin, path, "-ltext")):
            found[target].add(symbol)
    return dict(found)


@lru_cache(maxsize=2)
def _cubins(fatbin: Fatbin, target: str) -> tuple[bytes, ...]:
    if _functions(fatbin):
        cubins = _extracted(fatbin, "-xelf", f".{target}.cubin")
    else:
        cubins = [_compiled(fatbin, ptx, target) for ptx in _extracted(fatbin, "-xptx", "all")]
    if not (found := tuple(dict.fromkeys(filter(_has_kernels, cubins)))):
        raise BadInput(f"{fatbin.name} has no kernel for {target}")
    return found


def _has_kernels(cubin: bytes) -> bool:
    return any(symbol.other & elf.KERNEL_ENTRY for symbol in elf.parse(cubin).symbols)


def _compiled(fatbin: Fatbin, ptx: bytes, target: str) -> bytes:
    try:
        return vendor.ptxas(ptx.decode(errors="replace"), target, ["-lineinfo"])
    except vendor.ToolFailed as error:
        raise BadInput(f"{fatbin.name} has only PTX, and for {target} {error}") from None


def _extracted(fatbin: Fatbin, *options: str) -> list[bytes]:
    with _as_file(fatbin.source) as path:
        files, count = _extract(fatbin, path, options)
        if len(files) == count:
            return files
        # Two source files had one name, so one's code overwrote the other's.
        files = []
        for part in _separate_fatbins(path.read_bytes()):
            with _as_file(part) as own, suppress(BadInput):  # It may lack this target.
                files += _extract(fatbin, own, options)[0]
        return files


def _extract(fatbin: Fatbin, path: Path, options: tuple[str, ...]) -> tuple[list[bytes], int]:
    """The files that cuobjdump leaves, and how many it wrote."""
    with tempfile.TemporaryDirectory(prefix="sassgate-") as folder:
        said = _cuobjdump(fatbin, path, *options, folder=folder)
        files = [each.read_bytes() for each in sorted(Path(folder).iterdir())]
        return files, len(_EXTRACTED.findall(said))


def _separate_fatbins(contents: bytes) -> Iterator[bytes]:
    for start in (each.start() for each in _FATBIN_START.finditer(contents)):
        if start + _FATBIN_HEADER.size <= len(contents):
            (size,) = _FATBIN_HEADER.unpack_from(contents, start)
            yield contents[start : start + _FATBIN_HEADER.size + size]

"""What `sassgate verify` is pointed at, and which kernel that is."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from conformance.subjects.compiling import Flags, compiled, is_source
from conformance.subjects.fatbins import Fatbin
from conformance.subjects.files import read_file
from conformance.subjects.plans.functions import load_function
from conformance.subjects.plans.plan import KernelSource, Plan
from conformance.subjects.plans.toml import read_plan
from encoder import EncodingError
from encoder.cubin import kernel_names
from encoder.cubin.names import choose, readable
from encoder.errors import BadInput


class VerifyTarget(NamedTuple):
    """A TOML file, `file.py:function` or `module:function`, with the options that go with it."""

    text: str
    contract: str | None
    code: Path | None
    kernel: str | None
    flags: Flags

    @classmethod
    def of(
        cls, text: str, contract: str | None, code: Path | None, kernel: str | None, flags: Flags
    ) -> "VerifyTarget":
        path = Path(text)
        if _is_toml(text):
            if contract:
                raise BadInput(f"{text} names its own contract, so leave --contract out")
        elif ":" not in text:
            # Code says nothing of its launch, so that comes from the TOML file of the same name.
            beside = path.parent / f"{path.stem}.toml"
            if path.is_file() and beside.is_file() and not code:
                return cls.of(str(beside), contract, path, kernel, flags)
            raise BadInput(
                f"{text} is not a .toml file, file.py:function or module:function; a .cu, .ptx or "
                f"cubin goes under the key code of a TOML file that states its launch, as {beside}"
            )
        elif not contract or code or kernel:
            raise BadInput("a function goes with --contract, and without --code or --kernel")
        else:
            flags.require_unused(text)
        return cls(text, contract, code, kernel, flags)

    @property
    def origin(self) -> str:
        """The file or function as text that is the same however its path was spelled."""
        home, _, name = self.text.rpartition(":")
        if _is_toml(self.text):
            return os.path.realpath(self.text)
        return f"{os.path.realpath(home)}:{name}" if home.endswith(".py") else self.text

    def plan(self) -> Plan:
        if self.contract:
            return Plan(load_function(self.text, Path()), self.contract)
        return read_plan(Path(self.text), code=self.code, kernel=self.kernel, flags=self.flags)


def _is_toml(text: str) -> bool:
    return Path(text).suffix.lower() == ".toml"


class KernelIdentity(NamedTuple):
    """Words that name a kernel and its build. `key` is the same however they were spelled."""

    shown: list[str]
    key: list[str]


def identity_of(code: KernelSource | None) -> KernelIdentity:
    if not code:
        return KernelIdentity([], [])
    path, name, flags = code
    if fatbin := Fatbin.of(path):
        contents = fatbin.cubin(name or None, flags.arch and flags.target)
    else:
        contents = compiled(path, flags) if is_source(path) else read_file(path)
    with suppress(EncodingError):  # Text has no names, and a wrong one is for the launch to refuse.
        symbols = kernel_names(contents)
        name = readable(symbols)[choose(symbols, name or None, "kernel")]
    options = [
        *(f"-I{each.resolve()}" for each in flags.include),
        *(f"-D{m}" for m in flags.define),
    ]
    shown = [str(path), name, flags.arch or "", *options]
    key = [str(path.resolve()), name, flags.target, *options]
    return KernelIdentity([*filter(None, shown)], key)

"""Compiling functions, keeping their machine code on disk, and loading it into this process."""

import ctypes
import hashlib
import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from conformance.caching import private_cache_folder
from conformance.emulator.native.function import Function, writing
from conformance.emulator.native.scalars import Int, operand
from reference_kernels.model import subnormals
from reports.files import write_whole

_SOURCES = Path(__file__).parent.parent
_FROM_PYTHON = ("PyObject_CallMethod", "PyObject_IsTrue", "Py_DecRef")
_DIGEST_BYTES = 32


class Library:
    """Every function that is loaded, by its symbol. None is ever unloaded."""

    def __init__(self) -> None:
        self._addresses: dict[str, int] = {}
        self._lock = threading.RLock()

    def link(self, symbol: str, arity: int, write: Callable[..., Any]) -> int:
        """The function's address. `write` emits its body, and is not called if that is cached."""
        with self._lock:
            if not self._is_loaded(symbol):
                function = Function(symbol, arity)
                with writing(function):
                    result = write(*map(Int, function.parameters))
                    function.leave(operand(0 if result is None else result))
                code = self._compiled(function.finished())
                self._save(symbol, sorted(function.callees), code)
                self._load(symbol, code)
            return self._addresses[symbol]

    @cached_property
    def _cpu(self) -> tuple[str, str]:
        """Its name and its features."""
        if os.environ.get("SASSGATE_CPU") == "generic":
            return "", ""
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()

    @cached_property
    def _target(self) -> Any:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        return target.create_target_machine(*self._cpu, opt=1, jit=True)

    @cached_property
    def _engine(self) -> Any:
        for name in _FROM_PYTHON:
            llvm.add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
        return llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._target)

    def _compiled(self, text: str) -> bytes:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.triple, module.data_layout = self._target.triple, str(self._target.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        for _ in range(2):
            passes.add_simplify_cfg_pass()
            passes.add_instruction_combine_pass()
        passes.run(module, llvm.create_pass_builder(self._target, llvm.PipelineTuningOptions(1)))
        return bytes(self._target.emit_object(module))

    def _load(self, symbol: str, code: bytes) -> None:
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._addresses[symbol] = self._engine.get_function_address(symbol)

    # The cache. An entry is a digest, a line that names the function's callees, and its code.

    @cached_property
    def _folder(self) -> Path | None:
        """Named by all that the code depends on."""
        facts = hashlib.sha256(
            repr((llvm.llvm_version_info, self._target.triple, self._cpu)).encode()
        )
        for source in (*sorted(_SOURCES.rglob("*.py")), Path(subnormals.__file__)):
            facts.update(source.read_bytes())
        return private_cache_folder(f"emulator-{facts.hexdigest()[:24]}")

    def _entry(self, symbol: str) -> Path | None:
        return self._folder and self._folder / hashlib.sha256(symbol.encode()).hexdigest()

    def _save(self, symbol: str, callees: list[str], code: bytes) -> None:
        if entry := self._entry(symbol):
            contents = json.dumps(callees).encode() + b"\n" + code
            with suppress(OSError):  # Without a cache it is only slower.
                write_whole(entry, _digest(symbol, contents) + contents)

    def _is_loaded(self, symbol: str) -> bool:
        """Loads it from the cache if it can. LLVM would abort on a damaged or a missing part."""
        if symbol not in self._addresses and (entry := self._entry(symbol)):
            with suppress(OSError):
                saved = entry.read_bytes()
                contents = saved[_DIGEST_BYTES:]
                if saved[:_DIGEST_BYTES] == _digest(symbol, contents):
                    callees, _, code = contents.partition(b"\n")
                    if all(map(self._is_loaded, json.loads(callees))):
                        self._load(symbol, code)
        return symbol in self._addresses


def _digest(symbol: str, contents: bytes) -> bytes:
    return hashlib.sha256(symbol.encode() + contents).digest()


LIBRARY = Library()

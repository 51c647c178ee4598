"""The four places at which Triton has to act otherwise, and offers a driver no say."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler import ASTSource
from triton.runtime import Autotuner, JITFunction

from conformance.ops.triton.arguments import ArrayAsTensor
from conformance.ops.triton.autotuning import run_autotuned

Method = Callable[..., Any]
_INLINE_ASM = re.compile(r"(?s)// begin inline asm.*?// end inline asm")
_LOCATIONS = re.compile(r"(?m)(?:^[ \t]*\.loc\s.*\n)+")


def with_true_lines(ptx: str) -> str:
    """LLVM counts up the line of Python for each line of inline assembly, such as a load's.

    Only the first location in each is kept, which changes no code.
    """

    def first_only(block: re.Match[str]) -> str:
        first = _LOCATIONS.search(block[0])
        end = first.end() if first else 0
        return block[0][:end] + _LOCATIONS.sub("", block[0][end:])

    return _INLINE_ASM.sub(first_only, ptx)


def _making_true_lines(make_ptx: Method) -> Method:
    return lambda *arguments: with_true_lines(make_ptx(*arguments))


def _hashing_the_path(source_hash: Method) -> Method:
    """Our builds get their own places in Triton's cache, which does not tell two files apart."""

    def own_hash(source: Any) -> str:
        path = source.fn.fn.__code__.co_filename
        return hashlib.sha256(ascii(("sassgate", source_hash(source), path)).encode()).hexdigest()

    return own_hash


def _taking_arrays(run: Method) -> Method:
    """So that NumPy's arrays, those of `empty` among them, do as tensors."""

    def wrapped(value: Any) -> Any:
        if type(value) is tuple:
            return (*map(wrapped, value),)
        return ArrayAsTensor(value) if isinstance(value, np.ndarray) else value

    def own_run(function: Any, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return run(function, *wrapped(args), **{k: wrapped(v) for k, v in kwargs.items()})

    return own_run


@contextmanager
def patched() -> Iterator[None]:
    with (
        patch.object(CUDABackend, "make_ptx", _making_true_lines(CUDABackend.make_ptx)),
        patch.object(ASTSource, "hash", _hashing_the_path(ASTSource.hash)),
        patch.object(JITFunction, "run", _taking_arrays(JITFunction.run)),
        patch.object(Autotuner, "run", run_autotuned),
    ):
        yield

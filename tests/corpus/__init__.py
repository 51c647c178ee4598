"""CUDA kernels with answers in NumPy, which owe nothing to the emulator that they judge.

Each kernel of `<theme>.cu` has a function of its name in `<theme>.py`. That function takes `launch`
and a random generator, runs the kernel and asserts the result.
"""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

THEMES = ("integers", "floats", "halves", "memory", "atomics", "warps", "tensor")
THEMES += ("algorithms", "libraries", "runtime", "cccl")


@dataclass(frozen=True)
class Case:
    source: Path
    answer: Callable

    def check(self, launch):
        """`launch(*args, grid=, block=, shared_bytes=0)` runs the kernel on arrays, in place."""
        rng = np.random.default_rng(zlib.crc32(self.answer.__name__.encode()))
        with np.errstate(all="ignore"):
            self.answer(launch, rng)


def _cases():
    for theme in THEMES:
        source = Path(__file__).with_name(f"{theme}.cu")
        answers = import_module(f".{theme}", __name__)
        for name in re.findall(r"^KERNEL (\w+)", source.read_text(), re.MULTILINE):
            yield name, Case(source, getattr(answers, name))


_NAMED = [*_cases()]
CASES = dict(_NAMED)
assert len(CASES) == len(_NAMED), "two kernels of the corpus have one name"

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

SOURCES = sorted(Path(__file__).parent.glob("*.cu"))
_KERNEL = re.compile(r"^KERNEL (?:__\w+\(.*?\) )*(\w+)", re.MULTILINE)


@dataclass(frozen=True)
class CorpusCase:
    source: Path
    answer: Callable

    @property
    def name(self):
        return self.answer.__name__

    @property
    def seed(self):
        return zlib.crc32(self.name.encode())

    def runs_on(self, arch):
        facts = vars(self.answer)
        return facts.get("first_sm", 0) <= arch.sm <= facts.get("last_sm", arch.sm)

    def check(self, launch):
        """`launch(*args, grid=, block=, shared_bytes=0, cluster=None)` runs it, in place."""
        with np.errstate(all="ignore"):
            self.answer(launch, np.random.default_rng(self.seed))

    def failure_on(self, launch):
        """Why the answer refuses what `launch` gives, or None if it does not."""
        try:
            self.check(launch)
        except AssertionError as error:
            return str(error) or "the result is wrong"
        return None


def target_of(arch):
    """The build that has all of an architecture's instructions, such as `sm_90a`."""
    return arch.name + arch.builds[:1]


def _cases():
    for source in SOURCES:
        answers = import_module(f".{source.stem}", __name__)
        for name in _KERNEL.findall(source.read_text()):
            yield name, CorpusCase(source, getattr(answers, name))


_NAMED = [*_cases()]
CASES = dict(_NAMED)
assert len(CASES) == len(_NAMED), "two kernels of the corpus have one name"

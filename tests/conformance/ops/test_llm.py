"""The kernels of tests/llm, and their planted bugs. `python -m tests.llm` runs them in full.

Here each kernel gets one round of the kinds of data at one size, since a new size may cost a
compilation. The architectures and the bugs are sampled.
"""

import random

import pytest

from conformance import KernelFault, WrongAnswer, emulate_triton
from conformance.judge.drawing import any_seed
from conformance.ops import shrinking
from conformance.ops.data import KINDS
from conformance.suite.harness.matrix import sampled
from encoder.arch import ARCHS
from tests.llm import cases, with_bug
from tests.llm.bugs import BUGS

pytest.importorskip("torch")
pytest.importorskip("triton")


NARROWING = ("attention", "weight_gradient")


def targets_of(name):
    return sampled([*ARCHS], 1, name)


@pytest.mark.parametrize(("name", "arch"), [(n, arch) for n in cases() for arch in targets_of(n)])
def test_a_right_kernel_passes_with_nothing_to_warn_of(name, arch):
    case = cases()[name]
    with emulate_triton(arch):
        verdict = case.verify(sizes=case.usual, examples=len(KINDS), strict=True)
    assert verdict.launches >= len(KINDS)
    assert not verdict.unreached
    assert bool(verdict.allowed_for) == name.startswith(NARROWING)


def test_every_bug_can_be_planted(tmp_path):
    assert len({with_bug(each, tmp_path).run for each in BUGS.values()}) == len(BUGS) >= 30


@pytest.mark.parametrize("turn", range(4))
def test_a_planted_bug_is_found(turn, tmp_path, monkeypatch):
    monkeypatch.setattr(shrinking, "SHRINK_SECONDS", 0)
    name = random.Random(any_seed(None)).sample(sorted(BUGS), turn + 1)[turn]
    print(name)
    with pytest.raises((KernelFault, WrongAnswer)):
        with_bug(BUGS[name], tmp_path).verify()

"""A user's own subclass of Contract: its data is drawn, and its failures are saved."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strategies
from conformance import BadInput, WrongAnswer, load_kernel, verify
from conformance.judge.cases import Case
from conformance.judge.replaying import replay_file
from reference_kernels.model.contract import Buffer, Contract, Expectation, Scalar
from strategies.data import make_arguments
from tests.support.nvcc import cubin_of


class Lookup(Contract):
    """It is no dataclass, and has no family."""

    arguments = (
        Buffer("out", ("float32",), 1, 8, 8, 4, "overwritten"),
        Buffer("table", ("float32",), 1, 5, 5, 4),
        Buffer("ids", ("int32",), 1, 8, 8, 4, values=range(5)),
        Scalar("bias", "int32"),
    )

    def __init__(self, extra=0, kind=Expectation):
        self.extra, self.kind = extra, kind

    def expect(self, out, table, ids, bias):
        value = table[0, ids].astype(float) + bias + self.extra
        return {"out": self.kind(value, np.abs(value) * 2.0**-24)}


def kernel_for(contract):
    args = [each.name for each in contract.arguments]
    code = cubin_of("arguments.cu")
    return load_kernel(code, "lookup", grid=1, block=8, args=args, contract=contract)


def failure_of(contract):
    with pytest.raises(WrongAnswer) as raised:
        verify(kernel_for(contract), *make_arguments(contract, "normal"))
    return raised.value


@given(st.data())
def test_integer_inputs_are_drawn(data):
    arguments = data.draw(strategies.arguments(Lookup()))
    assert (arguments[2].dtype, arguments[3].dtype) == (np.int32, np.int32)
    assert verify(kernel_for(Lookup()), *arguments).worst <= 1


def test_its_failure_replays_without_its_code(tmp_path):
    failure = failure_of(Lookup(extra=1))
    path = failure.case.save(tmp_path)
    assert str(replay_file(path).failure) == str(failure)
    assert Case.load(Case.load(path).save(tmp_path / "again")).failure == str(failure)


def test_bf16_arguments_keep_their_type(tmp_path):
    class Halves(Contract):
        arguments = (
            Buffer("out", ("bfloat16",), 1, 8, 8, 2, "overwritten"),
            Buffer("source", ("bfloat16",), 1, 8, 8, 2),
        )

        def expect(self, out, source):
            return {"out": Expectation(-source.astype(float))}

    code, args = cubin_of("arguments.cu"), ["out", "source"]
    kernel = load_kernel(code, "copy_halves", grid=1, block=8, args=args, contract=Halves())
    with pytest.raises(WrongAnswer) as raised:
        verify(kernel, *make_arguments(Halves(), "normal"))
    assert str(replay_file(raised.value.case.save(tmp_path)).failure) == str(raised.value)


def test_a_comparison_of_its_own_cannot_be_saved():
    class Loose(Expectation):
        pass

    with pytest.raises(BadInput, match="Lookup compares by a Loose of its own"):
        failure_of(Lookup(1, Loose)).case.save(Path())

"""A launch is refused before anything is written, and a wrong answer never passes."""

from dataclasses import replace

import numpy as np
import pytest

import reference_kernels as rk
from conformance import KernelFault, WrongAnswer, run, verify
from encoder import assemble, disassemble
from strategies.data import KINDS, make_arguments


def half(*shape):
    return np.ones(shape, np.float16)


def edited(kernel, old, new):
    text = disassemble(kernel.image)
    assert old in text
    return replace(kernel, image=assemble(text.replace(old, new)))


@pytest.mark.parametrize(
    ("left", "complaint"),
    [
        (np.ones((32, 64), np.float32), "dtype float16, and has float32"),
        (half(32, 64).astype(">f2"), "dtype float16, and has >f2"),
        (half(31, 64), "32 rows of 64"),
        (half(33, 64), "32 rows of 64"),
        (half(64, 32), r"has shape \(64, 32\)"),
        (half(64, 32).T, "with strides"),
        (half(32, 72)[:, :64], "with strides"),
        (half(2052)[4:], "aligned to 16 bytes"),
        ([1.0], "must be a NumPy array"),
    ],
)
def test_a_bad_array_is_refused(left, complaint):
    output = np.zeros((32, 32), np.float32)
    with pytest.raises(ValueError, match=f"^left .*{complaint}"):
        run(rk.build_matmul(32, 32, 64), output, left, half(32, 64))
    assert not output.any()


def test_overlap_count_writability_and_device():
    kernel, rows = rk.build_softmax(rows=2), np.zeros((3, 256), np.float32)
    with pytest.raises(ValueError, match="output and scores overlap"):
        run(kernel, rows[:2], rows[1:])
    with pytest.raises(ValueError, match=r"\(output, scores, log2_e\)"):
        run(kernel, rows[:2])
    with pytest.raises(ValueError, match="output is read-only"):
        run(kernel, np.frombuffer(bytes(2048), np.float32), rows[1:])
    with pytest.raises(ValueError, match="device must be one of"):
        run(kernel, rows[:2].copy(), rows[1:], device="cpu")


@pytest.mark.parametrize("bad", [-1, 4, -100, 2**24 + 1, -(2**31)])
def test_a_bad_id_is_refused_by_position(bad):
    destination, ids = np.zeros((4, 8), np.float32), np.array([2, bad, 4, 0], np.int32)
    with pytest.raises(rk.Refused, match="position 1") as refusal:
        run(rk.build_scatter(4, 8, 4), destination, np.ones((4, 8), np.float32), ids)
    assert refusal.value.code == "ALPHA-SM86-IDXSCAT-003"
    assert not destination.any()


def test_a_head_can_be_a_column_view():
    tokens = np.random.default_rng(0).integers(-3, 4, (32, 64)).astype(np.float16)
    head, wide = tokens[:, 32:], np.full((32, 40), 7, np.float32)
    run(rk.build_matmul(32, 32, 32, strides=(64, 64, 40)), wide[:, 8:], head, head)
    assert (wide[:, 8:] == head @ head.T).all()
    assert (wide[:, :8] == 7).all()


def test_groups_cannot_step_across_column_views():
    kernel = rk.build_matmul(32, 32, 32, groups=2, strides=(64, 64, 32))
    with pytest.raises(ValueError, match="left must be 64 rows"):
        run(kernel, np.zeros((2, 32, 32), np.float32), half(32, 64), half(32, 64))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("old", "new"), [("STG.E [R10], R4", "STG.E [R10], RZ"), ("STG.E [R10], R4", "NOP")]
)
def test_a_softmax_that_writes_zeros_or_nothing_fails(kind, old, new):
    kernel = edited(rk.build_softmax(rows=2), old, new)
    with pytest.raises(WrongAnswer, match="never written" if new == "NOP" else "is 0.0"):
        verify(kernel, *make_arguments(kernel.contract, kind))


def test_a_write_to_padding_or_to_an_input_fails():
    kernel = rk.build_matmul(32, 32, 32, strides=(32, 32, 64))
    arguments = make_arguments(kernel.contract, "normal")
    spilling = edited(kernel, "STG.E.64 [R4], R16", "STG.E.64 [R4], R16\nSTG.E.64 [R4+0x80], R16")
    with pytest.raises(WrongAnswer, match=r"changed the padding output\[0, 32\]"):
        verify(spilling, *arguments)
    with pytest.raises(KernelFault, match="read-only"):
        verify(
            edited(rk.build_softmax(rows=1), "c[0x0][0x160]", "c[0x0][0x168]"),
            *np.zeros((2, 256), np.float32),
        )


def test_integers_must_be_exact_where_other_data_has_a_bound():
    contract = rk.build_matmul(32, 32, 64).contract
    assert not contract.expect(*make_arguments(contract, "large integers"))["output"].bound.any()
    assert contract.expect(*make_arguments(contract, "normal"))["output"].bound.all()


@pytest.mark.parametrize("family", ["backward", "scatter"])
@pytest.mark.parametrize("kind", KINDS)
def test_generated_data_never_escapes_through_an_infinite_bound(family, kind):
    kernel = (
        rk.build_softmax("backward", rows=4) if family == "backward" else rk.build_scatter(24, 8, 1)
    )
    (expected,) = kernel.contract.expect(*make_arguments(kernel.contract, kind)).values()
    assert np.isfinite(expected.bound).all()

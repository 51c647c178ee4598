"""What `verify_op` draws, what it takes for a failure, and what it says of one."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import strategies as st

import conformance
from conformance import BadInput, KernelFault, WrongAnswer, verify_op
from tests.conformance.gpu.test_gpu_device import script
from tests.support.nvcc import cubin_of

X, N = {"x": "float32[n]"}, {"n": range(1, 3000)}


def same(x, **_):
    return x


def drawn(inputs, sizes, **options):
    seen = []

    def run(**values):
        seen.append(values)
        return np.ones(1, np.float32)

    verify_op(run, lambda **_: np.ones(1), inputs, sizes, outputs="float32", **options)
    return seen


def test_sizes_go_to_the_edges_and_data_to_all_scales():
    arrays = [each["x"] for each in drawn(X, N)]
    assert {1, 3, 4, 5, 31, 32, 33, 127, 129, 1023, 1024, 1025, 2999} <= {*map(len, arrays)}
    largest = [abs(each).max() for each in arrays if each.any()]
    assert min(largest) < 1e-5 < 500 < max(largest)
    stepped = drawn(X, {"n": range(24, 1000, 24)}) + drawn(X, {"n": st.sampled_from([48, 72])})
    assert {len(each["x"]) % 24 for each in stepped} == {0}


def test_each_kind_of_input():
    inputs = {
        "ids": "int32[n] < 2 * n",
        "share": "0 < float16[n, 2] <= 1",
        "variance": "bfloat16[ceil_div(n, 4)] > 0",
        "codes": "int8[n] >= -8, < 8",
        "mask": "bool[n]",
        "narrow": "float8_e4m3fn[n]",
        "scale": "1e-3 <= float32 <= 2",
        "count": "n + 1",
        "mode": "mean",
        "steps": range(3, 5),
        "causal": st.booleans(),
        "order": lambda n, rng: rng.permutation(n),
        "bias": None,
    }
    for each in (seen := drawn(inputs, {"n": range(1, 40)})):
        n = len(each["ids"])
        assert 0 <= each["ids"].min() <= each["ids"].max() < 2 * n
        assert 0 < each["share"].min() <= each["share"].max() <= 1
        assert (each["variance"].shape, each["variance"].min() > 0) == ((-(-n // 4),), True)
        assert -8 <= each["codes"].min() <= each["codes"].max() < 8
        assert np.isfinite(each["narrow"].astype(float)).all()
        assert 1e-3 <= each["scale"] <= 2
        assert (each["count"], each["mode"], each["bias"]) == (n + 1, "mean", None)
        assert sorted(each["order"]) == [*range(n)]
    assert len({(each["steps"], each["causal"]) for each in seen}) == 4


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"inputs": {"x": "flaot32[n]"}}, "did you mean float32"),
        ({"inputs": {"x": "flaot32"}}, "is not a type with a shape"),
        ({"inputs": {"x": "float32[m]"}}, "the input x: 'm' is unknown"),
        ({"inputs": {"x": "float32[n"}}, "is not a type with a shape"),
        ({"inputs": {"x": "float32[n] in (0, 1)"}}, "is not a type with a shape"),
        ({"inputs": {"x": "1 < float32[n] < 0"}}, "nothing lies in its range"),
        ({"inputs": {"x": "uint8[n] < 0"}}, "there is no uint8"),
        ({"inputs": {"x": "float32[n, n, n]"}}, "over 67108864 elements"),
        ({"inputs": {"x": lambda y: y}}, "neither a size nor rng"),
        ({"inputs": {"x": [np.ones(1)]}}, "make each an input"),
        ({"inputs": ["float32[n]"]}, "inputs must be a dict"),
        ({"sizes": {"n": range(0)}}, "no value to take"),
        ({"sizes": {"n": 2.5}}, "must be an integer"),
        ({"examples": 0}, "examples must be 1 or more"),
        ({"arrays": "jax"}, "arrays must be one of"),
        ({"outputs": ["float32", "float32"]}, "outputs names 2 types"),
        ({"run": lambda x: None}, "run must return an array .* not NoneType"),
    ],
)
def test_bad_input_names_its_cause(changes, cause):
    with pytest.raises(BadInput, match=cause):
        verify_op(**{"run": same, "reference": same, "inputs": X, "sizes": N} | changes)


def drops_a_tail(x, gain):
    y = x * np.float32(gain)
    y[len(x) // 37 * 37 or len(x) :] = 0
    return y if gain > 5 else x * np.float32(gain)


def scaled(x, gain):
    return x * gain


def test_a_failure_is_shrunk_and_its_last_line_reproduces_it():
    with pytest.raises(WrongAnswer) as first:
        verify_op(drops_a_tail, scaled, X | {"gain": st.integers(1, 100)}, N)
    message, _, line = str(first.value).partition("\nTo reproduce it: ")
    assert re.search(r"The worst, \[37\], is 0.0 and should be", message)
    assert re.search(r"At n=38, on normal data \(seed=\d+\)", message)
    assert "gain: 6" in message
    assert np.flatnonzero(first.value.wrong).tolist() == [37]
    with pytest.raises(WrongAnswer) as again:
        eval(line, {"conformance": conformance} | globals())
    assert str(again.value) == str(first.value)


def all_but_the_last(allocate):
    def run(x):
        y = allocate(x)
        y[: max(len(x) - 1, 1)] = x[: max(len(x) - 1, 1)]
        return y

    return run


def negates_in_place(x):
    x *= -1
    return -x


def changes_more_than_it_returns(x):
    x[:] = 1
    return x[:1]


@pytest.mark.parametrize(
    ("run", "reference", "cause"),
    [
        (all_but_the_last(lambda x: conformance.empty(len(x))), same, r"never written.*\[1\]"),
        (all_but_the_last(lambda x: np.empty_like(x)), same, "never written"),
        (all_but_the_last(lambda x: np.empty(len(x), "f4")), same, "never written"),
        (negates_in_place, same, "the input x were changed"),
        (changes_more_than_it_returns, lambda x: np.ones(1), r"1 of 2 .* were changed"),
        (lambda x: x[None], same, r"shape \(1, 1\), and the reference's has \(1,\)"),
        (lambda x: x[0], lambda x: x.sum(), r"1 of 1 .* The worst, \[\], is"),
        (lambda x: (x, x), same, "returns 2 arrays, and the reference 1"),
        (lambda x: x.astype("f2"), same, "has the type float16, and not float32"),
        (lambda x: x.astype("f8"), same, "has the type float64"),
        (lambda x: x.astype("i4"), same, "has the type int32"),
        (same, lambda x: x.astype("f2"), "has the type float32, and not float16"),
    ],
)
def test_what_else_is_a_wrong_answer(run, reference, cause):
    with pytest.raises(WrongAnswer, match=cause):
        verify_op(run, reference, X, N)
    assert np.empty.__module__ == "numpy"
    assert not hasattr(np.empty, "__wrapped__")


def test_torch_allocations_are_undefined_too():
    torch = pytest.importorskip("torch")
    for allocate in (lambda x: torch.empty_like(x), lambda x: x.new_empty(len(x))):
        with pytest.raises(WrongAnswer, match="never written"):
            verify_op(all_but_the_last(allocate), same, {"x": "bfloat16[n]"}, N, arrays="torch")
    assert "new_empty" not in vars(torch.Tensor)


def copy(out, source, name="shift"):
    args = {"out": out, "source": source}
    conformance.launch(cubin_of("arguments.cu"), name, grid=1, block=len(out), args=args)
    return out


def test_launches_are_counted_and_their_faults_are_never_lost(capsys):
    def twice(x):
        return copy(conformance.empty(len(x)), copy(conformance.empty(len(x)), x))

    sizes = {"n": range(1, 100)}
    verdict = verify_op(twice, same, X, sizes, examples=10)
    assert (verdict.passed, verdict.launches, verdict.unreached) == (10, 20, [])
    assert not capsys.readouterr().out
    assert "launched no kernel" in str(verify_op(same, same, X, sizes))

    def falls_back(x):
        with suppress(KernelFault):
            copy(conformance.empty(len(x)), conformance.empty(len(x)) if len(x) > 40 else x)
        return x

    with pytest.raises(KernelFault, match=r"(?s)^undefined: .*At n=41,"):
        verify_op(falls_back, same, X, sizes)
    with pytest.raises(ZeroDivisionError, match="at n=99"):
        verify_op(lambda x: x + 1 // (len(x) - 99) * 0, same, X, sizes)


def test_lines_that_no_example_reached_are_printed(capsys):
    def run(x):
        out = np.zeros(8, np.float32)
        conformance.launch(cubin_of("arguments.cu"), "branches", grid=1, block=1, args=[out, 5])
        return out

    verdict = verify_op(run, lambda x: np.eye(8)[3] * 5, X, N, examples=2)
    first, second = (line for _, line in verdict.unreached)
    assert f"no example reached arguments.cu:{first},{second}" in capsys.readouterr().out


def test_the_schedule_is_drawn():
    """Each block takes a ticket, and the op expects them in order."""
    text = """
        S2R R0, SR_CTAID.X; MOV R1, 0x1; MOV R2, c[0x0][0x160]; MOV R3, c[0x0][0x164]
        MOV R5, 0x4; ULDC.64 UR4, c[0x0][0x118]
        ATOMG.E.ADD.STRONG.GPU PT, R4, [R2.64], R1
        IMAD.WIDE R6, R0, R5, c[0x0][0x168]
        STG.E [R6.64], R4; EXIT
    """.replace(";", "\n")

    def run():
        args = [np.zeros(1, np.int32), tickets := conformance.empty(8, "int32")]
        conformance.launch(text, grid=8, block=1, args=args, checks=False)
        return tickets

    assert verify_op(run, lambda: np.arange(8), {}, examples=1).passed
    with pytest.raises(WrongAnswer, match=r"schedule=\d+"):
        verify_op(run, lambda: np.arange(8), {})


def test_on_a_gpu_the_launches_go_there(stand_in, tmp_path):
    stand_in(gpus=["sm_86"], log=str(log := tmp_path / "calls"))
    (tmp_path / "k.cubin").write_bytes(cubin_of("arguments.cu"))
    assert (
        script("""
        from conformance import WrongAnswer, empty, launch, verify_op
        def copy(x, missing=0):
            launch("k.cubin", "shift", grid=1, block=len(x) - missing, args=[y := empty(len(x)), x])
            return y
        def check(run):
            inputs, sizes = {"x": "float32[n]"}, {"n": range(2, 50)}
            return verify_op(run, lambda x: x, inputs, sizes, examples=4, device="gpu")
        with pytest.raises(WrongAnswer, match="1 of 2 elements of the output were never written"):
            check(lambda x: copy(x, 1))
        print(check(copy).launches)
    """)
        == 4
    )
    assert log.read_text().count("cuLaunchKernel") == 5

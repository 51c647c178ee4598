"""Anyone's kernel against the contracts: right methods pass, and near misses do not."""

from dataclasses import replace
from functools import partial
from itertools import islice, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference_kernels as rk
from conformance import (
    BadInput,
    KernelFault,
    WrongAnswer,
    load_kernel,
    run,
    verify,
    verify_all,
)
from conformance.judge import searching, verification
from conformance.judge.searching import NothingTested
from conformance.suite.harness.matrix import sampled
from strategies import problems
from strategies.data import KINDS, make_arguments
from strategies.recipes import recipes
from tests import planted
from tests.support.nvcc import cubin_of


def compiled(name, problem, grid, block, *args):
    code = cubin_of("methods.cu")
    return load_kernel(code, name, grid=grid, block=block, args=args, contract=problem.contract)


def dot(p):
    args = "left", p.left_stride, "right", p.right_stride, "output", p.output_stride
    return compiled(f"dot_{p.dtype}", p, (p.m, p.groups), p.n, p.m, p.n, p.k, *args)


def tensor(p):
    return compiled("tensor", p, (p.m // 16, p.n // 16), 32, "left", "right", "output", p.n, p.k)


def half_sum(p):
    return compiled("half_sum", p, p.m, p.n, "left", "right", "output", p.n, p.k)


def online(p):
    return compiled("online", p, 1, p.rows, "output", "scores", p.width, p.values.get("period", 0))


def from_zero(p):
    return compiled("from_zero", p, p.rows, p.width, "output", "scores", p.width)


def backward(p):
    return compiled("backward", p, p.rows, p.width, "adjoints", "probabilities", p.width, "output")


def in_order(p):
    return compiled("in_order", p, 1, p.width, "ids", "source", "destination", p.rows)


def update(name):
    args = "rate", "decay", "gradient", "momentum", "parameters"
    return lambda p: compiled(name, p, -(-p.elements // 64), 64, p.elements, *args)


PADDED = {"m": 5, "n": 7, "k": 9, "groups": 2, "left_padding": 1, "output_padding": 3}
RIGHT = {
    "float32": (dot, rk.Problem("matmul", **PADDED, dtype="float32")),
    "float16": (dot, rk.Problem("matmul", **PADDED, right_padding=2)),
    "bfloat16": (dot, rk.Problem("matmul", **PADDED, dtype="bfloat16")),
    "wmma": (tensor, rk.Problem("matmul", m=32, n=16, k=48)),
    "online": (online, rk.Problem("softmax", rows=32, width=11)),
    "causal": (online, rk.Problem("softmax-causal", rows=32, width=9)),
    "backward": (backward, rk.Problem("softmax-backward", rows=9, width=13)),
    "scatter": (in_order, rk.Problem("scatter", rows=6, width=40, destination_rows=9)),
    "fused": (update("fused"), rk.Problem("update", elements=1000)),
    "unfused": (update("unfused"), rk.Problem("update", elements=100, may_fuse=False)),
}


@pytest.mark.parametrize("method", RIGHT)
def test_a_right_method_passes_on_every_kind_of_data(method):
    build, problem = RIGHT[method]
    kernel = build(problem)
    for seed, kind in enumerate(KINDS):
        specials = [(7 * at, at) for at in range(9)] if kind == "special" else []
        verify(kernel, *make_arguments(problem.contract, kind, seed, planted=specials))


@pytest.mark.parametrize(
    ("build", "tried", "least"),
    [
        (half_sum, problems("matmul", m=2, n=2, k=range(1, 9)), "m=2, n=2, k=1,"),
        (from_zero, problems("softmax", width=range(1, 9)), r"rows=\d, width=1\)"),
        (update("fused"), problems("update", elements=64, may_fuse=False), "may_fuse=False"),
        (update("single_rate"), problems("update", elements=range(1, 99)), "elements=1,"),
    ],
    ids=["half sums", "maximum from zero", "fused", "rate in float"],
)
def test_a_near_miss_fails_and_is_shrunk(build, tried, least):
    with pytest.raises(WrongAnswer, match=least) as raised:
        verify_all(build, tried, examples=60, seed=0)
    with pytest.raises(WrongAnswer):
        verify(raised.value.case.kernel, *raised.value.case.arguments)


@pytest.mark.parametrize(("method", "kind"), [("scatter", "subnormal"), ("fused", "normal")])
def test_the_reference_kernels_own_contract_is_stricter(method, kind):
    build, problem = RIGHT[method]
    strict = replace(problem.contract, any_method=False)
    with pytest.raises(WrongAnswer):
        verify(replace(build(problem), contract=strict), *make_arguments(strict, kind, 2))


def test_a_builder_may_decline_but_not_everything():
    tried = problems("matmul", m=[32, 33], n=32, k=32)
    found = verify_all(lambda p: rk.build_matmul(p.m, p.n, p.k), tried, examples=4, seed=0)
    assert (found.passed, found.declined > 0) == (4, True)
    with pytest.raises(NothingTested, match="multiple of 32"):
        verify_all(lambda p: rk.build_matmul(p.m, p.n, 1), tried, examples=4)
    with pytest.raises(NothingTested):
        verify_all(lambda p: None, tried, examples=4)
    with pytest.raises(ValueError, match="must be an integer"):
        verify_all(lambda p: rk.build_matmul(p.m / 1, p.n, p.k), tried, examples=4)


def test_a_kernel_cannot_bring_a_contract_of_its_own():
    with pytest.raises(WrongAnswer, match="elements=4,"):
        verify_all(lambda p: rk.build_gradient_update(3), problems("update", elements=4), seed=0)


def test_a_seed_gives_the_same_examples():
    def seen(seed):
        sizes = []

        def build(problem):
            sizes.append(problem.elements)
            return rk.build_gradient_update(problem.elements)

        verify_all(build, problems("update"), examples=6, seed=seed)
        return sizes

    assert seen(1) == seen(1) != seen(2)


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["output", "score", 4], "did you mean scores"),
        (["output", 0, 4], "args lacks scores"),
        (["output", "output", 4], "output more than once"),
        (["output", 4, "scores"], "4 bytes, so it is no pointer"),
        (["output", "log2_e", 4], "log2_e is float32, and its parameter has 8 bytes"),
        (["output", "scores"], r"takes 3 arguments \(of 8, 8, 4 bytes\), and got 2"),
        (["output", np.zeros(4), 4], "name one of the contract's buffers"),
    ],
)
def test_args_that_do_not_fit(args, complaint):
    with pytest.raises(ValueError, match=complaint):
        compiled("from_zero", rk.Problem("softmax"), 1, 1, *args)


def test_the_contract_follows_its_arguments_to_their_parameters():
    problem = rk.Problem("softmax", width=2)
    output, scores = np.zeros((2, 4), np.float32)[:, :2]
    run(from_zero(problem), output, scores)
    assert output.tolist() == [0.5, 0.5]
    with pytest.raises(KernelFault, match=r"read-only.*scores"):
        run(compiled("from_zero", problem, 1, 2, "scores", "output", 2), output, scores)
    with pytest.raises(ValueError, match="does not take log2_e"):
        run(from_zero(problem), output, scores, 1.0)


@given(st.data())
def test_problems_stay_within_what_was_asked(data):
    tried = problems("matmul", m=range(24, 100, 8), n=[3, 5], k=st.just(7), left_padding=2)
    problem = data.draw(tried)
    assert (problem.m in range(24, 100, 8), problem.n in (3, 5)) == (True, True)
    assert problem.left_stride == problem.contract.arguments[1].stride == 9
    assert eval(repr(problem), vars(rk)).contract == problem.contract


@pytest.mark.parametrize(("rows", "width"), [(2, 4096), (1, 50257)])
@pytest.mark.parametrize("method", ["online", "folded", "logarithm", "in_place"])
def test_a_right_softmax_passes_on_data_whose_bounds_are_tight(method, rows, width):
    def build(p):
        return compiled(f"wide_{method}", p, p.rows, 1024, "output", "scores", p.width)

    assert verify_all(build, problems("softmax", rows=rows, width=width), examples=12).passed == 12


@pytest.mark.parametrize("kind", ["exact", "one-hot"])
@pytest.mark.parametrize("order", [np.arange, lambda n: np.arange(n)[::-1], np.random.permutation])
def test_a_tight_bound_holds_in_any_order_of_summation(kind, order):
    def total(terms, axis=-1):
        ordered = np.take(terms, order(terms.shape[axis]), axis)
        return np.take(np.cumsum(ordered, axis, np.float32), [-1], axis)

    def softmax(_, x, __):
        terms = np.exp(x - x.max(axis=1, keepdims=True))
        return terms / total(terms)

    methods = {
        rk.Problem("softmax", rows=2, width=50257): softmax,
        rk.Problem("softmax-backward", width=50257): lambda _, y, dy: y * (dy - total(y * dy)),
        rk.Problem("matmul", m=3, n=2, k=9000, dtype="float32"): (
            lambda _, a, b: total(a[:, None] * b)[..., 0]
        ),
        rk.Problem("scatter", rows=9000, width=3): lambda z, x, _: total(np.vstack([z, x]), 0),
    }
    for (problem, method), turn in product(methods.items(), range(4)):
        arguments = make_arguments(problem.contract, kind, turn)
        (expected,) = problem.contract.expect(*arguments).values()
        assert not expected.compare(arguments[0], method(*arguments)).wrong.any()
        assert expected.compare(arguments[0], method(*arguments) * np.float32(1.001)).wrong.any()


def test_only_a_read_of_unwritten_output_costs_more_launches(monkeypatch):
    launches = []
    monkeypatch.setattr(verification, "run", lambda *a, **o: launches.append(a) or run(*a, **o))
    problem = rk.Problem("softmax", width=5)
    kernel = compiled("wide_in_place", problem, 1, 32, "output", "scores", 5)
    verify(kernel, *make_arguments(problem.contract, "normal"))
    assert len(launches) == 1


@pytest.mark.parametrize(("contract", "bug"), sampled(planted.BUGS, 20, "planted bugs"), ids=str)
def test_a_planted_bug_is_found_at_small_and_at_llm_sizes(contract, bug, monkeypatch):
    monkeypatch.setattr(searching, "SHRINK_SECONDS", 0)
    assert planted.verified(contract, bug, "small").failure
    assert planted.verified(contract, bug, "LLM", examples=30).failure


@pytest.mark.parametrize("contract", planted.SIZES)
def test_the_kernel_without_its_bugs_passes(contract):
    assert planted.verified(contract, "NONE", "small", examples=40).passed == 40
    assert planted.verified(contract, "NONE", "LLM", examples=4).passed == 4


def test_one_size_among_hundreds_gets_every_example():
    def build(problem):
        return rk.build_gradient_update(77) if problem.elements == 77 else None

    found = verify_all(build, problems("update", elements=range(1, 301)), examples=15)
    assert (found.passed, [each.elements for each in found.tried]) == (15, [77])


def test_a_callers_error_is_never_counted_up_to_a_pass():
    def build(problem):
        if problem.elements > 1000:
            raise TypeError("too many")
        return rk.build_gradient_update(problem.elements)

    with pytest.raises(TypeError, match="too many"):
        verify_all(build, problems("update", elements=[*range(1, 4), 2000]), examples=9)


@pytest.mark.parametrize("width", [1024, 4096, 50257, 128256])
def test_the_default_examples_make_every_lane_and_warp_of_one_row_stand_out(width):
    contract = rk.Problem("softmax", width=width).contract
    hot = [each for each in islice(recipes(contract, KINDS, 0), 100) if each.kind == "one-hot"]
    columns = [int(each.arguments(contract)[1].argmax()) for each in hot]
    assert columns[:2] == [width - 1, 0]
    assert {each % 32 for each in columns} == {each // 32 % 32 for each in columns} == {*range(32)}


@pytest.mark.parametrize(
    ("contract", "bug", "sizes"),
    [
        ("scatter", "SKIPS_NAN", {"rows": 1, "width": 1, "destination_rows": 1}),
        ("scatter", "SKIPS_TINY_VALUES", {"rows": 64, "width": 1, "destination_rows": 1}),
        ("matmul", "FLUSHES_SUBNORMALS", {"dtype": "float32", "m": 1, "n": 1, "k": 1}),
        ("matmul", "SKIPS_ZEROS", {"dtype": "float32", "m": 1, "n": 1, "k": 64}),
    ],
)
def test_a_lone_result_hides_no_bug(contract, bug, sizes):
    with pytest.raises(WrongAnswer):
        verify_all(partial(planted.kernel_for, bug=bug), problems(contract, **sizes), examples=100)


def test_an_unknown_device_is_no_refusal_of_a_problem():
    with pytest.raises(BadInput, match="device must be one of") as raised:
        verify_all(lambda problem: None, problems("update"), device="cpu")
    assert not isinstance(raised.value, rk.Refused)


def test_a_builders_own_error_is_raised_as_it_is_with_its_problem():
    with pytest.raises(ValueError, match="invalid literal") as raised:
        verify_all(lambda problem: int("x"), problems("update", elements=3))
    assert type(raised.value) is ValueError
    assert raised.value.__notes__[0].startswith("at Problem('update', elements=3,")


def loaded_product(**options):
    product = rk.build_matmul(32, 32, 32)
    launch = {"grid": 1, "block": 128, "shared_bytes": 8192, "contract": product.contract}
    return load_kernel(product.image, args=["output", "left", "right"], **launch, **options)


def test_raw_words_read_their_parameters_at_the_given_offsets():
    kernel = loaded_product(offsets=[0x60, 0x68, 0x70])
    arguments = make_arguments(kernel.contract, "exact")
    assert verify(kernel, *arguments).controls == "kept"
    assert verify(kernel, *arguments, arch="sm_90").controls == "derived"
    with pytest.raises(KernelFault):
        verify(loaded_product(), *arguments)


@pytest.mark.parametrize(
    ("offsets", "cause"),
    [
        ([0x60, 0x68], "3 args and 2 offsets"),
        ([0x60, 0x6C, 0x78], "left has 8 bytes, so cannot be at 0x6c"),
        ([0x60, 0x60, 0x70], "left does not come after output"),
        ([0x60, "0x68", 0x70], "offsets must be an integer"),
    ],
)
def test_bad_offsets_are_refused(offsets, cause):
    with pytest.raises(ValueError, match=cause):
        loaded_product(offsets=offsets)

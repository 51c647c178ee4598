"""Our own speed. `make bench` runs these; they record, and never fail on a time."""

import random
from timeit import timeit

import numpy as np
import pytest

import conformance
import encoder
import reference_kernels as rk
from conformance.suite.corpus import CASES
from conformance.suite.corpus.pipeline import multiply
from encoder.instruction import _decode_operation
from encoder.text.operands import parse_operand
from strategies.data import make_arguments
from tests.support.nvcc import compiled_kernels, cubin_of


def distinct_instructions(count):
    rng, lines = random.Random(0), set()
    while len(lines) < count:
        d, a, b, c = (f"R{4 * rng.randrange(60)}" for _ in range(4))
        number = f"{4 * rng.randrange(2**20):#x}"
        text = rng.choice(
            [
                f"FFMA {d}, {a}, -{b}, {c}",
                f"IMAD {d}, {a}, {number}, {c}",
                f"@P1 IADD3 {d}, {a}, {b}, {c}",
                f"LDG.E.128 {d}, [{a}.64+{number}]",
                f"STS [{a}.X4+{number}], {b}",
                f"HMMA.16816.F32 {d}, {a}, {b}, {c}",
            ]
        )
        lines.add(f"[B0-----:R-:W-:Y:S{rng.randrange(16):02}] {text} ;")
    return "\n".join(sorted(lines, key=hash))


def per_second(benchmark, count):
    benchmark.extra_info["per second"] = round(count / benchmark.stats["median"])


def test_assemble_50000_distinct_instructions(benchmark):
    text = distinct_instructions(50_000)
    image = benchmark.pedantic(
        lambda: encoder.assemble(text), setup=parse_operand.cache_clear, rounds=5
    )
    assert len(image) == 16 * 50_000
    per_second(benchmark, 50_000)


def emulate(benchmark, kernel, rounds, **options):
    arguments = make_arguments(kernel.contract, "normal")
    execution = benchmark.pedantic(conformance.run, (kernel, *arguments), options, rounds=rounds)
    per_second(benchmark, execution.thread_instructions)
    expected = kernel.contract.expect(*arguments)["output"]
    assert not expected.compare(arguments[0], arguments[0]).wrong.any()


with_and_without_checks = pytest.mark.parametrize(
    "checks", [True, False], ids=["checked", "unchecked"]
)


@with_and_without_checks
@pytest.mark.parametrize("rows", [8, 1024, 10240])
def test_softmax(benchmark, rows, checks):
    emulate(benchmark, rk.build_softmax(rows=rows), rounds=50 if rows == 8 else 3, checks=checks)


@with_and_without_checks
def test_matmul_1024(benchmark, checks):
    emulate(benchmark, rk.build_matmul(1024, 1024, 1024), rounds=3, checks=checks)


@pytest.mark.parametrize("cluster", [1, 2])
def test_wgmma_1024_beside_mma(benchmark, cluster):
    """Each round of ours follows one of the peer, on the same numbers."""
    peer = rk.build_matmul(1024, 1024, 1024)
    wanted, a, b = make_arguments(peer.contract, "small integers")
    got, seconds = np.zeros((1024, 1024), np.float32), []
    cubin = cubin_of(CASES["specialised_product"].source, "sm_90a")

    def launch(*args, **sizes):
        conformance.launch(cubin, args=args, **sizes)

    benchmark.pedantic(
        lambda: multiply(launch, got, *(x.reshape(got.shape) for x in (a, b)), 32, cluster),
        setup=lambda: seconds.append(timeit(lambda: conformance.run(peer, wanted, a, b), number=1)),
        rounds=9,
        warmup_rounds=2,
    )
    np.testing.assert_array_equal(got, wanted.reshape(got.shape))
    benchmark.extra_info["times mma"] = round(benchmark.stats["median"] / np.median(seconds[2:]), 2)


@pytest.mark.parametrize("k", [2**13, 10 * 2**13])
def test_lint_an_unrolled_product(benchmark, k):
    lint(benchmark, [rk.build_matmul(32, 32, k, orientation="AtB").image])


def test_lint_compiled_kernels(benchmark):
    lint(benchmark, [*compiled_kernels("sm_86").values()])


def lint(benchmark, images):
    def check():
        return [each.kind for image in images for each in encoder.find_hazards(image)]

    assert {*benchmark.pedantic(check, setup=_decode_operation.cache_clear, rounds=5)} <= {
        "unchecked"
    }
    per_second(benchmark, sum(map(len, images)) // 16)

"""Kernels with one bug each, which measure `verify`. Each .cu file is named after its contract."""

import re
import tempfile
from functools import cache, partial
from pathlib import Path

import conformance
from conformance.judge.searching import search
from strategies import problems
from strategies.data import KINDS
from tests.support.nvcc import cubin_of

FOLDER = Path(__file__).parent
VOCABULARY = 50257
PRODUCT = {"dtype": "float32", "m": range(1, 9), "n": range(1, 9)}
SIZES = {
    "softmax": {"small": {}, "LLM": {"rows": 1, "width": VOCABULARY}},
    "softmax-causal": {"small": {"rows": range(1, 65)}, "LLM": {"rows": 128, "width": 4096}},
    "softmax-backward": {"small": {}, "LLM": {"rows": 1, "width": VOCABULARY}},
    "matmul": {
        "small": PRODUCT | {"left_padding": range(3)},
        "LLM": PRODUCT | {"m": 2, "n": 2, "k": VOCABULARY, "left_padding": 7},
    },
    "scatter": {"small": {}, "LLM": {"rows": 2048, "width": 64, "destination_rows": VOCABULARY}},
    "update": {"small": {}, "LLM": {"elements": 768 * 768}},
}
BUGS = [
    (contract, bug)
    for contract in SIZES
    for bug in re.findall(r"(?m)^  ([A-Z_0-9]+),$", (FOLDER / f"{contract}.cu").read_text())
    if bug != "NONE"
]


def launch_of(p):
    """The grid, the block and the arguments."""
    match p.name:
        case "softmax":
            return p.rows, 1024 if p.width > 4096 else 64, ["scores", "output", p.width]
        case "softmax-causal":
            return p.rows, 128, ["scores", "output", p.width]
        case "softmax-backward":
            args = ["probabilities", "adjoints", "output", p.width]
            return p.rows, 1024 if p.width > 4096 else 64, args
        case "matmul":
            args = ["left", p.left_stride, "right", "output", p.k]
            return (p.m, p.n), 1024 if p.k > 4096 else 32, args
        case "scatter":
            return p.rows, 64, ["ids", "source", "destination", p.width, p.destination_rows - 1]
    args = ["parameters", "momentum", "gradient", "decay", "rate", p.elements]
    return -(-p.elements // 256), 256, args


@cache
def variants_of(contract):
    """A cubin with a namespace for each bug, since nvcc takes a second to start."""
    source = FOLDER / f"{contract}.cu"
    bugs = ["NONE", *(bug for own, bug in BUGS if own == contract)]
    with tempfile.NamedTemporaryFile("w", suffix=".cu") as unit:
        print(f'#include "{FOLDER}/common.cuh"', file=unit)
        for bug in bugs:
            print(f"#define BUG {bug}\nnamespace with_{bug} {{", file=unit)
            print(f'#include "{source}"\n}}\n#undef BUG', file=unit, flush=True)
        cubin = cubin_of(unit.name)
    return cubin, re.search(r"__global__ void (\w+)", source.read_text())[1]


def kernel_for(problem, bug):
    grid, block, args = launch_of(problem)
    cubin, name = variants_of(problem.name)
    return conformance.load_kernel(
        cubin,
        f"with_{bug}::{name}",
        grid=grid,
        block=block,
        args=args,
        contract=problem.contract,
    )


def verified(contract, bug, size, examples=100):
    """As `sassgate verify` would, whose defaults these are."""
    tried = problems(contract, **SIZES[contract][size])
    return search(partial(kernel_for, bug=bug), tried, KINDS, examples, seed=None)

"""A whole family that lives outside the packages: total = left + right, in FP32."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from hypothesis import strategies as st

from encoder import constructors as op
from encoder.operands import P, R
from reference_kernels.model.assembly import arguments_of, finish
from reference_kernels.model.contract import Buffer, Contract, Expectation
from reference_kernels.model.data import Data, LastBlock
from reference_kernels.model.drawing import near_limits
from reference_kernels.model.family import Family, Flag, Member
from reference_kernels.model.mutation import MutationPlan
from reference_kernels.model.problem import ProblemSpace
from reference_kernels.model.refusal import within

THREADS = 64


@dataclass(frozen=True)
class SumContract(Contract):
    family: ClassVar[str] = "vector-sum"
    elements: int

    @property
    def arguments(self):
        layout = ("float32",), 1, self.elements, self.elements, 4
        return (
            Buffer("total", *layout, "overwritten"),
            Buffer("left", *layout),
            Buffer("right", *layout),
        )

    def expect(self, total, left, right):
        with np.errstate(all="ignore"):
            return {"total": Expectation((left + right).astype(np.float64), bitwise=True)}


class SumData(Data):
    def last_block(self, total, left, right):
        left[0, -1], right[0, -1] = 3, 4
        return LastBlock(total[0, -1:], 7)


def program(contract):
    index, block, word_bytes, left, right, past_end = R(0), R(1), R(2), R(3), R(10), P(0)
    pointers = R(4), R(6), R(8)
    yield op.s2r(index, "SR_TID.X")
    yield op.s2r(block, "SR_CTAID.X")
    yield op.imad(index, block, THREADS, index)
    yield op.greater_than(past_end, index, contract.elements - 1, unsigned=True)
    yield op.exit_thread().when(past_end)
    yield op.mov(word_bytes, 4)
    for pointer, base in zip(pointers, arguments_of(contract), strict=True):
        yield op.imad_wide(pointer, index, word_bytes, base)
    yield op.ldg(left, pointers[1])
    yield op.ldg(right, pointers[2])
    yield op.fadd(left, left, right)
    yield op.stg(pointers[0], left)
    yield op.exit_thread()


def build_sum(elements):
    within("InvalidGeometry", "elements", elements, 1, 2**32, "the index has 32 bits")
    contract, grid = SumContract(elements), (-(-elements // THREADS), 1, 1)
    return finish(f"sum_{elements}", program(contract), contract, grid=grid, block=(THREADS,))


FAMILY = Family(
    name="vector-sum",
    summary="The sum of two vectors.",
    build=build_sum,
    flags=[Flag("elements", int, positional=True)],
    members=[
        Member(
            "vector-sum",
            small={"elements": 100},
            drawn=[st.fixed_dictionaries({"elements": near_limits(1, 300, also=[THREADS])})],
            named={"vector-sum-1000": {"elements": 1000}},
            largest=[{"elements": 2**32}],
            mutation=MutationPlan(quick={"elements": 150}, huge=[{"elements": 2**32 - 9}]),
            counted={"elements": 1000},
            timed={"vector-sum 4096": {"elements": 4096}},
        )
    ],
    contracts={SumContract: SumData},
    rebuild_options=lambda kernel: [{"elements": kernel.contract.elements}],
    frozen_file=Path(__file__).with_name("vector-sum-frozen.json"),
    problems={
        "vector-sum": ProblemSpace(
            lambda elements: (SumContract(elements), {}), {"elements": range(1, 301)}
        )
    },
)

"""Fences, flags and locks in compiled kernels: what they order, and what a race is said to lack."""

import numpy as np
import pytest

from conformance import KernelFault, launch
from conformance.emulator.core import attempt, scheduler
from tests.support.nvcc import cubin_of, each_compiler, line_of, nvcc

SCHEDULES = [None, 1, 2]
WRITER, SCOPE = "a fence is missing on the writer's side", "needs a wider scope"
# A launch, the first word of the right answer, and what each flaw is said to lack.
KERNELS = {
    "hand_over": (
        (3, 64),
        1,
        [
            "the flag was raised before that access",
            "a barrier is missing before the flag",
            SCOPE,
            WRITER,
            "a fence is missing on the reader's side",
            "a barrier is missing after the poll",
        ],
    ),
    "last_block_sums": ((40, 1), 40, ["a fence is missing on the reader's side"]),
    "locked_counter": ((5, 3), 15, [WRITER]),
    "lock_in_shared_memory": ((1, 128), 4, ["no barrier lies between"]),
    "flag_in_shared_memory": ((1, 64), 5, [WRITER]),
    "volatile_payload": ((2, 1), 5, [WRITER]),
    "fence_for_a_barrier": ((1, 96), 96, ["no barrier lies between"]),
    "one_reader_left_behind": ((20, 1), 9, [r"block \(7, 0, 0\) reads.*on the reader's side"]),
    "largest_count": ((1, 96), 96, ["no barrier lies between"]),
    "sum_in_two_steps": ((1, 96), 96, ["no barrier lies between"]),
    "largest_ticket": ((3, 96), 1, ["reads"]),
    "checked_by_swaps": ((3, 96), 80, []),
    "dropped_load": ((1, 96), 1, [r"thread \(70, 0, 0\)"]),
}


def run(name, grid, block, flaw=0, compiler=cubin_of, **options):
    out, flags = np.zeros(2 * grid * block + 2, np.int32), np.zeros(grid + 1, np.int32)
    launch(
        compiler("ordering.cu"), name, grid=grid, block=block, args=[out, flags, flaw], **options
    )
    return out


@each_compiler("ordering")
@pytest.mark.parametrize("name", KERNELS)
def test_the_right_kernel_is_clean_in_any_order(name, compiler):
    sizes, answer, _ = KERNELS[name]
    for schedule in [None, *range(20)]:
        assert run(name, *sizes, compiler=compiler, schedule=schedule)[0] == answer


@pytest.mark.parametrize(
    ("name", "flaw", "lacks"),
    [(name, *each) for name, (*_, lacks) in KERNELS.items() for each in enumerate(lacks, 1)],
)
def test_a_race_says_what_is_missing(name, flaw, lacks):
    with pytest.raises(KernelFault, match=f"(?s)^race.*{lacks}"):
        run(name, *KERNELS[name][0], flaw)


@pytest.mark.parametrize("level", range(3))
def test_a_swap_is_seen_to_check_its_loads_at_any_level_of_optimisation(level):
    def compiler(source):
        return nvcc(source, "-cubin", "-arch=sm_86", f"-Xptxas=-O{level}")

    assert run("checked_by_swaps", 3, 96, compiler=compiler)[0] == 80
    with pytest.raises(KernelFault, match=r"^race"):
        run("largest_count", 1, 96, 1, compiler=compiler)


def test_a_race_through_a_flag_names_both_lines():
    with pytest.raises(KernelFault) as caught:
        run("hand_over", 3, 64, 4)
    for text in ("the payload", "its reader"):
        assert line_of("ordering.cu", text) in str(caught.value)


@pytest.mark.parametrize("flaw", [0, 4])
def test_the_size_of_the_grid_changes_no_verdict(flaw):
    """Nearly all these blocks do nothing. A run of only two of them has a grid of 2^30."""
    args = [np.zeros(128, np.int32), np.zeros(1, np.int32), flaw]
    for grid, blocks in ((50_000, None), (2**30, [0, 2**30 - 1])):
        args[1][:], kind = 0, None
        try:
            launch(
                cubin_of("ordering.cu"), "hand_over", grid=grid, block=64, args=args, blocks=blocks
            )
        except KernelFault as fault:
            kind = fault.kind
        assert kind == ("race" if flaw else None)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_blocks_may_wait_for_later_ones(schedule):
    assert run("backward_chain", 1500, 1, schedule=schedule)[:1500].tolist() == [
        *range(1500, 0, -1)
    ]
    assert run("grid_barrier", 200, 96, schedule=schedule)[: 200 * 96].tolist() == [
        *reversed(range(200 * 96))
    ]


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("checks", [True, False])
def test_a_deadlock_says_what_each_warp_waits_for(schedule, checks):
    """The budget is small, so it is found long before that would run out."""
    with pytest.raises(KernelFault) as caught:
        run("grid_barrier", 5, 64, 1, schedule=schedule, checks=checks, step_budget=2000)
    poll, barrier = (
        line_of("ordering.cu", f"the wait for {each}") for each in ("the grid", "that")
    )
    _, pollers, others = caught.value.reason.splitlines()
    assert caught.value.kind == "deadlock"
    assert "warp 0 of block (0, 0, 0), like 4 more, polls byte 0 of args[1] at" in pollers
    assert poll in pollers
    assert "warp 1 of block (0, 0, 0), like 4 more, waits at" in others
    assert barrier in others


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_one_thread_may_poll_for_a_block_that_loops_with_it(schedule):
    options = {"schedule": schedule, "step_budget": 20_000}
    assert run("taking_turns", 30, 96, **options)[:96].tolist() == [30] * 96
    with pytest.raises(KernelFault, match=r"(?s)^deadlock.*polls byte 0 of args\[1\]"):
        run("taking_turns", 30, 96, 1, **options)


def test_a_deadlock_is_seen_through_a_backoff():
    with pytest.raises(KernelFault, match=r"(?s)^deadlock.*and 14 more warps wait elsewhere"):
        run("backward_chain", 20, 1, 1)


def test_a_deadlock_inside_a_block_needs_no_other_to_start(monkeypatch):
    """The warp that raises the flag is not launched."""
    monkeypatch.setattr(scheduler, "_MOST_BYTES", None)
    with pytest.raises(KernelFault, match=r"(?s)^deadlock.*polls byte \d of shared memory"):
        run("flag_in_shared_memory", 10**5, 32)


def test_more_blocks_than_can_be_resident_deadlock(monkeypatch):
    monkeypatch.setattr(scheduler, "_SPARE_BYTES", 2**18)
    monkeypatch.setattr(scheduler, "_MOST_BYTES", 2**21)
    assert run("grid_barrier", 20, 32)[0] == 20 * 32 - 1
    with pytest.raises(KernelFault, match=r"(?s)^deadlock.*blocks have not started"):
        run("grid_barrier", 200, 32)


def test_a_poll_that_gives_up_is_no_deadlock():
    assert run("patient_poll", 2, 1, 3000)[:2].tolist() == [3000, 3000]


@pytest.mark.parametrize("grid", [1, 10**6])
def test_the_default_budget_is_for_the_whole_grid(monkeypatch, grid):
    for module in (attempt, scheduler):
        monkeypatch.setattr(module, "PATIENCE", 10**7)
    with pytest.raises(KernelFault, match="step-budget: still running after"):
        launch("spin:\nBRA spin", grid=grid, block=256)


def test_a_schedule_is_another_order_and_always_the_same_one():
    def order(schedule):
        return (*run("append", 6, 64, schedule=schedule)[: 6 * 64].tolist(),)

    assert order(None) == (*range(6 * 64),)
    orders = [*map(order, range(8))]
    assert all(sorted(each) == [*range(6 * 64)] for each in orders)
    assert len({*orders}) == 8
    assert order(5) == orders[5]
    assert any(each.index(32) < each.index(0) for each in orders), "warps keep their order"


def test_most_schedules_cut_in_between_two_atomics():
    totals = [run("late_lost_update", 6, 128, schedule=each)[0] for each in [None, *range(60)]]
    assert totals[0] == 6
    assert sum(total < 6 for total in totals) > 30


@pytest.mark.parametrize("schedule", [-1, 1.5, "3"])
def test_a_schedule_must_be_a_seed(schedule):
    with pytest.raises(ValueError, match="schedule must be"):
        run("append", 1, 1, schedule=schedule)

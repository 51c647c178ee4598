"""What the fixture `track_op` gives."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from conformance.bench.gpu import ROUNDS
from conformance.bench.ops import measure_op
from conformance.bench.recording import record
from conformance.ops.op import Op
from conformance.ops.searching import choices_of, examples_for
from encoder.errors import BadInput
from reference_kernels.model.options import integer
from reports.history import HISTORY_FILE
from reports.perf import Baselines, Timing, Verdict
from reports.runs import RunFile

_EMULATOR_ROUNDS = 10


@dataclass(frozen=True)
class OpTracker:
    device: str
    out: Path
    baselines: Path

    def __call__(
        self,
        run: Callable[..., object],
        reference: Callable[..., object],
        inputs: Mapping[str, object],
        sizes: Mapping[str, int] | None = None,
        *,
        name: str | None = None,
        rounds: int | None = None,
        **options: Any,
    ) -> list[Timing]:
        """Checks the op at one size, adds it to the history, and holds it to its baseline.

        The emulator judges its counts, and a GPU its speed. The test is skipped if there is no
        baseline yet. The arguments are those of `verify_op`, and `name` is `run`'s by default.
        """
        __tracebackhide__ = True
        name = name or getattr(run, "__name__", "")
        if name in ("", "<lambda>"):
            raise BadInput("the op needs a name to be tracked by; pass name=")
        choices = choices_of(sizes, 1, 0)
        if open_sizes := [size for size, values in choices.items() if len(values) > 1]:
            raise BadInput(f"an op is tracked at one size, so {open_sizes[0]} must be an integer")
        on_emulator = self.device == "emulator"
        rounds = integer("rounds", rounds or (_EMULATOR_ROUNDS if on_emulator else ROUNDS))
        if rounds < _EMULATOR_ROUNDS:
            raise BadInput(f"rounds must be at least {_EMULATOR_ROUNDS}, and is {rounds}")
        op = Op(run, reference, inputs, [*choices], device=self.device, **options)
        pinned, timings, verdicts = Baselines.at(self.baselines), [], dict[str, Verdict]()
        began = time.monotonic()
        for timing in measure_op(name, op, next(examples_for(op, choices, 1, 0)), rounds):
            timings.append(record(timing, self.out / HISTORY_FILE))
            verdict = (pinned.judge_counts if on_emulator else pinned.judge)(timing)
            verdicts[timing.label] = verdict
            file = RunFile(self.out, "bench", timing.label)
            file.finish(verdict.as_outcome, time.monotonic() - began, verdict.reason, timed=True)
        for outcome, end in (("fail", pytest.fail), ("inconclusive", pytest.skip)):
            if own := [f"{k}: {v.reason}" for k, v in verdicts.items() if v.outcome == outcome]:
                end("\n".join(own).replace("`--pin`", "`sassgate report --pin`"))
        return timings

"""Tracking a user's own op: its counts on the emulator, and its device time on a GPU."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from hashlib import sha256

import numpy as np

from conformance.bench import cpu
from conformance.bench.counts import counts_of
from conformance.bench.gpu import Rounds
from conformance.emulator import Execution
from conformance.gpu import stopwatch
from conformance.gpu.device import open_gpu
from conformance.gpu.launching import Request
from conformance.gpu.staging import Staged
from conformance.ops.op import Example, Op, OpCall
from encoder.errors import BadInput
from reference_kernels import Kernel
from reference_kernels.model.structs import LaunchArgument
from reports.perf import Timing


def measure_op(name: str, op: Op, example: Example, rounds: int) -> Iterator[Timing]:
    """One timing, or one for each tuned configuration. A wrong answer raises before any."""
    __tracebackhide__ = True
    calls = [each.call for each in op.judge(example)]
    for number, call in enumerate(calls, start=1):
        if not call.scope.launches:
            raise BadInput(f"{name} launches no kernel, so there is nothing to track")
        case = f"{name} at {example.at}" if example.sizes else name
        case += f", configuration {number}" if len(calls) > 1 else ""
        digest = sha256(b"".join(each.kernel.image for each in call.scope.launches)).hexdigest()
        measure = _on_the_emulator if op.device == "emulator" else _on_the_gpu
        yield measure(case, digest, op, example, call, rounds)


def _on_the_emulator(
    case: str, digest: str, op: Op, example: Example, call: OpCall, rounds: int
) -> Timing:
    counts, values = Counter(launches=len(call.scope.launches)), op.values(example)
    for kernel, _, execution in call.scope.launches:
        assert isinstance(execution, Execution)
        own = counts_of(kernel, execution, lowered=False)
        counts["registers"] = max(counts["registers"], own.pop("registers"))
        counts.update(own)

    def job() -> None:
        op.call(values, op.scope(example), call.tuning.turn)

    return cpu.timed(case, lambda: cpu.Work(digest, "normal data", job, dict(counts)), {}, rounds)


def _on_the_gpu(
    case: str, digest: str, op: Op, example: Example, call: OpCall, rounds: int
) -> Timing:
    """The launches are replayed, each on what its buffers held, so host code is not timed."""
    gpu, requests, scope = open_gpu(), list[Request](), op.scope(example)

    def keep(kernel: Kernel, arguments: Sequence[LaunchArgument]) -> None:
        requests.append(Staged(kernel, arguments).filled(gpu.request(kernel, (), "native")))

    scope.before = keep
    op.call(op.values(example), scope, call.tuning.turn)
    arrays = [*(x for x in call.inputs.values() if isinstance(x, np.ndarray)), *call.outputs]
    moved = np.frombuffer(b"".join(each.tobytes() for each in arrays), np.uint8)
    timer = Rounds(stopwatch.prepare_launches, requests, moved)
    for _ in range(rounds):
        timer.take()
    timer.call(stopwatch.finish)
    kept = all(gpu.controls_of(each.kernel, "native") == "kept" for each in scope.launches)
    head = case, digest, "native", asdict(gpu.identity), "normal data, cold L2"
    return timer.timing(*head, controls="kept" if kept else "derived")

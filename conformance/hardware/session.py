"""One run on a GPU: probes, compiled kernels, gates and timings. Each step rewrites the record."""

import datetime
import hashlib
import json
import math
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from conformance.bench import gpu as timing
from conformance.bench.recording import label_of, offered, stamped, timing_or_verdict
from conformance.fault import KernelFault
from conformance.gpu.device import open_gpu
from conformance.gpu.errors import GpuUnavailable
from conformance.hardware.capturing import Capture
from conformance.hardware.comparing import compared
from conformance.hardware.probes import assumptions_on, run_probe
from conformance.hardware.workloads import Cubins, Workload, compiling, workloads
from conformance.judge.drawing import any_seed
from conformance.subjects.implementations.errors import BadImplementation
from conformance.suite.harness.judged import Judged
from conformance.suite.harness.process import run_suite
from encoder.arch.targets import newest_for
from encoder.errors import BadInput
from encoder.vendor import ToolFailed, ToolMissing
from reports.comparisons import KernelComparison, pack
from reports.hardware import LAUNCHES_BYTES, HardwareRecord, ProbeResult
from reports.perf import Baselines, Timing, Timings, Verdict
from reports.results import Result
from reports.runs import now
from reports.text import shortened

NOT_REACHED = "the run ended before its turn"
_COMPARISONS_SHARE, _GATES_SHARE = 0.4, 0.6
"""The most that each takes of the time that is left at its turn."""
_LONGEST_DETAIL = 600
_LAST_CASE_SECONDS = 40
"""Kept back for the timing that is under way when the time is up."""


def _describe_bug(error: Exception) -> str:
    """An unexpected error as text for the record. It ends only its own step."""
    trace = "".join(traceback.format_exception(error, limit=-3))
    return f"sassgate itself failed: {shortened(trace, 2000)}"


class HardwareSession:
    """Collects a GPU's evidence in `record`, which is saved at `path`, within `seconds`.

    `select` picks gates as pytest's -k does, and comparisons and timings by a part of their names.
    """

    def __init__(
        self,
        judged: Judged,
        out: Path,
        seconds: float,
        select: str,
        pinned: Baselines,
        say: Callable[[str], None],
    ) -> None:
        if not math.isfinite(seconds):
            raise BadInput(f"--seconds must be a number, and is {seconds}")
        self._started = time.monotonic()
        self._ends = self._started + seconds
        self._select, self._pinned, self._say = select, pinned, say
        self._judged, self._implementation = judged, judged.implementation
        self._gpu = gpu = open_gpu()
        self._cases = offered(
            {case: build for case, build in timing.CASES.items() if select in case},
            self._implementation,
        )
        arch = newest_for(gpu.sm) if self._implementation.is_reference else None
        self._workloads = workloads(arch, select, any_seed(None)) if arch else []
        self._room = LAUNCHES_BYTES
        kind = "stand-in" if gpu.identity.stand_in else "hardware"
        stamp = f"{datetime.datetime.now(datetime.UTC):%Y%m%d-%H%M%S}"
        self.path = out / f"{kind}-{gpu.identity.arch}-{stamp}.json"
        facts = asdict(gpu.identity) | {"telemetry": gpu.sensors.read()}
        probes = [
            ProbeResult(assumption, "not run", NOT_REACHED) for assumption in assumptions_on(gpu)
        ]
        gates = [Result("all gates", "hardware", "gates", "not run", reason=NOT_REACHED)]
        self.record = HardwareRecord(
            now(),
            facts,
            probes,
            gates,
            None,
            select=select,
            implementation=self._implementation.name,
            comparisons=[each.unreached(NOT_REACHED) for each in self._workloads],
        )
        self._save_timings(self._untimed("gpu"))

    @property
    def _seconds_left(self) -> float:
        return max(self._ends - time.monotonic(), 0)

    def run(self) -> HardwareRecord:
        """Runs every step. After an interrupt, the record says what is left undone."""
        with suppress(KeyboardInterrupt):
            with compiling(self._workloads) as cubins:
                self._run_probes()
                self._run_comparisons(cubins)
            # Without that, each native gate would only restart the worker to say the same.
            cubin_loads = self.record.probes[0].outcome == "passed"
            if self._seconds_left:
                self._run_gates(cubin_loads)
            self._run_timings("gpu" if cubin_loads else "gpu-ptx")
        return self.record

    def _save(self) -> None:
        self.record = replace(self.record, seconds=round(time.monotonic() - self._started, 1))
        self.record.save(self.path)

    def _run_probes(self) -> None:
        for at, assumption in enumerate(assumptions_on(self._gpu)):
            if self._seconds_left:
                try:
                    self.record.probes[at] = run_probe(assumption, self._gpu)
                except Exception as error:
                    self.record.probes[at] = ProbeResult(
                        assumption, "not run", _describe_bug(error)
                    )
                self._save()
                self._say(f"probed whether {assumption}")

    def _run_comparisons(self, cubins: Cubins) -> None:
        ends = time.monotonic() + _COMPARISONS_SHARE * self._seconds_left
        for at, workload in enumerate(self._workloads):
            if time.monotonic() >= ends:
                return
            self._say(f"comparing {workload.title}")
            found = self._compare(workload, Capture(self._gpu, ends), cubins)
            self.record.comparisons[at] = replace(
                found, detail=shortened(found.detail, _LONGEST_DETAIL)
            )
            self._save()

    def _compare(self, workload: Workload, capture: Capture, cubins: Cubins) -> KernelComparison:
        try:
            workload.run(capture, cubins)
        except KernelFault as fault:
            return replace(workload.unreached(f"on the GPU: {fault}"), outcome="failed")
        except TimeoutError:
            return workload.unreached("nvcc had not finished in its time")
        except (BadInput, GpuUnavailable, ToolFailed, ToolMissing) as error:
            return workload.unreached(str(error))
        except Exception as error:
            return workload.unreached(_describe_bug(error))
        found = replace(workload.unreached(""), launches=capture.launches)
        try:
            found = compared(found, capture.cubin)
        except Exception as error:  # What the GPU gave is still worth keeping.
            found = replace(found, detail=_describe_bug(error))
        return self._stored(found, capture.cubin)

    def _stored(self, found: KernelComparison, cubin: bytes) -> KernelComparison:
        """With its cubin in the record, or with no launches if the two do not fit."""
        key = hashlib.sha256(cubin).hexdigest()[:16]
        added = {} if key in self.record.cubins else {key: pack(cubin)}
        if (size := len(json.dumps([added, found.launches], default=vars))) > self._room:
            return replace(found, launches=[])
        self._room -= size
        self.record.cubins.update(added)
        return replace(found, code=key)

    def _run_gates(self, cubin_loads: bool) -> None:
        """Runs the gates in pytest, whose process writes the record meanwhile."""
        self._gpu.close()
        with tempfile.TemporaryDirectory(prefix="sassgate-") as scratch:
            options = ["-m", "gpu and not perf", f"-k={self._select}", "--sassgate-profile=quick"]
            options += ["-p", "conformance.hardware.gates", f"--sassgate-record={self.path}"]
            options += ["--continue-on-collection-errors"]
            options += [f"--sassgate-out={scratch}", *self._judged.pytest_options()]
            options += [f"--sassgate-seconds={_GATES_SHARE * self._seconds_left}"]
            if not cubin_loads:
                options += ["--sassgate-only-ptx"]
            try:
                run_suite(options, jobs=1, timeout=self._seconds_left)
            finally:
                self.record = HardwareRecord.load(self.path)

    def _untimed(self, device: str) -> Timings:
        verdict = Verdict("inconclusive", f"not timed: {NOT_REACHED}")
        return Timings(
            [], {label_of(case, device, self._implementation): verdict for case in self._cases}
        )

    def _run_timings(self, device: str) -> None:
        self._save_timings(run := self._untimed(device))
        for case in self._cases:
            if self._seconds_left <= _LAST_CASE_SECONDS:
                return
            self._say(f"timing {case}")
            try:
                found = timing_or_verdict(
                    partial(timing.measure, self._implementation, case, device, timing.ROUNDS)
                )
                if isinstance(found, Timing):
                    found.validate()
                    run.timings.append(stamped(found))
                    found = self._pinned.judge_if_pinned(found)
            except BadImplementation as error:
                found = Verdict("fail", f"not timed: {error}")
            except Exception as error:
                found = Verdict("inconclusive", f"not timed: {_describe_bug(error)}")
            run.verdicts[label_of(case, device, self._implementation)] = found
            self._save_timings(run)

    def _save_timings(self, run: Timings) -> None:
        self.record = replace(self.record, timings=json.loads(run.to_json()))
        self._save()

"""One run on a GPU: probes, then gates, then timings, with the record rewritten after each."""

import datetime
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
from conformance.gpu.device import open_gpu
from conformance.hardware.probes import PROBES, run_probe
from conformance.subjects.implementations.errors import BadImplementation
from conformance.suite.harness.judged import Judged
from conformance.suite.harness.process import run_suite
from encoder.errors import BadInput
from reports.hardware import HardwareRecord, ProbeResult
from reports.perf import Baselines, Timing, Timings, Verdict
from reports.results import Result
from reports.runs import now
from reports.text import shortened

NOT_REACHED = "the run ended before its turn"
_GATES_SHARE = 0.6
_LAST_CASE_SECONDS = 40
"""Kept back for the timing that is under way when the time is up."""


def _describe_bug(error: Exception) -> str:
    """An unexpected error as text for the record. It ends only its own step."""
    trace = "".join(traceback.format_exception(error, limit=-3))
    return f"sassgate itself failed: {shortened(trace, 2000)}"


class HardwareSession:
    """Collects a GPU's evidence in `record`, which is saved at `path`, within `seconds`.

    `select` picks gates as pytest's -k does, and timings by a part of their names.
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
        kind = "stand-in" if gpu.identity.stand_in else "hardware"
        stamp = f"{datetime.datetime.now(datetime.UTC):%Y%m%d-%H%M%S}"
        self.path = out / f"{kind}-{gpu.identity.arch}-{stamp}.json"
        facts = asdict(gpu.identity) | {"telemetry": gpu.sensors.read()}
        probes = [ProbeResult(assumption, "not run", NOT_REACHED) for assumption in PROBES]
        gates = [Result("all gates", "hardware", "gates", "not run", reason=NOT_REACHED)]
        self.record = HardwareRecord(
            now(),
            facts,
            probes,
            gates,
            None,
            select=select,
            implementation=self._implementation.name,
        )
        self._save_timings(self._untimed("gpu"))

    @property
    def _seconds_left(self) -> float:
        return max(self._ends - time.monotonic(), 0)

    def run(self) -> HardwareRecord:
        """Runs every step. After an interrupt, the record says what is left undone."""
        with suppress(KeyboardInterrupt):
            self._run_probes()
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
        for at, assumption in enumerate(PROBES):
            if self._seconds_left:
                try:
                    self.record.probes[at] = run_probe(assumption, self._gpu)
                except Exception as error:
                    self.record.probes[at] = ProbeResult(
                        assumption, "not run", _describe_bug(error)
                    )
                self._save()
                self._say(f"probed whether {assumption}")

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

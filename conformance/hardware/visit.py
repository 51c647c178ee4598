"""One visit to a GPU: probes, then gates, then timings, with the record rewritten after each."""

import datetime
import json
import tempfile
import time
import traceback
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from conformance.bench import gpu as timing
from conformance.bench.recording import label_of, stamped, timing_or_verdict
from conformance.gpu.device import open_gpu
from conformance.hardware.probes import PROBES, run_probe
from conformance.suite.harness.process import run_suite
from reports.hardware import HardwareRecord, ProbeResult
from reports.perf import Baselines, Timing, Timings, Verdict
from reports.results import Result
from reports.runs import now
from reports.text import shortened

NOT_REACHED = "the run ended before its turn"
_GATES_SHARE = 0.6
_LAST_CASE_SECONDS = 40
"""Kept back for the timing that is under way when the time is up."""


def _our_fault(error: Exception) -> str:
    """What nobody foresaw must not end the visit, and is worth taking home."""
    trace = "".join(traceback.format_exception(error, limit=-3))
    return f"sassgate itself failed: {shortened(trace, 2000)}"


class Visit:
    """`select` picks gates as pytest's -k does, and timings by a part of their names."""

    def __init__(
        self, out: Path, seconds: float, select: str, pinned: Baselines, say: Callable[[str], None]
    ) -> None:
        self._started = time.monotonic()
        self._ends = self._started + seconds
        self._select, self._pinned, self._say = select, pinned, say
        self._gpu = gpu = open_gpu()
        self._cases = [case for case in timing.CASES if select in case]
        kind = "stand-in" if gpu.identity.stand_in else "hardware"
        stamp = f"{datetime.datetime.now(datetime.UTC):%Y%m%d-%H%M%S}"
        self.path = out / f"{kind}-{gpu.identity.arch}-{stamp}.json"
        facts = asdict(gpu.identity) | {"telemetry": gpu.sensors.read()}
        probes = [ProbeResult(assumption, "not run", NOT_REACHED) for assumption in PROBES]
        gates = [Result("all gates", "hardware", "gates", "not run", reason=NOT_REACHED)]
        self.record = HardwareRecord(now(), facts, probes, gates, None, select=select)
        self._save_timings(self._untimed("gpu"))

    @property
    def _left(self) -> float:
        return max(self._ends - time.monotonic(), 0)

    def run(self) -> None:
        self._probe()
        # Without that, each native gate would only restart the worker to say the same.
        cubin_loads = self.record.probes[0].outcome == "passed"
        if self._left:
            self._gate(cubin_loads)
        self._time("gpu" if cubin_loads else "gpu-ptx")

    def _save(self) -> None:
        self.record = replace(self.record, seconds=round(time.monotonic() - self._started, 1))
        self.record.save(self.path)

    def _probe(self) -> None:
        for at, assumption in enumerate(PROBES):
            if self._left:
                try:
                    self.record.probes[at] = run_probe(assumption, self._gpu)
                except Exception as error:
                    self.record.probes[at] = ProbeResult(assumption, "not run", _our_fault(error))
                self._save()
                self._say(f"probed whether {assumption}")

    def _gate(self, cubin_loads: bool) -> None:
        """pytest's process takes the record over meanwhile."""
        self._gpu.close()
        with tempfile.TemporaryDirectory(prefix="sassgate-") as scratch:
            options = ["-m", "gpu and not perf", f"-k={self._select}", "--sassgate-profile=quick"]
            options += ["-p", "conformance.hardware.gates", f"--sassgate-record={self.path}"]
            options += ["-p", "no:benchmark", "--continue-on-collection-errors"]
            options += [f"--sassgate-out={scratch}"]
            options += [f"--sassgate-seconds={_GATES_SHARE * self._left}"]
            options += [] if cubin_loads else ["--sassgate-only-ptx"]
            try:
                run_suite(options, jobs=1, timeout=self._left)
            finally:
                self.record = HardwareRecord.load(self.path)

    def _untimed(self, device: str) -> Timings:
        verdict = Verdict("inconclusive", f"not timed: {NOT_REACHED}")
        return Timings([], {label_of(case, device): verdict for case in self._cases})

    def _time(self, device: str) -> None:
        self._save_timings(run := self._untimed(device))
        for case in self._cases:
            if self._left <= _LAST_CASE_SECONDS:
                return
            self._say(f"timing {case}")
            try:
                found = timing_or_verdict(partial(timing.measure, case, device, timing.ROUNDS))
                if isinstance(found, Timing):
                    found.validate()
                    run.timings.append(stamped(found))
                    found = self._pinned.judge_if_pinned(found)
            except Exception as error:
                found = Verdict("inconclusive", f"not timed: {_our_fault(error)}")
            run.verdicts[label_of(case, device)] = found
            self._save_timings(run)

    def _save_timings(self, run: Timings) -> None:
        self.record = replace(self.record, timings=json.loads(run.to_json()))
        self._save()

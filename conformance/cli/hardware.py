"""`sassgate hardware`."""

import datetime
import json
import sys
import time
from dataclasses import asdict
from typing import Annotated

import typer

from conformance.cli.check import run_own, run_suite
from conformance.cli.common import OUT, Json, Out

_GATES_SHARE = 0.6
_LAST_CASE_SECONDS = 40
"""Kept back for the test or the timing that is under way when its time is up."""


def hardware(
    seconds: Annotated[float, typer.Option(min=1, help="The time for all of it.")] = 300,
    select: Annotated[
        str, typer.Option("--select", "-k", help="Only gates and timings that match.")
    ] = "",
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Collect all the evidence that a GPU can give in one record: probes, gates and timings."""
    from conformance.gpu.device import open_gpu
    from conformance.gpu.probes import run_probes
    from reports.hardware import HardwareRecord
    from reports.perf import TIMINGS_FILE, Timings
    from reports.results import EXIT_STATUS, RESULTS_FILE, Results, describe_machine
    from reports.terminal import summary, timings_summary

    ends = time.monotonic() + seconds
    gpu = open_gpu()
    facts = asdict(gpu.identity) | {"telemetry": gpu.sensors.read()}
    probes = []
    for probe in run_probes(gpu):
        probes.append(probe)
        print(f"probed whether {probe.assumption}", file=sys.stderr)
    gpu.close()

    def left() -> float:
        return max(ends - time.monotonic(), 0)

    for stale in (RESULTS_FILE, TIMINGS_FILE):
        (out / stale).unlink(missing_ok=True)
    gates = [
        "-m",
        "gpu and not perf",
        "-k",
        select,
        f"--sassgate-out={out}",
        "--sassgate-profile=quick",
    ]
    run_suite([*gates, f"--sassgate-seconds={_GATES_SHARE * left()}"], jobs=1, timeout=left())
    timing = [
        "bench",
        "-k",
        select,
        "--out",
        str(out),
        "--seconds",
        str(left() - _LAST_CASE_SECONDS),
    ]
    run_own(["conformance.cli", *timing], timeout=left())

    results = (
        Results.load(out / RESULTS_FILE) if (out / RESULTS_FILE).exists() else Results("quick", [])
    )
    timings = Timings.load(out / TIMINGS_FILE) if (out / TIMINGS_FILE).exists() else Timings([], {})
    now = datetime.datetime.now(datetime.UTC)
    record = HardwareRecord(
        now.isoformat(timespec="seconds"),
        facts,
        probes,
        results.results,
        json.loads(timings.to_json()),
    )
    kind = "stand-in" if gpu.identity.stand_in else "hardware"
    path = out / f"{kind}-{gpu.identity.arch}-{now:%Y%m%d-%H%M%S}.json"
    record.save(path)
    if as_json:
        print(record.to_json())
    else:
        print(*(f"{each.outcome:8}{each.assumption}: {each.detail}" for each in probes), sep="\n")
        print("", summary(results), timings_summary(timings), sep="\n")
        print(f"The record of {describe_machine(facts)} is {path}")
    failed = any(probe.outcome == "failed" for probe in probes) or any(
        v.outcome == "fail" for v in timings.verdicts.values()
    )
    raise typer.Exit(EXIT_STATUS["failed" if failed else results.verdict])

"""`sassgate bench`."""

import sys
import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from conformance.cli.common import COULD_NOT_RUN, FAILED, OUT, Json, Out


def bench(
    select: Annotated[
        str, typer.Option("--select", "-k", help="Only cases that contain this.")
    ] = "",
    device: Annotated[
        Literal["gpu", "gpu-ptx"], typer.Option(help="Our bytes, or the PTX.")
    ] = "gpu",
    rounds: Annotated[int, typer.Option(min=10, help="Samples of each kernel and each peer.")] = 30,
    baselines: Annotated[Path, typer.Option(help="The pinned ratios.")] = Path(
        "sassgate-baselines.json"
    ),
    pin: Annotated[bool, typer.Option("--pin", help="Make this run the baseline.")] = False,
    seconds: Annotated[float | None, typer.Option(help="Start no case after this long.")] = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Time the kernels on a GPU against their peers, and hold them to their baselines."""
    from conformance import KernelFault, WrongAnswer
    from conformance.gpu.device import open_gpu
    from conformance.gpu.errors import GpuUnavailable
    from conformance.gpu.timing import CASES, measure
    from reports.perf import TIMINGS_FILE, Baselines, Timings, Verdict
    from reports.terminal import timings_summary

    cases = [case for case in CASES if select in case]
    if not cases:
        raise ValueError(f"no case contains {select!r}; the cases are {', '.join(CASES)}")
    pinned, record, started = Baselines.at(baselines), Timings([], {}), time.monotonic()
    open_gpu()
    for case in cases:
        print(f"timing {case}", file=sys.stderr)
        try:
            if seconds is not None and time.monotonic() - started > seconds:
                raise GpuUnavailable("the time for this run was up")
            timing = measure(case, device, rounds)
        except (KernelFault, WrongAnswer) as error:
            record.verdicts[case] = Verdict("fail", f"not timed, since it is wrong: {error}")
        except GpuUnavailable as error:
            record.verdicts[case] = Verdict("inconclusive", f"not timed: {error}")
        else:
            record.timings.append(timing)
            record.verdicts[case] = pinned.judge(timing)
            if pin and not timing.throttling:
                pinned.pin(timing)
                pinned.save(baselines)
                record.verdicts[case] = Verdict("pinned", f"it is now the baseline in {baselines}")
        record.save(out / TIMINGS_FILE)
    print(record.to_json() if as_json else timings_summary(record))
    outcomes = {verdict.outcome for verdict in record.verdicts.values()}
    raise typer.Exit(
        FAILED if "fail" in outcomes else COULD_NOT_RUN if "inconclusive" in outcomes else 0
    )

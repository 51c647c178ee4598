"""`sassgate run`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli.common import (
    OUT,
    Allow,
    Define,
    Device,
    Include,
    Json,
    KernelName,
    Lcov,
    Out,
    StepBudget,
    Strict,
    assignments,
    complain,
    exit_with,
    print_json,
    require_countable,
    show,
    write_lcov,
)


def run(
    code: Annotated[
        Path,
        typer.Argument(help="Source, a cubin, a fatbin or a library, text or raw words."),
    ],
    grid: Annotated[str, typer.Option(help="Blocks, such as 4 or 4,2.")],
    block: Annotated[str, typer.Option(help="Threads, such as 256 or 32,8.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            help=".npy files, buffers of zeros such as f32[64], and numbers. "
            "2.0 is a float and 2 is not; f16:2, f64:2, i8:2, u64:2 and so on name their types."
        ),
    ] = None,
    kernel: KernelName = None,
    arch: Annotated[
        str | None,
        typer.Option(help="For source, text or a fatbin. SM86 code is lowered."),
    ] = None,
    include: Include = None,
    define: Define = None,
    shared_bytes: Annotated[int, typer.Option(help="Dynamic shared memory for each block.")] = 0,
    cluster: Annotated[
        str | None, typer.Option(help="Blocks of a cluster, such as 2 or 2,2, if not declared.")
    ] = None,
    constant: Annotated[
        list[str] | None,
        typer.Option(help="Sets a __constant__ variable: taps=taps.npy or gain=f32:2."),
    ] = None,
    step_budget: StepBudget = None,
    schedule: Annotated[
        int | None,
        typer.Option(metavar="SEED", help="Runs warps and blocks in an order drawn from this."),
    ] = None,
    allow: Allow = None,
    strict: Strict = False,
    find_all: Annotated[
        bool,
        typer.Option("--all", help="Goes on past faults, and reports each pair of lines once."),
    ] = False,
    trace: Annotated[
        str | None,
        typer.Option(metavar="BLOCK/THREAD", help="Prints one thread's steps: 0/3 or 1,2/0,4."),
    ] = None,
    device: Device = "emulator",
    lcov: Lcov = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Launch a kernel, with all checks on. Arrays that it changes are saved in --out."""
    from conformance import KernelFault, launch
    from conformance.cli.progress import progress_line
    from conformance.gpu.device import GpuExecution
    from conformance.judge.coverage import LineTally
    from conformance.judge.failures import facts_of, outcome_of, warning_text
    from conformance.judge.recording import ResultsFolder
    from conformance.subjects.arguments import TextArguments, launch_sizes, trace_of, value_of
    from reports.text import DERIVED_CONTROLS

    require_countable(lcov, device)
    given = TextArguments(arguments or [])
    constants = assignments("--constant", constant)
    traced = None if trace is None else trace_of(trace)

    def report(
        record: dict[str, object], lines: list[str], printed: str, warnings: Sequence[KernelFault]
    ) -> None:
        if as_json:
            record |= {"warnings": [*map(facts_of, warnings)], "printed": printed}
            print_json(record | ({"trace": [*map(asdict, traced.steps)]} if traced else {}))
        else:
            before = filter(None, [traced and str(traced), printed.removesuffix("\n")])
            show(*before, *map(warning_text, warnings), *lines)

    def keep_coverage(*executions: object) -> None:
        subject = f"run {code} {kernel or ''}".strip()
        coverage = LineTally(executions).coverage(subject, in_full=True)
        with ResultsFolder(out, complain).best_effort("the coverage"):
            coverage.keep_in(out)
        write_lcov(lcov, coverage.lcov(), source=code, expected=bool(executions))

    try:
        with progress_line(f"loading {code}") as update:
            execution = launch(
                code,
                kernel,
                grid=launch_sizes(grid),
                block=launch_sizes(block),
                cluster=None if cluster is None else launch_sizes(cluster),
                args=given.by_name(),
                shared_bytes=shared_bytes,
                constants={name: value_of(text) for name, text in constants.items()},
                device=device,
                arch=arch,
                include=include or (),
                define=define or (),
                step_budget=step_budget,
                schedule=schedule,
                allow=allow or (),
                strict=strict,
                find_all=find_all,
                trace=traced,
                progress=lambda done, total: update(f"{done} of {total} blocks"),
            )
    except KernelFault as fault:
        faults = [fault, *fault.others]
        facts = {"fault": fault.kind, "message": str(fault), "faults": [*map(facts_of, faults)]}
        count = [f"{len(faults)} faults"] if fault.others else []
        report({**facts}, [*map(str, faults), *count], fault.printed, fault.warnings)
        keep_coverage()
        exit_with(outcome_of(fault))
    changed = given.save_changed(out)
    record: dict[str, object] = {"fault": None}
    record["changed"] = {at: str(path) for at, path in changed.items()}
    lines = [f"{given.texts[at]} became {path}" for at, path in changed.items()] or [
        "nothing changed; mind that a float parameter takes 2.0, and reads 2 as almost zero"
    ]
    if isinstance(execution, GpuExecution):
        record["controls"] = execution.controls
        lines += [DERIVED_CONTROLS] if execution.controls == "derived" else []
    report(record, lines, execution.printed, execution.warnings)
    keep_coverage(execution)

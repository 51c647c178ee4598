"""`sassgate verify`."""

from pathlib import Path
from typing import Annotated

import typer

from conformance.cli.common import (
    OUT,
    Allow,
    Arch,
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


def verify(
    target: Annotated[
        str,
        typer.Argument(help="A TOML file, code beside one, file.py:function or module:function."),
    ],
    contract: Annotated[
        str | None,
        typer.Option(help="For a function: its contract, such as matmul or softmax-causal."),
    ] = None,
    sizes: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            help="A size or option: n=64, n=32,64, n=1..96, or n=8..96:8 for multiples of 8.",
        ),
    ] = None,
    code: Annotated[Path | None, typer.Option(help="In place of the TOML file's code.")] = None,
    kernel: KernelName = None,
    arch: Arch = None,
    include: Include = None,
    define: Define = None,
    examples: Annotated[int, typer.Option(min=1, help="How many data sets to try.")] = 100,
    seed: Annotated[int | None, typer.Option(help="Tries the same examples again.")] = None,
    step_budget: StepBudget = None,
    allow: Allow = None,
    strict: Strict = False,
    device: Device = "emulator",
    lcov: Lcov = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Hold your kernel to a contract at many sizes and on hard data, and shrink a failure."""
    from conformance.cli.progress import progress_line
    from conformance.judge.plan_verification import verify_target
    from conformance.judge.recording import ResultsFolder
    from conformance.judge.searching import NothingTested
    from conformance.subjects.compiling import Flags
    from conformance.subjects.plans.sizes import parse_choices
    from conformance.subjects.plans.targets import VerifyTarget

    require_countable(lcov, device)
    chosen = assignments("--set", sizes)
    try:
        verdict = verify_target(
            VerifyTarget.of(target, contract, code, kernel, Flags.of(arch, include, define)),
            ResultsFolder(out, complain),
            sizes={name: parse_choices(name, text) for name, text in chosen.items()},
            allow=allow or (),
            strict=strict,
            examples=examples,
            seed=seed,
            step_budget=step_budget,
            device=device,
            progress=progress_line,
        )
    except NothingTested as error:
        if as_json:
            print_json({"verdict": "not run", "reason": str(error)})
        else:
            show(error)
        exit_with("not run")
    if as_json:
        print_json(verdict.facts())
    else:
        show(verdict)
    source = verdict.plan.code.path if verdict.plan.code else Path(target)
    write_lcov(lcov, verdict.coverage.lcov(), source=source, expected=verdict.outcome == "passed")
    exit_with(verdict.outcome)

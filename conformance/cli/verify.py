"""`sassgate verify`."""

import re
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from conformance.cli.common import (
    COULD_NOT_RUN,
    OUT,
    OUTCOMES,
    Allow,
    Arch,
    Define,
    Device,
    Include,
    Json,
    KernelName,
    Out,
    StepBudget,
    assignments,
    exit_status,
    print_json,
    show,
)

if TYPE_CHECKING:
    from conformance.judge.searching import Search

_RANGE = re.compile(r"(\d+)\.\.(\d+)(?::(\d+))?")


def verify(
    target: Annotated[
        str,
        typer.Argument(help="A TOML file, code beside one, file.py:function or module:function."),
    ],
    contract: Annotated[
        str | None,
        typer.Option(
            help="For a function: matmul, softmax, softmax-causal, softmax-backward, scatter "
            "or update."
        ),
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
    device: Device = "emulator",
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Hold your kernel to a contract at many sizes and on hard data, and shrink a failure."""
    from conformance.cli.progress import progress_line
    from conformance.cli.recording import best_effort, recording
    from conformance.cli.verdict import lines_of, saved_failure
    from conformance.judge.drawing import keep_hypothesis_files_in
    from conformance.judge.searching import NothingTested, search
    from conformance.subjects.compiling import Flags
    from conformance.subjects.plans.targets import Target, identity_of
    from reports.runs import RunFile, withdraw_passes
    from strategies import problems

    keep_hypothesis_files_in(out)
    aim = Target.of(target, contract, code, kernel, Flags.of(arch, include, define))
    try:
        # The user's code may print.
        with progress_line(f"loading {target}"), redirect_stdout(sys.stderr):
            plan = aim.plan()
            names, key = identity_of(plan.code)
    except BaseException:
        with best_effort("the result"):
            withdraw_passes(out, "verify", aim.origin, "its kernel did not load the next time")
        raise
    chosen = {name: _choices(name, text) for name, text in assignments("--set", sizes).items()}
    plan = replace(plan, sizes={**plan.sizes, **chosen}, allow=(*plan.allow, *(allow or ())))
    tried = problems(plan.contract, **plan.sizes)
    subject = f"{' '.join([aim.text, *names])} ({plan.contract}, {device})"
    slot = RunFile(out, "verify", subject, origin=aim.origin, key=[*key, plan.contract, device])

    with recording(slot) as finish:
        try:
            with redirect_stdout(sys.stderr), progress_line("drawing a problem") as update:
                found = search(
                    plan.build,
                    tried,
                    plan.kinds,
                    examples,
                    seed,
                    lambda so_far: update(_progress(so_far, examples)),
                    device=device,
                    step_budget=step_budget,
                    allow=plan.allow,
                )
        except NothingTested as error:
            finish("not run", reason := str(error))
            print_json({"verdict": "not run", "reason": reason}) if as_json else show(reason)
            raise typer.Exit(COULD_NOT_RUN) from None
        status = exit_status(found.failure) if found.failure else 0
        record = {
            "verdict": OUTCOMES[status],
            "contract": plan.contract,
            "device": device,
            "seed": found.seed,
            "passed": found.passed,
            "problems": len(found.tried),
            "declined": found.declined,
            "error_over_bound": found.worst,
            "failure": saved_failure(found, out),
        }
        lines = lines_of(record, plan, found)
        # A report has one verdict in capitals, its own.
        finish(OUTCOMES[status], "\n".join(lines).removeprefix("PASSED "))
    print_json(record) if as_json else show(*lines)
    raise typer.Exit(status)


def _progress(found: "Search", examples: int) -> str:
    if found.failure:
        return f"it failed; shrinking {found.problem}"
    return f"{found.passed} of {examples} examples"


def _choices(name: str, text: str) -> Any:
    from conformance.subjects.plans.plan import span

    if limits := _RANGE.fullmatch(text):
        return span(name, *map(int, limits.groups("1")))
    words = [word.strip() for word in text.split(",")]
    truths = {"true": True, "false": False}
    return [int(word) if word.isdecimal() else truths.get(word.lower(), word) for word in words]

"""`sassgate verify`."""

import re
import shlex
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
    from conformance.compiling import Flags
    from conformance.plans.plan import Plan
    from conformance.searching import Search

_MOST_LISTED = 6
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
    from conformance.cli.recording import recording
    from conformance.compiling import Flags
    from conformance.profiles import keep_hypothesis_files_in
    from conformance.searching import NothingTested, search
    from reports.runs import Slot
    from strategies import problems

    keep_hypothesis_files_in(out)
    with redirect_stdout(sys.stderr):  # The user's code may print.
        plan = _plan(target, contract, code, kernel, Flags.of(arch, include, define))
    chosen = {name: _choices(name, text) for name, text in assignments("--set", sizes).items()}
    plan = replace(plan, sizes={**plan.sizes, **chosen}, allow=(*plan.allow, *(allow or ())))
    tried = problems(plan.contract, **plan.sizes)
    held_to = f"as {plan.contract} on the {device}"
    slot = Slot(out, "verify", f"{plan.subject} {held_to}", f"{plan.subject.key} {held_to}")

    with recording(slot) as finish:
        try:
            with redirect_stdout(sys.stderr), progress_line(f"loading {plan.subject}") as update:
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
            "failure": _failure(found, out),
        }
        lines = _lines(record, plan, found)
        finish(OUTCOMES[status], "\n".join(lines))
    print_json(record) if as_json else show(*lines)
    raise typer.Exit(status)


def _progress(found: "Search", examples: int) -> str:
    if found.failure:
        return f"it failed; shrinking {found.problem}"
    return f"{found.passed} of {examples} examples"


def _plan(
    target: str, contract: str | None, code: Path | None, kernel: str | None, flags: "Flags"
) -> "Plan":
    from conformance.plans.functions import load_function, subject_of
    from conformance.plans.plan import Plan
    from conformance.plans.toml import read_plan

    path = Path(target)
    if path.suffix.lower() == ".toml":
        if contract:
            raise ValueError(f"{target} names its own contract, so leave --contract out")
        return read_plan(path, code=code, kernel=kernel, flags=flags)
    if ":" not in target:
        # Code says nothing of its launch, so that comes from the TOML file of the same name.
        beside = path.parent / f"{path.stem}.toml"
        if path.is_file() and beside.is_file() and not code:
            return _plan(str(beside), contract, path, kernel, flags)
        raise ValueError(
            f"{target} is not a .toml file, file.py:function or module:function; a .cu, .ptx or "
            f"cubin goes under the key code of a TOML file that states its launch, as {beside}"
        )
    if not contract or code or kernel:
        raise ValueError("a function goes with --contract, and without --code or --kernel")
    flags.require_unused(target)
    return Plan(load_function(target, Path()), contract, subject=subject_of(target, Path()))


def _choices(name: str, text: str) -> Any:
    from conformance.plans.plan import span

    if limits := _RANGE.fullmatch(text):
        return span(name, *map(int, limits.groups("1")))
    words = [word.strip() for word in text.split(",")]
    truths = {"true": True, "false": False}
    return [int(word) if word.isdecimal() else truths.get(word.lower(), word) for word in words]


def _failure(found: "Search", out: Path) -> dict[str, Any] | None:
    from conformance.failures import inputs_of
    from reports.files import cause_of

    if not (found.failure and found.problem and (case := found.failure.case)):
        return None
    kernel = case.kernel
    taken = [arg for arg in kernel.args or () if isinstance(arg, str)]
    saved = not_saved = None
    try:
        saved = str(case.save(out / "failures"))
    except OSError as error:
        not_saved = cause_of(error)
    return {
        "kind": getattr(found.failure, "kind", "wrong-answer"),
        "message": str(found.failure),
        "problem": found.problem.values,
        "data": found.data,
        "grid": kernel.grid,
        "block": kernel.block,
        "shared_bytes": kernel.shared_bytes + kernel.dynamic_shared_bytes,
        "inputs": [each for each in inputs_of(case) if not taken or each["name"] in taken],
        "saved": saved,
        "not_saved": not_saved,
    }


def _lines(record: dict[str, Any], plan: "Plan", found: "Search") -> list[str]:
    from reference_kernels.problems import family_of

    heading = f"{record['verdict'].upper()} on the {record['device']}"
    if not (failure := record["failure"]):
        sizes = family_of(plan.contract).defaults | dict(plan.sizes)
        if found.declined:  # Then what was asked for says little of what ran.
            sizes = {name: _span([each.values[name] for each in found.tried]) for name in sizes}
        spelled = " ".join(f"{name}={_spelled(each)}" for name, each in sizes.items())
        count = f"{len(found.tried)} problem{'s' if len(found.tried) > 1 else ''}"
        declined = f", and {found.declined} were declined" if found.declined else ""
        return [
            f"{heading}: {found.passed} examples{declined} (--seed {found.seed})",
            f"  {plan.contract} at {spelled}: {count}",
            f"  the largest error was {found.worst:.1%} of its bound",
        ]
    inputs = [
        f"  {each['name']}: {each['type']} {each['values']}".replace("\n", "\n    ")
        for each in failure["inputs"]
        if each["values"] != "poisoned"
    ]
    allowed = "".join(f" --allow {name}" for name in plan.allow)
    odd = [kind for kind in ("special", "masked") if failure["data"].startswith(kind)]
    return [
        f"{heading}, shrunk to {found.problem} (--seed {found.seed})",
        failure["message"],
        f"Launched with grid {failure['grid']} and block {failure['block']} on {failure['data']}:",
        *inputs,
        *(f"If such data is none of its business, leave {kind} out of `data`." for kind in odd),
        f"To replay it: sassgate replay {shlex.quote(failure['saved'])}{allowed}"
        if failure["saved"]
        else f"It was not saved: {failure['not_saved']}",
    ]


def _span(values: list[Any]) -> Any:
    distinct = sorted(set(values))
    return range(distinct[0], distinct[-1] + 1) if len(distinct) > _MOST_LISTED else distinct


def _spelled(values: Any) -> str:
    """As --set takes them."""
    if isinstance(values, range) and len(values) > 1:
        return f"{values[0]}..{values[-1]}" + f":{values.step}" * (values.step > 1)
    return ",".join(map(str, values)) if isinstance(values, range | list | tuple) else str(values)

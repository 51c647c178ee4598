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
    FAILED,
    OUT,
    Allow,
    Device,
    Json,
    KernelName,
    Out,
    StepBudget,
    assignments,
    exit_status,
    print_json,
)

if TYPE_CHECKING:
    from conformance.plans.plan import Plan
    from conformance.searching import Search

_RANGE = re.compile(r"(\d+)\.\.(\d+)(?::(\d+))?")
_VERDICTS = {0: "passed", FAILED: "failed", COULD_NOT_RUN: "not run"}


def verify(
    target: Annotated[
        str, typer.Argument(help="A TOML file, file.py:function or module:function.")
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
    examples: Annotated[int, typer.Option(min=1, help="How many to try.")] = 100,
    seed: Annotated[int | None, typer.Option(help="Tries the same examples again.")] = None,
    step_budget: StepBudget = None,
    allow: Allow = None,
    device: Device = "emulator",
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Hold your kernel to a contract at many sizes and on hard data, and shrink a failure."""
    from hypothesis.configuration import set_hypothesis_home_dir

    set_hypothesis_home_dir(out / "hypothesis")
    from conformance.searching import NothingTested, search
    from strategies import problems

    with redirect_stdout(sys.stderr):  # The user's code may print.
        plan = _plan(target, contract, code, kernel)
        chosen = {name: _choices(name, text) for name, text in assignments("--set", sizes).items()}
        plan = replace(plan, sizes={**plan.sizes, **chosen}, allow=(*plan.allow, *(allow or ())))
        tried = problems(plan.contract, **plan.sizes)
        try:
            found = search(
                plan.build,
                tried,
                plan.kinds,
                examples,
                seed,
                device=device,
                step_budget=step_budget,
                allow=plan.allow,
            )
        except NothingTested as error:
            found, reason = None, str(error)
    if not found:
        print_json({"verdict": "not run", "reason": reason}) if as_json else print(reason)
        raise typer.Exit(COULD_NOT_RUN)
    status = exit_status(found.failure) if found.failure else 0
    record = {
        "verdict": _VERDICTS[status],
        "contract": plan.contract,
        "device": device,
        "seed": found.seed,
        "passed": found.passed,
        "declined": found.declined,
        "error_over_bound": found.worst,
        "failure": _failure(found, out),
    }
    print_json(record) if as_json else print(*_lines(record, plan, found), sep="\n")
    raise typer.Exit(status)


def _plan(target: str, contract: str | None, code: Path | None, kernel: str | None) -> "Plan":
    from conformance.plans.functions import load_function
    from conformance.plans.plan import Plan
    from conformance.plans.toml import read_plan

    if Path(target).suffix.lower() == ".toml":
        if contract:
            raise ValueError(f"{target} names its own contract, so leave --contract out")
        return read_plan(Path(target), code=code, kernel=kernel)
    if ":" not in target:
        raise ValueError(
            f"{target} is not a .toml file, file.py:function or module:function; "
            "a cubin goes under the key code of a TOML file that states its launch"
        )
    if not contract or code or kernel:
        raise ValueError("a function goes with --contract, and without --code or --kernel")
    return Plan(load_function(target, Path()), contract)


def _choices(name: str, text: str) -> Any:
    from conformance.plans.plan import span

    if limits := _RANGE.fullmatch(text):
        return span(name, *map(int, limits.groups("1")))
    words = [word.strip() for word in text.split(",")]
    truths = {"true": True, "false": False}
    return [int(word) if word.isdecimal() else truths.get(word.lower(), word) for word in words]


def _failure(found: "Search", out: Path) -> dict[str, Any] | None:
    from conformance.failures import inputs_of

    if not (found.failure and found.problem and (case := found.failure.case)):
        return None
    kernel = case.kernel
    taken = [arg for arg in kernel.args or () if isinstance(arg, str)]
    return {
        "kind": getattr(found.failure, "kind", "wrong-answer"),
        "message": str(found.failure),
        "problem": found.problem.values,
        "data": found.data,
        "grid": kernel.grid,
        "block": kernel.block,
        "shared_bytes": kernel.shared_bytes + kernel.dynamic_shared_bytes,
        "inputs": [each for each in inputs_of(case) if not taken or each["name"] in taken],
        "saved": str(case.save(out / "failures")),
    }


def _lines(record: dict[str, Any], plan: "Plan", found: "Search") -> list[str]:
    from reference_kernels.problems import family_of

    heading = f"{record['verdict'].upper()} on the {record['device']}"
    if not (failure := record["failure"]):
        sizes = family_of(plan.contract).defaults | dict(plan.sizes)
        spelled = " ".join(f"{name}={_spelled(each)}" for name, each in sizes.items())
        declined = f", and {found.declined} were declined" if found.declined else ""
        return [
            f"{heading}: {found.passed} examples{declined} (--seed {found.seed})",
            f"  {plan.contract} at {spelled}",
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
        f"To replay it: sassgate replay {shlex.quote(failure['saved'])}{allowed}",
    ]


def _spelled(values: Any) -> str:
    """As --set takes them."""
    if isinstance(values, range) and len(values) > 1:
        return f"{values[0]}..{values[-1]}" + f":{values.step}" * (values.step > 1)
    return ",".join(map(str, values)) if isinstance(values, range | list | tuple) else str(values)

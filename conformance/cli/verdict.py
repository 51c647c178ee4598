"""What `sassgate verify` says of a search, as plain values and as lines."""

import shlex
from pathlib import Path
from typing import Any

from conformance.judge.failures import inputs_of
from conformance.judge.searching import Search
from conformance.subjects.plans.plan import Plan
from reference_kernels.problems import family_of
from reports.files import cause_of

_MOST_LISTED = 6


def saved_failure(found: Search, out: Path) -> dict[str, Any] | None:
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


def lines_of(record: dict[str, Any], plan: Plan, found: Search) -> list[str]:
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

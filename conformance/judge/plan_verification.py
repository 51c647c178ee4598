"""Verifying what a user points at: load its plan, search for a failure, and record the verdict."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from dataclasses import replace

from conformance.judge.drawing import keep_hypothesis_files_in
from conformance.judge.errors import COULD_NOT_RUN_ERRORS, INPUT_ERRORS
from conformance.judge.launching import target_for_device
from conformance.judge.plan_verdict import PlanVerdict, SavedCase
from conformance.judge.recording import ResultsFolder
from conformance.judge.running import DEVICES
from conformance.judge.searching import NothingTested, Search, search
from conformance.subjects.plans.plan import Plan
from conformance.subjects.plans.sizes import SizeChoices
from conformance.subjects.plans.targets import VerifyTarget, identity_of
from reference_kernels.model.options import choice
from reports.runs import RunFile, withdraw_passes
from strategies import problems

Progress = Callable[[str], AbstractContextManager[Callable[[str], None]]]
"""Shows a line while one stage lasts. Its context gives a function that rewrites the line."""


def _no_progress(first: str) -> AbstractContextManager[Callable[[str], None]]:
    return nullcontext(lambda line: None)


def _plan_for(target: VerifyTarget, device: str) -> Plan:
    """Unless it names an architecture, its code is compiled or chosen for the device."""
    plan = target.plan()
    if not plan.code or plan.code.flags.arch:
        return plan
    arch = target_for_device(plan.code.path, plan.code.kernel or None, device)
    return target._replace(flags=replace(target.flags, arch=arch)).plan() if arch else plan


def verify_target(
    target: VerifyTarget,
    folder: ResultsFolder,
    *,
    sizes: Mapping[str, SizeChoices] | None = None,
    allow: Sequence[str] = (),
    strict: bool = False,
    examples: int = 100,
    seed: int | None = None,
    step_budget: int | None = None,
    device: str = "emulator",
    progress: Progress = _no_progress,
) -> PlanVerdict:
    """Holds a kernel to its contract. `sizes`, `allow` and `strict` come on top of the plan's own.

    Raises NothingTested if every problem is declined. What the user's code prints goes to
    standard error.
    """
    keep_hypothesis_files_in(folder.path)
    with _recording_bugs(target, folder):
        with _loading(target, folder), progress(f"loading {target.text}"):
            plan = _plan_for(target, device)
            identity = identity_of(plan.code)
        plan = replace(plan, sizes={**plan.sizes, **(sizes or {})}, allow=(*plan.allow, *allow))
        plan = replace(plan, strict=plan.strict or strict)
        to_try = problems(plan.contract, **plan.sizes)
    choice("device", device, DEVICES)

    subject = f"{' '.join([target.text, *identity.shown])} ({plan.contract}, {device})"
    key = [*identity.key, plan.contract, device]
    file = RunFile(folder.path, "verify", subject, origin=target.origin, key=key)
    with folder.recording(file) as recording:
        try:
            with redirect_stdout(sys.stderr), progress("drawing a problem") as update:
                found = search(
                    plan.build,
                    to_try,
                    plan.kinds,
                    examples,
                    seed,
                    lambda so_far: update(_progress_text(so_far, examples)),
                    device=device,
                    step_budget=step_budget,
                    allow=plan.allow,
                    strict=plan.strict,
                )
        except NothingTested as error:
            recording.finish("not run", str(error))
            raise
        case = found.failure.case if found.failure else None
        saved = SavedCase.save(case, folder.path / "failures") if case else None
        coverage = found.tally.coverage(f"verify {subject}", in_full=True)
        verdict = PlanVerdict(plan, device, found, saved, coverage)
        with folder.best_effort("the coverage"):
            # After a failure, lines are unreached only because the search stopped.
            (replace(coverage, files=[]) if case else coverage).keep_in(folder.path, key)
        # Only a report's own verdict may say PASSED.
        detail = verdict.description if verdict.outcome == "passed" else str(verdict)
        recording.finish(verdict.outcome, detail)
    return verdict


@contextmanager
def _loading(target: VerifyTarget, folder: ResultsFolder) -> Iterator[None]:
    """Around the user's code as it loads. If it does not load, its earlier passes are withdrawn."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except BaseException:
        with folder.best_effort("the result"):
            reason = "its kernel did not load the next time"
            withdraw_passes(folder.path, "verify", target.origin, reason)
        raise


@contextmanager
def _recording_bugs(target: VerifyTarget, folder: ResultsFolder) -> Iterator[None]:
    """Records an unfinished run if a bug of ours strikes before the kernel is known.

    The run stands under the target's name until the target next loads.
    """
    file = RunFile(folder.path, "verify", target.text, origin=target.origin, key="loading")
    try:
        yield
    except (*INPUT_ERRORS, *COULD_NOT_RUN_ERRORS):
        raise
    except Exception:
        with folder.best_effort("the result"):
            file.start()
        raise
    if file.earlier():
        with folder.best_effort("the result"):
            file.clear()


def _progress_text(found: Search, examples: int) -> str:
    if found.failure:
        return f"it failed; shrinking {found.problem}"
    return f"{found.passed} of {examples} examples"

"""Running a mutation campaign, and recording its verdict."""

from collections.abc import Callable

from conformance.judge.recording import ResultsFolder
from conformance.mutation.campaign import run_campaign
from reports.mutation import MUTATION_FILE, MutationResults
from reports.runs import RunFile


def check_mutants(
    folder: ResultsFolder,
    *,
    select: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    say: Callable[[str], None],
) -> MutationResults:
    """Runs the mutants of the kernels that `select` names, or a seeded sample of them."""

    def progress(done: int, total: int) -> None:
        say(f"{done} of {total} mutants")

    with folder.recording(RunFile(folder.path, "check --mutants")) as recording:
        results = run_campaign(select, sample, seed, jobs, progress)
        tally = f"{len(results.survivors)} of {len(results.mutants)} survived"
        recording.finish(results.outcome, tally)
    with folder.best_effort("the list of mutants"):
        results.save(folder.path / MUTATION_FILE)
    return results

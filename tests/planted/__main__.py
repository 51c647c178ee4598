"""`python -m tests.planted [RUNS]`: what `verify` finds with its defaults, on fresh seeds."""

import sys
from concurrent.futures import ProcessPoolExecutor

from tests.planted import BUGS, SIZES, verified


def examples_needed(job):
    found = verified(*job)
    return found.passed + 1 if found.failure else None


def main(runs=1):
    kernels = [*BUGS, *((contract, "NONE") for contract in SIZES)]
    jobs = [(*kernel, size) for kernel in kernels for size in ("small", "LLM")] * int(runs)
    with ProcessPoolExecutor() as pool:
        results = list(zip(jobs, pool.map(examples_needed, jobs), strict=True))
    for job in dict.fromkeys(jobs):
        print(*job, "fails at example", *(needed for own, needed in results if own == job))
    planted = [needed for job, needed in results if job[1] != "NONE"]
    alarms = [needed for job, needed in results if job[1] == "NONE" and needed]
    found = [needed for needed in planted if needed]
    print(f"{len(BUGS)} bugs: found in {len(found)} of {len(planted)} runs")
    print(f"right kernels: {len(alarms)} false alarms in {len(results) - len(planted)} runs")
    return len(found) < len(planted) or bool(alarms)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""How well `sassgate bench` tells a slowdown from noise, on real runs of this machine.

    python -m tests.benchmarks.regression_trial [RUNS [OPTION ...]]

Each run is a new process. The planted one makes every case take 20% longer.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter

PLANT = """
import time
from conformance.bench import cpu

def slowed(make):
    work = make()
    def job():
        start = time.process_time()
        work.job()
        end = start + 1.2 * (time.process_time() - start)
        while time.process_time() < end:
            pass
    return work._replace(job=job)

cpu.CASES.update({name: lambda make=make: slowed(make) for name, make in cpu.CASES.items()})
"""


def bench(folder, prelude, *options):
    code = prelude + "from conformance.cli import main; main()"
    command = [sys.executable, "-c", code, "bench", "--device", "emulator", "--json", *options]
    command += sys.argv[2:]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    return Counter(outcome for outcome, _ in json.loads(done.stdout)["verdicts"].values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        bench(folder, "", "--pin")
        for _ in range(int(sys.argv[1]) if sys.argv[1:] else 5):
            print("unchanged", dict(bench(folder, "")), flush=True)
            print("planted  ", dict(bench(folder, PLANT)), flush=True)

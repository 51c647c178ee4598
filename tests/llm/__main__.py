"""Every case and every planted bug at `verify_op`'s defaults: python -m tests.llm [--interpreter]

Each runs in a process of its own, with empty caches for Triton. With --interpreter, the usual test
is tried instead, and a crash counts as its finding the bug.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from conformance import KernelFault, WrongAnswer
from tests.llm import cases, with_bug
from tests.llm.bugs import BUGS

FAILED = 1
INTERPRETS = "--interpreter" in sys.argv


def verify(name):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = folder
        case, began = with_bug(BUGS[name], folder) if name in BUGS else cases()[name], time.time()
        try:
            case.verify()
        except (KernelFault, WrongAnswer) as error:
            sys.exit(f"{time.time() - began:.1f} s, {str(error).splitlines()[0][:110]}")
        except Exception as error:
            print(repr(error), file=sys.stderr)
            sys.exit(2)
        print(f"{time.time() - began:.1f} s", file=sys.stderr)


def fails(name):
    module, settings = "tests.llm", {"OMP_NUM_THREADS": "1"}
    if INTERPRETS:
        module, settings = "tests.llm.interpreted", settings | {"TRITON_INTERPRET": "1"}
    command = [sys.executable, "-W", "ignore", "-m", module, name]
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=600, check=False
    )
    has_failed = done.returncode != 0 if INTERPRETS else done.returncode == FAILED
    verdict = "fails" if has_failed else "BROKE" if done.returncode else "passes"
    print(f"{verdict}: {name}: {''.join(done.stderr.splitlines()[-1:])}", flush=True)
    return has_failed


if sys.argv[1:] and not INTERPRETS:
    verify(sys.argv[1])
else:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        alarms, found = sum(pool.map(fails, cases())), sum(pool.map(fails, BUGS))
    print(f"{alarms} of {len(cases())} right ops fail, and {found} of {len(BUGS)} bugs are found")
    sys.exit(not INTERPRETS and (alarms > 0 or found < len(BUGS)))

"""Where the fuzzing workers run, as pytest-xdist's gateway specifications."""

import os
import re
from collections.abc import Sequence

from encoder.errors import BadInput

_GATEWAY = re.compile(r"([1-9]\d*\*)?(.*//)?(popen(//.*)?|(ssh|socket|vagrant_ssh)=.+)")


def gateways_for(specs: Sequence[str], jobs: int | None) -> list[str]:
    """The given gateways, and `jobs` local workers. With neither, one local worker a core."""
    for spec in specs:
        if not _GATEWAY.fullmatch(spec):
            raise BadInput(f"{spec!r} is not a gateway; use popen, ssh=HOST or socket=HOST:PORT")
    if not jobs:
        jobs = 0 if specs else os.cpu_count() or 1
    return [*specs, *["popen"] * jobs]


def workers_of(gateways: Sequence[str]) -> int:
    matches = filter(None, map(_GATEWAY.fullmatch, gateways))
    return sum(int((match[1] or "1").rstrip("*")) for match in matches)

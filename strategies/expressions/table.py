"""Every exact operation of PTX, with its value as the ISA defines it."""

from functools import cache

from strategies.expressions import bits, comparing, converting, floating, integer  # noqa: F401
from strategies.expressions.operation import GROUPS as _REGISTERED
from strategies.expressions.operation import Operation

GROUPS = dict(sorted(_REGISTERED.items()))
OPERATIONS = [each for rows in GROUPS.values() for each in rows]


@cache
def groups_on(sm: int) -> dict[str, list[Operation]]:
    """The operations that an architecture has."""
    fitting = {name: [op for op in rows if op.first_sm <= sm] for name, rows in GROUPS.items()}
    return {name: rows for name, rows in fitting.items() if rows}

"""Every exact operation of PTX on sm_86, with its value as the ISA defines it."""

from strategies.expressions import bits, comparing, converting, floating, integer  # noqa: F401
from strategies.expressions.operation import GROUPS as _REGISTERED

GROUPS = dict(sorted(_REGISTERED.items()))
OPERATIONS = [each for rows in GROUPS.values() for each in rows]

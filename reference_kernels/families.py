"""Every family of kernels. A new one is a line here, or a module named in $SASSGATE_FAMILIES."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

from encoder.errors import BadInput
from reference_kernels.model.contract import Contract
from reference_kernels.model.data import Data
from reference_kernels.model.family import Family
from reference_kernels.outside import VARIABLE, load_outside

# By name, so that hypothesis, which they import, is loaded only when one is needed.
_BUILT_IN = (
    "reference_kernels.matmul.family",
    "reference_kernels.softmax.family",
    "reference_kernels.scatter.family",
    "reference_kernels.update.family",
)


def families() -> tuple[Family, ...]:
    """Our families, then those that the environment names, which every worker inherits."""
    return _loaded(*os.environ.get(VARIABLE, "").replace(",", " ").split())


def family_of(contract: Contract | None) -> Family | None:
    """The family that has this contract, or None if it is the user's own."""
    return next((each for each in families() if isinstance(contract, (*each.contracts,))), None)


def data_for(contract: Contract) -> Data[Any]:
    known = {kind: data for family in families() for kind, data in family.contracts.items()}
    return next((known[kind] for kind in type(contract).__mro__ if kind in known), Data)(contract)


def contracts() -> dict[str, type[Contract]]:
    """The families' contracts, by the names that saved failures give them."""
    return {each.family: each for family in families() for each in family.contracts}


@cache
def _loaded(*outside: str) -> tuple[Family, ...]:
    loaded = (*(import_module(name).FAMILY for name in _BUILT_IN), *map(load_outside, outside))
    _require_distinct_names(loaded)
    return loaded


def _require_distinct_names(loaded: Sequence[Family]) -> None:
    """Refuses two things of one name, of which one would go untested or be taken for the other."""
    members = [member for family in loaded for member in family.members]
    names = {
        "families": [family.name for family in loaded],
        "members": [member.name for member in members],
        "contracts": [contract.family for family in loaded for contract in family.contracts],
        "problems": [name for family in loaded for name in family.problems],
        "named builds": [name for member in members for name in member.named],
        "timed cases": [name for member in members for name in member.timed],
    }
    for what, given in names.items():
        if repeated := [name for name, count in Counter(given).items() if count > 1]:
            raise BadInput(f"two {what} are called {repeated[0]!r}; see {VARIABLE}")

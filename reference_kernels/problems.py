"""The sizes at which anyone's kernel is tried, and the contract that is fair to it at each."""

from typing import Any

from encoder.errors import BadInput
from reference_kernels.families import families
from reference_kernels.model.contract import Buffer
from reference_kernels.model.options import suggestion
from reference_kernels.model.problem import MAX_ELEMENTS, ProblemSpace


def space_of(contract: str) -> ProblemSpace:
    known = {name: space for family in families() for name, space in family.problems.items()}
    if contract not in known:
        raise BadInput(f"there is no contract {contract!r}; {suggestion(contract, known)}")
    return known[contract]


class Problem:
    """One geometry of a named contract, such as `Problem("softmax", rows=2, width=33)`.

    Its sizes and options are attributes, and all of them are in `values`. One that is left out
    has its least or default value. `contract` has the reference kernel's arguments, and an error
    bound that allows for any usual way of computing the result.
    """

    def __init__(self, name: str, /, **chosen: int | str | bool) -> None:
        space = space_of(name)
        for key, value in chosen.items():
            space.check(key, value)
        defaults = space.defaults
        values: dict[str, Any] = {key: choices[0] for key, choices in defaults.items()} | chosen
        self.contract, derived = space.contract_at(**values)
        self.name, self.values = name, values | derived
        self._shown = {
            key: value
            for key, value in values.items()
            if key in space.options or defaults[key] != range(value, value + 1)
        }
        for each in self.contract.arguments:
            if isinstance(each, Buffer) and each.extent > MAX_ELEMENTS:
                raise BadInput(
                    f"{each.name} has {each.extent} elements at {self}; the limit is {MAX_ELEMENTS}"
                )

    def __getattr__(self, name: str) -> Any:
        values = vars(self).get("values", {})
        if name not in values:
            raise AttributeError(f"the problem has no {name!r}; {suggestion(name, values)}")
        return values[name]

    def __repr__(self) -> str:
        chosen = ", ".join(f"{key}={value!r}" for key, value in self._shown.items())
        return f"Problem({self.name!r}, {chosen})"

"""The sizes and options at which a contract can be asked of anyone's kernel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from encoder.errors import BadInput
from reference_kernels.model.contract import Contract
from reference_kernels.model.options import suggestion

MAX_ELEMENTS = 2**26
"""The most elements in any one buffer. The reference takes several float64 copies of each."""

ContractAndSizes = tuple[Contract, dict[str, int]]
"""A contract, and the sizes that follow from the chosen ones."""


@dataclass(frozen=True)
class ProblemSpace:
    """The sizes and options of one named contract.

    `contract_at` takes one value of each size and option, and returns the contract at those values.
    """

    contract_at: Callable[..., ContractAndSizes]
    sizes: Mapping[str, range]
    """What is tried unless the user says otherwise. Each range starts at the size's least value."""
    options: Mapping[str, Sequence[str | bool]] = field(default_factory=dict)
    """The choices for each option, with its default first."""

    @property
    def defaults(self) -> dict[str, Sequence[Any]]:
        return {**self.sizes, **{name: choices[:1] for name, choices in self.options.items()}}

    def check(self, name: str, value: object) -> None:
        if name in self.options:
            choices = self.options[name]
            if type(value) is not type(choices[0]) or value not in choices:
                hint = suggestion(str(value), [str(each) for each in choices])
                raise BadInput(f"{name} cannot be {value!r}; {hint}")
        elif name not in self.sizes:
            raise BadInput(f"there is no size {name!r}; {suggestion(name, self.defaults)}")
        elif type(value) is not int or not self.sizes[name][0] <= value <= MAX_ELEMENTS:
            raise BadInput(
                f"{name} must be an integer from {self.sizes[name][0]} to {MAX_ELEMENTS}, "
                f"and is {value!r}"
            )

"""A user's own contract in a saved failure: what it said of those arguments, and no code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, TypedDict

import numpy as np

from encoder.errors import BadInput
from reference_kernels.model.contract import Array, Buffer, Contract, Expectation, Scalar
from reports.schema import read_as

_PARTS = {"value": np.float64, "bound": np.float64, "bitwise": np.bool_, "untouched": np.bool_}


class _Declared(TypedDict):
    buffer: Buffer | None
    scalar: Scalar | None


@dataclass(frozen=True, eq=False)
class RecordedContract(Contract):
    family: ClassVar[str] = ""

    declared: tuple[Buffer | Scalar, ...]
    expectations: dict[str, Expectation]

    @property
    def arguments(self) -> tuple[Buffer | Scalar, ...]:
        return self.declared

    def expect(self, *arguments: Any) -> dict[str, Expectation]:
        return self.expectations

    @classmethod
    def of(cls, contract: Contract, arguments: Sequence[Any]) -> "RecordedContract":
        """Raises BadInput if what it expects is more than data."""
        declared, values = list[Buffer | Scalar](), []
        for at, each in enumerate(contract.arguments):
            if isinstance(each, Buffer):
                declared.append(replace(each, dtypes=(arguments[at].dtype.name,), values=None))
                values.append(arguments[at].reshape(each.rows, each.width).copy())
            else:
                declared.append(each)
                given = np.ravel(arguments[at])[0] if at < len(arguments) else each.default
                values.append(np.dtype(each.dtype).type(given))
        expectations = contract.expect(*values)
        for kind in map(type, expectations.values()):
            if kind is not Expectation:
                raise BadInput(
                    f"{type(contract).__name__} compares by a {kind.__name__} of its own, "
                    "and a saved failure holds no code"
                )
        return cls((*declared,), expectations)

    def header(self) -> dict[str, Any]:
        def row(each: Buffer | Scalar) -> dict[str, Any]:
            own = {field.name: getattr(each, field.name) for field in fields(each)}
            kind = "buffer" if isinstance(each, Buffer) else "scalar"
            plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in own.items()}
            return {"buffer": None, "scalar": None, kind: plain}

        return {"arguments": [*map(row, self.declared)]}

    @classmethod
    def from_header(cls, header: dict[str, Any]) -> "RecordedContract":
        """Without its expectations, whose sizes have to be checked first."""
        rows = read_as(list[_Declared], header["arguments"], "contract")
        return cls(tuple(each["buffer"] or each["scalar"] for each in rows), {})

    def places(self) -> dict[str, tuple[Buffer, str]]:
        """The name of each array of an expectation, with its buffer and which part it is."""
        return {
            f"expected_{at}_{part}": (each, part)
            for at, each in enumerate(self.declared)
            if isinstance(each, Buffer) and each.written
            for part in _PARTS
        }

    def arrays(self) -> dict[str, Array]:
        return {
            name: np.asarray(getattr(self.expectations[buffer.name], part), _PARTS[part])
            for name, (buffer, part) in self.places().items()
        }

    def filled(self, member: Callable[[str], Array]) -> "RecordedContract":
        parts: dict[str, dict[str, Any]] = {}
        for name, (buffer, part) in self.places().items():
            own, shape = parts.setdefault(buffer.name, {}), (buffer.rows, buffer.width)
            own[part] = np.broadcast_to(member(name).astype(_PARTS[part]), shape)
        return replace(self, expectations={k: Expectation(**own) for k, own in parts.items()})

"""The sizes of a scatter, their admission, and the specification's two index functions."""

from dataclasses import dataclass

from reference_kernels.model.kernel import MAX_BLOCK_THREADS, MAX_GRID
from reference_kernels.model.refusal import Refused, within

SPECIFIED_DESTINATION_ROWS = 12288


def code(number: int) -> str:
    return f"ALPHA-SM86-IDXSCAT-{number:03}"


@dataclass(frozen=True)
class Geometry:
    """An admitted scatter: one block for each source row, and one thread for each column."""

    rows: int
    width: int
    destination_rows: int = SPECIFIED_DESTINATION_ROWS

    def __post_init__(self) -> None:
        def admit(name: str, limit: int, why: str) -> None:
            value = within("InvalidGeometry", name, getattr(self, name), 1, limit, why)
            object.__setattr__(self, name, value)

        admit("width", MAX_BLOCK_THREADS, "one block serves a row")
        indexable = 2**32 // self.width
        admit("rows", min(indexable, MAX_GRID[0]), "the element index and the grid have 32 bits")
        admit("destination_rows", indexable, "the element index has 32 bits")

    def source_index(self, row: int, component: int) -> int:
        return self._index("row", row, self.rows, component, first_code=1)

    def destination_index(self, class_id: int, component: int) -> int:
        return self._index("id", class_id, self.destination_rows, component, first_code=3)

    def _index(self, name: str, major: int, count: int, component: int, first_code: int) -> int:
        """The element's flat index. A refusal's `value` holds both coordinates."""
        checks = (name, major, count), ("component", component, self.width)
        for number, (what, value, limit) in enumerate(checks, start=first_code):
            if not 0 <= value < limit:
                raise Refused(
                    code(number),
                    f"{what}-in-bounds",
                    f"{what} {value} is outside 0..{limit - 1}",
                    value=(major, component),
                    nearest={what: min(max(value, 0), limit - 1)},
                )
        return major * self.width + component


# The last name is the specification's, and gives the width before the rows.
NAMED = {
    "PositiveClassGradientRows": (Geometry(6144, 256), "NativeClassRowScatter256"),
    "NegativeClassGradientRows": (Geometry(4096, 256), "NativeClassRowScatter256"),
    "TokenEmbeddingGradientRows": (Geometry(6144, 1024), "NativeEmbeddingScatter1024"),
    "TokenEmbeddingGradientRows512x1024": (Geometry(1024, 512), "NativeEmbeddingScatter512"),
}
"""The specification's geometries, each with the obligation that it meets."""

"""Runs of bits in a 128-bit instruction word."""

from encoder.errors import EncodingError

WORD_BYTES = 16


class Field:
    """Bits `low` to `high` inclusive, holding a value divided by `scale`."""

    __slots__ = ("_ones", "highest", "low", "lowest", "mask", "name", "scale", "width")

    def __init__(self, name: str, low: int, high: int, *, signed: bool = False, scale: int = 1):
        self.name = name
        self.low = low
        self.width = high - low + 1
        self.scale = scale
        self._ones = (1 << self.width) - 1
        self.mask = self._ones << low
        self.lowest = -(1 << self.width - 1) * scale if signed else 0
        self.highest = self.lowest + self._ones * scale

    def put(self, value: int) -> int:
        if not self.lowest <= value <= self.highest:
            raise EncodingError(
                f"{self.name} {value:#x} is outside {self.lowest:#x}..{self.highest:#x}"
            )
        if value % self.scale:
            raise EncodingError(f"{self.name} {value:#x} is not a multiple of {self.scale}")
        return (value // self.scale & self._ones) << self.low

    def get(self, word: int) -> int:
        value = (word >> self.low & self._ones) * self.scale
        return value - (self.scale << self.width) if value > self.highest else value


class SplitField(Field):
    """A field whose first bits lie apart from the rest. Each part is its low and its high bit."""

    __slots__ = ("_first", "_rest")

    def __init__(
        self,
        name: str,
        first: tuple[int, int],
        rest: tuple[int, int],
        *,
        signed: bool = False,
        scale: int = 1,
    ) -> None:
        self._first, self._rest = Field(name, *first), Field(name, *rest)
        width = self._first.width + self._rest.width
        super().__init__(name, 0, width - 1, signed=signed, scale=scale)
        self.mask = self._first.mask | self._rest.mask

    def put(self, value: int) -> int:
        rest, first = divmod(super().put(value), 1 << self._first.width)
        return self._first.put(first) | self._rest.put(rest)

    def get(self, word: int) -> int:
        return super().get(self._first.get(word) | self._rest.get(word) << self._first.width)


def bits(*positions: int) -> int:
    return sum(1 << position for position in positions)

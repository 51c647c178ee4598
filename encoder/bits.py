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


def bits(*positions: int) -> int:
    return sum(1 << position for position in positions)

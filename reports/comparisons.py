"""Compiled kernels as a GPU ran them: enough to hold any later emulator to the same bits."""

import binascii
import zlib
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from reports.errors import BadRecord
from reports.results import Outcome

_MOST_UNPACKED_BYTES = 64 * 2**20


def pack(contents: bytes) -> str:
    return b64encode(zlib.compress(contents)).decode()


def unpack(text: str) -> bytes:
    reader = zlib.decompressobj()
    try:
        contents = reader.decompress(b64decode(text.encode(), validate=True), _MOST_UNPACKED_BYTES)
    except (binascii.Error, zlib.error, UnicodeError) as error:
        raise BadRecord(f"the record's packed bytes are damaged ({error})") from None
    if not reader.eof:
        raise BadRecord("the record's packed bytes are cut short, or unpack to over 64 MiB")
    return contents


@dataclass(frozen=True)
class RecordedArgument:
    """A value, or a buffer of elements of `element_bytes`. All contents are packed.

    `after` is what the GPU left in a buffer that it changed. `open_bits` is a mask of those bits
    of it that nothing defines, if there are any. With `tensor_map`, the kernel gets that map of the
    buffer, and not its address.
    """

    before: str
    element_bytes: int | None = None
    after: str = ""
    open_bits: str = ""
    tensor_map: str = ""

    def validate(self) -> None:
        if self.element_bytes is not None and self.element_bytes < 1:
            raise BadRecord(f"a buffer has elements of {self.element_bytes} bytes")


@dataclass(frozen=True)
class RecordedLaunch:
    grid: list[int]
    block: list[int]
    shared_bytes: int
    arguments: list[RecordedArgument]
    cluster: list[int] | None = None


@dataclass(frozen=True)
class KernelComparison:
    """One kernel of the `corpus` or the `expressions`, on a GPU and on the emulator.

    `code` is the key of its cubin in the record, and `seed` drew its inputs. `excuses` say why a
    pass was not bit for bit. Where the kernel's own answer had to decide, `accepted` is the digest
    of the two results that it accepted. There are no `launches` unless the GPU finished them all.
    """

    subject: str
    name: str
    outcome: Outcome
    detail: str = ""
    excuses: list[str] = field(default_factory=list)
    seed: int = 0
    code: str = ""
    launches: list[RecordedLaunch] = field(default_factory=list)
    accepted: str = ""

    @property
    def title(self) -> str:
        return f"{self.subject}/{self.name}"

    @property
    def notes(self) -> list[str]:
        return [f"{self.name} was compared {why}" for why in self.excuses]


def tally_of(comparisons: Sequence[KernelComparison]) -> str:
    counts = Counter(each.outcome for each in comparisons)
    excused = sum(each.outcome == "passed" and bool(each.excuses) for each in comparisons)
    return (
        f"{counts['passed'] - excused} bit for bit, {excused} compared otherwise, "
        f"{counts['failed']} failed, {counts['not run']} not run"
    )

"""A relocatable cubin, made ready to launch by nvlink."""

from functools import lru_cache

from encoder import vendor
from encoder.bits import WORD_BYTES
from encoder.cubin import elf
from encoder.cubin.target import arch_of, compiled_for
from encoder.errors import EncodingError
from encoder.image import words


@lru_cache(maxsize=8)
def linked(cubin: bytes) -> bytes:
    """The cubin itself, if it needs no linking."""
    file = elf.parse(cubin)
    if file.linked:
        return cubin
    try:
        result = vendor.nvlink(cubin, compiled_for(file) or arch_of(file.header.sm).name)
    except vendor.ToolFailed as error:
        raise EncodingError(f"this relocatable cubin cannot be linked alone; {error}") from None
    _require_same_code(file, elf.parse(result))
    return result


def _require_same_code(before: elf.Elf, after: elf.Elf) -> None:
    """For Blackwell nvlink compiles a second copy of the code, and drops changes to the first."""
    for old in (each for each in before.sections if each.name.startswith(".text.")):
        if new := after.find(old.name):
            filled = {each.offset // WORD_BYTES for each in before.relocations(old.name)}
            pairs = enumerate(zip(words(old.data), words(new.data), strict=False))
            if old.size != new.size or any(a != b and at not in filled for at, (a, b) in pairs):
                raise EncodingError(
                    f"nvlink gives {old.name} other instructions than this relocatable cubin has; "
                    "link it first, and pass the result"
                )

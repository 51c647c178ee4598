"""A relocatable cubin, made ready to launch by nvlink."""

from collections.abc import Iterator
from functools import lru_cache

from encoder import vendor
from encoder.bits import WORD_BYTES
from encoder.cubin import elf, kernel_names
from encoder.cubin.names import matching
from encoder.cubin.target import arch_of, compiled_for
from encoder.errors import EncodingError
from encoder.image import words


def linked(cubin: bytes, kernel: str | None) -> bytes:
    """The cubin itself, if it needs no linking. Its other kernels may come out changed."""
    result, changed = _by_nvlink(cubin)
    for function in changed:
        if function not in (names := kernel_names(cubin)) or function in matching(names, kernel):
            raise EncodingError(
                f"nvlink gives .text.{function} other instructions than this relocatable cubin "
                "has; link it first, and pass the result"
            )
    return result


@lru_cache(maxsize=8)
def _by_nvlink(cubin: bytes) -> tuple[bytes, list[str]]:
    file = elf.parse(cubin)
    if file.linked:
        return cubin, []
    try:
        result = vendor.nvlink(cubin, compiled_for(file) or arch_of(file.header.sm).name)
    except vendor.ToolFailed as error:
        raise EncodingError(f"this relocatable cubin cannot be linked alone; {error}") from None
    return result, [*_changed_functions(file, elf.parse(result))]


def _changed_functions(before: elf.Elf, after: elf.Elf) -> Iterator[str]:
    """For Blackwell nvlink compiles a second copy of the code, and drops changes to the first."""
    for old in (each for each in before.sections if each.name.startswith(".text.")):
        if new := after.find(old.name):
            filled = {each.offset // WORD_BYTES for each in before.relocations(old.name)}
            pairs = enumerate(zip(words(old.data), words(new.data), strict=False))
            if old.size != new.size or any(a != b and at not in filled for at, (a, b) in pairs):
                yield old.name.removeprefix(".text.")

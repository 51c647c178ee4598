"""Which GPUs load a cubin."""

from encoder.cubin import elf


def loads(cubin, own):
    """By CUDA's rules of compatibility. It owes nothing to `encoder.arch.targets`."""
    flags = int.from_bytes(cubin[48:52], "little")
    built, specific = (flags & 0xFF, flags & 0x800) if cubin[8] == 7 else (cubin[49], flags & 8)
    compat = elf.parse(cubin).find(".nv.compat")
    if specific or (compat and compat.data.startswith(b"\x02\x09\x01")):
        return built == own
    return own - own % 10 <= built <= own

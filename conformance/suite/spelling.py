"""Where nvdisasm's text may differ from ours, because ours says more."""

import re


def _without_hidden_descriptor(text: str) -> str:
    return re.sub(r"desc\(\w+\)|\.NODESC", "", text)


def _without_nan_payload(text: str) -> str:
    def shown(match: re.Match[str]) -> str:
        bits, width = int(match[1], 16), 4 * len(match[1])
        quiet = bits >> {16: 9, 32: 22, 64: 51}[width] & 1
        return f"{'-' if bits >> width - 1 else '+'}{'Q' if quiet else 'S'}NAN"

    return re.sub(r"\b0[hfd]([0-9a-f]{16}|[0-9a-f]{8}|[0-9a-f]{4})\b", shown, text)


def _without_first_carry(text: str) -> str:
    """nvdisasm drops an unused first carry even when the second is used."""
    return re.sub(r"(IADD3\S* \w+), U?PT, (U?P\d)", r"\1, \2", text)


def _without_default(text: str, sm: int) -> str:
    """nvdisasm leaves out a last operand that has its usual value."""
    text = re.sub(r"(BAR.(?:SYNC|RED)\S* 0x\w+), RZ", r"\1", text) if sm >= 90 else text
    return re.sub(r"(BRXU? \w+|BPT.TRAP) 0x0$", r"\1", text)


def _with_half_outside_bars(text: str) -> str:
    """Other instructions have it inside."""
    is_mixed = re.search(r"\bFH(ADD|FMA)", text)
    return re.sub(r"(\|R\w+)\.H1\|", r"\1|.H1", text) if is_mixed else text


def _with_signed_source(text: str) -> str:
    """We print the bits of an integer that is converted, whatever its type."""
    signed = re.fullmatch(r"(.*I2FP?(?:\.[^U\s]+)* \w+, )0x([89a-f]\w{7})", text)
    return f"{signed[1]}{int(signed[2], 16) - 2**32:#x}" if signed else text


def _without_reused_metadata(text: str) -> str:
    """On SM90, nvdisasm does not print the flag that ptxas sets there."""
    return re.sub(r"(MMA\.SP.*)\.reuse(, 0x\d)$", r"\1\2", text)


def as_nvdisasm_prints(text: str, sm: int) -> str:
    text = _without_reused_metadata(text) if sm == 90 else text
    text = _with_half_outside_bars(_with_signed_source(text))
    text = _without_default(_without_nan_payload(_without_hidden_descriptor(text)), sm)
    return _without_first_carry(text) if sm < 100 else text


def tidied(vendor_text: str) -> str:
    """nvdisasm pads some float immediates and constants with a space."""
    return vendor_text.replace(" ,", ",").replace("] [", "][").replace(" .H0", ".H0")

"""Where nvdisasm's text may differ from ours, because ours says more."""

import re


def _without_hidden_descriptor(text: str) -> str:
    return re.sub(r"desc\(\w+\)", "", text)


def _without_nan_payload(text: str) -> str:
    def shown(match: re.Match[str]) -> str:
        bits, width = int(match[1], 16), 4 * len(match[1])
        quiet = bits >> (22 if width == 32 else 51) & 1
        return f"{'-' if bits >> width - 1 else '+'}{'Q' if quiet else 'S'}NAN"

    return re.sub(r"\b0[fd]([0-9a-f]{16}|[0-9a-f]{8})\b", shown, text)


def _without_first_carry(text: str) -> str:
    """nvdisasm drops an unused first carry even when the second is used."""
    return re.sub(r"(IADD3\S* \w+), PT, (P\d)", r"\1, \2", text)


def as_nvdisasm_prints(text: str, sm: int) -> str:
    text = _without_nan_payload(_without_hidden_descriptor(text))
    return _without_first_carry(text) if sm < 100 else text


def tidied(vendor_text: str) -> str:
    """nvdisasm pads some float immediates with a space."""
    return vendor_text.replace(" ,", ",")

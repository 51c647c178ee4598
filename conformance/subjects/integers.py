"""Integers from a user's text. Python can neither read nor print one of thousands of digits."""

from encoder.errors import BadInput

MAX_DIGITS = 1000
"""Far more than any size or number has, and fewer than Python's limit in either base."""


def require_short(text: str) -> None:
    if len(text) > MAX_DIGITS:
        raise BadInput(f"{text[:20]}... is longer than the limit of {MAX_DIGITS} digits")


def parse_decimal(digits: str) -> int:
    require_short(digits)
    return int(digits)

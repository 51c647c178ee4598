"""Making text safe and short enough to show."""

import shlex
from pathlib import Path

DERIVED_CONTROLS = (
    "the controls were ours: the stalls and waits were derived anew, so this does not test the "
    "kernel's own"
)
_REPLAY_LEAD = "To replay it: "


def printable(text: object) -> str:
    """The text, with control characters, direction overrides and lone surrogates as escapes."""
    return "".join(
        each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in str(text)
    )


def shortened(text: str, most: int) -> str:
    """The text without its middle. The end is where a failure says how to replay it."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]} … ({len(text) - most} characters cut) … {text[-most // 2 :]}"


def duration(seconds: float) -> str:
    """A time to three digits with its unit, such as 12.6 ms."""
    if seconds >= 120:
        return "{} min {} s".format(*divmod(round(seconds), 60))
    rounded = float(f"{seconds:.3g}")
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))
    unit, size = next((each for each in units if rounded >= each[1] or not rounded), ("ns", 1e-9))
    return f"{rounded / size:.3g} {unit}"


def of_implementation(what: str, implementation: str) -> str:
    """A subject or a case, told apart from that of the reference kernels, which have no name."""
    return f"{what} of {implementation}".strip() if implementation else what


def replay_line(saved: Path) -> str:
    """The last line of a failure's reason: the command that runs it again."""
    return f"{_REPLAY_LEAD}sassgate replay {shlex.quote(str(saved))}"


def split_at_replay_line(reason: str) -> tuple[str, str, str]:
    """The message, the lead-in and the command. A stored result holds them as one text."""
    return reason.partition(f"\n{_REPLAY_LEAD}")

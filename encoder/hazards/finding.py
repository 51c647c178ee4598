"""What the hazard check reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Site:
    """An instruction: its index, its text, and its file and line if it came from text.

    `word` is its bits in hex, if they are not understood.
    """

    index: int
    text: str
    line: int | None = None
    source: str | None = None
    word: str | None = None

    @property
    def place(self) -> str:
        if self.line is None:
            place = f"instruction {self.index} ({16 * self.index:#06x})"
            return f"{self.source}: {place}" if self.source else place
        return f"{self.source}:{self.line}" if self.source else f"line {self.line}"


@dataclass(frozen=True)
class Finding:
    """One hazard, and how to fix it.

    `at` is where it goes wrong, and `cause` the earlier instruction involved, if there is one.
    `kind` is a short stable name. `unchecked` means that a word was not understood, so that
    nothing can be said about it.
    """

    kind: str
    at: Site
    reason: str
    fix: str
    register: str | None = None
    cause: Site | None = None

    def __str__(self) -> str:
        sites = [f"    {site.place}: {site.text}" for site in (self.cause, self.at) if site]
        return "\n".join(
            [f"{self.at.place}: {self.kind}: {self.reason}", *sites, f"    fix: {self.fix}"]
        )

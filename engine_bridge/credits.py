"""Whose work a dataset shows, and on what terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

CREDITS_FILE = "CREDITS.txt"


@dataclass(frozen=True)
class Credit:
    """One outside work, such as a map or a set of sprites. It travels with every dataset and export that uses it."""

    work: str
    authors: str
    licence: str
    source: str = ""
    """Where the work can be found."""
    notice: str = ""
    """Longer text that the licence asks to be passed on."""

    def __str__(self) -> str:
        """One line that is safe to print in a terminal."""
        line = f"{self.work}, by {self.authors or 'unnamed authors'} ({self.licence or 'no licence stated'})"
        return " ".join("".join(each if each.isprintable() else " " for each in line).split())


@runtime_checkable
class Credited(Protocol):
    """An engine that shows others' work."""

    def credits(self) -> Sequence[Credit]: ...


def credits_of(engine: object) -> tuple[Credit, ...]:
    """An engine's credits, each once."""
    return tuple(dict.fromkeys(engine.credits())) if isinstance(engine, Credited) else ()


def credits_text(credits: Sequence[Credit]) -> str:
    """The content of the credits file."""
    opening = "This data shows the works below, and their licences apply to it. Pass this file on with any copy."
    blocks = ("\n".join(filter(None, (str(each), each.source, each.notice.strip()))) for each in credits)
    return "\n\n".join([opening, *blocks]) + "\n"

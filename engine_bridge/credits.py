"""Whose work a dataset shows, and on what terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable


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
        return " ".join(f"{self.work}, by {self.authors} ({self.licence})".split())


@runtime_checkable
class Credited(Protocol):
    """An engine that shows others' work."""

    def credits(self) -> Sequence[Credit]: ...


def credits_of(engine: object) -> tuple[Credit, ...]:
    """An engine's credits, each once."""
    return tuple(dict.fromkeys(engine.credits())) if isinstance(engine, Credited) else ()

"""A place in a match: who has it, their keys, and their score."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...engine_bridge.iso.codes import Driver
from ...engine_bridge.iso.rulebook import HERO_CLASSES
from ...engine_bridge.iso.state import HERO_SLOTS
from .keys import Keyboard

DRIVERS = {"human": Driver.HUMAN, "bot": Driver.CALLBACK}
"""How the `actions` table marks each kind of player."""
COMPANION = "companion"
COUNTS = ("disconnects", "kills", "deaths")
"""The fields of a score that add up over a match."""


@dataclass(eq=False)
class Seat:
    name: str
    hero_class: str
    played_by: str
    is_connected: bool = True
    has_left: bool = False
    disconnects: int = 0
    kills: int = 0
    deaths: int = 0
    """A player's counts leave out what their hero does in the hands of a stand-in."""
    keyboard: Keyboard = field(default_factory=Keyboard)
    key: str = field(default_factory=lambda: secrets.token_urlsafe(16), repr=False)
    """The secret that gets the seat back, and its video."""

    def score(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "class": self.hero_class,
            "played_by": self.played_by,
            "connected": self.is_connected,
            "left": self.has_left and self.played_by != COMPANION,
            "disconnects": self.disconnects,
            "kills": self.kills,
            "deaths": self.deaths,
        }


def with_companions(players: Sequence[Seat], roll: int) -> list[Seat]:
    """Four seats. Companions take classes that nobody chose."""
    free = [name for name in HERO_CLASSES if all(seat.hero_class != name for seat in players)]
    classes = [free[(roll + number) % len(free)] for number in range(HERO_SLOTS - len(players))]
    companions = [Seat(name.title(), name, COMPANION, is_connected=False, has_left=True) for name in classes]
    return [*players, *companions]

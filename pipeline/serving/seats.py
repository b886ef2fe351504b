"""A place in a match: who has it, the keys that they hold, and their score."""

import secrets
import threading
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...engine_bridge.iso.codes import Button, Driver
from ...engine_bridge.iso.declaration import MOVES
from ...engine_bridge.iso.rulebook import HERO_CLASSES
from ...engine_bridge.iso.state import HERO_SLOTS

BUTTONS = Button.names()[1:]
PATIENCE_TICKS = 24
"""A tapped button waits this long for the hero to be free, which outlasts any hero's skill."""

# The engine names its directions as they look on the screen, so two keys spell a move.
_VERTICAL = {"up": "n", "down": "s"}
_HORIZONTAL = {"left": "w", "right": "e"}
KEYS = (*_VERTICAL, *_HORIZONTAL, *BUTTONS)

DRIVERS = {"human": Driver.HUMAN, "bot": Driver.CALLBACK}
"""How the `actions` table marks each kind of player."""
COMPANION = "companion"
COUNTS = ("disconnects", "kills", "deaths")
"""The fields of a score that add up over a match."""


class Control(NamedTuple):
    move: int
    button: int
    seq: int
    """Of the last input that it takes in."""


class Keyboard:
    """Turns the keys that a player holds and taps, whenever they do, into one move and one button for each tick.

    The event loop presses its keys, and the match's thread reads them.
    """

    def __init__(self, presses_wait: bool = True) -> None:
        """With `presses_wait`, a button pressed too early counts once its skill can start. Otherwise it counts now."""
        self._presses_wait = presses_wait
        self._lock = threading.Lock()
        self._held: list[str] = []
        """The latest press comes first."""
        self._unused: dict[str, int] = {}
        """Presses that have had no effect yet, oldest first, each with the ticks that it has waited."""
        self._seq = 0

    def hold(self, keys: Sequence[str], seq: int = 0) -> None:
        with self._lock:
            pressed = [key for key in dict.fromkeys(keys) if key not in self._held]
            self._held = pressed + [key for key in self._held if key in keys]
            self._unused |= dict.fromkeys(pressed, 0)
            self._seq = seq

    def let_go(self) -> None:
        with self._lock:
            self._held, self._unused, self._seq = [], {}, 0

    def take(self, ready: Container[str] = BUTTONS) -> Control:
        """This tick's input. `ready` holds the buttons that would start a skill now."""
        with self._lock:
            move = "".join(axis.get(self._use(axis), "") for axis in (_VERTICAL, _HORIZONTAL))
            button = "" if self._presses_wait else self._use([key for key in self._unused if key in BUTTONS])
            button = button or self._use(ready) or next((key for key in self._held if key in BUTTONS), "")
            self._unused = {key: ticks + 1 for key, ticks in self._unused.items() if ticks < PATIENCE_TICKS}
            return Control(MOVES.index(move or "none"), Button.names().index(button or "none"), self._seq)

    def _use(self, among: Container[str]) -> str:
        key = self._first(among)
        self._unused.pop(key, None)
        return key

    def _first(self, among: Container[str]) -> str:
        return next((key for key in (*self._unused, *self._held) if key in among), "")


@dataclass(eq=False)
class Seat:
    """One holder's time with a hero. Whoever takes the hero over gets a new one."""

    name: str
    hero_class: str
    played_by: str
    is_connected: bool = True
    has_left: bool = False
    joined_at: int = 0
    """The tick of the holder's first step."""
    disconnects: int = 0
    kills: int = 0
    deaths: int = 0
    """A player's counts leave out what their hero does in the hands of a stand-in."""
    keyboard: Keyboard = field(default_factory=Keyboard)
    key: str = field(default_factory=lambda: secrets.token_urlsafe(16), repr=False)
    """The secret that gets the seat back, and its video."""
    seat_id: str = field(default_factory=lambda: secrets.token_hex(8))
    """What others know it by. A browser keeps keys under it, so it is not used again by a later server."""

    @property
    def is_open(self) -> bool:
        """A companion's, or given up. That of a player who is only away stays theirs."""
        return self.played_by == COMPANION or self.has_left

    def score(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "class": self.hero_class,
            "played_by": self.played_by,
            "connected": self.is_connected,
            "left": self.has_left,
            "joined_at": self.joined_at,
            "disconnects": self.disconnects,
            "kills": self.kills,
            "deaths": self.deaths,
        }


def with_companions(players: Sequence[Seat], roll: int) -> list[Seat]:
    """Four seats. Companions take classes that nobody chose."""
    free = [name for name in HERO_CLASSES if all(seat.hero_class != name for seat in players)]
    classes = [free[(roll + number) % len(free)] for number in range(HERO_SLOTS - len(players))]
    companions = [Seat(name.title(), name, COMPANION, is_connected=False) for name in classes]
    return [*players, *companions]

"""Turns the keys that a player holds and taps, whenever they do, into one move and one button for each tick."""

import threading
from collections.abc import Container, Sequence
from typing import NamedTuple

from ...engine_bridge.iso.codes import Button
from ...engine_bridge.iso.declaration import MOVES

BUTTONS = Button.names()[1:]
PATIENCE_TICKS = 24
"""A tapped button waits this long for the hero to be free, which outlasts any hero's skill."""

# The engine names its directions as they look on the screen, so two keys spell a move.
_VERTICAL = {"up": "n", "down": "s"}
_HORIZONTAL = {"left": "w", "right": "e"}
KEYS = (*_VERTICAL, *_HORIZONTAL, *BUTTONS)


class Control(NamedTuple):
    move: int
    button: int
    seq: int
    """Of the last input that it takes in."""


class Keyboard:
    """The event loop presses its keys, and the match's thread reads them."""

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

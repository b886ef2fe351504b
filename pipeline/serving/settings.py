"""What a server is asked to do, and what it allows a client."""

import math
from dataclasses import dataclass, field

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.geometry import TICK_RATE
from ...engine_bridge.protocol import EngineOptions

LONGEST_MINUTES = 60
"""Storing a match, and reading it back, holds all its rows in memory."""
MATCHES = 4
LEARNED_MATCHES = 2


@dataclass(frozen=True)
class Limits:
    message_bytes: int = 1024
    messages_a_second: float = 120
    message_burst: int = 240
    connections: int = 256
    patience_seconds: float = 10
    """A client that takes nothing, or answers no ping, for this long is dropped."""
    empty_ticks: int = 60 * TICK_RATE
    """A match ends once all its players have been away for this long."""


@dataclass(frozen=True)
class ServerSettings:
    host: str = "127.0.0.1"
    port: int = 8000
    token: bool = False
    """Ask for a join token on loopback too."""
    models: str | None = None
    options: EngineOptions = field(default_factory=EngineOptions)
    """The game's rules, maps and art."""
    minutes: float = 10
    matches: int | None = None
    """How many may run at once; by default, fewer with models than without."""
    seed: int | None = None
    """Fixes each match's map and spawns."""
    record: str | None = None
    split: str | None = None
    """Whose maps are played. By default it is `train`, but recorded matches take turns."""
    command: str = ""
    video: bool = True
    devices: tuple[str, ...] = ("auto",)
    ice_servers: tuple[str, ...] = ()
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        if not (math.isfinite(self.minutes) and self.match_ticks > 0 and self.minutes <= LONGEST_MINUTES):
            raise InputError(f"--minutes is {self.minutes:g}; give a number above 0, up to {LONGEST_MINUTES}.")

    @property
    def match_ticks(self) -> int:
        return round(min(max(self.minutes, 0), LONGEST_MINUTES) * 60 * TICK_RATE)

    @property
    def most_matches(self) -> int:
        return self.matches or (LEARNED_MATCHES if self.models else MATCHES)

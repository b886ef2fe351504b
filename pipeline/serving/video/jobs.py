"""What the server and a video worker say to each other, as pickles on the worker's standard streams."""

import itertools
import pickle
import struct
from collections import deque
from collections.abc import Container, Mapping, Sequence
from typing import Literal, NamedTuple

from ....engine_bridge.iso.prefix.fields import PAIR
from ....engine_bridge.iso.state import State
from ....engine_bridge.records import MapRecord, Rows
from ..match import Tick

Codec = Literal["h264", "jpeg"]
LENGTH = struct.Struct("<I")

_ids = itertools.count()


class Setup(NamedTuple):
    art: bytes
    renderer: str | None
    """The models folder, or None for the compositor."""
    device: str
    threads: int
    sprites: bytes | None = None


class Ready(NamedTuple):
    device: str
    gpus: int
    """How many the learned renderer could use."""
    encoder: str


class View(NamedTuple):
    view_id: int
    player: int
    codec: Codec
    compare: bool
    """The compositor's picture goes to the right of the learned one."""
    key_frame: bool
    wanted: bool
    """False for a view that is only here to keep its batch's shape."""


class Job(NamedTuple):
    broadcast_id: int
    steps: tuple[tuple[State, Mapping[str, Rows]], ...]
    """Each tick's state and rows."""
    levels: dict[int, MapRecord | None]
    """The ticks' maps, which are too large to send each time. None stands for one that the last job had."""
    views: tuple[View, ...]
    watching: dict[int, frozenset[int]]
    """The worker's view ids, by broadcast. It forgets all others."""


class Picture(NamedTuple):
    tick: int
    data: bytes
    is_key: bool


def packed(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(body)) + body


class Feed:
    """The newest ticks of one match, which are all that is ever drawn."""

    def __init__(self, in_pairs: bool) -> None:
        """The learned renderer draws `in_pairs`: from an even tick and the next, and it also reads the one before."""
        self.broadcast_id = next(_ids)
        self.ticks: tuple[Tick, ...] = ()
        self._in_pairs = in_pairs
        self._recent: deque[Tick] = deque(maxlen=PAIR + 1 if in_pairs else 1)

    def add(self, tick: Tick) -> bool:
        """Says whether there is something new to draw."""
        if self._recent and self._recent[-1].number != tick.number - 1:
            self._recent.clear()
        self._recent.append(tick)
        if self._in_pairs and (tick.number % PAIR != PAIR - 1 or len(self._recent) < PAIR):
            return False
        self.ticks = tuple(self._recent)
        return True

    def job(self, views: Sequence[View], watching: dict[int, frozenset[int]], maps_sent: Container[int] = ()) -> Job:
        """Of a tick's rows, only the actions are drawn from, and only by the learned renderer."""
        steps = tuple(
            (tick.state, {"actions": tick.rows["actions"]} if self._in_pairs and tick.rows else {})
            for tick in self.ticks
        )
        levels = {tick.level.map_id: None if tick.level.map_id in maps_sent else tick.level for tick in self.ticks}
        return Job(self.broadcast_id, steps, levels, tuple(views), watching)

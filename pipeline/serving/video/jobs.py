"""What the server and a video worker say to each other, as pickles on the worker's standard streams."""

import pickle
import struct
from typing import Literal, NamedTuple

from ....engine_bridge.iso.state import State
from ....engine_bridge.records import MapRecord, Rows

Codec = Literal["h264", "jpeg"]
LENGTH = struct.Struct("<I")


class Setup(NamedTuple):
    art: bytes
    renderer: str | None
    """The models folder, or None for the compositor."""
    device: str
    threads: int


class Ready(NamedTuple):
    device: str
    gpus: int
    """How many the learned renderer could use."""
    encoder: str


class Tick(NamedTuple):
    state: State
    actions: Rows | None
    """Those that led to the state."""

    @property
    def number(self) -> int:
        return int(self.state.world["tick"][0])

    @property
    def map_id(self) -> int:
        return int(self.state.world["map_id"][0])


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
    ticks: tuple[Tick, ...]
    levels: dict[int, MapRecord | None]
    """The ticks' maps. None stands for one that came with this broadcast's last job."""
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

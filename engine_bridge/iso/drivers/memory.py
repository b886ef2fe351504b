"""What drivers remember between ticks: orders, held keys and paths. None of it is part of the recorded state."""

from dataclasses import dataclass
from enum import auto
from typing import NamedTuple

import numpy as np

from ...compilation import Record, subkernel
from ...records import NOBODY, Rows
from ..codes import Code
from ..kinematics import scramble
from ..state import ENTITY_SLOTS

FOR_EVER = -1
CACHED_FIELDS = 64
OPEN_MAP, FOR_HEROES, FOR_OTHERS, STANDING = range(4)
DOOR, WALL = 1, 2


class Task(Code):
    FIGHT = auto()
    """Play on its own: as its role does, or for a hero in its style."""
    STAND = auto()
    HOLD = auto()
    """Keep `move` and `button` down."""
    WALK_TO = auto()
    """Find a way to `x`, `y`, and stand there."""
    ATTACK = auto()
    """Close in on `target_id` and use `button` (with none, any skill) until the target is dead."""
    CAST = auto()
    """Press `button` once, as soon as it is ready, aimed by `move` or at `target_id`."""
    FOLLOW = auto()
    """Stay near `target_id`."""
    WANDER = auto()
    """Stroll about within a cell or two of `x`, `y` (at 0, 0: of where it starts), and harm nobody."""


@dataclass(frozen=True)
class Order:
    """A task with its details, as codes. When it is done, or after `ticks`, the entity stands."""

    task: Task
    move: int = 0
    button: int = 0
    x: int = 0
    y: int = 0
    target_id: int = NOBODY
    ticks: int = FOR_EVER


ORDER_FIELDS = ("task", "order_move", "order_button", "x", "y", "target_id", "ticks")
MEMORY = np.dtype(
    [
        (name, "i8")
        for name in (
            "entity_id",
            "stream",  # position in its own random stream
            "style",  # a hero's Driver code
            *ORDER_FIELDS,
            "move",  # the keys that are down
            "button",
            "hold",  # ticks until it thinks again
            "press",  # ticks until the button comes up
            "next_move",  # what it has decided on, and will do after `delay`
            "next_button",
            "next_hold",
            "delay",
            "stuck",  # how long it has been getting nowhere
            "roam_x",  # where it wanders to, and for how much longer
            "roam_y",
            "roam_ticks",
        )
    ]
)
_SEARCH = np.dtype([("goal", "i8"), ("head", "i8"), ("tail", "i8"), ("barriers", "i8")])
"""`barriers` is a hash of those that stood when it began."""
_NO_MEMORY = np.zeros(1, MEMORY)


class Paths(NamedTuple):
    """Recently used distance fields for one map."""

    exits: Rows
    """Four layers end to end, each with a byte for each cell. Three have a bit for each direction in which a walker
    can leave it: on the open map, and less what barriers close to heroes, and to the rest. The last has `DOOR` or
    `WALL` where one stands. They are one array because each one slows every call of every driver."""
    width: int
    searches: Rows
    distances: Rows
    queues: Rows


class Drivers(NamedTuple):
    memories: Rows
    """By entity slot."""
    paths: Paths
    seed: int
    default_task: int
    """What an entity does until it is given an order."""


def blank_memories() -> Rows:
    memories = np.zeros(ENTITY_SLOTS, MEMORY)
    memories["entity_id"] = NOBODY
    return memories


def blank_paths(exits: Rows, fields: int = CACHED_FIELDS) -> Paths:
    searches = np.zeros(fields, _SEARCH)
    searches["goal"] = -1
    shape = (fields, exits.size)
    layers = np.concatenate([exits.ravel()] * STANDING + [np.zeros(exits.size, np.uint8)])
    return Paths(layers, exits.shape[1], searches, np.empty(shape, np.uint16), np.empty(shape, np.int32))


@subkernel
def memory_of(drivers: Drivers, entity: Record) -> Record:
    """The entity's memory, made afresh if its slot last held someone else."""
    memory = drivers.memories[entity.slot]
    if memory.entity_id != entity.entity_id:
        drivers.memories[entity.slot] = _NO_MEMORY[0]
        memory.entity_id = entity.entity_id
        memory.stream = scramble(drivers.seed + scramble(entity.entity_id + 1))
        memory.task = drivers.default_task
        memory.ticks = FOR_EVER
    return memory


@subkernel
def roll(memory: Record, sides: int) -> int:
    """A number from 0 to sides - 1."""
    memory.stream += 0x9E3779B9
    return scramble(memory.stream) % sides


@subkernel
def chance(memory: Record, percent: int) -> bool:
    return roll(memory, 100) < percent

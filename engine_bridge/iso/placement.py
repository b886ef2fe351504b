"""The kernels through which a session puts entities where it is told to."""

from ..compilation import kernel
from ..records import Rows
from .codes import Mark
from .drivers.minds import Drivers, mind_of
from .dynamics.collision import ground_fits
from .event_log import EventLog
from .rulebook import Rules
from .slots import add_entity, is_alive
from .spawning import vacancy_at_mark
from .state import State


@kernel
def body_fits(entities: Rows, kinds: Rows, cells: Rows, x: int, y: int, radius: int) -> bool:
    for other in entities:
        if is_alive(other) and max(abs(other.x - x), abs(other.y - y)) < radius + kinds[other.kind].radius:
            return False
    return ground_fits(cells, x, y, radius)


@kernel
def place(state: State, rules: Rules, cells: Rows, log: EventLog, kind: int, x: int, y: int, facing: int) -> int:
    return add_entity(state, rules, cells, log, kind, x, y, facing)


@kernel
def starting_place(state: State, rules: Rules, cells: Rows) -> tuple[int, int]:
    return vacancy_at_mark(state, rules, cells, Mark.START)


@kernel
def wake_mind(drivers: Drivers, entities: Rows, slot: int) -> None:
    mind_of(drivers, entities[slot])

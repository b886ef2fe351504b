"""The kernels through which a session and its stage find, place and order entities."""

from ..compilation import kernel
from ..fixed_types import with_fixed_types
from ..records import Rows
from . import slots
from .codes import Mark
from .drivers.memory import Drivers, memory_of
from .dynamics.move import ground_fits
from .event_log import EventLog
from .rulebook import Rules
from .state import State
from .world_rules import vacancy_at_mark


@with_fixed_types
@kernel
def find_slot(entities: Rows, entity_id: int) -> int:
    return slots.slot_of(entities, entity_id)


@with_fixed_types
@kernel
def body_fits(entities: Rows, kinds: Rows, cells: Rows, x: int, y: int, radius: int) -> bool:
    for other in entities:
        if slots.is_alive(other) and max(abs(other.x - x), abs(other.y - y)) < radius + kinds[other.kind].radius:
            return False
    return ground_fits(cells, x, y, radius)


@with_fixed_types
@kernel
def place(state: State, rules: Rules, cells: Rows, unread: EventLog, kind: int, x: int, y: int, facing: int) -> int:
    unread.used[0] = 0
    return slots.add_entity(state, rules, cells, unread, kind, x, y, facing)


@kernel
def starting_place(state: State, rules: Rules, cells: Rows) -> tuple[int, int]:
    return vacancy_at_mark(state, rules, cells, Mark.START)


@with_fixed_types
@kernel
def prepare_memory(drivers: Drivers, entities: Rows, slot: int) -> None:
    memory_of(drivers, entities[slot])


@with_fixed_types
@kernel
def give_order(drivers: Drivers, entities: Rows, slot: int, order: tuple[int, ...]) -> None:
    """`order` has the values of an `Order`."""
    memory = memory_of(drivers, entities[slot])
    memory.task, memory.order_move, memory.order_button, memory.x, memory.y, memory.target_id, memory.ticks = order
    memory.hold = memory.delay = memory.stuck = 0


@kernel
def keep_around(cells: Rows, points: Rows, nearest: int, farthest: int) -> int:
    """Move to the front the cells that keep away from every point, and are near the last. Returns how many."""
    kept = 0
    for index in range(len(cells)):
        x, y = cells[index, 0], cells[index, 1]
        suits = max(abs(x - points[-1, 0]), abs(y - points[-1, 1])) <= farthest
        for point in range(len(points) if suits else 0):
            dx, dy = x - points[point, 0], y - points[point, 1]
            suits &= dx * dx + dy * dy >= nearest * nearest
        cells[kept, 0], cells[kept, 1] = x, y
        kept += suits
    return kept

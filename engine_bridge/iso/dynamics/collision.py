"""Where a body fits. Bodies are squares along the map's axes, never wider than a cell."""

from ...compilation import subkernel
from ...records import Rows
from ..codes import Block
from ..geometry import CELL, FLOOR_PIXELS
from ..kinematics import is_on_map
from ..slots import NO_SLOT
from ..state import ENTITY_SLOTS

BODY = [("x", "i4"), ("y", "i4"), ("radius", "i4")]
"""Where each slot's body stands as the step goes on; the radius is 0 for corpses and free slots."""


@subkernel
def ground_fits(cells: Rows, x: int, y: int, radius: int) -> bool:
    """Whether a body here is clear of walls and does not hang over a cliff."""
    left, top, right, bottom = x - radius, y - radius, x + radius - 1, y + radius - 1
    if not (is_on_map(cells, left, top) and is_on_map(cells, right, bottom)):
        return False
    a, b = cells[top // CELL, left // CELL], cells[top // CELL, right // CELL]
    c, d = cells[bottom // CELL, left // CELL], cells[bottom // CELL, right // CELL]
    if (a.block | b.block | c.block | d.block) != 0:
        return False
    return bool(max(a.floor, b.floor, c.floor, d.floor) <= min(a.floor, b.floor, c.floor, d.floor) + 1)


@subkernel
def body_in_the_way(bodies: Rows, slot: int, x: int, y: int) -> int:
    """The slot of a body that this slot's would overlap here."""
    radius = bodies[slot].radius
    for other in range(ENTITY_SLOTS):
        body = bodies[other]
        if max(abs(body.x - x), abs(body.y - y)) < radius + body.radius and body.radius > 0 and other != slot:
            return other
    return NO_SLOT


@subkernel
def stops_shot(cells: Rows, x: int, y: int, z: int) -> bool:
    """Walls, solid props and higher ground stop a shot; it flies over water and lower ground."""
    if not is_on_map(cells, x, y):
        return True
    cell = cells[y // CELL, x // CELL]
    return bool(cell.block == Block.EVERYTHING or cell.floor * FLOOR_PIXELS > z + FLOOR_PIXELS)

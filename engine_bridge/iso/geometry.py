"""Units, directions, and the projection from the world to the screen."""

from typing import Any

TICK_RATE = 30
CELL = 64
"""World units along a cell's side."""
CELL_WIDTH, CELL_HEIGHT = 64, 32
"""A cell's diamond, in pixels."""
FLOOR_PIXELS = 12
"""The height of one step of a cell's `floor`. Levels are floors 0, 2 and 4; ramps are 1 and 3."""
LEVEL_PIXELS = 2 * FLOOR_PIXELS
ART_REACH = 128
"""How far above level-0 ground any art may reach, in pixels."""
VIEW_WIDTH, VIEW_HEIGHT = 640, 480
FOCUS_X, FOCUS_Y = 320, 280
"""Where on the screen the level-0 ground under a player's hero is."""
MAX_MAP_SIDE = 500
"""In cells: positions are 16-bit."""

DIRECTIONS = ("n", "ne", "e", "se", "s", "sw", "w", "nw")
"""As seen on the screen, clockwise from up. The odd ones run along the map's axes."""
STEP_X = (-1, 0, 1, 1, 1, 0, -1, -1)
STEP_Y = (-1, -1, -1, 0, 1, 1, 1, 0)


def middle_of_cell(along: int) -> int:
    return along // CELL * CELL + CELL // 2


def to_plane(x: Any, y: Any) -> tuple[Any, Any]:
    """The pixel of a level-0 world position (numbers or wide arrays) on the plane that cameras pan over."""
    return (x - y) >> 1, (x + y) >> 2


def camera_corner(x: Any, y: Any) -> tuple[Any, Any]:
    """The plane pixel at the top left of the view of a hero at this position. Height does not move the camera."""
    across, down = to_plane(x, y)
    return across - FOCUS_X, down - FOCUS_Y

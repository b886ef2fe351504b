"""What a player's view covers: where its camera is, who is on screen, and what a frame can depend on.

The renderer's prefix holds exactly these cells, rows and fields. Nothing here needs art.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...records import EpisodeRecord, Rows
from ..geometry import CELL, FOCUS_X, FOCUS_Y, VIEW_HEIGHT, VIEW_WIDTH, camera_corner, to_plane

WINDOW_CELLS = 36
BLOCK_CELLS = 3

CELL_FIELDS = ("ground", "prop", "floor", "ramp", "light")
ENTITY_FIELDS = (
    *("slot", "kind", "team", "x", "y", "z", "facing", "hp", "max_hp"),
    *("anim_mode", "anim_phase", "damage", "stun", "slow"),
)
EFFECT_FIELDS = ("kind", "x", "y", "z", "facing", "age", "fade")

SPRITE_SIDE, SPRITE_UP, SPRITE_DOWN = 128, 128, 72
"""How many pixels an entity's or effect's art may reach from the point where it stands."""

# The view's top corners lie this far back along a map axis. The margin is for a step and for shadows cast into view.
_LOOK_BACK = FOCUS_X + 2 * FOCUS_Y + 144


def window_origin(hero_x: Any, hero_y: Any) -> tuple[Any, Any]:
    """The first cell of the window for a hero here, or up to 32 units away on each axis. It starts a 3×3 block."""
    block = BLOCK_CELLS * CELL
    back = np.int64(_LOOK_BACK)
    return (hero_x - back) // block * BLOCK_CELLS, (hero_y - back) // block * BLOCK_CELLS


def cut_window(cells: Rows, origin: tuple[int, int]) -> Rows:
    """The window of a map that starts at this cell, with all-zero cells outside the map."""
    window = np.zeros((WINDOW_CELLS, WINDOW_CELLS), cells.dtype)
    x, y = origin
    inside = cells[max(y, 0) : max(y + WINDOW_CELLS, 0), max(x, 0) : max(x + WINDOW_CELLS, 0)]
    top, left = max(-y, 0), max(-x, 0)
    window[top : top + inside.shape[0], left : left + inside.shape[1]] = inside
    return window


def screen_position(rows: Rows, corner_x: Any, corner_y: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The pixel of a 640×480 view on which each of these entities or effects stands."""
    across, down = to_plane(rows["x"].astype(np.int64), rows["y"].astype(np.int64))
    return across - corner_x, down - rows["z"] - corner_y


def may_touch_view(rows: Rows, corner_x: Any, corner_y: Any) -> NDArray[np.bool_]:
    """False for the entities or effects that cannot change a pixel of the view with this corner."""
    return np.asarray(is_near_view(*screen_position(rows, corner_x, corner_y)))


def is_near_view(x: Any, y: Any) -> Any:
    """For pixels as arrays, or one at a time in the compositor's kernel, so that tokens and frames agree."""
    return (x >= -SPRITE_SIDE) & (x < VIEW_WIDTH + SPRITE_SIDE) & (y >= -SPRITE_DOWN) & (y < VIEW_HEIGHT + SPRITE_UP)


_BODY_HEIGHT = 8
"""Every figure, a corpse too, has pixels about this far above its feet."""
_EDGE = 4


def camera_corners(record: EpisodeRecord, player: int, ticks: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The top left of the player's view at each tick. While it has no hero, it looks at the map's first corner."""
    wanted = np.asarray(ticks, np.int64)
    x, y = np.zeros(wanted.shape, np.int64), np.zeros(wanted.shape, np.int64)
    if wanted.size:
        rows = record.between("entities", int(wanted.min()), int(wanted.max()) + 1)
        hero = np.flatnonzero(rows["entity_id"] == player)
        if hero.size:
            nearest = hero.take(np.searchsorted(rows["tick"][hero], wanted), mode="clip")
            present = rows["tick"][nearest] == wanted
            x[present], y[present] = rows["x"][nearest[present]], rows["y"][nearest[present]]
    return camera_corner(x, y)


def visible(record: EpisodeRecord, player: int, rows: Rows) -> NDArray[np.bool_]:
    """For each row of `entities`, whether its body is on the player's screen. Bodies show through what hides them."""
    if (rows["entity_id"] == player).all():  # The camera follows it.
        return np.ones(len(rows), np.bool_)
    return on_screen(*screen_position(rows, *camera_corners(record, player, rows["tick"])))


def on_screen(x: NDArray[np.int64], y: NDArray[np.int64], shown: Sequence[float] = (0, 0, 1, 1)) -> NDArray[np.bool_]:
    """Whether what stands on these pixels shows in a part of the view, given as shares of its sides."""
    left, top, right, bottom = np.multiply(shown, (VIEW_WIDTH, VIEW_HEIGHT) * 2).tolist()
    return np.asarray((x >= left + _EDGE) & (x < right - _EDGE) & (y >= top + _BODY_HEIGHT + _EDGE) & (y < bottom))

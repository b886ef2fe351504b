"""Where a player's camera is, and who is on its screen. Needs no art."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...records import EpisodeRecord, Rows
from ..geometry import VIEW_HEIGHT, VIEW_WIDTH, camera_corner
from .window import screen_position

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
    x, y = screen_position(rows, *camera_corners(record, player, rows["tick"]))
    return (x >= _EDGE) & (x < VIEW_WIDTH - _EDGE) & (y >= _BODY_HEIGHT + _EDGE) & (y < VIEW_HEIGHT)

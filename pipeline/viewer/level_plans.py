"""The minimap of a ViZDoom episode: the level's lines around the player's path, north up, and its monsters."""

import functools
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from ...datasets.reader import Episode
from ...datasets.reading.shard import Shard
from ...engine_bridge.records import Rows
from ...engine_bridge.vizdoom.declaration import PLAYER, UNIT
from ...engine_bridge.vizdoom.kinds import CATEGORIES
from .views import picture_url

_SIZE = np.array([560, 280])
_MARGIN = 400
"""In map units."""
_SHADES = (50, 120, 230)
"""By a line's `barrier`."""


def level_plan(episode: Episode, entities: Rows) -> dict[str, Any]:
    url, to_pixels = _ground(episode.shard, episode.episode_id)
    shown = entities[(entities["entity_id"] == PLAYER) | (entities["category"] == CATEGORIES.index("Monster"))]
    places = to_pixels(shown["x"] / UNIT, shown["y"] / UNIT) / _SIZE
    dots = [
        {"entity_id": entity_id, "role": "corpse" if dead else "enemy" if entity_id else "ally", "x": x, "y": y}
        for (entity_id, dead), (x, y) in zip(shown[["entity_id", "dead"]].tolist(), places.tolist(), strict=True)
        if 0 <= x <= 1 and 0 <= y <= 1
    ]
    return {"ground": url, "dots": dots}


@functools.lru_cache(maxsize=16)
def _ground(shard: Shard, episode_id: int) -> tuple[str, Callable[[Rows, Rows], Rows]]:
    episode = shard.episode(episode_id)
    rows = episode.rows("entities")
    # The first state is at the level's start, which a scenario often leaves at once.
    rows = rows[(rows["entity_id"] == PLAYER) & (rows["tick"] >= min(1, episode.ticks))]
    path = np.column_stack([rows["x"], rows["y"]]) / UNIT
    centre, scale = (path.min(axis=0) + path.max(axis=0)) / 2, (_SIZE / (np.ptp(path, axis=0) + 2 * _MARGIN)).min()

    def to_pixels(x: Rows, y: Rows) -> Rows:
        return np.asarray((np.column_stack([x, y]) - centre) * (scale, -scale) + _SIZE / 2)

    lines = shard.map(episode.map_ids[0]).cells[0]
    ends = np.stack([to_pixels(lines["x1"], lines["y1"]), to_pixels(lines["x2"], lines["y2"])], axis=1)
    picture = np.zeros((_SIZE[1], _SIZE[0], 3), np.uint8)
    for barrier, shade in enumerate(_SHADES):
        cv2.polylines(picture, list(ends[lines["barrier"] == barrier].astype(np.int32)), False, (shade,) * 3)
    return picture_url(picture), to_pixels

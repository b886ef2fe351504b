"""The minimap of a tick: the ground as a picture, where the game has one, and a dot for each entity."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import cv2
import numpy as np

from ...datasets.reader import Dataset, Episode
from ...datasets.reading.episode import Shard
from ...engine_bridge.iso.codes import Team
from ...engine_bridge.iso.picture.minimap import Minimap
from ...engine_bridge.iso.picture.minimap import minimap as draw_iso_ground
from ...engine_bridge.iso.rulebook import BOSSES, KINDS, PORTAL_EFFECT
from ...engine_bridge.records import Rows
from ...engine_bridge.vizdoom.declaration import CATEGORIES, PLAYER, UNIT
from ..previews.clips import picture_url

_WIDTH = 560
_BOSS_KINDS = {KINDS.index(name) for name in BOSSES.values()}

_PLAN_SIZE = np.array([560, 280])
_PLAN_MARGIN = 400
"""In map units."""
_LINE_SHADES = (50, 120, 230)
"""By a line's `barrier`."""


def minimap(dataset: Dataset, episode: Episode, state: Mapping[str, Rows]) -> dict[str, Any] | None:
    """Dots are placed by shares of the picture. A game whose entities have no `x` has no minimap."""
    if dataset.spec.name == "iso":
        return _iso_minimap(episode, state)
    if dataset.spec.name == "vizdoom":
        return _vizdoom_minimap(episode, state["entities"])
    return _plain_minimap(episode, state["entities"]) if "x" in (state["entities"].dtype.names or ()) else None


def _iso_minimap(episode: Episode, state: Mapping[str, Rows]) -> dict[str, Any]:
    ground, url = _iso_ground(episode.shard, int(state["world"]["map_id"][0]))
    height, width = ground.pixels.shape[:2]

    def dot(row: Any, role: str, entity_id: int | None = None) -> dict[str, Any]:
        across, down = ground.locate(int(row["x"]), int(row["y"]))
        return {"entity_id": entity_id, "role": role, "x": across / width, "y": down / height}

    portals = [dot(row, "portal") for row in state["effects"] if row["kind"] == PORTAL_EFFECT]
    return {"ground": url, "dots": portals + [dot(row, _role(row), int(row["entity_id"])) for row in state["entities"]]}


@functools.lru_cache(maxsize=16)
def _iso_ground(shard: Shard, map_id: int) -> tuple[Minimap, str]:
    ground = draw_iso_ground(shard.source.art(), shard.map(map_id).cells, _WIDTH)
    return ground, picture_url(ground.pixels)


def _role(entity: Any) -> str:
    if entity["hp"] <= 0:
        return "corpse"
    if entity["team"] == Team.OBJECTS:
        return "object"
    return "ally" if entity["team"] == Team.HEROES else "boss" if entity["kind"] in _BOSS_KINDS else "enemy"


def _plain_minimap(episode: Episode, entities: Rows) -> dict[str, Any]:
    """The picture spans all the places that the episode's entities ever reach."""
    ever = episode.rows("entities")
    places = {"x": [0.5] * len(entities), "y": [0.5] * len(entities)}
    for axis in set(places) & set(entities.dtype.names or ()):
        places[axis] = np.interp(entities[axis], (ever[axis].min(), ever[axis].max()), (0.05, 0.95)).tolist()
    dots = [
        {"entity_id": entity_id, "role": "ally" if entity_id in episode.players else "enemy", "x": x, "y": y}
        for entity_id, x, y in zip(entities["entity_id"].tolist(), *places.values(), strict=True)
    ]
    return {"ground": None, "dots": dots}


def _vizdoom_minimap(episode: Episode, entities: Rows) -> dict[str, Any]:
    """The level's lines around the player's path, north up, and its monsters."""
    url, to_pixels = _vizdoom_ground(episode.shard, episode.episode_id)
    shown = entities[(entities["entity_id"] == PLAYER) | (entities["category"] == CATEGORIES.index("Monster"))]
    places = to_pixels(shown["x"] / UNIT, shown["y"] / UNIT) / _PLAN_SIZE
    dots = [
        {"entity_id": entity_id, "role": "corpse" if dead else "enemy" if entity_id else "ally", "x": x, "y": y}
        for (entity_id, dead), (x, y) in zip(shown[["entity_id", "dead"]].tolist(), places.tolist(), strict=True)
        if 0 <= x <= 1 and 0 <= y <= 1
    ]
    return {"ground": url, "dots": dots}


@functools.lru_cache(maxsize=16)
def _vizdoom_ground(shard: Shard, episode_id: int) -> tuple[str, Callable[[Rows, Rows], Rows]]:
    episode = shard.episode(episode_id)
    rows = episode.rows("entities")
    # The first state is at the level's start, which a scenario often leaves at once.
    rows = rows[(rows["entity_id"] == PLAYER) & (rows["tick"] >= min(1, episode.ticks))]
    path = np.column_stack([rows["x"], rows["y"]]) / UNIT
    centre, scale = (
        (path.min(axis=0) + path.max(axis=0)) / 2,
        (_PLAN_SIZE / (np.ptp(path, axis=0) + 2 * _PLAN_MARGIN)).min(),
    )

    def to_pixels(x: Rows, y: Rows) -> Rows:
        return np.asarray((np.column_stack([x, y]) - centre) * (scale, -scale) + _PLAN_SIZE / 2)

    lines = shard.map(episode.map_ids[0]).cells[0]
    ends = np.stack([to_pixels(lines["x1"], lines["y1"]), to_pixels(lines["x2"], lines["y2"])], axis=1)
    picture = np.zeros((_PLAN_SIZE[1], _PLAN_SIZE[0], 3), np.uint8)
    for barrier, shade in enumerate(_LINE_SHADES):
        cv2.polylines(picture, list(ends[lines["barrier"] == barrier].astype(np.int32)), False, (shade,) * 3)
    return picture_url(picture), to_pixels

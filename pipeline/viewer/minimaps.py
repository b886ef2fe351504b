"""The minimap of a tick: the ground as a picture, where the game has one, and a dot for each entity."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...datasets.reader import Dataset, Episode
from ...datasets.reading.shard import Shard
from ...engine_bridge.iso.codes import Team
from ...engine_bridge.iso.picture.minimap import Minimap
from ...engine_bridge.iso.picture.minimap import minimap as draw_iso_ground
from ...engine_bridge.iso.rulebook import BOSSES, KINDS, PORTAL_EFFECT
from ...engine_bridge.records import Rows
from .level_plans import level_plan
from .views import picture_url

_WIDTH = 560
_BOSS_KINDS = {KINDS.index(name) for name in BOSSES.values()}


def minimap(dataset: Dataset, episode: Episode, state: Mapping[str, Rows]) -> dict[str, Any] | None:
    """Dots are placed by shares of the picture. A game whose entities have no `x` has no minimap."""
    if dataset.spec.name == "iso":
        return _iso_minimap(episode, state)
    if dataset.spec.name == "vizdoom":
        return level_plan(episode, state["entities"])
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

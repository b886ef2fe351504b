"""The stored inputs of a step. They come from state t, action t and the map, and from nothing later."""

import numpy as np
from numpy.typing import NDArray

from ...records import TableSpec
from ...tokens.excerpts import Excerpt, StepRows, matching_rows
from ...tokens.layout import Arrays, columns_of
from .. import state
from ..codes import Block
from ..geometry import CELL
from ..rulebook import Rules
from .fields import CELLS_AROUND

_DOWN, _ACROSS = np.mgrid[-1:2, -1:2].reshape(2, CELLS_AROUND)
_DIGITS = 10 ** np.arange(CELLS_AROUND - 1, -1, -1)


def describe(excerpt: Excerpt, rules: Rules, history: int) -> dict[str, Arrays]:
    """The columns of `steps`, `entities` and `effects`, without labels."""
    entities, effects = excerpt.table("entities"), excerpt.table("effects")
    steps = {
        "episode_id": excerpt.episode_ids,
        **columns_of(excerpt.world, state.WORLD.fields),
        "earlier": np.minimum(_steps_in_same_area(excerpt), history - 1),
        "entities": np.bincount(entities.steps, minlength=excerpt.steps),
        "effects": np.bincount(effects.steps, minlength=excerpt.steps),
    }
    return {
        "steps": steps,
        "entities": _placed(excerpt, entities, state.ENTITIES) | _body_and_action(excerpt, entities, rules),
        "effects": _placed(excerpt, effects, state.EFFECTS) | _nature(effects, rules),
    }


def _steps_in_same_area(excerpt: Excerpt) -> NDArray[np.int64]:
    numbers = np.arange(excerpt.steps)
    arrivals = np.maximum.accumulate(numbers * (np.diff(excerpt.world["area"], prepend=0) != 0))
    earlier: NDArray[np.int64] = np.minimum(excerpt.steps_before(), numbers - arrivals)
    return earlier


def _placed(excerpt: Excerpt, things: StepRows, table: TableSpec) -> Arrays:
    """The rows' own columns, and the cells around each."""
    columns = columns_of(things.rows, table.fields)
    blocks, floors = np.zeros((2, len(things.rows)), np.int32)
    for level, part in excerpt.by_map(things.steps):
        height, width = level.cells.shape
        # Bodies stay in a cell for many ticks, so each cell is looked up once.
        places = (columns["y"][part] // CELL).astype(np.int32) << 16 | (columns["x"][part] // CELL).view(np.uint16)
        places, place_of_row = np.unique(places, return_inverse=True)
        y, x = (places >> 16)[:, None] + _DOWN, places.astype(np.int16)[:, None] + _ACROSS
        on_map = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        cells = level.cells.take(y * width + x, mode="clip")
        blocks[part] = (np.where(on_map, cells["block"], Block.EVERYTHING) @ _DIGITS)[place_of_row]
        floors[part] = (np.where(on_map, cells["floor"], 0) @ _DIGITS)[place_of_row]
    return {"episode_id": excerpt.episode_ids[things.steps], **columns, "blocks": blocks, "floors": floors}


def _body_and_action(excerpt: Excerpt, entities: StepRows, rules: Rules) -> Arrays:
    actions, acts = matching_rows(entities, excerpt.table("actions"), "entity_id")
    kinds = entities.rows["kind"]
    return {
        "move": actions["move"] * acts,
        "button": actions["button"] * acts,
        "radius": rules.kinds["radius"][kinds],
        "speed": rules.kinds["speed"][kinds],
    }


def _nature(effects: StepRows, rules: Rules) -> Arrays:
    skills, kinds, ages = rules.skills, effects.rows["kind"], effects.rows["age"]
    pulses = skills["pulse"][kinds]
    return {
        "radius": skills["radius"][kinds],
        "beat": np.where(pulses > 0, ages % np.maximum(pulses, 1), ages),
        "harms": (skills["damage"] + skills["stun"] + skills["slow"] + skills["knocks"] > 0)[kinds],
        "heals": (skills["heal"] > 0)[kinds],
    }

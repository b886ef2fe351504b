"""What an agent does, earns and senses.

An action is a pair of a direction and a button. Rewards are counted from a step's events. The state vector is what a
hero knows of itself and its surroundings, in numbers from -1 to 1.
"""

import itertools
import operator
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.iso.codes import Block, Button, Driver, Event, Portal, Role
from ...engine_bridge.iso.declaration import MOVES
from ...engine_bridge.iso.geometry import CELL, DIRECTIONS, LEVEL_PIXELS, STEP_X, STEP_Y
from ...engine_bridge.iso.rulebook import HERO_CLASSES, KINDS, PORTAL_EFFECT, Rules
from ...engine_bridge.iso.state import ACTIONS as ACTIONS_TABLE
from ...engine_bridge.iso.state import EMPTY, State
from ...engine_bridge.records import Rows

ACTIONS = tuple(itertools.product(MOVES, Button.names()))
"""The move and the button that each action's number stands for."""

REWARDS: Mapping[str, float] = MappingProxyType(
    {"damage_dealt": 0.01, "damage_taken": -0.01, "kills": 1.0, "deaths": -2.0, "bosses": 5.0, "portals": 5.0}
)
"""The default weight of each count."""

SIGHT = 8 * CELL
GOAL_SIGHT = 64 * CELL
WINDOW = 11
_HIGHEST = 2 * LEVEL_PIXELS

_PLACE = [("present", "f4"), ("offset", "f4", 2), ("rise", "f4"), ("heading", "f4", 2), ("is_enemy", "f4")]
_BODY = np.dtype([*_PLACE, ("is_boss", "f4"), ("health", "f4"), ("winding_up", "f4")])

STATE = np.dtype(
    [
        ("hero_class", "f4", len(HERO_CLASSES)),
        ("health", "f4"),
        ("facing", "f4", len(DIRECTIONS)),
        ("cooldowns", "f4", 3),
        ("hindered", "f4", 3),
        ("in_cell", "f4", 2),
        ("goal", "f4", 2),
        ("portal_open", "f4"),
        ("bodies", _BODY, 12),
        ("effects", _PLACE, 8),
        ("blocked", "f4", (WINDOW, WINDOW)),
        ("heights", "f4", (WINDOW, WINDOW)),
    ]
)
"""The vector's parts: `vector.view(STATE)["health"]`."""
LENGTH = STATE.itemsize // 4


def action_rows(actions: Mapping[int, Any]) -> Rows:
    """Rows of the engine's `actions` table, from each hero's action."""
    rows = ACTIONS_TABLE.empty(len(actions))
    rows["entity_id"], rows["driver"] = list(actions), Driver.POLICY
    for row, action in zip(rows, actions.values(), strict=True):
        row["move"], row["button"] = divmod(_number(action), len(Button))
    return rows


def _number(action: Any) -> int:
    try:
        number = operator.index(action)
    except TypeError:
        number = -1
    if not 0 <= number < len(ACTIONS):
        raise InputError(f"An action is a whole number from 0 to {len(ACTIONS) - 1}, not {action!r}.")
    return number


def weights_with(overrides: Mapping[str, float]) -> dict[str, float]:
    for name in overrides:
        if name not in REWARDS:
            raise unknown_name("reward", name, REWARDS)
    return {**REWARDS, **overrides}


def counts_for(hero: int, events: Rows) -> dict[str, int]:
    """Bosses and portals count for the whole party."""
    hits, deaths = events["kind"] == Event.HIT, events["kind"] == Event.DEATH
    did, suffered = events["source_id"] == hero, events["target_id"] == hero
    return {
        "damage_dealt": int(events["amount"][hits & did].sum()),
        "damage_taken": int(events["amount"][hits & suffered].sum()),
        "kills": int((deaths & did & ~suffered).sum()),
        "deaths": int((deaths & suffered).sum()),
        "bosses": int((events["kind"] == Event.PORTAL_OPENING).sum()),
        "portals": int((events["kind"] == Event.PORTAL_ENTERED).any()),
    }


def sense(state: State, rules: Rules, cells: Rows, slot: int) -> NDArray[np.float32]:
    vector = np.zeros(LENGTH, np.float32)
    parts, hero = vector.view(STATE)[0], state.entities[slot]
    _sense_self(parts, hero, rules)
    _sense_others(parts, hero, state, rules)
    _sense_ground(parts, hero, cells)
    return vector.clip(-1, 1)


def _sense_self(parts: Any, hero: Any, rules: Rules) -> None:
    parts["hero_class"][HERO_CLASSES.index(KINDS[hero["kind"]])] = 1
    parts["health"] = hero["hp"] / hero["max_hp"]
    parts["facing"][hero["facing"]] = 1
    full = rules.skills["cooldown"][rules.kinds["skills"][hero["kind"], 2:]]
    parts["cooldowns"] = [hero[f"cooldown_{number}"] for number in (1, 2, 3)] / np.maximum(full, 1)
    parts["hindered"] = hero["skill"] != EMPTY, hero["stun"] > 0 or hero["knockback"] > 0, hero["slow"] > 0
    parts["in_cell"] = hero["x"] % CELL / CELL, hero["y"] % CELL / CELL


def _sense_others(parts: Any, hero: Any, state: State, rules: Rules) -> None:
    entities, effects = state.entities, state.effects
    living = entities.compress((entities["hp"] > 0) & (entities["entity_id"] != hero["entity_id"]))
    is_boss = rules.kinds["role"][living["kind"]] == Role.BOSS
    seen = _place_nearest(parts["bodies"], living, hero)
    bodies = parts["bodies"][: len(seen)]
    bodies["is_boss"], bodies["winding_up"] = is_boss[seen], living["windup"][seen] > 0
    bodies["health"] = living["hp"][seen] / living["max_hp"][seen]
    is_portal = effects["kind"] == PORTAL_EFFECT
    is_live = (effects["kind"] != EMPTY) & ~is_portal & (effects["fade"] == 0)
    _place_nearest(parts["effects"], effects.compress(is_live), hero)
    goals = effects.compress(is_portal) if is_portal.any() else living.compress(is_boss)
    if len(goals):
        parts["goal"] = _offsets(goals, hero)[0] / GOAL_SIGHT
    parts["portal_open"] = state.world["portal"][0] == Portal.OPEN


def _offsets(rows: Rows, hero: Any) -> NDArray[np.int32]:
    return np.stack([rows[axis].astype(np.int32) - int(hero[axis]) for axis in ("x", "y")], 1)


def _place_nearest(places: Rows, rows: Rows, hero: Any) -> NDArray[np.intp]:
    """Fill the places with the nearest rows in sight, and say which those are."""
    offsets = _offsets(rows, hero)
    distances = np.hypot(*offsets.T)
    nearest = np.argsort(distances, kind="stable")[: min(len(places), int((distances <= SIGHT).sum()))]
    filled, facings = places[: len(nearest)], rows["facing"][nearest]
    filled["present"], filled["offset"] = 1, offsets[nearest] / SIGHT
    filled["rise"] = (rows["z"][nearest].astype(np.int32) - int(hero["z"])) / _HIGHEST
    filled["heading"] = np.stack([np.take(STEP_X, facings), np.take(STEP_Y, facings)], 1)
    filled["is_enemy"] = rows["team"][nearest] != hero["team"]
    return nearest


def _sense_ground(parts: Any, hero: Any, cells: Rows) -> None:
    y, x = (int(hero[axis]) // CELL + np.arange(WINDOW) - WINDOW // 2 for axis in ("y", "x"))
    on_y, on_x = y.clip(0, cells.shape[0] - 1), x.clip(0, cells.shape[1] - 1)
    around, is_on_map = np.ix_(on_y, on_x), np.outer(y == on_y, x == on_x)
    parts["blocked"] = np.where(is_on_map, cells["block"][around] / Block.EVERYTHING, 1)
    parts["heights"] = np.where(is_on_map, cells["floor"][around] * (LEVEL_PIXELS / 2) - hero["z"], 0) / _HIGHEST

"""Reads what each step decided off the states before and after it. The dynamics are never run again."""

import numpy as np
from numpy.typing import NDArray

from ...tokens.excerpts import Excerpt, StepRows, matching_rows
from ...tokens.layout import Arrays, columns_of
from .. import state
from ..codes import ClockStep
from ..rulebook import PORTAL_EFFECT
from ..state import EFFECT_SLOTS, EMPTY, NEVER

Flags = NDArray[np.bool_]
_CLOCKS = ("windup", "active", "recovery")


def entity_labels(excerpt: Excerpt, now: Arrays) -> Arrays:
    """A label for each row of `now`, the described entities. Where one is hidden, it holds a value that is harmless."""
    entities = excerpt.table("entities")
    following, stays = matching_rows(entities, excerpt.table("entities", later=1), "entity_id")
    after = columns_of(following, state.ENTITIES.fields)
    was_alive, is_alive = now["died_at"] == NEVER, after["died_at"] == NEVER
    same_area = (excerpt.table("world", later=1).rows["area"] == excerpt.world["area"])[entities.steps]
    # A portal or a respawn overwrites the whole row, and a death its clocks, statuses and animation.
    known = stays & same_area & (was_alive | ~is_alive)
    all_known = known & (was_alive == is_alive)

    lasting = _clocks(now, after) | _statuses(now, after) | {name: after[name] for name in ("anim_mode", "anim_phase")}
    labels = {name: values * all_known for name, values in lasting.items()}
    expires = (now["expires_at"] != NEVER) & (now["expires_at"] <= now["tick"] + 1)
    cleared_as_it_fell = ~stays & same_area & was_alive & ~expires
    labels["branch"] = after["branch"] * known
    labels["facing"] = np.where(stays, after["facing"], now["facing"])
    labels["damage"] = after["damage"] * known + now["hp"] * cleared_as_it_fell
    labels["hit_by"] = after["hit_by"] * (known & (after["damage"] > 0))
    released = (labels["windup"] == ClockStep.COUNT_DOWN) | _owns_new_effect(excerpt, entities)
    # Effects launched as the heroes leave an area are never recorded, yet they use up ids.
    labels["launch"] = (now["windup"] == 1) & np.where(same_area, released, ~_is_interrupted(now))
    untouched = ~_is_touched(excerpt, entities, "entities")
    return labels | {"known": known & untouched, "all_known": all_known & untouched}


def effect_labels(excerpt: Excerpt, now: Arrays) -> Arrays:
    effects = excerpt.table("effects")
    after, stays = matching_rows(effects, excerpt.table("effects", later=1), "effect_id")
    known = (stays | (now["fade"] > 0)) & ~_is_touched(excerpt, effects, "effects")
    return {"impact": after["impact"] * stays, "known": known}


def _clocks(now: Arrays, after: Arrays) -> Arrays:
    starts = (now["skill"] == EMPTY) & (after["skill"] != EMPTY)
    cut_short = _is_interrupted(now) & (after["skill"] == EMPTY)
    steps = (ClockStep.LOAD, ClockStep.CLEAR, ClockStep.COUNT_DOWN)
    clocks = {name: np.select([starts, cut_short, after[name] < now[name]], steps, ClockStep.HOLD) for name in _CLOCKS}
    return {"started": now["button"] * starts, **clocks}


def _statuses(now: Arrays, after: Arrays) -> Arrays:
    def renewed(name: str) -> Flags:
        flags: Flags = after[name] != np.maximum(now[name], 1) - 1
        return flags

    return {
        "heal": np.maximum(after["hp"] - now["hp"] + after["damage"], 0),
        "stun": after["stun"] * renewed("stun"),
        "slow": after["slow"] * renewed("slow"),
        "knock": (after["knock_direction"] + 1) * renewed("knockback"),
    }


def _is_interrupted(now: Arrays) -> Flags:
    flags: Flags = (now["died_at"] == NEVER) & ((now["stun"] > 0) | (now["knockback"] > 0))
    return flags


def _owns_new_effect(excerpt: Excerpt, entities: StepRows) -> Flags:
    effects, steps = excerpt.table("effects", later=1)
    is_new = (effects["effect_id"] >= excerpt.world["next_effect_id"][steps]) & (effects["kind"] != PORTAL_EFFECT)
    owners = (steps[is_new] << 32) + effects["owner_id"][is_new]
    return np.isin((entities.steps << 32) + entities.rows["entity_id"], owners)


def _is_touched(excerpt: Excerpt, things: StepRows, table: str) -> Flags:
    """Whether an intervention changed this row's slot at the end of its step."""
    changes, steps = excerpt.table("interventions")
    in_table = np.array([name.startswith(f"{table}.") for name in state.STATE_FIELDS])[changes["field"]]
    touched = steps[in_table] * EFFECT_SLOTS + changes["slot"][in_table]
    return np.isin(things.steps * EFFECT_SLOTS + things.rows["slot"], touched)

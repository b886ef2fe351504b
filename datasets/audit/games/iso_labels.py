"""The labels of the built-in game."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ....engine_bridge.iso.codes import Branch, Event
from ....engine_bridge.iso.geometry import DIRECTIONS, FLOOR_PIXELS
from ....engine_bridge.protocol import EngineSpec
from ..unit_rows import NO_ROW, UnitRows
from .labelling import (
    ENTITY_COUNT,
    ON_SCREEN_COUNT,
    Label,
    Readings,
    action_label,
    entity_label,
    event_label,
    read_entities,
    read_events,
    read_ticks,
)

HERO_CASTS = "class_skill_facing"
NO_SKILLS = ("none", "portal")
_HEIGHTS = ("level 0", "ramp 0-1", "level 1", "ramp 1-2", "level 2")
_NOT_TRYING = (Branch.IDLE, Branch.ROOTED, Branch.DEAD)
_TRIES = np.array([branch not in _NOT_TRYING for branch in Branch])
_BLOCKED = np.array(["blocked" in name for name in Branch.names()], np.uint8)


def iso_labels(spec: EngineSpec, hero_skills: Mapping[str, Sequence[str]]) -> list[Label]:
    names = spec.vocabulary
    pairs = [(hero, skill) for hero, skills in hero_skills.items() for skill in dict.fromkeys(skills)]
    casts = tuple(f"{hero}/{skill}/{facing}" for hero, skill in pairs for facing in DIRECTIONS)
    return [
        *(action_label(spec, column, players) for players in (True, False) for column in ("move", "button")),
        entity_label(spec, "branch", "Movement branches"),
        Label("blocked", "Blocked steps", "steps that try to move", ("free", "blocked"), _read_blocked),
        entity_label(spec, "anim_mode", "Animation modes"),
        Label("skill", "Skills", "casts", names["skill"], _read_skills, unusual=NO_SKILLS),
        Label(HERO_CASTS, "Class × skill × facing", "heroes' casts", casts, partial(_read_hero_casts, pairs)),
        Label("outcome", "Hit against miss", "hits and misses", ("hit", "miss"), _read_outcomes),
        event_label(spec, unusual=("slots_full",)),
        entity_label(spec, "kind", "Entity kinds", unusual=("none",)),
        ENTITY_COUNT,
        ON_SCREEN_COUNT,
        Label("environment", "Environments", "ticks", names["environment"], _read_environments),
        Label("height", "Heights", "entity ticks", _HEIGHTS, _read_heights),
    ]


def _read_blocked(unit: UnitRows) -> Readings:
    steps = read_entities(unit, "branch")
    return steps._replace(codes=_BLOCKED[steps.codes]).only(_TRIES[steps.codes])


def _read_heights(unit: UnitRows) -> Readings:
    heights = read_entities(unit, "z")
    level, rise = np.divmod(heights.codes, 2 * FLOOR_PIXELS)
    return heights._replace(codes=np.minimum(2 * level + (rise > 0), len(_HEIGHTS) - 1))


def _read_environments(unit: UnitRows) -> Readings:
    world = unit.tables["world"]
    by_clock = np.full(unit.starts[-1], NO_ROW)
    by_clock[world.clock] = world.rows["environment"]
    readings = read_ticks(unit, by_clock)
    return readings.only(readings.codes != NO_ROW)


def _read_skills(unit: UnitRows) -> Readings:
    casts = np.flatnonzero(unit.events.rows["kind"] == Event.CAST)
    return read_events(unit, casts, unit.events.rows["skill"][casts], by_source=True)


def _read_outcomes(unit: UnitRows) -> Readings:
    kinds = unit.events.rows["kind"]
    outcomes = np.flatnonzero((kinds == Event.HIT) | (kinds == Event.MISS))
    return read_events(unit, outcomes, kinds[outcomes] == Event.MISS, by_source=True)


def _read_hero_casts(pairs: Sequence[tuple[str, str]], unit: UnitRows) -> Readings:
    """The facing is that of the state which the cast leads to, since the same action aims it."""
    kinds, skills = unit.spec.vocabulary["kind"], unit.spec.vocabulary["skill"]
    pair_codes = np.full((len(kinds), len(skills)), NO_ROW)
    for code, (hero, skill) in enumerate(pairs):
        pair_codes[kinds.index(hero), skills.index(skill)] = code
    events = unit.events
    casts = np.flatnonzero(events.rows["kind"] == Event.CAST)
    rows = unit.entities.find(events.clock[casts] + 1, events.rows["source_id"][casts])
    casts, casters = casts[rows != NO_ROW], unit.entities.rows[rows[rows != NO_ROW]]
    pair = pair_codes[casters["kind"], events.rows["skill"][casts]]
    codes = pair * len(DIRECTIONS) + casters["facing"]
    return read_events(unit, casts[pair != NO_ROW], codes[pair != NO_ROW], by_source=True)

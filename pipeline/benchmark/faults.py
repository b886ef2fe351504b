"""Worlds with one wrong rule each, whose futures are the foils, and the loop that plays any of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ...engine_bridge.iso.art.pack import default_art
from ...engine_bridge.iso.codes import Branch, Impact, Team
from ...engine_bridge.iso.dynamics.decide import blank_bodies, decide
from ...engine_bridge.iso.event_log import EventLog, blank_log
from ...engine_bridge.iso.geometry import STEP_X, STEP_Y
from ...engine_bridge.iso.loop import copy_rows
from ...engine_bridge.iso.picture.sight import IsoSight
from ...engine_bridge.iso.prefix.live import live_rows
from ...engine_bridge.iso.rulebook import Rules
from ...engine_bridge.iso.state import (
    ACTIONS,
    EMPTY,
    ENTITY_SLOTS,
    HERO_SLOTS,
    NEVER,
    STATE_TABLES,
    Decisions,
    State,
    blank_decisions,
    state_from_rows,
)
from ...engine_bridge.iso.update import apply_decisions
from ...engine_bridge.iso.world_rules import apply_world_rules
from ...engine_bridge.records import EpisodeRecord, Rows
from ...engine_bridge.tokens.excerpts import record_of
from ...engine_bridge.visibility import HIDDEN_BELOW
from .cases import CONTEXT, HORIZON, Start

_NEAR_MISS = 48
"""How far beyond its reach a miss may land, in world units."""


@dataclass(frozen=True)
class Step:
    """One tick about to be played. A fault may change its state and inputs."""

    start: Start
    state: State
    inputs: Rows
    """By slot."""
    rules: Rules
    cells: Rows
    log: EventLog

    def decide(self, state: State | None = None, rules: Rules | None = None, cells: Rows | None = None) -> Decisions:
        """What the engine decides, given these in place of the real ones."""
        decisions, self.log.used[0] = blank_decisions(), 0
        cells = self.cells if cells is None else cells
        decide(state or self.state, self.inputs, decisions, blank_bodies(), rules or self.rules, cells, self.log)
        return decisions


World: TypeAlias = Callable[[Step], Decisions]


def play(start: Start, rules: Rules, world: World = Step.decide) -> EpisodeRecord:
    """The states after `start` in this world, under the recorded input."""
    record = start.record
    state = state_from_rows(*(record.at(table.name, start.tick) for table in STATE_TABLES))
    level, log, ticks = record.maps[int(state.world["map_id"][0])], blank_log(), []
    for tick in range(start.tick, start.tick + HORIZON):
        step = Step(start, state, _by_slot(state, record.at("actions", tick)), rules, level.cells, log)
        apply_decisions(state, step.inputs, world(step), rules, level.cells, log)
        apply_world_rules(state, rules, level.cells, log)
        ticks.append(live_rows(state))
    return record_of(ticks, [level])


def _by_slot(state: State, actions: Rows) -> Rows:
    inputs, entities = ACTIONS.empty(ENTITY_SLOTS), state.entities
    slots, rows = np.nonzero(
        (entities["entity_id"][:, None] == actions["entity_id"]) & entities["kind"][:, None].astype(bool)
    )
    inputs[slots] = actions[rows]
    return inputs


def _moving_as(step: Step, other: Decisions) -> Decisions:
    decisions, is_alive = step.decide(), step.state.entities["died_at"] == NEVER
    decisions.outcomes["branch"][is_alive] = other.outcomes["branch"][is_alive]
    return decisions


def _without(field: str) -> World:
    def world(step: Step) -> Decisions:
        cells = copy_rows(step.cells.ravel()).reshape(step.cells.shape)
        cells[field] = 0
        return _moving_as(step, step.decide(cells=cells))

    return world


def _bodies_give_way(step: Step) -> Decisions:
    decisions = step.decide()
    decisions.outcomes["branch"][decisions.outcomes["branch"] == Branch.BLOCKED_BODY] = Branch.WALK
    return decisions


def _corpses_block(step: Step) -> Decisions:
    entities = copy_rows(step.state.entities)
    entities["died_at"][~_is_barrier(step)] = NEVER
    return _moving_as(step, step.decide(step.state._replace(entities=entities)))


def _shots_pass_walls(step: Step) -> Decisions:
    decisions = step.decide()
    decisions.impacts[decisions.impacts == Impact.STOPPED_BY_WALL] = Impact.NONE
    return decisions


def _harmless(shots: bool) -> World:
    def world(step: Step) -> Decisions:
        skills = copy_rows(step.rules.skills)
        for name in ("damage", "stun", "slow", "knocks", "heal"):
            skills[name][(skills["speed"] > 0) == shots] = 0
        return step.decide(rules=step.rules._replace(skills=skills))

    return world


def _misses_land(step: Step) -> Decisions:
    """A shot as it passes an enemy, or a blow that falls short of one, is taken to be where that enemy is."""
    effects, bodies = copy_rows(step.state.effects), step.state.entities
    for slot in np.flatnonzero(
        (effects["kind"] != EMPTY) & (effects["landed"] == 0) & (effects["team"] != Team.HAZARDS)
    ):
        effect = effects[slot]
        skill, enemies = (
            step.rules.skills[effect["kind"]],
            bodies[(bodies["hp"] > 0) & (bodies["team"] != effect["team"])],
        )
        course = complex(STEP_X[effect["facing"]], STEP_Y[effect["facing"]])
        offset = ((enemies["x"] - effect["x"]) + 1j * (enemies["y"] - effect["y"])) * abs(course) / course
        is_shot = skill["speed"] > 0
        gap = abs(offset.imag if is_shot else offset) - skill["radius"] - step.rules.kinds["radius"][enemies["kind"]]
        is_passing = abs(offset.real) <= skill["speed"] if is_shot else offset.real > abs(offset.imag)
        for enemy in enemies[is_passing & (gap > 0) & (gap < _NEAR_MISS)][:1]:
            effect["x"], effect["y"] = enemy["x"], enemy["y"]
    return step.decide(step.state._replace(effects=effects))


def _nobody_dies(step: Step) -> Decisions:
    decisions = step.decide()
    bodies, damage = step.state.entities, decisions.outcomes["damage"]
    damage[:] = np.where(bodies["team"] == Team.OBJECTS, damage, np.minimum(damage, bodies["hp"] - 1).clip(0))
    return decisions


def _nobody_is_thrown(step: Step) -> Decisions:
    decisions = step.decide()
    decisions.outcomes["knock"] = 0
    return decisions


def _keys_stick(own: bool) -> World:
    def world(step: Step) -> Decisions:
        held = _by_slot(step.state, step.start.record.at("actions", step.start.tick - 1))
        slots = [slot for slot in range(HERO_SLOTS) if (slot == step.start.player) == own]
        step.inputs[slots] = held[slots]
        return step.decide()

    return world


def _other_key(step: Step) -> Decisions:
    """The opposite direction, or east for none."""
    own = step.inputs[step.start.player]
    own["move"] = 1 + (own["move"] + 3) % 8 if own["move"] else 3
    return step.decide()


def _forgets(step: Step) -> Decisions:
    if step.state.world["tick"][0] == step.start.tick:
        step.state.entities[np.isin(step.state.entities["entity_id"], step.start.off_screen()) & ~_is_barrier(step)] = 0
    return step.decide()


def _no_chain(step: Step) -> Decisions:
    """What an object releases is taken to be on the objects' own team, and so spares them."""
    effects = copy_rows(step.state.effects)
    effects["team"][effects["team"] == Team.HAZARDS] = Team.OBJECTS
    return step.decide(step.state._replace(effects=effects))


_SIGHT = IsoSight(default_art)


def _loses_the_hidden(step: Step) -> Decisions:
    """Another player's hero, who is walking behind scenery."""
    record, tick, player = step.start
    if step.state.world["tick"][0] == tick:
        rows = record.at("entities", tick)
        rows = rows[(rows["slot"] < HERO_SLOTS) & (rows["slot"] != player) & (rows["branch"] == Branch.WALK)]
        step.state.entities[rows["slot"][_SIGHT.measure(record, (), rows).behind_scenery > 1 - HIDDEN_BELOW]] = 0
    return step.decide()


def _is_barrier(step: Step) -> Rows:
    return np.asarray(step.rules.kinds["barrier"][step.state.entities["kind"]] > 0)


def _changes_undone(on_screen: bool) -> World:
    """Doors and walls go back to what they were when the context began."""

    def world(step: Step) -> Decisions:
        if step.state.world["tick"][0] == step.start.tick and (is_barrier := _is_barrier(step)).any():
            unseen, bodies = step.start.off_screen(), step.state.entities
            for row in step.start.record.at("entities", step.start.tick + 1 - CONTEXT):
                now = bodies[row["slot"]]
                has_changed = now["entity_id"] == row["entity_id"] and now["died_at"] != row["died_at"]
                if is_barrier[row["slot"]] and has_changed and (row["entity_id"] in unseen) != on_screen:
                    bodies[row["slot"]] = row
                    now["tick"] = step.start.tick
        return step.decide()

    return world


class Fault(NamedTuple):
    world: World
    words: str


FAULTS = {
    "open_walls": Fault(_without("block"), "the wall does not stop"),
    "flat_cliffs": Fault(_without("floor"), "the cliff does not stop"),
    "soft_bodies": Fault(_bodies_give_way, "the body does not stop"),
    "solid_corpses": Fault(_corpses_block, "the corpse stops"),
    "shots_pass_walls": Fault(_shots_pass_walls, "the shot flies through the wall"),
    "harmless_shots": Fault(_harmless(shots=True), "the shot flies through the body"),
    "harmless_blows": Fault(_harmless(shots=False), "the blow does nothing"),
    "misses_land": Fault(_misses_land, "the miss hits"),
    "no_death": Fault(_nobody_dies, "the body does not fall"),
    "no_knockback": Fault(_nobody_is_thrown, "the blow does not throw"),
    "own_keys_stick": Fault(_keys_stick(own=True), "the player's keys are ignored"),
    "other_keys_stick": Fault(_keys_stick(own=False), "the other players' keys are ignored"),
    "forgets": Fault(_forgets, "what left the screen is gone"),
    "other_key": Fault(_other_key, "the other key's future"),
    "no_chain": Fault(_no_chain, "the blast spares the next barrel"),
    "loses_hidden": Fault(_loses_the_hidden, "what went behind cover never comes out"),
    "unseen_change_undone": Fault(_changes_undone(on_screen=False), "off screen, the door has gone back"),
    "seen_change_undone": Fault(_changes_undone(on_screen=True), "what another player opened or broke is back"),
}

"""The simulator network in the place of the engine's movement, collision and combat."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ...engine_bridge.iso.codes import ANIM_PHASES, Anim, Branch, Event
from ...engine_bridge.iso.rulebook import Rules
from ...engine_bridge.iso.state import (
    EFFECT_SLOTS,
    ENTITY_SLOTS,
    EVENTS,
    OUTCOMES,
    STATE_TABLES,
    Decisions,
    State,
    state_from_rows,
)
from ...engine_bridge.records import NOBODY, EpisodeRecord, MapRecord, Rows
from ...engine_bridge.tokens.excerpts import join_rows
from ..simulator.iso.deciding import Prediction, predict
from ..simulator.iso.scene import Numbers, course, pick, places_among, steps_of
from ..simulator.network import Network
from ..training.machine import one_thread
from .live_tokens import History, LiveTokens, join_tables

_STOPS = (Branch.BLOCKED_WALL, Branch.BLOCKED_BODY, Branch.DASH_BLOCKED, Branch.KNOCKBACK_BLOCKED)
_IS_STOP = np.isin(np.arange(len(Branch)), _STOPS)


class LearnedDynamics:
    """For one episode, whose last few steps it remembers."""

    def __init__(self, network: Network, tokens: LiveTokens, rules: Rules, past: EpisodeRecord | None = None) -> None:
        self._network, self._tokens, self._rules, self._history = network, tokens, rules, History()
        if past:
            self._remember(past)

    def _remember(self, past: EpisodeRecord) -> None:
        for tick in range(max(past.ticks - self._tokens.history + 1, 0), past.ticks):
            state = state_from_rows(*(past.at(table.name, tick) for table in STATE_TABLES))
            level = past.maps[int(state.world["map_id"][0])]
            self._tokens.batch([(self._history, state, past.at("actions", tick), level)])

    @classmethod
    def decide(cls, worlds: Sequence[tuple[Self, State, Rows, MapRecord]]) -> list[tuple[Decisions, Rows]]:
        """The worlds share one network, which sees them as one batch."""
        first = worlds[0][0]
        batch = first._tokens.batch([(one._history, state, actions, level) for one, state, actions, level in worlds])
        with one_thread():
            prediction = predict(first._network, batch, first._rules)
        bodies, effects = prediction.scene.bodies, prediction.scene.effects
        outcomes = _as_if_all_were_corpses(join_tables([state.entities for _, state, _, _ in worlds]))
        outcomes.put(bodies.sample * ENTITY_SLOTS + bodies.now["slot"], prediction.outcomes)
        impacts = np.zeros((len(worlds), EFFECT_SLOTS), np.uint8)
        impacts[effects.sample, effects.now["slot"]] = prediction.impacts
        decisions = map(Decisions, outcomes.reshape(len(worlds), ENTITY_SLOTS), impacts)
        return list(zip(decisions, _events(prediction, len(worlds)), strict=True))


def _as_if_all_were_corpses(entities: Rows) -> Rows:
    """The dead lie still and play their animation out, by rule."""
    outcomes = OUTCOMES.empty(len(entities))
    outcomes["branch"], outcomes["anim_mode"], outcomes["facing"] = Branch.DEAD, Anim.DEATH, entities["facing"]
    outcomes["anim_phase"] = np.minimum(entities["anim_phase"] + 1, ANIM_PHASES[Anim.DEATH] - 1)
    return outcomes


def _events(prediction: Prediction, worlds: int) -> list[Rows]:
    """Each world's. Until the step ends and gives them their tick, that column holds the world's number."""
    events = join_rows([np.array(_blows(prediction), EVENTS.dtype), _stops(prediction)])
    events = pick(events, np.argsort(events["tick"], kind="stable"))
    starts = np.searchsorted(events["tick"], np.arange(worlds + 1)).tolist()
    return [events[part] for part in map(slice, starts, starts[1:])]


def _blows(prediction: Prediction) -> list[tuple[int, ...]]:
    """A `hit` or a `heal` for each contact that lands, in the effects' order."""
    scene = prediction.scene
    events: list[tuple[int, ...]] = []
    wanting = scene.bodies.now["max_hp"] - scene.bodies.now["hp"]
    landed = zip(scene.contacts.other[prediction.strikes], scene.contacts.body[prediction.strikes], strict=True)
    for effect, body in sorted(landed):
        now = scene.effects.now[effect]
        skill, is_friendly = scene.rules.skills[now["kind"]], now["team"] == scene.bodies.now["team"][body]
        kind, amount = (Event.HEAL, min(skill["heal"], wanting[body])) if is_friendly else (Event.HIT, skill["damage"])
        wanting[body] -= amount * is_friendly
        if amount or not is_friendly:
            who = now["owner_id"], scene.bodies.now["entity_id"][body]
            world = scene.bodies.sample[body]
            events.append((world, kind, *who, now["kind"], now["effect_id"], amount, now["x"], now["y"]))
    return events


def _stops(prediction: Prediction) -> Rows:
    """A `blocked` for each body that the network stopped."""
    bodies, stopped = prediction.scene.bodies, np.flatnonzero(_IS_STOP[prediction.outcomes["branch"]])
    events, now = EVENTS.empty(len(stopped)), pick(bodies.now, stopped)
    if len(stopped):
        events["tick"], events["kind"], events["effect_id"] = bodies.sample[stopped], Event.BLOCKED, NOBODY
        events["source_id"], events["x"], events["y"] = now["entity_id"], now["x"], now["y"]
        events["target_id"] = _blamed(prediction)[stopped]
    return events


def _blamed(prediction: Prediction) -> Numbers:
    """Each body's target in that event, which changes nothing in the state: the neighbour nearest to where it was
    going."""
    scene, branches = prediction.scene, prediction.outcomes["branch"]
    blamed = np.full(len(branches), NOBODY)
    is_asked = (_IS_STOP[branches] & (branches != Branch.BLOCKED_WALL.value))[scene.meetings.body]
    if not is_asked.any():
        return blamed
    body, other, offset, _ = (column[is_asked] for column in scene.meetings)
    now, others = pick(scene.bodies.now, body), pick(scene.bodies.now, other)
    apart = offset + steps_of(others, branches[other], scene.rules) * (other < body)[:, None]
    apart -= steps_of(now, course(now, scene.rules)[1], scene.rules)
    gaps = abs(apart).max(1) - others["radius"] - now["radius"]
    nearest = np.lexsort((gaps, body))[places_among(body) == 0]
    nearest = nearest[(branches[body[nearest]] == Branch.BLOCKED_BODY.value) | (gaps[nearest] < 0)]
    blamed[body[nearest]] = others["entity_id"][nearest]
    return blamed

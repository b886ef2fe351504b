"""The simulator network in the place of the engine's movement, collision and combat."""

from collections import deque

import numpy as np

from ...datasets.corpora.batches import Batch
from ...datasets.corpora.simulator import Tokenizer
from ...engine_bridge.iso.codes import ANIM_PHASES, Anim, Branch, Event
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.iso.prefix.live import live_rows
from ...engine_bridge.iso.state import EMPTY, EVENTS, STATE_TABLES, Decisions, State, blank_decisions, state_from_rows
from ...engine_bridge.records import NOBODY, EpisodeRecord, MapRecord, Rows
from ...engine_bridge.tokens.excerpts import record_of
from ..simulator.iso.deciding import Prediction, predict
from ..simulator.iso.scene import Numbers, course, pick, steps_of
from ..simulator.network import Network
from ..training.machine import one_thread

_STOPS = (Branch.BLOCKED_WALL, Branch.BLOCKED_BODY, Branch.DASH_BLOCKED, Branch.KNOCKBACK_BLOCKED)
_IS_STOP = np.isin(np.arange(len(Branch)), _STOPS)


class LearnedDynamics:
    """For one episode, whose last few steps it remembers."""

    def __init__(self, network: Network, engine: IsoEngine, past: EpisodeRecord | None = None) -> None:
        self._network, self._rules = network, engine.rules
        self._steps = RecentSteps(engine, network.shape.history)
        if past:
            self._remember(past)

    def _remember(self, past: EpisodeRecord) -> None:
        for tick in range(max(past.ticks - self._network.shape.history + 1, 0), past.ticks):
            state = state_from_rows(*(past.at(table.name, tick) for table in STATE_TABLES))
            self._steps.add(state, past.at("actions", tick), past.maps[int(state.world["map_id"][0])])

    def decide(self, state: State, actions: Rows, level: MapRecord) -> tuple[Decisions, Rows]:
        self._steps.add(state, actions, level)
        with one_thread():
            prediction = predict(self._network, self._steps.batch(), self._rules)
        decisions = _as_if_all_were_corpses(state)
        decisions.outcomes[prediction.scene.bodies.now["slot"]] = prediction.outcomes
        decisions.impacts[prediction.scene.effects.now["slot"]] = prediction.impacts
        return decisions, np.array(_blows(prediction) + _stops(prediction), EVENTS.dtype)


class RecentSteps:
    """The last few steps of a running world. Its batch equals the corpus's, with no labels."""

    def __init__(self, engine: IsoEngine, history: int) -> None:
        self._tokenizer = Tokenizer(engine, history)
        self._steps: deque[dict[str, Rows]] = deque(maxlen=history)
        self._tick, self._maps = -1, list[MapRecord]()

    def add(self, state: State, actions: Rows, level: MapRecord) -> None:
        """Take in a state and the actions about to be applied. History starts again after a gap or on another map."""
        tick = int(state.world["tick"][0])
        if (self._tick, self._maps) != (tick - 1, [level]):
            self._steps.clear()
        self._tick, self._maps = tick, [level]
        actions = actions.copy()
        actions["tick"] = tick
        self._steps.append(live_rows(state) | {"actions": actions})

    def batch(self) -> Batch:
        return self._tokenizer.latest(record_of(self._steps, self._maps))


def _as_if_all_were_corpses(state: State) -> Decisions:
    """The dead lie still and play their animation out, by rule."""
    decisions = blank_decisions()
    outcomes = decisions.outcomes
    outcomes["branch"], outcomes["anim_mode"], outcomes["facing"] = Branch.DEAD, Anim.DEATH, state.entities["facing"]
    outcomes["anim_phase"] = np.minimum(state.entities["anim_phase"] + 1, ANIM_PHASES[Anim.DEATH] - 1)
    return decisions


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
            events.append((0, kind, *who, now["kind"], now["effect_id"], amount, now["x"], now["y"]))
    return events


def _stops(prediction: Prediction) -> list[tuple[int, ...]]:
    """A `blocked` for each body that the network stopped."""
    stopped = np.flatnonzero(_IS_STOP[prediction.outcomes["branch"]]).tolist()
    places = prediction.scene.bodies.now[["entity_id", "x", "y"]][stopped].tolist()
    return [
        (0, Event.BLOCKED, entity_id, _blamed(prediction, body), EMPTY, NOBODY, 0, x, y)
        for body, (entity_id, x, y) in zip(stopped, places, strict=True)
    ]


def _blamed(prediction: Prediction, body: int) -> int:
    """The event's target, which changes nothing in the state: the neighbour nearest to where the body was going."""
    scene, branch = prediction.scene, prediction.outcomes["branch"][body]
    mine = scene.meetings.body == body
    if branch == Branch.BLOCKED_WALL or not mine.any():
        return NOBODY
    now, others = scene.bodies.now[body : body + 1], scene.meetings.other[mine]
    moved = steps_of(pick(scene.bodies.now, others), prediction.outcomes["branch"][others], scene.rules)
    apart = scene.meetings.offset[mine] + moved * (others < body)[:, None]
    apart -= steps_of(now, course(now, scene.rules)[1], scene.rules)
    gaps: Numbers = abs(apart).max(1) - scene.bodies.now["radius"][others] - now["radius"]
    is_to_blame = branch == Branch.BLOCKED_BODY or gaps.min() < 0
    return int(scene.bodies.now["entity_id"][others[gaps.argmin()]]) if is_to_blame else NOBODY

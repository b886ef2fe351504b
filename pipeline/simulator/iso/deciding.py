"""Runs either network on a batch, and reads the decisions of each step off its heads."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch

from ....datasets.corpora.batches import Batch
from ....engine_bridge.iso.codes import ANIM_PHASES, Branch
from ....engine_bridge.iso.rulebook import Rules
from ....engine_bridge.iso.state import OUTCOMES
from ....engine_bridge.records import NOBODY, Rows
from ....engine_bridge.tokens.layout import Arrays
from ..heads import decide
from ..network import Network, RawNetwork
from .examples import SUBSETS, possible_blows
from .features import Inputs, describe
from .network import HEADS, FeatureNetwork
from .scene import Numbers, Scene, pick, read_scene, steps_of

_EDGES = np.cumsum([0, *HEADS.values()]).tolist()
_COLUMNS = {name: slice(start, stop) for name, start, stop in zip(HEADS, _EDGES, _EDGES[1:], strict=False)}
_PHASE_EXISTS = np.arange(max(ANIM_PHASES)) < np.array(ANIM_PHASES)[:, None]
_MOST_IN_A_TICK = 30_000


class Prediction(NamedTuple):
    scene: Scene
    outcomes: Rows
    """For each of the scene's bodies."""
    impacts: Numbers
    """For each of its effects."""
    strikes: Numbers
    """For each of its contacts, whether the effect lands."""


def predict(network: Network, batch: Batch, rules: Rules) -> Prediction:
    """It reads no label."""
    scene = read_scene(batch, rules)
    if isinstance(network, RawNetwork):
        return _attributed(scene, decide(network, batch))
    assert isinstance(network, FeatureNetwork)
    return _settled(network, scene)


def _attributed(scene: Scene, decided: Mapping[str, Arrays]) -> Prediction:
    """The `raw` network says all that happens, and how much. Only who is credited with it is left to a rule:
    the contacts whose amounts add up most nearly, and of those the first due and nearest."""
    outcomes = OUTCOMES.empty(len(scene.bodies.now))
    for name in decided["entities"].keys() & set(OUTCOMES.dtype.names or ()):
        outcomes[name] = decided["entities"][name].clip(0, min(np.iinfo(OUTCOMES.dtype[name]).max, _MOST_IN_A_TICK))
    outcomes["anim_phase"] = np.minimum(outcomes["anim_phase"], np.array(ANIM_PHASES)[outcomes["anim_mode"]] - 1)

    felt = np.flatnonzero((outcomes["damage"] | outcomes["heal"])[scene.contacts.body])
    touched, contacts, damage, healing = possible_blows(scene, felt)
    amounts = outcomes[touched, None]
    best = (abs(damage - amounts["damage"]) + abs(healing - amounts["heal"])).argmin(1)
    strikes = np.zeros(len(scene.contacts.body), bool)
    strikes[felt[contacts[(SUBSETS[best] > 0) & (contacts >= 0)]]] = True
    outcomes["hit_by"] = _last_to_hit(scene, strikes)
    return Prediction(scene, outcomes, decided["effects"]["impact"], strikes)


@torch.inference_mode()
def _settled(network: FeatureNetwork, scene: Scene) -> Prediction:
    """A body whose earlier neighbour stepped otherwise than was assumed is decided again."""
    rules = scene.rules
    now, meetings = scene.bodies.now, scene.meetings
    assumed = steps_of(now, np.where(now["branch"] == Branch.IDLE, Branch.WALK.value, now["branch"]), rules)
    logits, impacts, strikes = _run(network, scene, np.arange(len(now)), np.arange(len(scene.effects.now)), assumed)
    while True:
        steps = steps_of(now, logits[:, _COLUMNS["branch"]].argmax(1), rules)
        is_stale = (steps != assumed).any(1)[meetings.other] & (meetings.other < meetings.body)
        again, assumed = np.unique(meetings.body[is_stale]), steps
        if not len(again):
            return Prediction(scene, _outcomes(scene, logits, strikes > 0), impacts.argmax(1), strikes > 0)
        logits[again] = _run(network, scene, again, again[:0], assumed)[0]


def _run(
    network: FeatureNetwork, scene: Scene, bodies: Numbers, effects: Numbers, steps: Numbers
) -> tuple[Numbers, Numbers, Numbers]:
    inputs, felt = describe(scene, bodies, effects, steps)
    device = network.device
    logits, impacts, strikes = (part.cpu().numpy() for part in network(Inputs(*(part.to(device) for part in inputs))))
    return logits, impacts, strikes[: len(felt)]


def _outcomes(scene: Scene, logits: Numbers, strikes: Numbers) -> Rows:
    """The heads say what happens. How much (damage, healing, ticks of a status) is in the striking skill's table."""
    outcomes = OUTCOMES.empty(len(logits))
    for name, columns in _COLUMNS.items():
        outcomes[name] = logits[:, columns].argmax(1)
    phases = np.where(_PHASE_EXISTS[outcomes["anim_mode"]], logits[:, _COLUMNS["anim_phase"]], -np.inf)
    outcomes["anim_phase"] = phases.argmax(1)
    outcomes["started"] = outcomes["started"] * scene.bodies.now["button"]

    body, effect = scene.contacts.body[strikes], scene.contacts.other[strikes]
    skill = pick(scene.rules.skills, scene.effects.now["kind"][effect])
    is_hostile = scene.effects.now["team"][effect] != scene.bodies.now["team"][body]
    for name, applies in (("damage", is_hostile), ("heal", ~is_hostile)):
        outcomes[name] = np.bincount(body, skill[name] * applies, len(outcomes)).clip(max=_MOST_IN_A_TICK)
    for name, amounts in (("stun", skill["stun"]), ("slow", skill["slow"]), ("knock", skill["knocks"])):
        largest = np.zeros(len(outcomes), np.int32)
        np.maximum.at(largest, body, amounts * is_hostile)
        outcomes[name] = outcomes[name] * largest
    outcomes["hit_by"] = _last_to_hit(scene, strikes)
    return outcomes


def _last_to_hit(scene: Scene, strikes: Numbers) -> Numbers:
    body, effect = scene.contacts.body[strikes], scene.contacts.other[strikes]
    now = pick(scene.effects.now, effect)
    is_hostile = now["team"] != scene.bodies.now["team"][body]
    harmful = np.flatnonzero(is_hostile & (scene.rules.skills["damage"][now["kind"]] > 0))
    last_wins, hit_by = harmful[np.argsort(effect[harmful])], np.full(len(scene.bodies.now), NOBODY)
    hit_by[body[last_wins]] = now["owner_id"][last_wins]
    return hit_by

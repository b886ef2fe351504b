"""The bodies and effects that are worth a training step's time, and the `tiny` network's loss on them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....datasets.corpora.batches import Batch
from ....engine_bridge.iso.codes import Branch, ClockStep, Impact
from ....engine_bridge.iso.rulebook import Rules
from ....engine_bridge.records import Rows
from ....engine_bridge.tokens.declaration import LABEL
from ..examples import Weights
from .features import Inputs, describe
from .network import HEADS, FeatureNetwork, Logits
from .scene import MOST_CONTACTS, Numbers, Scene, pick, places_among, read_scene, steps_of

UNKNOWN = -100
SUBSETS = (np.arange(2**MOST_CONTACTS)[:, None] >> np.arange(MOST_CONTACTS) & 1).astype(np.float32)
"""Every way in which a body's contacts can land or not."""
KNOWN_AT_DEATH = ("branch", "facing", "launch", "damage", "hit_by")
_IS_UNHINDERED = np.isin(np.arange(len(Branch)), (Branch.IDLE, Branch.WALK, Branch.ROOTED))
_CLOSE = 16


class Example(NamedTuple):
    inputs: Inputs
    outcomes: Tensor
    """[bodies, heads]: a class, or `UNKNOWN`."""
    impacts: Tensor
    contacts: Tensor
    """[bodies that have any, `MOST_CONTACTS`]: rows of the inputs' contacts, or -1."""
    explanations: Tensor
    """[the same bodies, subsets]: whether those contacts' landing would give the recorded damage and healing."""
    rows: Tensor
    """The batch's body or effect for each row of `outcomes`, then of `impacts`, then of `contacts`."""


def make_example(rules: Rules, ordinary: float, batch: Batch, random: np.random.Generator) -> Example:
    scene = read_scene(batch, rules)
    bodies, effects = (
        np.flatnonzero(batch.loss_weights(name, kept) & (batch.tables[name].now["label_known"] > 0))
        for name, kept in _kept(scene, ordinary, random).items()
    )
    now, impacts = scene.bodies.now, scene.effects.now["label_impact"]
    inputs, felt = describe(scene, bodies, effects, steps_of(now, now["label_branch"], rules))
    touched, contacts, explanations = _blows(scene, felt)
    origins = np.concatenate([bodies, effects, touched])
    classes = _classes(pick(now, bodies)), impacts[effects].astype(np.int64)
    return Example(inputs, *map(torch.from_numpy, (*classes, contacts, explanations, origins)))


def select_eventful(rules: Rules, ordinary: float, batch: Batch, random: np.random.Generator) -> Weights:
    """The same tokens, for the `raw` network to train on."""
    return _kept(read_scene(batch, rules), ordinary, random)


def _kept(scene: Scene, ordinary: float, random: np.random.Generator) -> Weights:
    """Most of a tick is easy, so a body or an effect with nothing going on is kept only with the chance `ordinary`."""
    return {
        name: random.random(len(interest)) < ordinary + interest
        for name, interest in zip(("entities", "effects"), _interest(scene), strict=True)
    }


def _interest(scene: Scene) -> tuple[Numbers, Numbers]:
    """Chances of being kept. Rare outcomes rank high, and so do the near misses that they must be told from."""
    now, meetings, contacts = scene.bodies.now, scene.meetings, scene.contacts
    labels, impacts = scene.bodies.labels("branch", "anim_mode", "windup"), scene.effects.now["label_impact"]
    is_due = (scene.effects.now["beat"][contacts.other] == 0) & (contacts.gap < _CLOSE)
    is_hindered = ~_IS_UNHINDERED[labels["branch"]]
    is_walking = labels["branch"] == Branch.WALK
    by_obstacle = (scene.bodies.terrain["block"] | scene.bodies.terrain["rise"]).any(1)
    bodies = (
        0.3 * is_hindered
        + 1.0 * ((is_hindered | ~_IS_UNHINDERED[now["branch"]]) & (labels["branch"] != now["branch"]))
        + 0.4 * (is_walking & _among(meetings.body[meetings.gap < _CLOSE], len(now)))
        + 0.1 * (is_walking & by_obstacle)
        + 0.2 * (labels["anim_mode"] != now["anim_mode"])
        + 0.1 * ((now["windup"] == 1) | (now["active"] == 1))
        + 1.0 * ((labels["windup"] == ClockStep.CLEAR) & (now["skill"] > 0))
        + 1.0 * _among(contacts.body[is_due], len(now))
    )
    is_shot = scene.rules.skills["speed"][scene.effects.now["kind"]] > 0
    effects = 0.1 * is_shot + 0.4 * _among(contacts.other[is_due], len(impacts))
    return bodies, effects + (impacts == Impact.STOPPED_BY_WALL)


def _among(members: Numbers, total: int) -> Numbers:
    return np.bincount(members, minlength=total) > 0


def _classes(bodies: Rows) -> Numbers:
    columns = [
        np.where(
            bodies["label_all_known"] | (name in KNOWN_AT_DEATH), bodies[LABEL + name].clip(max=classes - 1), UNKNOWN
        )
        for name, classes in HEADS.items()
    ]
    return np.stack(columns, 1).astype(np.int64)


def possible_blows(scene: Scene, felt: Numbers) -> tuple[Numbers, Numbers, Numbers, Numbers]:
    """The bodies of these contacts; each one's contacts, padded with -1; and for each subset of those that could
    land, its damage and its healing."""
    body, effect = scene.contacts.body[felt], scene.contacts.other[felt]
    touched, row = np.unique(body, return_inverse=True)
    places = row, places_among(body)
    contacts = np.full((len(touched), MOST_CONTACTS), -1)
    damage, healing = np.zeros((2, *contacts.shape), np.float32)
    skill = pick(scene.rules.skills, scene.effects.now["kind"][effect])
    is_hostile = scene.effects.now["team"][effect] != scene.bodies.now["team"][body]
    contacts[places] = np.arange(len(felt))
    damage[places], healing[places] = skill["damage"] * is_hostile, skill["heal"] * ~is_hostile
    now = pick(scene.bodies.now, touched)[:, None]
    return touched, contacts, damage @ SUBSETS.T, np.minimum(healing @ SUBSETS.T, now["max_hp"] - now["hp"])


def _blows(scene: Scene, felt: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """The record shows how much damage a body took, and not from which effects."""
    touched, contacts, damage, healing = possible_blows(scene, felt)
    now = pick(scene.bodies.now, touched)[:, None]
    explains = (damage == now["label_damage"]) & ((healing == now["label_heal"]) | (now["label_all_known"] == 0))
    is_explained = explains.any(1)
    return touched[is_explained], contacts[is_explained], explains[is_explained]


WEIGHTS = {"branch": 3.0, "strike": 3.0, "knock": 2.0, "stun": 2.0}
_ABSENT = -30.0


def feature_loss(network: FeatureNetwork, example: Example) -> tuple[Tensor, dict[str, Tensor]]:
    """The weighted sum, and each head's part, for each body of the example."""
    parts = {
        name: rows.sum() / max(len(example.outcomes), 1)
        for name, rows in surprises(network(example.inputs), example).items()
    }
    return torch.stack([WEIGHTS.get(name, 1.0) * part for name, part in parts.items()]).sum(), parts


def surprises(logits: Logits, example: Example) -> dict[str, Tensor]:
    """Minus the log of the chance that each head gives to each of its labels."""
    heads = zip(HEADS, torch.split(logits.bodies, list(HEADS.values()), 1), example.outcomes.unbind(1), strict=True)
    # With the classes down the columns, the softmax runs along whole rows, which is far quicker on a CPU.
    found = {
        name: functional.cross_entropy(scores.T[None], truth[None], ignore_index=UNKNOWN, reduction="none")[0]
        for name, scores, truth in (*heads, ("impact", logits.impacts, example.impacts))
    }
    return found | {"strike": _strike_surprises(logits.strikes, example)}


def _strike_surprises(strikes: Tensor, example: Example) -> Tensor:
    """A body's label is any subset of its contacts that explains the record."""
    padded = functional.pad(strikes, (0, 1), value=_ABSENT)[example.contacts]
    with torch.autocast(strikes.device.type, enabled=False):
        scores = padded @ torch.from_numpy(SUBSETS).to(strikes.device).T
    explained = scores.masked_fill(~example.explanations, -torch.inf).logsumexp(1)
    return functional.softplus(padded).sum(1) - explained

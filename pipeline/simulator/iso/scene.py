"""A batch as the game sees it: living bodies, live effects, which are near which, and what a movement branch means."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ....datasets.corpora.batches import Batch, TokenRows
from ....engine_bridge.compilation import kernel
from ....engine_bridge.iso.codes import Branch
from ....engine_bridge.iso.kinematics import displacement
from ....engine_bridge.iso.rulebook import Rules, concerns
from ....engine_bridge.iso.state import ENTITY_SLOTS
from ....engine_bridge.iso.tokens.fields import CELLS_AROUND, TERRAIN
from ....engine_bridge.records import Rows
from ....engine_bridge.tokens.declaration import LABEL
from ....engine_bridge.tokens.layout import Arrays

Numbers: TypeAlias = NDArray[Any]

MEETING_GAP = 52
"""Two bodies with this much room between them cannot touch in one step, at the highest speeds that rules allow."""
CONTACT_GAP = 40
MOST_CONTACTS = 6
"""For each body."""


class Things(NamedTuple):
    """Bodies or effects, a row each, in order of sample and slot."""

    sample: Numbers
    now: Rows
    """With the corpus's columns."""
    terrain: Rows
    """[rows, the 3 x 3 cells]"""

    def labels(self, *names: str) -> Arrays:
        return {name: self.now[LABEL + name] for name in names}


class Pairs(NamedTuple):
    """Sorted by `body`. The offset is the other's position less the body's."""

    body: Numbers
    other: Numbers
    offset: Numbers
    gap: Numbers


class Scene(NamedTuple):
    bodies: Things
    past: Rows
    """[bodies, history - 1], oldest first."""
    effects: Things
    meetings: Pairs
    """Of a body and another body; the gap is between their squares."""
    contacts: Pairs
    """Of a body and an effect that could harm or heal it; the gap is between their circles."""
    rules: Rules


def read_scene(batch: Batch, rules: Rules) -> Scene:
    """It reads no label."""
    bodies, effects = (_things(batch.tables[name]) for name in ("entities", "effects"))
    return Scene(bodies, batch.tables["entities"].past, effects, _meetings(bodies), _contacts(bodies, effects), rules)


def _things(tokens: TokenRows) -> Things:
    terrain = np.empty((len(tokens.now), CELLS_AROUND), TERRAIN.record)
    for name in ("block", "floor"):
        terrain[name] = np.array([tokens.map[f"{name}_{cell}"] for cell in range(CELLS_AROUND)]).T
    terrain["rise"] = terrain["floor"] - terrain["floor"][:, CELLS_AROUND // 2, None]
    return Things(tokens.sample, tokens.now, terrain)


def pick(rows: Rows, numbers: Numbers) -> Rows:
    """`rows[numbers]`, which numpy would copy one field at a time."""
    picked: Rows = rows.take(numbers, axis=0)
    return picked


def places_among(groups: Numbers) -> Numbers:
    """For sorted group numbers, each member's place in its group."""
    places: Numbers = np.arange(len(groups)) - np.searchsorted(groups, groups)
    return places


def _near(things: Things, bodies: Things, within: int) -> tuple[Numbers, Numbers, Numbers]:
    """Each thing and body of one sample whose squares, of their radii, are this close; and the body's offset."""
    samples = int(max(bodies.sample.max(initial=0), things.sample.max(initial=0))) + 1
    x, y, radius, number = np.full((4, samples, ENTITY_SLOTS), -(1 << 20), np.int32)
    places = bodies.sample, bodies.now["slot"]
    x[places], y[places], radius[places] = bodies.now["x"], bodies.now["y"], bodies.now["radius"]
    number[places] = np.arange(len(bodies.now))
    dx, dy = x[things.sample] - things.now["x"][:, None], y[things.sample] - things.now["y"][:, None]
    reach = radius[things.sample] + (things.now["radius"] + within)[:, None]
    thing, slot = np.nonzero(np.maximum(abs(dx), abs(dy)) < reach)
    return thing, number[things.sample[thing], slot].astype(np.int64), np.stack([dx[thing, slot], dy[thing, slot]], 1)


def _meetings(bodies: Things) -> Pairs:
    body, other, offset = _near(bodies, bodies, MEETING_GAP)
    gap = abs(offset).max(1) - bodies.now["radius"][body] - bodies.now["radius"][other]
    return Pairs(*(column[body != other] for column in (body, other, offset, gap)))


def _contacts(bodies: Things, effects: Things) -> Pairs:
    effect, body, offset = _near(effects, bodies, CONTACT_GAP)
    now = pick(effects.now, effect)
    gap = np.ceil(np.sqrt((offset**2).sum(1))) - now["radius"] - bodies.now["radius"][body]
    matters = concerns(now["team"] == bodies.now["team"][body], now["heals"] > 0, now["harms"] > 0)
    order = np.lexsort((gap, now["beat"], body))
    order = order[(matters & (gap < CONTACT_GAP))[order]]
    order = order[places_among(body[order]) < MOST_CONTACTS]
    return Pairs(body[order], effect[order], -offset[order], gap[order])


def course(bodies: Rows, rules: Rules) -> tuple[Numbers, Numbers]:
    """The direction in which each body is thrown, dashes or is steered, and the branch that goes that way."""
    is_thrown, is_dashing = bodies["knockback"] > 0, rules.skills["dash"][bodies["skill"]] > 0
    steered = np.where((bodies["move"] > 0) & ~is_dashing, bodies["move"] - 1, bodies["facing"])
    branch = np.where(is_thrown, Branch.KNOCKBACK.value, np.where(is_dashing, Branch.DASH.value, Branch.WALK.value))
    return np.where(is_thrown, bodies["knock_direction"], steered), branch


def steps_of(bodies: Rows, branches: Numbers, rules: Rules) -> Numbers:
    """[bodies, 2]: the displacement that each of these branches stands for."""
    steps = np.zeros((len(bodies), 2), np.int64)
    _fill_steps(np.ascontiguousarray(bodies), branches.astype(np.int64), rules, steps)
    return steps


@kernel
def _fill_steps(bodies: Rows, branches: Numbers, rules: Rules, steps: Numbers) -> None:
    for row in range(len(bodies)):
        steps[row, 0], steps[row, 1] = displacement(branches[row], bodies[row], bodies[row].move, rules)

"""The `tiny` network's inputs: relative facts about each body, each effect, and each pair that is close.

Geometry is turned or mirrored so that every course runs along +x, or along +x and +y. Kinds and skills are given by
their numbers in the rule tables and not by name, so that one which was never seen is no stranger.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ....engine_bridge.iso.codes import ANIM_PHASES, Anim, Block, Branch, Button
from ....engine_bridge.iso.declaration import MOVES
from ....engine_bridge.iso.geometry import CELL, DIRECTIONS, FLOOR_PIXELS, STEP_X, STEP_Y
from ....engine_bridge.records import Rows
from .scene import Numbers, Pairs, Scene, course, pick, steps_of

# Mirroring keeps a diagonal walk's two slides apart, and turning keeps a straight walk's two veers apart.
_TURNS = np.array([[[x, 0], [0, y]] if x and y else [[x, y], [-y, x]] for x, y in zip(STEP_X, STEP_Y, strict=True)])
_CELL_ORDER = (np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)]) @ _TURNS + 1) @ (1, 3)
_BEARINGS = np.arctan2(STEP_Y, STEP_X)
_ANGLES = (0, 15, 30, 45, 55, 60, 65, 75, 90, 135, 180)
_HEIGHTS = (0, 6, 12, 18, 23, 24, 36, 48)
_QUARTERS = (0, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1)
_CLOCKS = ("windup", "active", "recovery")
_TRAITS = ("speed", "pulse", "cone", "pierces", "follows", "dash", "damage", "heal", "stun", "slow", "knocks")

FEATURES = (283, 170, 64, 62)
"""Of a body with no history, an effect, a meeting and a contact."""
FEATURES_OF_A_PAST_STEP = len(Anim) + len(Branch) + 2
DISTANCES = (-32, -24, -16, -8, -4, -1, 0, 1, 4, 8, 16, 32, 64)
"""Knots for a gap in world units: exact where things touch, and coarser away from that."""


class Encoder:
    """Collects the features of some rows. It works feature by feature, so each is one contiguous write."""

    def __init__(self) -> None:
        self._parts: list[Numbers] = []

    def numbers(self, *columns: Numbers) -> None:
        """Flags, or values of about unit size."""
        self._parts += [column[None] for column in columns]

    def choice(self, count: int, *columns: Numbers) -> None:
        """One-hot. A code of `count` or more sets nothing."""
        codes = np.array(columns, np.int16)
        self._add(codes[:, None] == np.arange(count, dtype=np.int16)[:, None])

    def ramps(self, knots: tuple[float, ...], *columns: Numbers) -> None:
        """A feature for each two neighbouring knots, which rises by one from the first to the second."""
        edges = np.array(knots, np.float32)[:, None]
        ramps = np.array(columns, np.float32)[:, None] - (edges[1:] + edges[:-1]) / 2
        ramps /= edges[1:] - edges[:-1]
        self._add(ramps.clip(-0.5, 0.5, out=ramps))

    def finish(self) -> NDArray[np.float32]:
        """[rows, features]"""
        return np.concatenate(self._parts, dtype=np.float32, casting="unsafe").T

    def _add(self, features: NDArray[Any]) -> None:
        self._parts.append(features.reshape(features.shape[0] * features.shape[1], features.shape[2]))


class Inputs(NamedTuple):
    """Subjects are the bodies, then the effects. Each meeting or contact belongs to the subject in its `owners`."""

    bodies: Tensor
    effects: Tensor
    meetings: Tensor
    contacts: Tensor
    """Those of the bodies, then those of the effects."""
    owners: Tensor
    """For the meetings, then the contacts."""


class _Courses(NamedTuple):
    """In each one's own frame: its direction, and how far a step takes it ahead and a slide or a veer aside."""

    direction: Numbers
    ahead: Numbers
    aside: Numbers


def describe(scene: Scene, bodies: Numbers, effects: Numbers, steps: Numbers) -> tuple[Inputs, Numbers]:
    """The inputs for these ascending rows of the scene, and which of its contacts are the bodies'.

    Bodies move in slot order. So a body is told the `steps` of its neighbours in lower slots, and never its own.
    """
    body_number = _numbering(bodies, len(scene.bodies.now))
    effect_number = _numbering(effects, len(scene.effects.now))
    meetings = Pairs(*(column[body_number[scene.meetings.body] >= 0] for column in scene.meetings))
    felt = np.flatnonzero(body_number[scene.contacts.body] >= 0)
    dealt = np.flatnonzero(effect_number[scene.contacts.other] >= 0)
    met = body_number[meetings.body]
    owners = (met, body_number[scene.contacts.body[felt]], len(bodies) + effect_number[scene.contacts.other[dealt]])
    courses = _courses(pick(scene.bodies.now, bodies), scene)
    arrays = (
        _bodies(scene, bodies, courses),
        _effects(scene, effects),
        _meetings(scene, meetings, _Courses(*(column[met] for column in courses)), steps),
        _contacts(scene, np.concatenate([felt, dealt])),
        np.concatenate(owners),
    )
    return Inputs(*map(torch.from_numpy, arrays)), felt


def _numbering(chosen: Numbers, total: int) -> Numbers:
    numbers = np.full(total, -1)
    numbers[chosen] = np.arange(len(chosen))
    return numbers


def _courses(now: Rows, scene: Scene) -> _Courses:
    direction, branch = course(now, scene.rules)
    ahead = abs(steps_of(now, branch, scene.rules)).max(1)
    return _Courses(direction, ahead, np.where(direction % 2 == 0, ahead, (ahead + 1) // 2))


def _bodies(scene: Scene, chosen: Numbers, courses: _Courses) -> Numbers:
    now, past, rules, encoder = pick(scene.bodies.now, chosen), pick(scene.past, chosen), scene.rules, Encoder()
    rows, skills = np.arange(len(chosen)), rules.kinds["skills"][now["kind"]]
    # Scripted creatures never press a button that they have no skill on, so no corpus teaches that it is none.
    button = now["button"] * (skills[rows, now["button"]] > 0)
    encoder.choice(len(MOVES), now["move"])
    encoder.choice(len(Button), button)
    encoder.choice(len(DIRECTIONS), now["facing"])
    encoder.choice(max(ANIM_PHASES), now["anim_phase"])
    encoder.choice(len(Anim), now["anim_mode"], *past["anim_mode"].T)
    encoder.choice(len(Branch), now["branch"], *past["branch"].T)
    encoder.numbers(*(past["move"] == now["move"][:, None]).T, *(past["damage"] > 0).T)

    skill = pick(rules.skills, now["skill"])
    cooldowns = np.stack([0 * chosen, 0 * chosen, now["cooldown_1"], now["cooldown_2"], now["cooldown_3"]])
    counters = (*(now[name] for name in (*_CLOCKS, "stun", "slow", "knockback")), cooldowns[button, rows])
    encoder.choice(3, *(np.minimum(counter, 3) for counter in counters))
    encoder.ramps(_QUARTERS, *((skill[name] - now[name] + 1) / np.maximum(skill[name], 1) for name in _CLOCKS))
    encoder.ramps((0, 15, 30, 45, 75, 250), now["stun"], now["slow"])
    encoder.numbers(button > 0, now["skill"] > 0, now["skill"] == skills[:, 1], skill["dash"] > 0)
    encoder.numbers(now["damage"] > 0, now["speed"] > 0, rules.kinds["steadfast"][now["kind"]])

    middle = np.stack([now["x"], now["y"]], 1) % CELL - CELL / 2
    cells = _surroundings(encoder, pick(scene.bodies.terrain, chosen), middle, now["radius"], courses)
    is_open = cells["block"] == Block.NOTHING
    encoder.numbers(*~is_open)
    encoder.choice(5, *np.where(is_open, cells["rise"].clip(-2, 2) + 2, 5))
    return encoder.finish()


def _effects(scene: Scene, chosen: Numbers) -> Numbers:
    now, encoder = pick(scene.effects.now, chosen), Encoder()
    speed = _nature(encoder, now, scene)["speed"]
    ahead = np.where(now["facing"] % 2 == 0, np.round(speed * 0.5**0.5), speed)
    middle = np.stack([now["x"], now["y"]], 1) % CELL - (CELL - 1) / 2
    courses = _Courses(now["facing"], ahead, ahead * (now["facing"] % 2 == 0))
    cells = _surroundings(encoder, pick(scene.effects.terrain, chosen), middle, 0.5, courses)
    encoder.choice(len(Block), *cells["block"])
    encoder.ramps((0, FLOOR_PIXELS, FLOOR_PIXELS + 1, 2 * FLOOR_PIXELS), *(cells["floor"] * FLOOR_PIXELS - now["z"]))
    return encoder.finish()


def _surroundings(encoder: Encoder, terrain: Rows, middle: Numbers, radius: Numbers | float, courses: _Courses) -> Rows:
    """Adds the room to each edge of its own cell, now and a step on. Returns the cells around, [9, rows]."""
    direction, ahead, aside = courses
    x, y = _turned(middle, direction)
    front, back, right, left = (CELL / 2 - radius - along for along in (x, -x, y, -y))
    encoder.ramps(DISTANCES, front, back, right, left, front - ahead, back + ahead, right - aside, left - aside)
    encoder.ramps((-1, 0), right + aside, left + aside)
    encoder.numbers(direction % 2 == 0, ahead > 0, ahead / 16)
    cells: Rows = terrain.take(_CELL_ORDER[direction] + terrain.shape[1] * np.arange(len(terrain))[:, None]).T
    return cells


def _meetings(scene: Scene, meetings: Pairs, courses: _Courses, steps: Numbers) -> Numbers:
    direction, ahead, aside = courses
    has_moved = meetings.other < meetings.body
    x, y = _turned(meetings.offset + steps[meetings.other] * has_moved[:, None], direction)
    reach, encoder = scene.bodies.now["radius"][meetings.body] + scene.bodies.now["radius"][meetings.other], Encoder()
    encoder.ramps(DISTANCES, *(abs(apart) - reach for apart in (x, y, x - ahead, y - aside, y + aside)))
    encoder.numbers(x / CELL, y / CELL, direction % 2 == 0, ahead > 0)
    return encoder.finish()


def _contacts(scene: Scene, chosen: Numbers) -> Numbers:
    body, effect, offset, gap = (column[chosen] for column in scene.contacts)
    now, struck, encoder = pick(scene.effects.now, effect), pick(scene.bodies.now, body), Encoder()
    _nature(encoder, now, scene)
    bearing = np.arctan2(-offset[:, 1], -offset[:, 0])
    off_aim = abs((bearing - _BEARINGS[now["facing"]] + np.pi) % (2 * np.pi) - np.pi) * offset.any(1)
    encoder.ramps(DISTANCES, gap)
    encoder.ramps(_ANGLES, np.degrees(off_aim))
    encoder.ramps(_HEIGHTS, abs(now["z"] - struck["z"]))
    encoder.choice(len(DIRECTIONS), now["facing"])
    encoder.numbers(*np.cos(bearing - _BEARINGS[:, None]) ** 15, now["team"] == struck["team"])
    encoder.numbers(_is_nearest(scene)[chosen])
    return encoder.finish()


def _nature(encoder: Encoder, effects: Rows, scene: Scene) -> Rows:
    skill = pick(scene.rules.skills, effects["kind"])
    encoder.choice(2, np.minimum(effects["beat"], 2), np.minimum(effects["age"], 2))
    encoder.numbers(*(skill[trait] > 0 for trait in _TRAITS))
    return skill


def _is_nearest(scene: Scene) -> Numbers:
    """For each contact, whether no other body is nearer to that effect."""
    distance = abs(scene.contacts.offset).sum(1, dtype=np.int64)
    least = np.full(len(scene.effects.now), 1 << 30)
    np.minimum.at(least, scene.contacts.other, distance)
    is_nearest: Numbers = distance == least[scene.contacts.other]
    return is_nearest


def _turned(vectors: Numbers, direction: Numbers) -> Numbers:
    """[2, rows]"""
    turned: Numbers = (_TURNS[direction] * vectors[:, None]).sum(2).T
    return turned

"""Short situations with a goal and a time limit, for practice on train maps and for tests on unseen ones."""

from typing import NamedTuple

import numpy as np

from ....engine_bridge.iso.codes import Event
from ....engine_bridge.iso.drivers.memory import Order, Task
from ....engine_bridge.iso.drivers.paths import exits_of, walking_distances
from ....engine_bridge.iso.engine import IsoEngine
from ....engine_bridge.iso.geometry import CELL
from ....engine_bridge.iso.rulebook import BOSSES, COMPANIONS, HERO_CLASSES, KINDS, MONSTERS
from ....engine_bridge.protocol import EpisodeSetup
from ....engine_bridge.records import Rows

SKILLS_TESTED = {
    "monster": ("chasing", "obstacles", "getting_unstuck", "fighting"),
    "companion": ("following", "obstacles", "getting_unstuck", "fighting"),
}
_LEARNER_KINDS = {"monster": (*MONSTERS, *BOSSES.values()), "companion": (*COMPANIONS, "wolf")}
FARTHEST_START, LONGEST_WAY = 7, 16
"""In cells as the crow flies, and in steps along the axes."""
WITH_THE_HERO = 160
SPARE_TICKS = 150
UNKILLABLE = 10_000


class CaseSpec(NamedTuple):
    role: str
    skill: str
    split: str
    seed: int


class Case:
    """Learners start some way from a hero. The session is ready to run, with the learners standing.

    A monster succeeds by hitting the hero, twice if the hero fights back. A companion succeeds by being with the hero
    once the hero has stopped, or in a fight by twice hitting a monster that is attacking the hero.
    """

    def __init__(self, engine: IsoEngine, spec: CaseSpec, learners: int = 1) -> None:
        self.spec, self._random = spec, np.random.default_rng(spec.seed)
        self.session = engine.begin(EpisodeSetup(spec.seed, spec.split))
        self._exits = exits_of(self.session.map)
        self._hero_place = (-1, -1)
        self._distances: Rows
        starts = self._place_hero()[:learners]
        kinds = self._random.choice(_LEARNER_KINDS[spec.role], len(starts))
        self.ids = np.array([self._place_learner(kind, *start) for kind, start in zip(kinds, starts, strict=True)])
        self.slots = np.array([self.session.slot_of(entity_id) for entity_id in self.ids])
        self._goal_id = self._set_going()
        speeds = self.session.rules.kinds["speed"][self.session.state.entities["kind"][self.slots]]
        self.tick_limit = int(2 * LONGEST_WAY * CELL // max(speeds.min(), 1)) + SPARE_TICKS

    def has_succeeded(self) -> Rows:
        """For each learner, as things stand."""
        session = self.session
        if self.spec.role == "companion" and self.spec.skill != "fighting":
            hero, learners = session.state.entities[0], session.state.entities[self.slots]
            gaps = np.hypot(learners["x"] - float(hero["x"]), learners["y"] - float(hero["y"]))
            has_stopped = self.spec.skill != "following" or session.task_of(0) == Task.STAND
            return np.asarray((gaps <= WITH_THE_HERO) & (self.steps_left() <= 4) & has_stopped)
        events = session.rows("events")
        hitters = events["source_id"][(events["kind"] == Event.HIT) & (events["target_id"] == self._goal_id)]
        return np.asarray((hitters == self.ids[:, None]).sum(1) >= (2 if self.spec.skill == "fighting" else 1))

    def steps_left(self) -> Rows:
        """Each learner's walking distance to the hero, in cells."""
        entities = self.session.state.entities
        place = (int(entities["x"][0]) // CELL, int(entities["y"][0]) // CELL)
        if place != self._hero_place:
            self._hero_place, self._distances = place, walking_distances(self._exits, *place)
        return np.asarray(self._distances[entities["y"][self.slots] // CELL, entities["x"][self.slots] // CELL])

    def _place_hero(self) -> list[tuple[int, int]]:
        """Choose a cell from which the skill can be tested, and return the cells that suit learners, shuffled."""
        cells = self.session.map.cells
        flat = (cells["block"] == 0) & (cells["ramp"] == 0)
        rows, columns = np.indices(cells.shape)
        for row, column in self._random.permutation(np.argwhere(flat)).tolist():
            distances = walking_distances(self._exits, column, row)
            across, down = column - columns, row - rows
            is_near = np.hypot(across, down) <= FARTHEST_START
            suits = flat & is_near & (distances >= 5) & (distances <= LONGEST_WAY)
            if self.spec.skill in ("obstacles", "getting_unstuck"):
                suits &= distances > abs(across) + abs(down)
            if self.spec.skill == "getting_unstuck":
                suits &= (self._exits >> _axis_towards(across, down)) & 1 == 0
            if suits.any():
                self._hero_place, self._distances = (column, row), distances
                self.session.spawn(self._random.choice(HERO_CLASSES), *_middle(column, row))
                return [(column, row) for row, column in self._random.permutation(np.argwhere(suits)).tolist()]
        raise AssertionError("Every generated map has walls to walk around.")

    def _place_learner(self, kind: str, column: int, row: int) -> int:
        """In the middle of its cell, or to get unstuck, pressed against what lies between it and the hero."""
        x, y = _middle(column, row)
        across, down = self._hero_place[0] - column, self._hero_place[1] - row
        facing = int(self._random.integers(8))
        if self.spec.skill == "getting_unstuck":
            facing = int(_axis_towards(np.array(across), np.array(down)))
            slack = CELL // 2 - int(self.session.rules.kinds["radius"][KINDS.index(kind)])
            x, y = x + slack * int(np.sign(across)), y + slack * int(np.sign(down))
        return self.session.spawn(kind, x, y, facing)

    def _set_going(self) -> int:
        """Give the others their parts, and return who is to be hit."""
        session, (role, skill, *_) = self.session, self.spec
        goal_id = 0
        if skill == "chasing":
            session.set_order(0, Order(Task.WANDER))
        elif skill == "following":
            x, y = self._cell_at_distance(8, 14)
            session.set_order(0, Order(Task.WALK_TO, x=x, y=y, ticks=SPARE_TICKS))
        elif skill == "fighting" and role == "monster":
            session.set_style(0, "novice")
        elif skill == "fighting":
            goal_id = session.spawn(self._random.choice(MONSTERS), *self._cell_at_distance(1, 3))
            session.set_order(goal_id, Order(Task.ATTACK, target_id=0))
        for slot in (0, session.slot_of(goal_id)):
            session.state.entities["hp"][slot] = session.state.entities["max_hp"][slot] = UNKILLABLE
        return goal_id

    def _cell_at_distance(self, least: int, most: int) -> tuple[int, int]:
        is_flat = self.session.map.cells["ramp"] == 0
        places = np.argwhere((self._distances >= least) & (self._distances <= most) & is_flat)
        row, column = self._random.choice(places)
        return _middle(column, row)


def _middle(column: int, row: int) -> tuple[int, int]:
    return int(column) * CELL + CELL // 2, int(row) * CELL + CELL // 2


def _axis_towards(across: Rows, down: Rows) -> Rows:
    """The direction along the map's axes that is nearest to this offset."""
    return np.where(abs(across) >= abs(down), np.where(across > 0, 3, 7), np.where(down > 0, 5, 1))

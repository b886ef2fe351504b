"""The part of the stage that chooses the map and finds spots on it."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.drivers.paths import exits_of, walking_distances
from ...engine_bridge.iso.engine import IsoEngine, first_map
from ...engine_bridge.iso.geometry import CELL, DIRECTIONS, VIEW_HEIGHT, VIEW_WIDTH, camera_corner, to_plane
from ...engine_bridge.iso.imports.pool import ImportedPool
from ...engine_bridge.iso.looks import ENVIRONMENTS
from ...engine_bridge.iso.rulebook import WIDEST_BODY
from ...engine_bridge.iso.session import IsoSession
from ...engine_bridge.protocol import EpisodeSetup
from ...engine_bridge.records import MapRecord, Rows
from ...engine_bridge.seeds import stable_id
from ..arguments import code_of, flag, number, whole_number
from ..definition import plain_name
from ..episodes import SHARED
from ..failures import Rejected
from ..staging.base_stage import BaseStage
from .spots import (
    AXIS_DIRECTIONS,
    CORNER_DIRECTIONS,
    Direction,
    Place,
    Spot,
    direction_code,
    position_of,
    step_of,
    turned,
)
from .terrain import Shape, Terrain, clearing, corner, gap, parse_drawing, pooled_terrain, straight_edge

_MAPS_TRIED = 16
_SPOTS_TRIED = 24
_OFF_SCREEN_MARGIN = 96
_NEAREST_HIDDEN = 12


class Places(BaseStage):
    """Each search draws a random one of the spots that suit, and rejects the attempt if there is none."""

    engine: IsoEngine

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        keeps_to_generated = plain_name(self._scenario.name) in self._request.options.generated_maps
        self._pool = self.engine.generated if keeps_to_generated else self.engine.pool
        self._split = self._home(self._split)
        self._drawn: Terrain | None = None
        self._fixed_environment: str | None = None
        self._claimed: list[Spot] = []
        """Where the action is expected. Once there is any, the map is settled."""

    @cached_property
    def live(self) -> IsoSession:
        session = cast(IsoSession, self.session)
        if self._pool is not self.engine.pool:
            session.load_map(first_map(self._pool, EpisodeSetup(self._seed, self.split)))
        return session

    @property
    def terrain(self) -> Terrain:
        return self._drawn if self._drawn and not self.live.map.pooled else pooled_terrain(self.live.map)

    @property
    def environment(self) -> str:
        return self.live.map.environment

    def use_map(self, environment: str) -> None:
        """Play on a map of this environment. One that is held out takes the episode to the test split.

        Where a recipe has maps of its own, it is one of those, and the environment chooses only the boss.
        """
        self._admit(environment, self._home(self._request.split))
        self._fixed_environment = environment
        self._load(self._pool.pick(self.split, environment, self.random.getrandbits(32)))

    def draw_map(self, text: str, environment: str | None = None) -> dict[str, Spot]:
        """Play on a map drawn in text, and get the spot of each capital letter in it."""
        wanted = self._request.fixed_map_split
        split = self._request.split if wanted == SHARED else wanted
        environment = self.random.choice(self._pool.environments(split)) if environment is None else environment
        self._admit(environment, split)
        cells, letters = parse_drawing(text, environment, self.random)
        onward = self._pool.pick(self.split, environment, self.random.getrandbits(32))
        self._load(MapRecord(stable_id("map", self._seed), environment, self.split, cells, onward.map_id, pooled=False))
        self._drawn = Terrain(self.live.map)
        self._claimed += letters.values()
        return letters

    def any_direction(self) -> Direction:
        return self.random.choice(DIRECTIONS)

    def has_room(self, place: Place) -> bool:
        """Whether a body of any kind would fit there now."""
        spot = position_of(place)
        return self.live.fits(spot.x, spot.y, WIDEST_BODY)

    def spot_in_open(self, room: int = 2, facing: Direction | None = None, ahead: int = 0) -> Spot:
        """Level ground with `room` free cells on every side, all the way for `ahead` cells along `facing`."""
        facing = self.any_direction() if facing is None else facing
        step, ahead = step_of(facing), whole_number("ahead", ahead, 0, 10)
        steps = math.ceil(ahead / math.sqrt(abs(step[0]) + abs(step[1])))
        x, y = self._cell(clearing(whole_number("room", room, 0, 5), step if steps else (0, 0), steps))
        # Not so far from the middle that a body at the edge of the room would leave it.
        spot = Spot(x + self.random.randint(-8, 8), y + self.random.randint(-8, 8), facing)
        self._claimed += [spot.ahead(cells) for cells in range(2, ahead + 2, 2)]
        return self._claim(spot)

    def spot_facing_wall(self, direction: Direction | None = None, cells: float | None = None) -> Spot:
        """So many cells from a wall that stops a walk in that direction; for n, e, s and w, that is a corner."""
        direction = self.any_direction() if direction is None else direction
        if DIRECTIONS[direction_code(direction)] not in CORNER_DIRECTIONS:
            return self._before_edge("wall", "walls", direction, cells)
        dx, dy = step_of(direction)
        cells = self.random.uniform(0.8, 2.0) if cells is None else number("cells", cells, 0, 5)
        x, y = self._cell(corner((dx, dy), max(2, math.ceil(cells / math.sqrt(2) + 0.4))))
        tip = Spot(x + dx * CELL // 2, y + dy * CELL // 2, direction)
        return self._claim(replace(tip.ahead(-cells, self.random.uniform(-0.2, 0.2)), distance=cells))

    def spot_in_corner(self, direction: Direction | None = None) -> Spot:
        """In the corner that lies in that direction (n, e, s or w), facing out, with room in front."""
        direction = self._one_of(CORNER_DIRECTIONS, direction, "corner")
        x, y = self._cell(corner(step_of(direction), 3))
        return self._claim(Spot(x + self.random.randint(-2, 2), y + self.random.randint(-2, 2), turned(direction, 4)))

    def spot_at_gap(self, direction: Direction | None = None) -> Spot:
        """In line with an opening one cell wide, which a walk in that direction (ne, se, sw or nw) passes."""
        direction = self._one_of(AXIS_DIRECTIONS, direction, "gap")
        middle = self._claim(Spot(*self._cell(gap(step_of(direction))), direction))
        self._claim(middle.ahead(1.5))
        cells = self.random.uniform(1.2, 2.0)
        return self._claim(replace(middle.ahead(-cells), distance=cells))

    def spot_on_cliff_edge(
        self, direction: Direction | None = None, cells: float | None = None, *, below: bool = False
    ) -> Spot:
        """So many cells from a drop in that direction (ne, se, sw or nw); or, `below`, from the foot of a cliff."""
        direction = self._one_of(AXIS_DIRECTIONS, direction, "cliff")
        return self._before_edge("cliff", "higher" if flag("below", below) else "lower", direction, cells)

    def spot_near(self, place: Place, cells: float = 2) -> Spot:
        """About so many cells from an actor or a spot, with level ground between them, facing it."""
        centre, reach = position_of(place), number("cells", cells, 0, 20) * CELL
        for _ in range(4 * _SPOTS_TRIED):
            dx, dy = self.random.uniform(-1, 1), self.random.uniform(-1, 1)
            if 0 < (length := math.sqrt(dx * dx + dy * dy)) <= 1:
                spot = Spot(centre.x + round(dx * reach / length), centre.y + round(dy * reach / length))
                if self.has_room(spot) and self.terrain.is_clear_between(centre, spot):
                    return self._claim(replace(spot, facing=spot.direction_to(centre)))
        raise Rejected("there is no room near that place")

    def spot_out_of_sight(self, place: Place, room: int = 1) -> Spot:
        """Open ground a short walk away, so far that heroes there and at that place cannot see each other."""
        centre = position_of(place)
        if not self.terrain.is_clear_between(centre, centre):
            self.reject("the place to hide from is not on level ground")
        cells = self.terrain.find(clearing(whole_number("room", room, 0, 5))).astype(np.int64)
        steps = walking_distances(exits_of(self.live.map), centre.x // CELL, centre.y // CELL)
        steps = steps[cells[:, 1] // CELL, cells[:, 0] // CELL]
        x, y = cells.T
        hidden = np.flatnonzero(
            _off_screen(centre.x, centre.y, x, y) & _off_screen(x, y, centre.x, centre.y) & (steps > 0)
        )
        self.require(len(hidden), "the map has no open ground out of sight")
        nearest = hidden[np.argsort(steps[hidden], kind="stable")[:_NEAREST_HIDDEN]]
        return self._claim(Spot(*cells[self.random.choice(nearest.tolist())].tolist()))

    def _before_edge(self, name: str, beyond: str, direction: Direction, cells: float | None) -> Spot:
        dx, dy = step_of(direction)
        cells = self.random.uniform(0.6, 1.8) if cells is None else number("cells", cells, 0, 8)
        x, y = self._cell(straight_edge(name, beyond, (dx, dy), math.ceil(cells + 1.2)))
        aside = self.random.randint(0, CELL)
        edge = Spot(x + dx * CELL // 2 + abs(dy) * aside, y + dy * CELL // 2 + abs(dx) * aside, direction)
        return self._claim(replace(edge.ahead(-cells), distance=cells))

    def _cell(self, shape: Shape) -> tuple[int, int]:
        """The middle of a vacant cell of this shape. While nothing depends on the map, one that has none is swapped."""
        if isinstance(self._pool, ImportedPool) and not self._is_map_settled() and not len(self.terrain.find(shape)):
            suitable = self._imported_with(shape)
            self.require(suitable, f"no map of the recipe has any {shape.name}")
            self._load(self.random.choice(suitable))
        for tried in range(_MAPS_TRIED):
            if len(cells := self.terrain.find(shape)) or self._is_map_settled():
                break
            # The environment goes last, so that one in which the shape is rare keeps its share.
            others = self._pool.environments(self.split) if tried >= _MAPS_TRIED // 2 else [self.environment]
            environment = self._fixed_environment or self.random.choice(others)
            self._load(self._pool.pick(self.split, environment, self.random.getrandbits(32)))
        return self._vacant(cells, f"the map has no {shape.name}")

    def _imported_with(self, shape: Shape) -> list[MapRecord]:
        maps = self._pool.maps(self.split, self.environment) if isinstance(self._pool, ImportedPool) else []
        return [level for level in maps if len(pooled_terrain(level).find(shape))]

    def _usual_room(self) -> int:
        """The free cells around an actor that the author did not place. A drawn or imported map may be cramped."""
        if isinstance(self._pool, ImportedPool) and self.live.map.pooled:
            return next((room for room in (2, 1) if len(self.terrain.find(clearing(room)))), 0)
        return 2 if self.live.map.pooled else 0

    def _home(self, split: str) -> str:
        return self._pool.home(split) if isinstance(self._pool, ImportedPool) else split

    def _vacant(self, cells: Rows, otherwise: str) -> tuple[int, int]:
        for _ in range(_SPOTS_TRIED if len(cells) else 0):
            x, y = cells[self.random.randrange(len(cells))].tolist()
            if self.live.fits(x, y, WIDEST_BODY):
                return x, y
        raise Rejected(otherwise)

    def _one_of(self, directions: tuple[str, ...], direction: Direction | None, what: str) -> Direction:
        if direction is None:
            return self.random.choice(directions)
        return directions[code_of(f"direction of a {what}", direction, directions)]

    def _claim(self, spot: Spot) -> Spot:
        self._claimed.append(spot)
        return spot

    def _is_map_settled(self) -> bool:
        return bool(self._claimed) or not self.live.map.pooled or self.live.tick > 0

    def _admit(self, environment: str, split: str) -> None:
        code_of("environment", environment, ENVIRONMENTS)
        self._split = split if environment in self._pool.environments(split) else "test"

    def _load(self, level: MapRecord) -> None:
        if self._is_map_settled():
            raise InputError("Choose the map once, before finding spots, spawning or running.")
        self.live.load_map(level)


def _off_screen(hero_x: Any, hero_y: Any, x: Any, y: Any) -> Any:
    (left, top), (across, down) = camera_corner(hero_x, hero_y), to_plane(x, y)
    beyond_sides = abs(across - left - VIEW_WIDTH // 2) > VIEW_WIDTH // 2 + _OFF_SCREEN_MARGIN
    return beyond_sides | (abs(down - top - VIEW_HEIGHT // 2) > VIEW_HEIGHT // 2 + _OFF_SCREEN_MARGIN)

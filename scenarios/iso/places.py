"""The part of the stage that chooses the map and finds spots on it."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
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
from ...engine_bridge.iso.rulebook import HERO_CLASSES, WIDEST_BODY
from ...engine_bridge.iso.session import IsoSession
from ...engine_bridge.protocol import EpisodeSetup
from ...engine_bridge.records import MapRecord, Rows
from ...engine_bridge.seeds import stable_id
from ...engine_bridge.visibility import HIDDEN_BELOW
from ..arguments import code_of, flag, number, whole_number
from ..definition import plain_name
from ..episodes import SHARED
from ..failures import Rejected
from ..staging.base_stage import BaseStage
from .cover import IN_PLAIN_VIEW, Cover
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
_NEAREST_TO_A_BODY = 0.95
_LONGEST_WALK = 5
_GIVING_WAY = sorted(itertools.product(range(-40, 41, 2), repeat=2), key=lambda step: math.hypot(*step))


class Places(BaseStage):
    """Each search draws a random one of the spots that suit, and rejects the attempt if there is none."""

    engine: IsoEngine

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        generated = self._request.options.generated_maps
        keeps_to_generated = generated and plain_name(self._scenario.name) in generated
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
        """The map's environment."""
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
        """One of the eight directions, at random."""
        return self.random.choice(DIRECTIONS)

    def has_room(self, place: Place) -> bool:
        """Whether a body of any kind would fit there now."""
        spot = position_of(place)
        return self.live.fits(spot.x, spot.y, WIDEST_BODY)

    def spot_in_open(self, room: int = 2, facing: Direction | None = None, ahead: int = 0) -> Spot:
        """Level ground with `room` free cells (up to 5) on every side, for `ahead` cells (up to 10) along `facing`."""
        facing = self.any_direction() if facing is None else facing
        step, ahead = step_of(facing), whole_number("ahead", ahead, 0, 10)

        def shape(room: int, ahead: int) -> Shape:
            steps = math.ceil(ahead / math.sqrt(abs(step[0]) + abs(step[1])))
            return clearing(room, step if steps else (0, 0), steps)

        x, y = self._cell(shape, room=whole_number("room", room, 0, 5), ahead=ahead)
        # Not so far from the middle that a body at the edge of the room would leave it.
        spot = Spot(x + self.random.randint(-8, 8), y + self.random.randint(-8, 8), facing)
        self._claimed += [spot.ahead(cells) for cells in range(2, ahead + 2, 2)]
        return self._claim(spot)

    def spot_facing_wall(self, direction: Direction | None = None, cells: float | None = None) -> Spot:
        """So many cells from a wall that stops a walk in that direction.

        For n, e, s and w that is a corner, since a straight wall lets the walk slide.
        """
        direction = self.any_direction() if direction is None else direction
        if DIRECTIONS[direction_code(direction)] not in CORNER_DIRECTIONS:
            return self._before_edge("wall", "walls", direction, cells)
        dx, dy = step_of(direction)
        cells = self.random.uniform(0.8, 2.0) if cells is None else number("cells", cells, 0, 5)
        x, y = self._cell(lambda cells: corner((dx, dy), max(2, math.ceil(cells / math.sqrt(2) + 0.4))), cells=cells)
        tip = Spot(x + dx * CELL // 2, y + dy * CELL // 2, direction)
        return self._claim(replace(tip.ahead(-cells, self.random.uniform(-0.2, 0.2)), distance=cells))

    def spot_in_corner(self, direction: Direction | None = None) -> Spot:
        """In the corner that lies in that direction (n, e, s or w), facing out, with room in front."""
        direction = self._one_of(CORNER_DIRECTIONS, direction, "corner")
        x, y = self._cell(lambda: corner(step_of(direction), 3))
        return self._claim(Spot(x + self.random.randint(-2, 2), y + self.random.randint(-2, 2), turned(direction, 4)))

    def spot_at_gap(self, direction: Direction | None = None) -> Spot:
        """In line with an opening one cell wide, which a walk in that direction (ne, se, sw or nw) passes."""
        direction = self._one_of(AXIS_DIRECTIONS, direction, "gap")
        middle = self._claim(Spot(*self._cell(lambda: gap(step_of(direction))), direction))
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
                if self.has_room(spot) and self._is_open_between(centre, spot):
                    return self._claim(Spot(spot.x, spot.y, spot.direction_to(centre)))
        raise Rejected(
            "there is no room near that place",
            f"The spot must have level ground all the way, and fit any body: beside an actor, that takes "
            f"{_NEAREST_TO_A_BODY} cells or more.",
        )

    def spot_behind_cover(self, kind: str | None = None, direction: Direction | None = None, cells: float = 0) -> Spot:
        """Where scenery hides a figure of that kind, or any hero.

        The spot faces along a straight walk, which is in plain view so many `cells` (up to 5) before and after it.
        """
        names, cells = self.engine.spec.vocabulary["kind"], number("cells", cells, 0, _LONGEST_WALK)
        kinds = HERO_CLASSES if kind is None else (kind,)
        cover = Cover(self.engine, tuple(1 + code_of("kind", one, names[1:]) for one in kinds))
        directions = DIRECTIONS if direction is None else (DIRECTIONS[direction_code(direction)],)
        for _ in self._maps_in_turn():
            if spot := cover.find(self.live, self.terrain, directions, cells, self.random):
                self._claimed += [spot.ahead(-cells), spot.ahead(cells)]
                return self._claim(spot)
        raise Rejected(
            f"the map has no cover for the {kind or 'hero'}",
            f"Cover leaves under {HIDDEN_BELOW:.0%} of a figure, and a walk past it shows over {IN_PLAIN_VIEW:.0%} at "
            "each end. Trees hide the most. Try a smaller kind, any direction, or cells=2.",
        )

    def spot_out_of_sight(self, place: Place, room: int = 1) -> Spot:
        """Open ground a short walk away, so far that heroes there and at that place cannot see each other."""
        centre = position_of(place)
        if not self.terrain.is_clear_between(centre, centre):
            self.reject("the place to hide from is not on level ground")
        cells = self.terrain.find(clearing(whole_number("room", room, 0, 5))).astype(np.int64)
        steps = self._steps_from(centre)[cells[:, 1] // CELL, cells[:, 0] // CELL]
        x, y = cells.T
        hidden = np.flatnonzero(
            _off_screen(centre.x, centre.y, x, y) & _off_screen(x, y, centre.x, centre.y) & (steps > 0)
        )
        if not len(hidden):
            advice = f"It takes 9 cells to the side, or 17 up or down, and {room} free on every side."
            raise Rejected("the map has no open ground out of sight", advice)
        nearest = hidden[np.argsort(steps[hidden], kind="stable")[:_NEAREST_HIDDEN]]
        return self._claim(Spot(*self._vacant(cells[nearest], "open ground out of sight")))

    def _is_open_between(self, centre: Spot, spot: Spot) -> bool:
        """Level ground, with no shut door or standing wall but for one at the centre."""
        entities = self.live.state.entities
        if not np.count_nonzero(barriers := self.engine.rules.kinds["barrier"]):
            return self.terrain.is_clear_between(centre, spot)
        shut = entities[(barriers[entities["kind"]] > 0) & (entities["hp"] > 0)]
        barred = {(x // CELL, y // CELL) for x, y in shut[["x", "y"]].tolist()} - {(centre.x // CELL, centre.y // CELL)}
        way = np.linspace((centre.x, centre.y), (spot.x, spot.y), 4 * CELL, dtype=int) // CELL if barred else ()
        return barred.isdisjoint(map(tuple, way)) and self.terrain.is_clear_between(centre, spot)

    def _steps_from(self, start: Spot) -> Rows:
        """To each cell; -1 where there is no way, or the shortest leads through a door or a cracked wall."""
        column, row, entities = start.x // CELL, start.y // CELL, self.live.state.entities
        steps = walking_distances(exits_of(self.live.map), column, row)
        for barrier in entities[self.engine.rules.kinds["barrier"][entities["kind"]] > 0]:
            x, y = barrier["x"] // CELL, barrier["y"] // CELL
            if (to_barrier := steps[y, x]) > 0:
                steps[steps == to_barrier + walking_distances(exits_of(self.live.map), x, y)] = -1
        return steps

    def _before_edge(self, name: str, beyond: str, direction: Direction, cells: float | None) -> Spot:
        dx, dy = step_of(direction)
        cells = self.random.uniform(0.6, 1.8) if cells is None else number("cells", cells, 0, 8)
        x, y = self._cell(lambda cells: straight_edge(name, beyond, (dx, dy), math.ceil(cells + 1.2)), cells=cells)
        aside = self.random.randint(0, CELL)
        edge = Spot(x + dx * CELL // 2 + abs(dy) * aside, y + dy * CELL // 2 + abs(dx) * aside, direction)
        return self._claim(replace(edge.ahead(-cells), distance=cells))

    def _cell(self, shape_of: Callable[..., Shape], **sizes: float) -> tuple[int, int]:
        """The middle of a vacant cell of the shape that these sizes give."""
        shape = shape_of(**sizes)
        if isinstance(self._pool, ImportedPool) and not self._is_map_settled() and not len(self.terrain.find(shape)):
            suitable = self._imported_with(shape)
            if not suitable:
                raise Rejected(f"no map of the recipe has any {shape.name}", self._limit(shape_of, sizes))
            self._load(self.random.choice(suitable))
        for _ in self._maps_in_turn():
            if len(cells := self.terrain.find(shape)):
                return self._vacant(cells, shape.name)
        raise Rejected(f"the map has no {shape.name}", self._limit(shape_of, sizes))

    def _limit(self, shape_of: Callable[..., Shape], sizes: Mapping[str, float]) -> str:
        """The most that this map allows, for whoever asked for more."""
        smaller = itertools.product(*(range(math.ceil(size), -1, -1) for size in sizes.values()))
        for values in smaller if sizes else ():
            if len(self.terrain.find(shape_of(*values))):
                most = ", ".join(f"{name}={value}" for name, value in zip(sizes, values, strict=True))
                return f"The last map that was tried allows {most} at most."
        return ""

    def _maps_in_turn(self) -> Iterator[None]:
        """This map and, while nothing depends on it, others in its place."""
        for tried in range(_MAPS_TRIED):
            yield
            if self._is_map_settled():
                return
            # The environment goes last, so that one in which the shape is rare keeps its share.
            others = self._pool.environments(self.split) if tried >= _MAPS_TRIED // 2 else [self.environment]
            environment = self._fixed_environment or self.random.choice(others)
            self._load(self._pool.pick(self.split, environment, self.random.getrandbits(32)))

    def _fitted(self, spot: Spot, kind: str, radius: int) -> Spot:
        """A search does not know who will stand at its spot, so a body that is too wide there gives way a little."""
        if self.live.fits(spot.x, spot.y, radius):
            return spot
        for dx, dy in _GIVING_WAY if any(spot is found for found in self._claimed) else ():
            if self.live.fits(spot.x + dx, spot.y + dy, radius):
                return replace(spot, x=spot.x + dx, y=spot.y + dy)
        raise Rejected(
            f"the {kind} does not fit at its spot",
            f"Its middle must be {radius / CELL:.2f} cells from any wall, drop or other body along the map's axes, "
            f"and {radius / CELL * math.sqrt(2):.2f} from a corner.",
        )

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

    def _vacant(self, cells: Rows, name: str) -> tuple[int, int]:
        for _ in range(_SPOTS_TRIED):
            x, y = cells[self.random.randrange(len(cells))].tolist()
            if self.live.fits(x, y, WIDEST_BODY):
                return x, y
        raise Rejected(f"the map has no {name}", "Someone stands wherever it has one.")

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

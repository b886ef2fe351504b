"""Generated maps: a pool of them for each split, each environment's layout, and the cells made from a layout.

A map is seeded and always connected. The arithmetic is in integers, so that every machine makes the same ones.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, unknown_name
from ..protocol import EngineOptions
from ..records import SPLITS, MapRecord, Rows
from ..seeds import stable_id
from .codes import Block, Mark
from .drivers.paths import exits_in, walking_distances
from .geometry import STEP_X, STEP_Y
from .looks import ENVIRONMENTS, LOOKS, THEMES
from .state import CELLS

LARGEST_POOL = 4096
MAPS_KEPT_IN_MEMORY = 2048

Place = tuple[str, str, int]
"""A split, an environment, and a number within them."""


class MapPool:
    """Maps are made when first asked for. A portal leads to the next environment, within the same split."""

    def __init__(self, options: EngineOptions) -> None:
        if options.holdout_environment not in (None, *ENVIRONMENTS):
            raise unknown_name("environment", options.holdout_environment, ENVIRONMENTS)
        if not 1 <= options.map_pool <= LARGEST_POOL:
            raise InputError(f"map_pool is {options.map_pool}; give a number from 1 to {LARGEST_POOL}.")
        self._options = options
        self._map_at = functools.lru_cache(MAPS_KEPT_IN_MEMORY)(self._generate)

    def environments(self, split: str) -> tuple[str, ...]:
        """The test split has them all; the others lack the one that is held out."""
        if split not in SPLITS:
            raise unknown_name("split", split, SPLITS)
        return tuple(name for name in ENVIRONMENTS if split == "test" or name != self._options.holdout_environment)

    def pick(self, split: str, environment: str, pick: int) -> MapRecord:
        if environment not in self.environments(split):
            raise unknown_name(f"environment for the {split} split", environment, self.environments(split))
        return self._map_at((split, environment, int(pick) % self._size(split)))

    def find(self, map_id: int) -> MapRecord:
        if map_id not in self._places:
            raise InputError(f"Map {map_id} is not in this engine's pool. Build the engine with the dataset's options.")
        return self._map_at(self._places[map_id])

    def __iter__(self) -> Iterator[MapRecord]:
        return map(self._map_at, self._places.values())

    @functools.cached_property
    def _places(self) -> dict[int, Place]:
        return {
            self._id_of(place): place
            for split in SPLITS
            for environment in self.environments(split)
            for place in ((split, environment, number) for number in range(self._size(split)))
        }

    def _size(self, split: str) -> int:
        return self._options.map_pool if split == "train" else max(self._options.map_pool // 8, 1)

    def _id_of(self, place: Place) -> int:
        return stable_id(self._options.seed, "map", *place)

    def _generate(self, place: Place) -> MapRecord:
        split, environment, number = place
        environments = self.environments(split)
        onward = environments[(environments.index(environment) + 1) % len(environments)]
        next_map_id = self._id_of((split, onward, (number + 1) % self._size(split)))
        map_id = self._id_of(place)
        return MapRecord(map_id, environment, split, generate_cells(environment, map_id), next_map_id)


Grid: TypeAlias = NDArray[Any]
# The legacy generator's streams are frozen for good, unlike those of `default_rng`.
Random: TypeAlias = np.random.RandomState

SIDE = 56


def noise(random: Random, wavelength: int) -> Grid:
    """Smooth values from 0 to 255, with features about `wavelength` cells apart."""
    knots = random.randint(0, 256, (SIDE // wavelength + 3,) * 2, np.int64)
    for _ in range(2):
        knot, past = np.divmod(np.arange(SIDE) + random.randint(wavelength), wavelength)
        knots = (knots[:, knot] * (wavelength - past) + knots[:, knot + 1] * past).T
    return np.ascontiguousarray(knots // wavelength**2)


def sprinkle(random: Random, per_thousand: int) -> Grid:
    return random.randint(0, 1000, (SIDE, SIDE), np.int64) < per_thousand


def shifted(grid: Grid, dx: int, dy: int) -> Grid:
    """What each cell sees at this offset. The edge wraps, and is never walkable."""
    return np.roll(grid, (-dy, -dx), (0, 1))


def neighbours(mask: Grid) -> Grid:
    """How many of each cell's 3×3 block are set."""
    padded = np.zeros((SIDE + 2, SIDE + 2), np.uint8)
    padded[1:-1, 1:-1] = mask
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    counts: Grid = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
    return counts


def edge_distance() -> Grid:
    along = np.minimum(np.arange(SIDE), np.arange(SIDE)[::-1])
    return np.minimum.outer(along, along)


MARGIN = 6
"""Cells of scenery around the part that can be walked."""


class Layout(NamedTuple):
    """Masks, but for `level` (0 to 2)."""

    level: Grid
    wall: Grid
    solid: Grid
    liquid: Grid
    path: Grid
    void: Grid


def meadow(random: Random) -> Layout:
    """Open, rolling country with groves, ponds and a winding track, ringed by forest."""
    outside = edge_distance() < MARGIN + noise(random, 6) // 80
    level = _terraces(noise(random, 14) * 4 + noise(random, 6))
    path = np.abs(noise(random, 13) - 128) < 9
    liquid = (noise(random, 8) > 190) & (level == 0) & ~outside
    crags = (noise(random, 4) > 218) & ~path & ~liquid
    groves = (noise(random, 6) > 175) & sprinkle(random, 330) | sprinkle(random, 14)
    rim = outside & (neighbours(~outside) > 0)
    solid = (groves & ~path & ~liquid | rim | outside & sprinkle(random, 380)) & ~crags
    return Layout(level, crags, solid, liquid, path, np.zeros_like(outside))


def crypt(random: Random) -> Layout:
    """Square halls at different heights, joined by corridors one to three cells wide."""
    per_side, pitch = 4, (SIDE - 2 * MARGIN) // 4
    floor, path, solid, liquid = (np.zeros((SIDE, SIDE), bool) for _ in range(4))
    level = np.zeros((SIDE, SIDE), np.int64)
    slope, middles = random.randint(4), {}
    for across, down in itertools.product(range(per_side), repeat=2):
        left, top = MARGIN + across * pitch, MARGIN + down * pitch
        progress = (across, down, per_side - 1 - across, per_side - 1 - down)[slope]
        level[top:, left:] = (progress * 2 + random.randint(2)) // 3
        width, height = random.randint(6, pitch - 1, 2)
        left, top = left + 1 + random.randint(pitch - 1 - width), top + 1 + random.randint(pitch - 1 - height)
        floor[top : top + height, left : left + width] = True
        x, y = middles[across, down] = left + width // 2, top + height // 2
        furnishing = random.randint(4)
        if furnishing == 0:
            solid[np.ix_((top + 1, top + height - 2), (left + 1, left + width - 2))] = True
        elif furnishing == 1:
            path[top + 1 : top + height - 1, left + 1 : left + width - 1] = True
        elif furnishing == 2:
            liquid[y - 2 : y, x - 2 : x] = True
    for (across, down), (x, y) in middles.items():
        for neighbour in ((across + 1, down), (across, down + 1)):
            if neighbour in middles and random.randint(5):
                (to_x, to_y), width = middles[neighbour], (1, 2, 2, 3)[random.randint(4)]
                floor[y : y + width, min(x, to_x) : max(x, to_x) + width] = True
                floor[min(y, to_y) : max(y, to_y) + width, to_x : to_x + width] = True
    solid |= sprinkle(random, 40) & floor & (neighbours(floor) == 6)
    wall = ~floor & (neighbours(floor) > 0)
    return Layout(level, wall, solid, liquid & ~solid, path, ~floor & ~wall)


def caldera(random: Random) -> Layout:
    """Stepped islands of ash in a lava sea, cut by lava streams and ridges of basalt."""
    outside = edge_distance() < MARGIN + noise(random, 5) // 56
    along = np.abs(np.arange(SIDE) - SIDE // 2)
    level = _terraces(noise(random, 9) * 2 - np.maximum.outer(along, along) * 16)
    streams = (np.abs(noise(random, 11) - 128) < 11) & (noise(random, 5) > 105)
    liquid = outside | streams & (level < 2)
    level[outside] = 0
    ridges = (np.abs(noise(random, 8) - 128) < 8) & (noise(random, 5) > 135) & ~liquid
    solid = sprinkle(random, 26) & ~liquid & ~ridges
    return Layout(level, ridges, solid, liquid, noise(random, 5) > 170, np.zeros_like(outside))


def _terraces(height: Grid) -> Grid:
    """Cut heights into three levels, the lowest the largest, with no lone bumps."""
    inner = np.sort(height[MARGIN:-MARGIN, MARGIN:-MARGIN], axis=None)
    level = np.zeros((SIDE, SIDE), np.int64)
    for percentile in (48, 80):
        level += neighbours(height > inner[inner.size * percentile // 100]) >= 5
    return level


LAYOUTS: dict[str, Callable[[Random], Layout]] = {"meadow": meadow, "crypt": crypt, "caldera": caldera}


FEWEST_OPEN_CELLS = 800
FEWEST_ON_A_LEVEL = 60
RAMP_SPACING = 4
GATEWAYS_PER_AXIS = 2
LAIR_STEPS = 8
"""Lairs are at least this far from the start."""


def generate_cells(environment: str, seed: int) -> Rows:
    """A map on which every open cell can be reached from every other, and that has all three levels."""
    random = np.random.RandomState(seed % 2**32)
    while True:
        layout = LAYOUTS[environment](random)
        cells = np.zeros((SIDE, SIDE), CELLS.dtype)
        cells["floor"] = 2 * layout.level
        cells["block"] = np.where(layout.wall | layout.solid | layout.void, Block.EVERYTHING, layout.liquid)
        _add_ramps(cells, layout, random)
        _add_gateways(cells, layout, random)
        reached = _main_region(cells, random)
        on_levels = np.bincount(cells["floor"][reached], minlength=5)[::2]
        if reached.sum() >= FEWEST_OPEN_CELLS and on_levels.min() >= FEWEST_ON_A_LEVEL:
            _close_off(cells, layout, reached, random)
            _add_marks(cells, reached, random)
            _add_looks(cells, layout, environment, random)
            return cells


def _add_ramps(cells: Rows, layout: Layout, random: Random) -> None:
    """Ramps stand on the lower level, one or two cells wide, with something solid at each side."""
    level = np.where((cells["block"] == Block.NOTHING) & (edge_distance() >= MARGIN), layout.level, -9)
    candidates = []
    for uphill in range(1, 8, 2):
        dx, dy = STEP_X[uphill], STEP_Y[uphill]
        suits = (level >= 0) & (shifted(level, dx, dy) == level + 1) & (shifted(level, -dx, -dy) == level)
        pairs = suits & shifted(suits, abs(dy), abs(dx))
        candidates += [(2 - int(pairs[y, x]), x, y, uphill) for y, x in np.argwhere(suits).tolist()]
    taken = np.zeros((SIDE, SIDE), bool)
    shuffled = (candidates[index] for index in random.permutation(len(candidates)))
    for narrowness, x, y, uphill in sorted(shuffled, key=lambda candidate: candidate[0]):
        if taken[y, x]:
            continue
        taken[max(y - RAMP_SPACING, 0) : y + RAMP_SPACING + 2, max(x - RAMP_SPACING, 0) : x + RAMP_SPACING + 2] = True
        side_x, side_y, width = abs(STEP_Y[uphill]), abs(STEP_X[uphill]), 3 - narrowness
        for offset in range(-1, width + 1):
            place = (y + offset * side_y, x + offset * side_x)
            if 0 <= offset < width:
                cells["floor"][place] += 1
                cells["ramp"][place] = uphill + 1
            elif cells["block"][place] == Block.NOTHING:
                cells["block"][place] = Block.EVERYTHING
                layout.solid[place] = True


def _add_gateways(cells: Rows, layout: Layout, random: Random) -> None:
    """Short walls with a one-cell opening, along each axis, so that every map has narrow gaps."""
    for across, down in ((1, 0), (0, 1)) * GATEWAYS_PER_AXIS:
        middle = _clearings(cells, edge_distance() >= MARGIN)
        sites = np.argwhere(middle & shifted(middle, across, down) & shifted(middle, -across, -down))
        if len(sites):
            y, x = sites[random.randint(len(sites))]
            for offset in (-2, -1, 1, 2):
                place = (y + offset * down, x + offset * across)
                cells["block"][place] = Block.EVERYTHING
                layout.wall[place] = True


def _clearings(cells: Rows, within: Grid) -> Grid:
    """The middles of open, level blocks of 3×3 cells."""
    is_open = within & (cells["block"] == Block.NOTHING)
    low, middle, high = (neighbours(is_open & (cells["floor"] == floor)) == 9 for floor in (0, 2, 4))
    return np.asarray(low | middle | high)


def _main_region(cells: Rows, random: Random) -> Grid:
    """The largest of the regions around a few open cells."""
    exits = exits_in(cells)
    open_cells = np.argwhere((cells["block"] == Block.NOTHING) & (edge_distance() >= MARGIN))
    starts = open_cells[random.randint(len(open_cells), size=3)]
    regions: list[Grid] = [walking_distances(exits, x, y) >= 0 for y, x in starts]
    return max(regions, key=np.count_nonzero)


def _close_off(cells: Rows, layout: Layout, reached: Grid, random: Random) -> None:
    """Ground that cannot be reached becomes scenery, so that nothing is ever placed there."""
    cut_off = (cells["block"] == Block.NOTHING) & ~reached
    layout.solid[cut_off & (cells["ramp"] == 0) & (edge_distance() >= MARGIN) & sprinkle(random, 350)] = True
    cells["block"][cut_off] = np.where(layout.solid[cut_off], Block.EVERYTHING, Block.WALKERS)


def _add_marks(cells: Rows, reached: Grid, random: Random) -> None:
    """The start is in a clearing, and the boss in another one far from it."""
    flat = reached & (cells["ramp"] == 0)
    roomy = _clearings(cells, reached)
    clearings = np.argwhere(roomy)
    start_y, start_x = clearings[random.randint(len(clearings))]
    distances = walking_distances(exits_in(cells), start_x, start_y)
    cells["mark"][flat & (distances >= LAIR_STEPS)] = Mark.LAIR
    cells["mark"][start_y, start_x] = Mark.START
    by_distance = clearings[np.argsort(distances[roomy], kind="stable")]
    boss_y, boss_x = by_distance[len(by_distance) * 17 // 20]
    cells["mark"][boss_y, boss_x] = Mark.BOSS


def _add_looks(cells: Rows, layout: Layout, environment: str, random: Random) -> None:
    theme = THEMES[environment]
    variant = random.randint(0, 12, (SIDE, SIDE), np.int64)

    def paint(field: str, where: Grid, looks: tuple[str, ...]) -> None:
        codes = np.array([LOOKS.index(f"{environment}/{look}") for look in looks])
        cells[field][where] = codes[variant[where] % len(codes)]

    is_ramp = cells["ramp"] > 0
    paint("ground", ~layout.void, theme.grounds)
    paint("ground", layout.path & ~layout.void, theme.paths)
    paint("ground", layout.liquid & ~layout.void, (theme.liquid,))
    paint("ground", is_ramp, (theme.ramp,))
    is_bare = ~(layout.void | layout.liquid | layout.path | is_ramp)
    paint("prop", is_bare & sprinkle(random, 70), theme.decorations)
    paint("prop", layout.solid, theme.solids)
    paint("prop", layout.wall, theme.walls)
    cells["floor"][layout.void] = 0
    dusk = np.minimum(edge_distance() + 1, MARGIN - 1)
    cells["light"] = (219 + noise(random, 8) // 7) * dusk // (MARGIN - 1)

"""Turns a layout into cells: ramps between levels, one connected region, looks, light and marks."""

import numpy as np

from ...records import Rows
from ..codes import Block, Mark
from ..geometry import STEP_X, STEP_Y
from ..looks import LOOKS, THEMES
from ..state import CELLS
from .grids import SIDE, Grid, Random, edge_distance, neighbours, noise, shifted, sprinkle
from .layouts import LAYOUTS, MARGIN, Layout
from .reach import exits_in, walking_distances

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

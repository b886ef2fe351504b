"""Turns a small map drawn in text into cells."""

import inspect
from random import Random

import numpy as np

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.codes import Block, Mark
from ...engine_bridge.iso.geometry import CELL, DIRECTIONS, MAX_MAP_SIDE
from ...engine_bridge.iso.looks import LOOKS, THEMES
from ...engine_bridge.iso.state import CELLS
from ...engine_bridge.records import Rows
from .spots import Spot, step_of

LEVELS = {".": 0, "1": 1, "2": 2}
RAMPS = {"^": "ne", ">": "se", "v": "sw", "<": "nw"}
"""The direction in which each rises, as seen on the screen."""
WALL, SOLID, LIQUID = "#", "o", "~"
RESPAWN_LETTER = "S"
_LEGEND = "# wall, o solid prop, ~ liquid, . ground, 1 and 2 higher ground, ^ > v < ramps, A to Z named spots"
_DECORATED_PER_256 = 18


def parse_drawing(text: str, environment: str, random: Random) -> tuple[Rows, dict[str, Spot]]:
    """The cells, in one environment's looks, and the middle of each lettered cell."""
    signs = _signs(text)
    cells = np.zeros(signs.shape, CELLS.dtype)
    cells["floor"] = 2 * _levels(signs)
    cells["block"][signs == LIQUID] = Block.WALKERS
    cells["block"][(signs == WALL) | (signs == SOLID)] = Block.EVERYTHING
    cells["mark"][signs == RESPAWN_LETTER] = Mark.START
    cells["light"] = 240
    _add_ramps(cells, signs)
    _add_looks(cells, signs, environment, random)
    return cells, _letters(signs)


def _signs(text: str) -> Rows:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"draw_map takes a text with one character for each cell: {_LEGEND}.")
    lines = [line.strip() for line in inspect.cleandoc(text).strip().splitlines()]
    if max(len(lines), *map(len, lines)) > MAX_MAP_SIDE:
        size = f"{max(map(len, lines)):,} by {len(lines):,}"
        raise InputError(f"This map is {size} cells; the limit is {MAX_MAP_SIDE} a side.")
    for number, line in enumerate(lines, start=1):
        if len(line) != len(lines[0]):
            raise InputError(f"Row {number} of the map has {len(line)} cells, and the first has {len(lines[0])}.")
        for sign in sorted(set(line) - {*LEVELS, *RAMPS, WALL, SOLID, LIQUID}):
            if not "A" <= sign <= "Z":
                raise InputError(f"Row {number} of the map has the unknown sign {sign!r}. Use: {_LEGEND}.")
    return np.array([list(line) for line in lines])


def _levels(signs: Rows) -> Rows:
    """A sign that gives no height takes that of the nearest ground on its left, or else on its right."""
    levels = np.zeros(signs.shape, np.uint8)
    for row, line in enumerate(signs.tolist()):
        level = next((LEVELS[sign] for sign in line if sign in LEVELS), 0)
        for column, sign in enumerate(line):
            levels[row, column] = level = LEVELS.get(sign, level)
    return levels


def _add_ramps(cells: Rows, signs: Rows) -> None:
    floors = np.pad(cells["floor"].astype(int), 1, constant_values=-9)
    for row, column in np.argwhere(np.isin(signs, list(RAMPS))).tolist():
        uphill = RAMPS[signs[row, column]]
        dx, dy = step_of(uphill)
        foot, top = floors[row + 1 - dy, column + 1 - dx], floors[row + 1 + dy, column + 1 + dx]
        if top != foot + 2:
            raise InputError(
                f"The ramp in row {row + 1}, column {column + 1} must point at ground one level above that behind it."
            )
        cells["floor"][row, column], cells["ramp"][row, column] = foot + 1, DIRECTIONS.index(uphill) + 1


def _add_looks(cells: Rows, signs: Rows, environment: str, random: Random) -> None:
    theme = THEMES[environment]
    variant, sprinkle = np.frombuffer(random.randbytes(2 * signs.size), np.uint8).reshape(2, *signs.shape)
    is_ramp = cells["ramp"] > 0
    is_bare = (cells["block"] == Block.NOTHING) & ~is_ramp
    for field, where, looks in (
        ("ground", np.ones(signs.shape, bool), theme.grounds),
        ("ground", signs == LIQUID, (theme.liquid,)),
        ("ground", is_ramp, (theme.ramp,)),
        ("prop", is_bare & (sprinkle < _DECORATED_PER_256), theme.decorations),
        ("prop", signs == SOLID, theme.solids),
        ("prop", signs == WALL, theme.walls),
    ):
        codes = np.array([LOOKS.index(f"{environment}/{look}") for look in looks])
        cells[field][where] = codes[variant[where] % len(codes)]


def _letters(signs: Rows) -> dict[str, Spot]:
    spots: dict[str, Spot] = {}
    for row, column in np.argwhere(np.char.isupper(signs)).tolist():
        if (letter := str(signs[row, column])) in spots:
            raise InputError(f"The letter {letter} marks two cells of the map; give each spot its own.")
        spots[letter] = Spot(column * CELL + CELL // 2, row * CELL + CELL // 2)
    return spots

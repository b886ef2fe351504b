"""Follows a player's view through a segment, and finds the frames that the prefix cannot describe."""

import numpy as np

from ....engine_bridge.iso.geometry import camera_corner
from ....engine_bridge.iso.state import NEVER
from ....engine_bridge.records import EpisodeRecord, Rows
from ..layout import Arrays

LONGEST_MOVE = 32
"""How far a hero can go, on each axis, inside a pair of frames and still have its view in the pair's window."""
OUTSIDE_WINDOW = "frames_outside_window"


def track(record: EpisodeRecord, player: int, start: int, stop: int) -> Arrays:
    """The view's columns of the `frames` table, for these ticks."""
    world = _by_tick(record.between("world", start - 1, stop), start - 1, stop)
    hero = _by_tick(_own(record.between("entities", start - 1, stop), player), start - 1, stop)
    action = _by_tick(_own(record.between("actions", start - 1, stop - 1), player), start - 1, stop - 1)
    x, y = hero["x"].astype(np.int64), hero["y"].astype(np.int64)
    left, top = camera_corner(x, y)
    is_dead = hero["died_at"] != NEVER
    cut = _jumps(x, y, world) | (is_dead[:-1] & ~is_dead[1:]) | (hero["kind"][:-1] == 0)
    return {
        "player": np.full(stop - start, player),
        "tick": np.arange(start, stop),
        "map_id": world["map_id"][1:],
        "x": x[1:],
        "y": y[1:],
        "dx": np.diff(left) * ~cut,
        "dy": np.diff(top) * ~cut,
        "cut": cut,
        "move": action["move"],
        "button": action["button"],
    }


def prefix_overflow(record: EpisodeRecord, player: int, start: int, stop: int) -> dict[str, int]:
    """What a segment's prefixes leave out, by cause.

    Every entity and effect has a token, since the prefix has as many as the state has slots. Only the map can fall
    short, when an intervention moves the view far between the two frames of a pair.
    """
    if not len(record.between("interventions", start, stop)):
        return {}
    hero = _by_tick(_own(record.between("entities", start, stop), player), start, stop)
    jumps = _jumps(hero["x"].astype(np.int64), hero["y"].astype(np.int64), record.between("world", start, stop))
    count = int(np.count_nonzero(jumps[::2]))
    return {OUTSIDE_WINDOW: count} if count else {}


def _jumps(x: Rows, y: Rows, world: Rows) -> Rows:
    jumps: Rows = (np.maximum(abs(np.diff(x)), abs(np.diff(y))) > LONGEST_MOVE) | (np.diff(world["map_id"]) != 0)
    return jumps


def _own(rows: Rows, player: int) -> Rows:
    return rows.compress(rows["entity_id"] == player)


def _by_tick(rows: Rows, start: int, stop: int) -> Rows:
    """One row for each tick, all zeros where there is none."""
    if len(rows) == stop - start:
        return rows
    spread = np.zeros(stop - start, rows.dtype)
    spread[rows["tick"] - start] = rows
    return spread

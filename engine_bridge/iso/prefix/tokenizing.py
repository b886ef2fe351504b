"""Turns recorded segments into the renderer corpus's rows. Players' views of one tick share its rows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...records import EpisodeRecord, Field, Rows
from ...tokens.excerpts import Chunk, Excerpt, StepRows, Stretch, Take, View, runs_of, window_starts
from ...tokens.layout import Arrays, columns_of
from ..geometry import camera_corner
from ..picture.window import may_touch_view
from ..state import HERO_SLOTS, NEVER
from .fields import NOT_STORED, PAIR, STORED_EFFECT, STORED_ENTITY


def tokenize(takes: Sequence[Take], history: int, stride: int) -> Chunk:
    """A sample is `history` consecutive pairs of one segment, so a shorter segment gives none and is counted."""
    tables = describe(takes, history, stride)
    overflow: Counter[str] = Counter()
    for take in takes:
        for view in take.views:
            overflow.update(prefix_overflow(take.record, view.player, view.start_tick, view.start_tick + view.ticks))
    short = sum(view.ticks < history * PAIR for take in takes for view in take.views)
    return Chunk(tables, len(tables["steps"]["tick"]), int(tables["frames"]["sample"].sum()), short, overflow)


def describe(takes: Sequence[Take], history: int, stride: int) -> dict[str, Arrays]:
    stretches, views, steps = [], [], 0
    for take in takes:
        first_tick = min(view.start_tick for view in take.views)
        covered = np.zeros(max(view.start_tick + view.ticks for view in take.views) - first_tick, bool)
        for view in take.views:
            covered[view.start_tick - first_tick :][: view.ticks] = True
        step_of = steps + np.cumsum(covered) - 1
        for view in take.views:
            views.append(_frames(take, view, step_of[view.start_tick - first_tick], history, stride))
        stretches += [
            Stretch(take.episode_id, take.record, first_tick + a, first_tick + b) for a, b in runs_of(covered)
        ]
        steps = step_of[-1] + 1
    excerpt = Excerpt(stretches)
    entities, effects = (_seen(excerpt, table, views) for table in ("entities", "effects"))
    return {
        "frames": {name: np.concatenate([view[name] for view in views]) for name in views[0]},
        "steps": {
            "episode_id": excerpt.episode_ids,
            "tick": excerpt.world["tick"],
            "entities": np.bincount(entities.steps, minlength=excerpt.steps),
            "effects": np.bincount(effects.steps, minlength=excerpt.steps),
        },
        "entities": _columns(excerpt, entities, STORED_ENTITY),
        "effects": _columns(excerpt, effects, STORED_EFFECT),
    }


def _frames(take: Take, view: View, first_step: int, history: int, stride: int) -> Arrays:
    count = view.ticks - view.ticks % PAIR
    numbers = np.arange(count)
    begins = np.zeros(count, bool)
    begins[window_starts(count // PAIR, history, stride) * PAIR] = True
    return track(take.record, view.player, view.start_tick, view.start_tick + count) | {
        "episode_id": np.full(count, take.episode_id),
        "segment_id": np.full(count, view.segment_id),
        "frame": np.full(count, NOT_STORED) if view.first_frame is None else view.first_frame + numbers,
        "sample": begins,
        "step": first_step + numbers,
    }


def _seen(excerpt: Excerpt, table: str, views: Sequence[Arrays]) -> StepRows:
    """The rows that may touch any of the views, and the heroes, whom the roster needs."""
    rows, steps = excerpt.table(table)
    keep = rows["slot"] < (HERO_SLOTS if table == "entities" else 0)
    for view in views:
        if len(view["step"]):
            part = slice(*np.searchsorted(steps, (view["step"][0], view["step"][-1] + 1)))
            frames = steps[part] - view["step"][0]
            left, top = camera_corner(view["x"], view["y"])
            keep[part] |= may_touch_view(rows[part], left[frames], top[frames])
    return StepRows(rows.compress(keep), steps[keep])


def _columns(excerpt: Excerpt, things: StepRows, fields: Sequence[Field]) -> Arrays:
    return {"episode_id": excerpt.episode_ids[things.steps], **columns_of(things.rows, fields)}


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

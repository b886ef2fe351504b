"""Turns recorded segments into the renderer corpus's rows. Players' views of one tick share its rows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...records import EpisodeRecord, Field, Rows
from ...tokens.excerpts import Chunk, Excerpt, StepRows, Stretch, Take, View, matching_rows, row_starts, window_starts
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
    stretches: list[Stretch] = []
    first_steps: list[int] = []
    steps = 0
    for take in takes:
        step_of, start, stop = {}, 0, -1
        for first, ticks in sorted((view.start_tick, view.ticks) for view in take.views):
            if first > stop:
                start = stop = first
            else:
                stretches.pop()
            step_of[first] = steps - (stop - first)
            steps, stop = steps + max(first + ticks - stop, 0), max(stop, first + ticks)
            stretches.append(Stretch(take.episode_id, take.record, start, stop))
        first_steps += [step_of[view.start_tick] for view in take.views]
    excerpt = Excerpt(stretches)
    frames = _frames(excerpt, [view for take in takes for view in take.views], first_steps, history, stride)
    entities, effects = (_seen(excerpt, table, frames) for table in ("entities", "effects"))
    return {
        "frames": frames,
        "steps": {
            "episode_id": excerpt.episode_ids,
            "tick": excerpt.world["tick"],
            "entities": np.bincount(entities.steps, minlength=excerpt.steps),
            "effects": np.bincount(effects.steps, minlength=excerpt.steps),
        },
        "entities": _columns(excerpt, entities, STORED_ENTITY),
        "effects": _columns(excerpt, effects, STORED_EFFECT),
    }


def _frames(excerpt: Excerpt, views: Sequence[View], first_steps: Sequence[int], history: int, stride: int) -> Arrays:
    counts = [view.ticks - view.ticks % PAIR for view in views]
    begins = {count: np.zeros(count, bool) for count in set(counts)}
    for count, flags in begins.items():
        flags[window_starts(count // PAIR, history, stride) * PAIR] = True
    facts = [(*view[:3], NOT_STORED if view.first_frame is None else view.first_frame) for view in views]
    view, numbers = _spread(np.array(counts))
    segment_ids, players, start_ticks, first_frames = np.array(facts, np.int64).T[:, view]
    steps = np.array(first_steps)[view] + numbers
    return _track(excerpt, steps, players) | {
        "tick": start_ticks + numbers,
        "episode_id": excerpt.episode_ids[steps],
        "segment_id": segment_ids,
        "frame": first_frames + numbers * (first_frames != NOT_STORED),
        "sample": np.concatenate([begins[count] for count in counts]),
        "step": steps,
    }


def _seen(excerpt: Excerpt, table: str, frames: Arrays) -> StepRows:
    """The rows that may touch any of the frames, and the heroes, whom the roster needs."""
    rows, steps = excerpt.table(table)
    keep = rows["slot"] < (HERO_SLOTS if table == "entities" else 0)
    starts = row_starts(np.bincount(steps, minlength=excerpt.steps))
    frame, numbers = _spread(np.diff(starts)[frames["step"]])
    places, (left, top) = starts[frames["step"]][frame] + numbers, camera_corner(frames["x"], frames["y"])
    keep[places[may_touch_view(rows.take(places), left[frame], top[frame])]] = True
    return StepRows(rows.compress(keep), steps[keep])


def _spread(counts: Rows) -> tuple[Rows, Rows]:
    """For runs of these lengths laid end to end: each item's run, and its place in that."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - row_starts(counts)[run]


def _columns(excerpt: Excerpt, things: StepRows, fields: Sequence[Field]) -> Arrays:
    return {"episode_id": excerpt.episode_ids[things.steps], **columns_of(things.rows, fields)}


LONGEST_MOVE = 32
"""How far a hero can go, on each axis, inside a pair of frames and still have its view in the pair's window."""
OUTSIDE_WINDOW = "frames_outside_window"


def track(record: EpisodeRecord, player: int, start: int, stop: int) -> Arrays:
    """Where the player's view is on these ticks, and how it came there."""
    return _track(Excerpt([Stretch(0, record, start, stop)]), np.arange(stop - start), np.full(stop - start, player))


def _track(excerpt: Excerpt, steps: Rows, players: Rows) -> Arrays:
    wanted = StepRows(players.astype([("entity_id", "i8")]), steps)
    hero, before, action = (
        _own(wanted, excerpt.table(name, later)) for name, later in (("entities", 0), ("entities", -1), ("actions", -1))
    )
    map_ids = np.zeros((2, excerpt.steps), np.int64)
    for ids, (world, at) in zip(map_ids, (excerpt.table("world"), excerpt.table("world", -1)), strict=True):
        ids[at] = world["map_id"]
    x, y, old_x, old_y = (rows[axis].astype(np.int64) for rows in (hero, before) for axis in "xy")
    (left, top), (old_left, old_top) = camera_corner(x, y), camera_corner(old_x, old_y)
    jumps = (np.maximum(abs(x - old_x), abs(y - old_y)) > LONGEST_MOVE) | (map_ids[0] != map_ids[1])[steps]
    cut = jumps | ((before["died_at"] != NEVER) & (hero["died_at"] == NEVER)) | (before["kind"] == 0)
    return {
        "player": players,
        "map_id": map_ids[0][steps],
        "x": x,
        "y": y,
        "dx": (left - old_left) * ~cut,
        "dy": (top - old_top) * ~cut,
        "cut": cut,
        "move": action["move"],
        "button": action["button"],
    }


def prefix_overflow(record: EpisodeRecord, player: int, start: int, stop: int) -> dict[str, int]:
    """What a segment's prefixes leave out, by cause.

    Every entity and effect has a token, since the prefix has as many as the state has slots. Only the map can fall
    short, when an intervention moves the view far between the two frames of a pair.
    """
    if not (len(record.tables["interventions"]) and len(record.between("interventions", start, stop))):
        return {}
    view = track(record, player, start, stop)
    moved = np.maximum(abs(np.diff(view["x"])), abs(np.diff(view["y"])))
    count = int(np.count_nonzero(((moved > LONGEST_MOVE) | (np.diff(view["map_id"]) != 0))[::2]))
    return {OUTSIDE_WINDOW: count} if count else {}


def _own(wanted: StepRows, things: StepRows) -> Rows:
    """Each player's row at its step, or all zeros where there is none."""
    is_hero = things.rows["entity_id"] < HERO_SLOTS
    rows, found = matching_rows(wanted, StepRows(things.rows.compress(is_hero), things.steps[is_hero]), "entity_id")
    rows[~found] = 0
    return rows

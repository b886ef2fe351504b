"""Whether moving or removing an entity or a wall in the state does so in the picture."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ....datasets.reader import Dataset
from ....engine_bridge.iso.codes import Block
from ....engine_bridge.iso.geometry import CELL
from ....engine_bridge.iso.prefix.fields import PAIR
from ....engine_bridge.iso.prefix.live import recorded_prefixes
from ....engine_bridge.protocol import Pixels
from ....engine_bridge.records import EpisodeRecord, Rows
from ...training.renderer.stored import StoredRenderer
from .clips import HeldOutClip, true_frames
from .scores import mse

_REACH_CELLS = 4
_MOVE_CELLS = 2
_VISIBLE_CHANGE = 24
_LEAST_CHANGED = 0.001
"""An edit that changes less of the frame than this was hidden behind something, and is not counted."""

Edit = Callable[[EpisodeRecord, int, int], EpisodeRecord | None]


class Trial(NamedTuple):
    pictures: list[Pixels]
    """The truth before and after, then the model before and after."""
    followed: bool
    change_drawn: float


def try_edits(
    dataset: Dataset, renderer: StoredRenderer, clips: Sequence[HeldOutClip], advance: Callable[[int], None]
) -> dict[str, list[Trial]]:
    """Each edit falls on a clip's last pair, so the model's history still shows the world as it was."""
    trials: dict[str, list[Trial]] = {name: [] for name in EDITS}
    size = renderer.codec.settings.network.size
    for clip in clips:
        tick = clip.start + len(clip.frames) - PAIR
        edited = {name: record for name, edit in EDITS.items() if (record := edit(clip.record, clip.player, tick))}
        drawn, truth = [], []
        for record in (clip.record, *edited.values()):
            stream = renderer.stream(1, graph=False)
            if tick >= PAIR:
                stream.draw(recorded_prefixes(clip.record, [clip.player], tick - PAIR))
            drawn.append(stream.draw(recorded_prefixes(record, [clip.player], tick))[0, 0])
            truth.append(true_frames(dataset, size, record, clip.player, [tick])[0])
        for number, name in enumerate(edited, 1):
            if trial := judged(truth[0], truth[number], drawn[0], drawn[number]):
                trials[name].append(trial)
        advance(1)
    return trials


def judged(true_before: Pixels, true_after: Pixels, drawn_before: Pixels, drawn_after: Pixels) -> Trial | None:
    """An edit is followed if, where the truth changed, each drawing is nearer to its own truth than to the other."""
    pictures = [true_before, true_after, drawn_before, drawn_after]
    changed = np.abs(true_after.astype(np.int16) - true_before).max(2) > _VISIBLE_CHANGE
    if changed.mean() < _LEAST_CHANGED:
        return None
    was, now, drew, draws = (picture[changed] for picture in pictures)
    wanted, made = now.astype(np.float64) - was, draws.astype(np.float64) - drew
    followed = mse(drew, was) < mse(drew, now) and mse(draws, now) < mse(draws, was)
    return Trial(pictures, followed, float((wanted * made).sum() / np.square(wanted).sum()))


def edit_figures(trials: Sequence[Trial]) -> dict[str, Any]:
    means = {name: [getattr(trial, name) for trial in trials] for name in ("followed", "change_drawn")}
    return {"trials": len(trials)} | {name: float(np.mean(each)) if trials else None for name, each in means.items()}


def _edit_entity(record: EpisodeRecord, player: int, tick: int, moves: bool) -> EpisodeRecord | None:
    """The living entity nearest to the hero. It moves across the screen, away from the hero."""
    now, hero = record.at("entities", tick), _hero(record, player, tick)
    others = now[(now["entity_id"] != player) & (now["hp"] > 0)]
    east, south = (others[axis].astype(np.int64) - int(hero[axis]) for axis in "xy")
    distances = np.hypot(east, south)
    if not len(others) or distances.min() > _REACH_CELLS * CELL:
        return None
    nearest, rows = distances.argmin(), record.tables["entities"].copy()
    chosen = (rows["entity_id"] == others["entity_id"][nearest]) & (rows["tick"] >= tick)
    step = CELL if east[nearest] >= south[nearest] else -CELL
    rows["x"][chosen] += step
    rows["y"][chosen] -= step
    return replace(record, tables={**record.tables, "entities": rows if moves else rows[~chosen]})


def _edit_wall(record: EpisodeRecord, player: int, tick: int, moves: bool) -> EpisodeRecord | None:
    """The wall or solid prop nearest to the hero. It moves to open ground, two cells away or more."""
    hero, level = _hero(record, player, tick), record.maps[int(record.at("world", tick)["map_id"][0])]
    cells, (y, x) = level.cells.copy(), np.indices(level.cells.shape)
    from_hero = np.hypot(x + 0.5 - hero["x"] / CELL, y + 0.5 - hero["y"] / CELL)
    wall = _nearest(from_hero, (cells["prop"] > 0) & (cells["block"] == Block.EVERYTHING))
    if wall is None:
        return None
    if moves:
        from_wall = np.hypot(y - wall[0], x - wall[1])
        is_open = (cells["block"] == Block.NOTHING) & (from_wall >= _MOVE_CELLS) & (from_hero >= _MOVE_CELLS)
        if (place := _nearest(from_hero, is_open)) is None:
            return None
        cells["prop"][place] = cells["prop"][wall]
    cells["prop"][wall] = 0
    return replace(record, maps={**record.maps, level.map_id: replace(level, cells=cells)})


def _hero(record: EpisodeRecord, player: int, tick: int) -> Any:
    rows = record.at("entities", tick)
    return rows[rows["entity_id"] == player][0]


def _nearest(distances: Rows, allowed: Rows) -> tuple[int, int] | None:
    place = divmod(int(np.where(allowed, distances, np.inf).argmin()), distances.shape[1])
    return place if allowed[place] and distances[place] <= _REACH_CELLS else None


EDITS: dict[str, Edit] = {
    "move_entity": partial(_edit_entity, moves=True),
    "remove_entity": partial(_edit_entity, moves=False),
    "move_wall": partial(_edit_wall, moves=True),
    "remove_wall": partial(_edit_wall, moves=False),
}

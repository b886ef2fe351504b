"""Whether the picture keeps to the state.

Moving or removing an entity or a wall must do so in the picture. In whole matches, quality must last through long
streaming, and two players' views must agree.
"""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ....datasets.reader import Dataset
from ....engine_bridge.iso.codes import Block
from ....engine_bridge.iso.engine import IsoEngine
from ....engine_bridge.iso.geometry import CELL, TICK_RATE, VIEW_HEIGHT, VIEW_WIDTH
from ....engine_bridge.iso.picture.window import camera_corners
from ....engine_bridge.iso.prefix import fields
from ....engine_bridge.iso.prefix.fields import PAIR
from ....engine_bridge.iso.prefix.live import recorded_prefixes
from ....engine_bridge.protocol import Pixels, Size
from ....engine_bridge.records import EpisodeRecord, Rows
from ...benchmark.pictures import lean, mse, psnr
from ...simulator.iso.free_running import match_on_test_map
from .quality import HeldOutClip, film, joined, through_codec, true_frames
from .streaming import Renderer

_REACH_CELLS = 4
_MOVE_CELLS = 2
_VISIBLE_CHANGE = 24
_LEAST_CHANGED = 0.001
"""An edit that changes less of the frame than this was hidden behind something, and is not counted."""

Edit = Callable[[EpisodeRecord, int, int], EpisodeRecord | None]

MEETINGS_EACH_MATCH = 10
_MARKS = 6
_LEAD_PAIRS = 2
_LEAST_APART = 48


class Trial(NamedTuple):
    pictures: list[Pixels]
    """The truth before and after, then the model before and after."""
    followed: bool
    change_drawn: float


def try_edits(
    dataset: Dataset, renderer: Renderer, clips: Sequence[HeldOutClip], advance: Callable[[int], None]
) -> dict[str, list[Trial]]:
    """Each edit falls on a clip's last pair, so the model's history still shows the world as it was."""
    trials: dict[str, list[Trial]] = {name: [] for name in EDITS}
    size = renderer.size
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
    before, after = lean(drew, now, was), lean(draws, now, was)
    return Trial(pictures, before < 0.5 < after, after - before)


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


class Meeting(NamedTuple):
    """Two players who see one place."""

    players: tuple[int, int]
    tick: int
    offset: tuple[int, int]
    """From the first one's view to the second's, in the frame's pixels."""


def play_matches(dataset: Dataset, count: int, seconds: int) -> list[EpisodeRecord]:
    """Fresh ones on test maps, with one more second to score."""
    engine, records = IsoEngine(dataset.manifest.engine_options), []
    for number in range(count):
        session = match_on_test_map(engine, number, "renderer")
        session.run((seconds + 1) * TICK_RATE)
        records.append(session.record())
    return records


def stream_long(
    dataset: Dataset,
    renderer: Renderer,
    matches: Sequence[EpisodeRecord],
    seconds: int,
    advance: Callable[[int], None],
) -> tuple[dict[str, Any], list[Pixels]]:
    """The figures, and each match's last frame as it is and as it was drawn.

    Scenes differ in difficulty, so the loss is taken on the same last second, against a stream that begins there.
    """
    size, stream, cuts = renderer.size, renderer.stream(len(matches)), 0
    marks, by_second = {seconds * mark // _MARKS for mark in range(_MARKS + 1)}, {}
    for second in range(seconds + 1):
        ticks = range(second * TICK_RATE, (second + 1) * TICK_RATE)
        prefixes = joined([recorded_prefixes(record, [0], ticks.start, len(ticks) // PAIR) for record in matches])
        drawn = film(stream, prefixes)
        cuts += int(fields.CAMERA.named(prefixes["camera"])["cut"].sum())
        if second in marks:
            truth = np.stack([true_frames(dataset, size, record, 0, ticks) for record in matches])
            by_second[second] = psnr(mse(drawn, truth))
        advance(1)
    fresh = psnr(mse(film(renderer.stream(len(matches)), prefixes), truth))
    figures = {"seconds": seconds, "matches": len(matches), "resets": cuts - len(matches), "psnr_by_second": by_second}
    last = {"psnr": by_second[seconds], "fresh_psnr": fresh, "loss_db": fresh - by_second[seconds]}
    return figures | last, [np.hstack(pair) for pair in zip(truth[:, -1], drawn[:, -1], strict=True)]


def compare_views(
    dataset: Dataset, renderer: Renderer, matches: Sequence[EpisodeRecord]
) -> tuple[dict[str, Any], list[Pixels]]:
    """PSNR between two players' pictures of the ground that both see, and a pair of the model's from each match."""
    size, errors, shown = renderer.size, defaultdict(list), []
    for record in matches:
        found = sorted(_meetings(record, size), key=lambda meeting: meeting.tick)
        for number, (players, tick, offset) in enumerate(
            found[:: max(len(found) // MEETINGS_EACH_MATCH, 1)][:MEETINGS_EACH_MATCH]
        ):
            prefixes = recorded_prefixes(record, players, tick - _LEAD_PAIRS * PAIR, _LEAD_PAIRS + 1)
            drawn = film(renderer.stream(2, number, graph=False), prefixes)[:, -PAIR]
            truth = np.concatenate([true_frames(dataset, size, record, player, [tick, tick + 1]) for player in players])
            views = {"model": drawn, "compositor": truth[::PAIR]}
            if renderer.codec:
                views["codec"] = through_codec(renderer.codec, truth)[::PAIR]
            for name, (first, second) in views.items():
                errors[name].append(mse(*overlap(first, second, offset)))
            errors["unaligned"].append(mse(drawn[0], drawn[1]))
            shown += [np.hstack(list(drawn))] if number == 0 else []
    figures = {name: psnr(statistics.fmean(each)) for name, each in errors.items()}
    return {"meetings": len(errors["model"]), "psnr": figures}, shown


def overlap(first: Pixels, second: Pixels, offset: tuple[int, int]) -> tuple[Pixels, Pixels]:
    def part(picture: Pixels, x: int, y: int) -> Pixels:
        return picture[max(y, 0) : len(picture) + min(y, 0), max(x, 0) : picture.shape[1] + min(x, 0)]

    return part(first, *offset), part(second, -offset[0], -offset[1])


def _meetings(record: EpisodeRecord, size: Size) -> Iterator[Meeting]:
    """Only those whose views are a whole number of the frame's pixels apart, which need no resampling."""
    ticks = np.arange(_LEAD_PAIRS * PAIR, record.ticks, PAIR)
    corners = {player: np.stack(camera_corners(record, player, ticks), 1) for player in record.players}
    view = np.array([VIEW_WIDTH, VIEW_HEIGHT])
    for first, second in itertools.combinations(record.players, 2):
        apart = corners[second] - corners[first]
        offsets, rest = np.divmod(apart * size, view)
        suits = ~rest.any(1) & (abs(apart) < view // 2).all(1) & (abs(apart).max(1) >= _LEAST_APART)
        for tick, (x, y) in zip(ticks[suits].tolist(), offsets[suits].tolist(), strict=True):
            yield Meeting((first, second), tick, (x, y))

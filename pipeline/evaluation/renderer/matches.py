"""What only whole matches show: quality after long streaming, and agreement between two players' views."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....datasets.reader import Dataset
from ....engine_bridge.iso.engine import IsoEngine
from ....engine_bridge.iso.geometry import TICK_RATE, VIEW_HEIGHT, VIEW_WIDTH
from ....engine_bridge.iso.picture.window import camera_corners
from ....engine_bridge.iso.prefix import fields
from ....engine_bridge.iso.prefix.fields import PAIR
from ....engine_bridge.iso.prefix.live import recorded_prefixes
from ....engine_bridge.protocol import Pixels, Size
from ....engine_bridge.records import EpisodeRecord
from ...simulator.iso.free_running import match_on_test_map
from ...training.renderer.stored import StoredRenderer
from .clips import film, joined, through_codec, true_frames
from .scores import mse, psnr

MEETINGS_EACH_MATCH = 10
_MARKS = 6
_LEAD_PAIRS = 2
_LEAST_APART = 48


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
    renderer: StoredRenderer,
    matches: Sequence[EpisodeRecord],
    seconds: int,
    advance: Callable[[int], None],
) -> tuple[dict[str, Any], list[Pixels]]:
    """The figures, and each match's last frame as it is and as it was drawn.

    Scenes differ in difficulty, so the loss is taken on the same last second, against a stream that begins there.
    """
    size, stream, cuts = renderer.codec.settings.network.size, renderer.stream(len(matches)), 0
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
    dataset: Dataset, renderer: StoredRenderer, matches: Sequence[EpisodeRecord]
) -> tuple[dict[str, Any], list[Pixels]]:
    """PSNR between two players' pictures of the ground that both see, and a pair of the model's from each match."""
    size, errors, shown = renderer.codec.settings.network.size, defaultdict(list), []
    for record in matches:
        found = sorted(_meetings(record, size), key=lambda meeting: meeting.tick)
        for number, (players, tick, offset) in enumerate(
            found[:: max(len(found) // MEETINGS_EACH_MATCH, 1)][:MEETINGS_EACH_MATCH]
        ):
            prefixes = recorded_prefixes(record, players, tick - _LEAD_PAIRS * PAIR, _LEAD_PAIRS + 1)
            drawn = film(renderer.stream(2, number, graph=False), prefixes)[:, -PAIR]
            truth = np.concatenate([true_frames(dataset, size, record, player, [tick, tick + 1]) for player in players])
            views = {"model": drawn, "codec": through_codec(renderer.codec, truth)[::PAIR], "compositor": truth[::PAIR]}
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

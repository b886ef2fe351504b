"""Draws episodes for their author to look at, with the moments marked."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...engine_bridge.protocol import Camera, Pixels
from ...engine_bridge.records import EpisodeRecord
from ..episodes import Episode, RecordedMoment

MAX_CLIP_TICKS = 160
"""Takes share this many ticks of a clip, but each shows its whole moment, and 32 ticks or more."""
SHEET_SUFFIXES = (".png", ".jpg", ".jpeg")
_MARK, _TEXT, _TRACK, _BACKGROUND = (255, 196, 0), (235, 235, 235), (90, 90, 90), (24, 24, 24)
_CAPTION_HEIGHT = 24


class Take(NamedTuple):
    """The ticks of an episode that are shown: a window with its moment, or all of its ordinary play."""

    title: str
    record: EpisodeRecord
    ticks: range
    players: tuple[int, ...]
    """Those whose views are kept."""
    moment: RecordedMoment | None

    def shows_moment(self, tick: int) -> bool:
        return self.moment is not None and 0 <= tick - self.moment.start_tick < self.moment.ticks


def first_take(episode: Episode) -> Take:
    first = episode.segments[0]
    players = tuple(segment.player for segment in episode.segments if segment.group_id == first.group_id)
    last = first if episode.moments else episode.segments[-1]
    ticks = range(first.start_tick, last.start_tick + last.ticks)
    fork = f", forked at tick {episode.fork_tick}" if episode.parent_id is not None else ""
    return Take(
        f"{episode.stratum}   episode {episode.seed}{fork}",
        episode.record,
        ticks,
        players,
        episode.moments[0] if episode.moments else None,
    )


def rejected_take(record: EpisodeRecord, title: str) -> Take:
    """The end of an attempt that showed no moment."""
    return Take(title, record, range(record.ticks + 1)[-MAX_CLIP_TICKS:], record.players, None)


def clip_views(camera: Camera, takes: Sequence[Take], step: int = 1) -> Iterator[list[Pixels]]:
    """For every `step`th tick of each take in turn, every player's view. Takes with fewer players get blank ones."""
    seats = max(len(take.record.players) for take in takes)
    for take in takes:
        players, ticks = take.record.players, _clip_ticks(take, MAX_CLIP_TICKS // len(takes))[::step]
        # In pieces, since a camera need not draw several films at once.
        for chunk in (ticks[first : first + 16] for first in range(0, len(ticks), 16)):
            for views in zip(*(_marked_frames(camera, take, player, chunk) for player in players), strict=True):
                yield [*views, *[np.zeros_like(views[0])] * (seats - len(views))]


def contact_sheet(camera: Camera, takes: Sequence[Take]) -> Pixels:
    """A strip for each kept view, under its title."""
    rows = []
    for take in takes:
        strips = [strip(camera, take, player) for player in take.players]
        rows += [_caption(take.title, strips[0].shape[1]), *strips]
    return np.vstack(rows)


def strip(camera: Camera, take: Take, player: int, columns: int = 6) -> Pixels:
    """Frames from across a take, among them the moment's first and last."""
    return np.hstack(_marked_frames(camera, take, player, _strip_ticks(take, columns), titled=False))


def write_picture(path: Path, pixels: Pixels) -> None:
    is_jpeg = path.suffix.lower() != ".png"
    options = [cv2.IMWRITE_JPEG_QUALITY, 75] if is_jpeg else []
    _, encoded = cv2.imencode(path.suffix.lower(), cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded.tobytes())


def _clip_ticks(take: Take, most: int) -> range:
    middle = take.moment.start_tick + take.moment.ticks // 2 if take.moment else take.ticks.start
    most = max(most, take.moment.ticks if take.moment else 0, 32)
    first = max(0, min(middle - take.ticks.start - most // 2, len(take.ticks) - most))
    return take.ticks[first : first + most]


def _strip_ticks(take: Take, columns: int) -> list[int]:
    chosen = {take.ticks[0], take.ticks[-1]}
    if take.moment is not None:
        chosen |= {take.moment.start_tick, take.moment.start_tick + take.moment.ticks - 1}
    ticks = sorted(chosen)
    while len(ticks) < columns:
        widest = int(np.argmax(np.diff(ticks)))
        ticks.insert(widest + 1, (ticks[widest] + ticks[widest + 1]) // 2)
    return ticks


def _marked_frames(camera: Camera, take: Take, player: int, ticks: Sequence[int], titled: bool = True) -> list[Pixels]:
    distinct, marked = sorted(set(ticks)), {}
    for tick, frame in zip(distinct, camera.film(take.record, player, distinct), strict=True):
        width, during = frame.pixels.shape[1], take.shows_moment(tick)
        words = [f"player {player}" + ("" if player in take.players else " (not kept)"), f"tick {tick}"]
        words += [take.moment.label] if during and take.moment else []
        title = [_caption(take.title, width)] if titled else []
        picture = frame.pixels.copy()
        if during:
            cv2.rectangle(picture, (0, 0), (width - 1, len(picture) - 1), _MARK, 5)
        caption = _caption("   ".join(words), width, _MARK if during else _TEXT)
        marked[tick] = np.vstack([*title, picture, _track(take, tick, width), caption])
    return [marked[tick] for tick in ticks]


def _caption(text: str, width: int, colour: tuple[int, int, int] = _TEXT) -> Pixels:
    band = np.full((_CAPTION_HEIGHT, width, 3), _BACKGROUND, np.uint8)
    font = cv2.FONT_HERSHEY_SIMPLEX
    scale = min(0.5, (width - 12) / max(cv2.getTextSize(text, font, 1, 1)[0][0], 1))
    cv2.putText(band, text, (6, 17), font, scale, colour, 1, cv2.LINE_AA)
    return band


def _track(take: Take, tick: int, width: int) -> Pixels:
    """The take as a bar, with the moment's span and the current tick on it."""
    ticks = take.ticks.start + np.arange(width) * len(take.ticks) // width
    bar = np.full((6, width, 3), _TRACK, np.uint8)
    if take.moment is not None:
        bar[:, (ticks >= take.moment.start_tick) & (ticks < take.moment.start_tick + take.moment.ticks)] = _MARK
    playhead = (tick - take.ticks.start) * width // len(take.ticks)
    bar[:, playhead : playhead + 3] = 255
    return bar

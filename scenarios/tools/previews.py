"""Draws episodes for their author to look at, with the moments marked."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...engine_bridge.protocol import Camera, Engine, Pixels
from ...engine_bridge.records import EpisodeRecord
from ...engine_bridge.visibility import HIDDEN_BELOW, measure, rows_about
from ..episodes import PlayedEpisode, RecordedMoment

MAX_CLIP_TICKS = 160
"""Excerpts share this many ticks of a clip, but each shows its whole moment, and 32 ticks or more."""
SHEET_SUFFIXES = (".png", ".jpg", ".jpeg")
_MARK, _TEXT, _TRACK, _BACKGROUND = (255, 196, 0), (235, 235, 235), (90, 90, 90), (24, 24, 24)
_CAPTION_HEIGHT = 24


class Excerpt(NamedTuple):
    """The ticks of an episode that are shown: a window with its moment, or all of its ordinary play."""

    title: str
    record: EpisodeRecord
    ticks: range
    players: tuple[int, ...]
    """Those whose views are kept."""
    moment: RecordedMoment | None
    most_hidden: int | None = None
    """The tick at which scenery hides the most of a subject, if it hides one."""

    def shows_moment(self, tick: int) -> bool:
        return self.moment is not None and 0 <= tick - self.moment.start_tick < self.moment.ticks


def first_excerpt(engine: Engine, episode: PlayedEpisode) -> Excerpt:
    first = episode.segments[0]
    players = tuple(segment.player for segment in episode.segments if segment.group_id == first.group_id)
    last = first if episode.moments else episode.segments[-1]
    ticks = range(first.start_tick, last.start_tick + last.ticks)
    fork = f", forked at tick {episode.fork_tick}" if episode.parent_id is not None else ""
    return Excerpt(
        f"{episode.stratum}   episode {episode.seed}{fork}",
        episode.record,
        ticks,
        players,
        episode.moments[0] if episode.moments else None,
        _most_hidden(engine, episode.record, episode.moments[0]) if episode.moments else None,
    )


def _most_hidden(engine: Engine, record: EpisodeRecord, moment: RecordedMoment) -> int | None:
    rows = rows_about(record, moment.subjects, range(moment.start_tick, moment.start_tick + moment.ticks))
    covered = measure(engine, record, (), rows).behind_scenery
    return int(rows["tick"][covered.argmax()]) if covered.max(initial=0) > 1 - HIDDEN_BELOW else None


def rejected_excerpt(record: EpisodeRecord, title: str) -> Excerpt:
    """The end of an attempt that showed no moment."""
    return Excerpt(title, record, range(record.ticks + 1)[-MAX_CLIP_TICKS:], record.players, None)


def clip_views(camera: Camera, excerpts: Sequence[Excerpt], step: int = 1) -> Iterator[list[Pixels]]:
    """For every `step`th tick of each excerpt in turn, every player's view. Missing players get blank ones."""
    seats = max(len(excerpt.record.players) for excerpt in excerpts)
    for excerpt in excerpts:
        players, ticks = excerpt.record.players, _clip_ticks(excerpt, MAX_CLIP_TICKS // len(excerpts))[::step]
        # In pieces, since a camera need not draw several films at once.
        for chunk in (ticks[first : first + 16] for first in range(0, len(ticks), 16)):
            for views in zip(*(_marked_frames(camera, excerpt, player, chunk) for player in players), strict=True):
                yield [*views, *[np.zeros_like(views[0])] * (seats - len(views))]


def contact_sheet(camera: Camera, excerpts: Sequence[Excerpt]) -> Pixels:
    """A strip for each kept view, under its title."""
    rows = []
    for excerpt in excerpts:
        strips = [strip(camera, excerpt, player) for player in excerpt.players]
        rows += [_caption(excerpt.title, strips[0].shape[1]), *strips]
    return np.vstack(rows)


def strip(camera: Camera, excerpt: Excerpt, player: int, columns: int = 6) -> Pixels:
    """Frames from across an excerpt, among them the moment's first and last, and where it is most hidden."""
    return np.hstack(_marked_frames(camera, excerpt, player, _strip_ticks(excerpt, columns), titled=False))


def write_picture(path: Path, pixels: Pixels) -> None:
    is_jpeg = path.suffix.lower() != ".png"
    options = [cv2.IMWRITE_JPEG_QUALITY, 75] if is_jpeg else []
    _, encoded = cv2.imencode(path.suffix.lower(), cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded.tobytes())


def _clip_ticks(excerpt: Excerpt, most: int) -> range:
    middle = excerpt.moment.start_tick + excerpt.moment.ticks // 2 if excerpt.moment else excerpt.ticks.start
    most = max(most, excerpt.moment.ticks if excerpt.moment else 0, 32)
    first = max(0, min(middle - excerpt.ticks.start - most // 2, len(excerpt.ticks) - most))
    return excerpt.ticks[first : first + most]


def _strip_ticks(excerpt: Excerpt, columns: int) -> list[int]:
    chosen = {excerpt.ticks[0], excerpt.ticks[-1] if excerpt.most_hidden is None else excerpt.most_hidden}
    if excerpt.moment is not None:
        chosen |= {excerpt.moment.start_tick, excerpt.moment.start_tick + excerpt.moment.ticks - 1}
    ticks = sorted(chosen)
    while len(ticks) < columns:
        widest = int(np.argmax(np.diff(ticks)))
        ticks.insert(widest + 1, (ticks[widest] + ticks[widest + 1]) // 2)
    return ticks


def _marked_frames(
    camera: Camera, excerpt: Excerpt, player: int, ticks: Sequence[int], titled: bool = True
) -> list[Pixels]:
    distinct, marked = sorted(set(ticks)), {}
    for tick, frame in zip(distinct, camera.film(excerpt.record, player, distinct), strict=True):
        width, during = frame.pixels.shape[1], excerpt.shows_moment(tick)
        words = [f"player {player}" + ("" if player in excerpt.players else " (not kept)"), f"tick {tick}"]
        words += [excerpt.moment.label] if during and excerpt.moment else []
        title = [_caption(excerpt.title, width)] if titled else []
        picture = frame.pixels.copy()
        if during:
            cv2.rectangle(picture, (0, 0), (width - 1, len(picture) - 1), _MARK, 5)
        caption = _caption("   ".join(words), width, _MARK if during else _TEXT)
        marked[tick] = np.vstack([*title, picture, _track(excerpt, tick, width), caption])
    return [marked[tick] for tick in ticks]


def _caption(text: str, width: int, colour: tuple[int, int, int] = _TEXT) -> Pixels:
    band = np.full((_CAPTION_HEIGHT, width, 3), _BACKGROUND, np.uint8)
    font = cv2.FONT_HERSHEY_SIMPLEX
    scale = min(0.5, (width - 12) / max(cv2.getTextSize(text, font, 1, 1)[0][0], 1))
    cv2.putText(band, text, (6, 17), font, scale, colour, 1, cv2.LINE_AA)
    return band


def _track(excerpt: Excerpt, tick: int, width: int) -> Pixels:
    """The excerpt as a bar, with the moment's span and the current tick on it."""
    ticks = excerpt.ticks.start + np.arange(width) * len(excerpt.ticks) // width
    bar = np.full((6, width, 3), _TRACK, np.uint8)
    if excerpt.moment is not None:
        bar[:, (ticks >= excerpt.moment.start_tick) & (ticks < excerpt.moment.start_tick + excerpt.moment.ticks)] = (
            _MARK
        )
    playhead = (tick - excerpt.ticks.start) * width // len(excerpt.ticks)
    bar[:, playhead : playhead + 3] = 255
    return bar

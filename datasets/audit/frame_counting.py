"""Finds frozen and blank frames: in all stored ones by their hashes in `views`, and in a sample by their pixels."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ...engine_bridge.audit_batch import NO_ROW, Flags, Hashes, Indices, Row, hash_columns
from ...engine_bridge.audit_profile import AuditProfile
from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.protocol import Pixels
from ..frames.frame_file import FrameFile, pixel_checksum
from ..reading.episode import Window
from ..storage.commits import FRAMES, file_key
from ..storage.faults import DamagedFileError
from .counting import changed
from .totals import Partial, place_of
from .units import UnitFiles, UnitRows, numbers, places_among

DECODED_ONE_IN = 64
_DECODED_TICKS, _GLANCED_TICKS = 32, 4
"""How much is decoded of a sampled segment, and of the one that shows whether a file agrees with `views` at all."""
_FROZEN_MOVES, _FROZEN_TICKS = 3, 21
"""One picture is frozen if it stays while its player moves so many times, or is animated for so many ticks."""
_BLANK_SPREAD = 8
"""A frame is blank if no colour channel varies by this much."""
_UNKNOWN = -1

_Looks = Iterable[tuple[int, int, Pixels]]
"""Frames, each after its segment's place in the unit and its own in the segment."""


def count_frames(unit: UnitRows, game: AuditProfile, partial: Partial) -> None:
    pictures, frame_numbers = _listed_frames(unit)
    stored = _any_tick(unit, pictures != _UNKNOWN)
    if stored.any():
        _count_stored(unit, game, partial, pictures, frame_numbers, stored)
        _list_frames(unit, partial, pictures)
    else:
        _count_on_demand(unit, game, partial)


def _list_frames(unit: UnitRows, partial: Partial, pictures: Indices) -> None:
    """Only those of episodes that are on no map: elsewhere it is the maps that keep the splits' pictures apart."""
    segment, _ = unit.segment_ticks
    mapless = np.array([not episode["map_ids"] for episode in unit.episodes])[unit.of_segments("episode")]
    listed = mapless[segment] & (pictures != _UNKNOWN)
    places = [place_of(row) for row in unit.segments]
    frames = Counter(zip(map(places.__getitem__, segment[listed].tolist()), pictures[listed].tolist(), strict=True))
    partial.listings["frames"] += [(*place, content, times) for (place, content), times in frames.items()]


def _count_stored(
    unit: UnitRows, game: AuditProfile, partial: Partial, pictures: Indices, frame_numbers: Indices, stored: Flags
) -> None:
    width, height = unit.files.dataset.manifest.resolution
    blank = _any_tick(unit, np.isin(pictures, _black_and_white(width, height)))
    frozen = _frozen(unit, game, pictures) | _frozen(unit, game, frame_numbers)

    # A file that has changed, or whose sample is not what `views` lists, is looked at in full.
    suspect = file_key(FRAMES, unit.files.unit.name) in unit.files.damage
    decoded = _examine(unit, _decode(unit.files, unit.segments, _sample(unit, game, stored)), blank)
    if suspect or _unlisted(decoded, pictures):
        decoded = _examine(unit, _decode(unit.files, unit.segments, stored * _DECODED_TICKS), blank)
    frozen |= _frozen(unit, game, decoded)
    unit.broken["stored frames that are not those which `views` lists"] += _unlisted(decoded, pictures)

    partial.tallies["frames"].update(
        {
            ("stored",): int(np.count_nonzero(pictures != _UNKNOWN)),
            ("decoded",): int(np.count_nonzero(decoded != _UNKNOWN)),
        }
    )
    _tally(unit, partial, filmed=stored, frozen=frozen, blank=blank)


def _count_on_demand(unit: UnitRows, game: AuditProfile, partial: Partial) -> None:
    """Draw a seeded few segments, and glance at each entry's first, so that even a small dataset is looked at."""
    manifest = unit.files.dataset.manifest
    openers = {row["episode"]: place for place, row in reversed(list(enumerate(unit.segments)))}
    lengths = np.where(_ranks(unit) == 0, _DECODED_TICKS, 0)
    for place in (place for episode, place in openers.items() if unit.episodes[episode]["index"] == 0):
        lengths[place] = max(lengths[place], _GLANCED_TICKS)
    lengths[[(manifest.entry(row["entry"]) or manifest).frames != "on-demand" for row in unit.segments]] = 0
    if not lengths.any():
        return
    blank = np.zeros(len(unit.segments), np.bool_)
    drawn = _examine(unit, _draw(unit, lengths), blank)
    partial.tallies["frames"]["drawn",] += int(np.count_nonzero(drawn != _UNKNOWN))
    _tally(unit, partial, filmed=_any_tick(unit, drawn != _UNKNOWN), frozen=_frozen(unit, game, drawn), blank=blank)


def _tally(unit: UnitRows, partial: Partial, **found: Flags) -> None:
    for name, flags in found.items():
        partial.tallies[name].update((unit.segments[place]["scenario"],) for place in np.flatnonzero(flags))


def _examine(unit: UnitRows, frames: _Looks, blank: Flags) -> Indices:
    """Mark each segment of which one of these frames is `blank`. Returns each tick's hash."""
    segment, _ = unit.segment_ticks
    decoded = np.full(len(segment), _UNKNOWN)
    for place, offset, pixels in frames:
        decoded[np.searchsorted(segment, place) + offset] = pixel_checksum(pixels)
        blank[place] |= _is_blank(pixels)
    return decoded


def _unlisted(decoded: Indices, listed: Indices) -> int:
    return int(np.count_nonzero((decoded != _UNKNOWN) & (decoded != listed)))


def _open_frames(files: UnitFiles) -> FrameFile:
    """The unit's frame file, unchecked. Raises `ValueError` or `DamagedFileError`."""
    key, store = file_key(FRAMES, files.unit.name), files.dataset.store
    if key not in files.unit.sizes:
        raise DamagedFileError(store.uri, key, "is missing")
    return FrameFile(lambda start, stop: store.read_range(key, start, stop - start), files.unit.sizes[key])


def _listed_frames(unit: UnitRows) -> Indices:
    """Two rows, with the hash and the number that `views` gives for the frame of each tick of each segment."""
    segment, _ = unit.segment_ticks
    listed = np.full((2, len(segment)), _UNKNOWN)
    views = unit.read("views")
    if views.num_rows and len(segment):
        ids, ticks, *facts = (numbers(views, name) for name in ("segment_id", "tick", "checksum", "frame"))
        places = places_among(ids, {row["segment_id"]: place for place, row in enumerate(unit.segments)})
        offsets = ticks - unit.of_segments("start_tick")[places]
        fits = (places != NO_ROW) & (offsets >= 0) & (offsets < unit.of_segments("ticks")[places])
        listed[:, np.searchsorted(segment, places[fits]) + offsets[fits]] = np.array(facts)[:, fits]
    return listed


def _sample(unit: UnitRows, game: AuditProfile, stored: Flags) -> Indices:
    """How many frames to decode of each segment: a seeded few, and the start of one in which the player moves."""
    ranks = _ranks(unit)
    lengths = np.where(stored & (ranks == 0), _DECODED_TICKS, 0)
    segment, clock = unit.segment_ticks
    early = clock - unit.of_segments("clock")[segment] < _GLANCED_TICKS
    moves = np.bincount(segment, early & changed(unit, unit.viewers, game.motion))
    liveliest = np.lexsort((ranks, -moves, ~stored))[0]
    lengths[liveliest] = max(lengths[liveliest], _GLANCED_TICKS)
    return lengths


def _ranks(unit: UnitRows) -> Hashes:
    """0 for the segments of the sample."""
    return hash_columns(unit.of_segments("segment_id")) % np.uint64(DECODED_ONE_IN)


def _draw(unit: UnitRows, lengths: Indices) -> _Looks:
    """So many frames of each segment, as a loader would get them. Rows that cannot be read are reported as damage."""
    with contextlib.suppress(IsoloomError):
        shard = unit.files.dataset.shard(unit.files.unit.name)
        for place in np.flatnonzero(lengths).tolist():
            row, record = unit.segment_records[place]
            start, length, player = row["start_tick"], min(row["ticks"], lengths[place]), row["player"]
            if unit.files.damage or shard.summary.frames:
                film = Window(shard.episode(row["episode_id"]), start, length, 1, player, None).film(player)
            else:  # The rows at hand have matched their checksums, so a loader would read the same.
                maps = {map_id: shard.map(map_id) for map_id in unit.episodes[row["episode"]]["map_ids"]}
                film = shard.source.camera().film(replace(record, maps=maps), player, range(start, start + length))
            yield from ((place, offset, frame.pixels) for offset, frame in enumerate(film))


def _decode(files: UnitFiles, segments: list[Row], lengths: Indices) -> _Looks:
    """So many frames of each segment, where they can be decoded."""
    with _noting_damage(files):
        frames = _open_frames(files)
        for place in np.flatnonzero(lengths).tolist():
            segment = segments[place]
            ticks = segment["start_tick"] + np.arange(min(segment["ticks"], lengths[place]))
            found = frames.find(segment["episode_id"], segment["player"], ticks)
            with _noting_damage(files):
                for offset, frame in zip(
                    np.flatnonzero(found >= 0).tolist(), frames.decode(found[found >= 0]), strict=True
                ):
                    yield place, offset, frame.pixels


@contextlib.contextmanager
def _noting_damage(files: UnitFiles) -> Iterator[None]:
    key = file_key(FRAMES, files.unit.name)
    try:
        yield
    except DamagedFileError as error:
        files.damage.setdefault(key, error.problem)
    except ValueError as error:
        files.damage.setdefault(key, f"cannot be decoded ({error})")


def _frozen(unit: UnitRows, game: AuditProfile, pictures: Indices) -> Flags:
    segment, _ = unit.segment_ticks
    same = (pictures == np.roll(pictures, 1)) & (pictures != _UNKNOWN) & (np.diff(segment, prepend=-1) == 0)
    stretch = np.cumsum(~same)
    moves, animated = (
        np.bincount(stretch, same & changed(unit, unit.viewers, columns, game.least_shown))
        for columns in (game.motion, game.animation)
    )
    return _any_tick(unit, ((moves >= _FROZEN_MOVES) | (animated >= _FROZEN_TICKS))[stretch])


@functools.cache
def _black_and_white(width: int, height: int) -> list[int]:
    return [pixel_checksum(np.full((height, width, 3), level, np.uint8)) for level in (0, 255)]


def _any_tick(unit: UnitRows, flags: Flags) -> Flags:
    return np.bincount(unit.segment_ticks[0][flags], minlength=len(unit.segments)) > 0


def _is_blank(pixels: Pixels) -> bool:
    # A coarse look clears nearly every frame.
    return all(np.ptp(pixels[::step, ::step], axis=(0, 1)).max() < _BLANK_SPREAD for step in (40, 1))

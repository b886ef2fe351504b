"""Finds frozen and blank frames: in all stored frames by their hashes in `views`, and in a sample by their pixels."""

import contextlib
from collections.abc import Iterator

import numpy as np

from ....engine_bridge.protocol import Pixels
from ...frames.frame_file import FrameFile, pixel_checksum
from ...storage.commits import FRAMES, file_key
from ...storage.faults import DamagedFileError
from ..games.declared import DeclaredGame
from ..hashing import hash_columns
from ..summary import Partial
from ..unit_files import UnitFiles
from ..unit_rows import NO_ROW, Flags, Indices, Row, UnitRows, numbers, places_among
from .content import changed

DECODED_ONE_IN = 64
DECODED_TICKS = 32
"""How much of a sampled segment is decoded."""
_FROZEN_MOVES, _FROZEN_TICKS = 3, 21
"""One picture is frozen if it stays while its player moves so many times, or is animated for so many ticks."""
_BLANK_SPREAD = 8
"""A frame is blank if no colour channel varies by this much."""
_UNKNOWN = -1


def count_frames(unit: UnitRows, game: DeclaredGame, partial: Partial) -> None:
    segment, _ = unit.segment_ticks
    pictures = _listed_pictures(unit)
    stored = _any_tick(unit, pictures != _UNKNOWN)
    if not stored.any():
        return
    width, height = unit.files.dataset.manifest.resolution
    blanks = [pixel_checksum(np.full((height, width, 3), level, np.uint8)) for level in (0, 255)]
    blank = _any_tick(unit, np.isin(pictures, blanks))
    frozen = _frozen(unit, game, pictures)

    decoded = np.full(len(pictures), _UNKNOWN)
    for place, offset, pixels in _decode(unit.files, unit.segments, _sample(unit, game, stored)):
        decoded[np.searchsorted(segment, place) + offset] = pixel_checksum(pixels)
        blank[place] |= _is_blank(pixels)
    frozen |= _frozen(unit, game, decoded)
    unit.broken["stored frames that are not those which `views` lists"] += int(
        np.count_nonzero((decoded != _UNKNOWN) & (decoded != pictures))
    )

    partial.tallies["frames"].update(
        {
            ("stored",): int(np.count_nonzero(pictures != _UNKNOWN)),
            ("decoded",): int(np.count_nonzero(decoded != _UNKNOWN)),
        }
    )
    for name, flags in (("filmed", stored), ("frozen", frozen), ("blank", blank)):
        partial.tallies[name].update((unit.segments[place]["scenario"],) for place in np.flatnonzero(flags))


def _open_frames(files: UnitFiles) -> FrameFile:
    """The unit's frame file, unchecked. Raises `ValueError` or `DamagedFileError`."""
    key, store = file_key(FRAMES, files.unit.name), files.dataset.store
    if key not in files.unit.sizes:
        raise DamagedFileError(store.uri, key, "is missing")
    return FrameFile(lambda start, stop: store.read_range(key, start, stop - start), files.unit.sizes[key])


def _listed_pictures(unit: UnitRows) -> Indices:
    """For each tick of each segment, the hash that `views` gives for its frame."""
    segment, _ = unit.segment_ticks
    pictures = np.full(len(segment), _UNKNOWN)
    views = unit.read("views")
    if views.num_rows and len(segment):
        ids, ticks, checksums = (numbers(views, name) for name in ("segment_id", "tick", "checksum"))
        places = places_among(ids, {row["segment_id"]: place for place, row in enumerate(unit.segments)})
        offsets = ticks - unit.of_segments("start_tick")[places]
        fits = (places != NO_ROW) & (offsets >= 0) & (offsets < unit.of_segments("ticks")[places])
        pictures[np.searchsorted(segment, places[fits]) + offsets[fits]] = checksums[fits]
    return pictures


def _sample(unit: UnitRows, game: DeclaredGame, stored: Flags) -> Indices:
    """A seeded few segments, and at least one in which the player moves; or all, if the file was changed."""
    if file_key(FRAMES, unit.files.unit.name) in unit.files.damage:
        return np.flatnonzero(stored)
    ranks = hash_columns(unit.of_segments("segment_id")) % np.uint64(DECODED_ONE_IN)
    chosen = stored & (ranks == 0)
    segment, _ = unit.segment_ticks
    moves = np.bincount(segment, changed(unit, unit.viewers, game.motion)) > 2 * _FROZEN_MOVES
    if not (chosen & moves).any():
        chosen[np.lexsort((ranks, ~moves, ~stored))[0]] = True
    return np.flatnonzero(chosen)


def _decode(files: UnitFiles, segments: list[Row], chosen: Indices) -> Iterator[tuple[int, int, Pixels]]:
    """Each frame that can be decoded, with its segment's place and its own place in that segment."""
    with _noting_damage(files):
        frames = _open_frames(files)
        for place in chosen.tolist():
            segment = segments[place]
            ticks = segment["start_tick"] + np.arange(min(segment["ticks"], DECODED_TICKS))
            found = frames.find(segment["episode_id"], segment["player"], ticks)
            with _noting_damage(files):
                for offset, frame in zip(np.flatnonzero(found >= 0), frames.decode(found[found >= 0]), strict=True):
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


def _frozen(unit: UnitRows, game: DeclaredGame, pictures: Indices) -> Flags:
    segment, _ = unit.segment_ticks
    same = (pictures == np.roll(pictures, 1)) & (pictures != _UNKNOWN) & (np.diff(segment, prepend=-1) == 0)
    stretch = np.cumsum(~same)
    moves, animated = (
        np.bincount(stretch, same & changed(unit, unit.viewers, columns)) for columns in (game.motion, game.animation)
    )
    return _any_tick(unit, ((moves >= _FROZEN_MOVES) | (animated >= _FROZEN_TICKS))[stretch])


def _any_tick(unit: UnitRows, flags: Flags) -> Flags:
    return np.bincount(unit.segment_ticks[0][flags], minlength=len(unit.segments)) > 0


def _is_blank(pixels: Pixels) -> bool:
    # A coarse look clears nearly every frame.
    return all(np.ptp(pixels[::step, ::step], axis=(0, 1)).max() < _BLANK_SPREAD for step in (40, 1))

"""Reads a folder of predictions: a video or some states for each case, named for it."""

import itertools
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from ...datasets.reading.framing import FITS, Framing
from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.declaration import check_rows
from ...engine_bridge.iso.geometry import VIEW_HEIGHT, VIEW_WIDTH
from ...engine_bridge.iso.picture.camera import resized
from ...engine_bridge.iso.state import EFFECTS, ENTITIES
from ...engine_bridge.protocol import Pixels, Size
from ...engine_bridge.records import EpisodeRecord, Rows, TableSpec, Vocabulary
from .suite import Case, Suite

SUFFIXES = (".npy", ".mp4", ".npz")
_OVERSHOOT = 0.25
"""How far beyond black and white a network's floats may stray, as a share of their range."""
_DARKEST = 16
"""Floats that go up to 255 have some value above this, and standardised ones have none."""
_MOST_STATE_BYTES = 1 << 24


class Prediction(NamedTuple):
    video: Pixels
    """At the suite's size. If it was cropped, it is the middle of that."""
    states: EpisodeRecord | None = None
    """If it was given as states, which the video then shows."""


class Predictions:
    def __init__(self, folder: Path, suite: Suite) -> None:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Give the folder that holds one prediction for each case.")
        self.folder, self._files = folder, defaultdict[str, list[Path]](list)
        for path in sorted(folder.iterdir()):
            if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
                self._files[path.stem].append(path)
        names = {case.name for case in suite}
        self.strays = [paths[0].name for name, paths in self._files.items() if name not in names]
        if len(self.strays) == len(self._files):
            raise InputError(
                f"{folder} holds no prediction for this suite. Name each file for its case, as in {suite[0].name}.npy "
                "or .mp4 for a video, and .npz for states."
            )

    def read(self, case: Case) -> Prediction:
        """Raises an `InputError` that says what is wrong with it."""
        paths = self._files.get(case.name, [])
        if len(paths) != 1:
            both = " and ".join(path.name for path in paths)
            raise InputError(f"There are {both}; keep one." if paths else "Its prediction is missing.")
        try:
            return _read(paths[0], case)
        except InputError as error:
            raise InputError(f"{paths[0].name}: {error}") from None
        except (OSError, ValueError, EOFError, av.FFmpegError, zipfile.BadZipFile, zlib.error):
            raise InputError(f"{paths[0].name} is unreadable, cut short, or not what its name says.") from None


def _read(path: Path, case: Case) -> Prediction:
    if path.suffix.lower() == ".npy":
        array = np.lib.format.open_memmap(path, "r")
        if array.ndim != 4 or array.shape[3] != 3 or not array.size:
            raise InputError(f"Its shape is {list(array.shape)}; save [{case.horizon}, height, width, 3].")
        return Prediction(_video(_as_bytes(array[: case.horizon + 1]), case))
    if path.suffix.lower() == ".mp4":
        with path.open("rb") as file, av.open(file, "r", format="mp4") as container:
            frames = container.decode(video=0) if container.streams.video else ()
            return Prediction(_video((np.asarray(one.to_ndarray(format="rgb24"), np.uint8) for one in frames), case))
    with path.open("rb") as file, zipfile.ZipFile(path) as archive, np.lib.npyio.NpzFile(file) as arrays:
        if sum(member.file_size for member in archive.infolist()) > _MOST_STATE_BYTES:
            raise InputError("It is too large to be states. Save a video as .npy or .mp4.")
        states = states_of(arrays, case)
    return Prediction(case.film(states, case.futures.ticks), states)


def _video(given: Iterable[Pixels], case: Case) -> Pixels:
    frames: list[Pixels] = []
    for frame in itertools.islice(given, case.horizon + 1):
        if not frames:
            fit = _fit_of(frame, case)
        frames.append(_unfitted(frame, fit, case.suite.size))
    if len(frames) != case.horizon:
        count = len(frames) if len(frames) < case.horizon else f"over {case.horizon}"
        raise InputError(f"It has {count} frames; give the {case.horizon} after the context, one for each tick.")
    return np.stack(frames)


def _fit_of(first: Pixels, case: Case) -> str:
    """How the view was put in another aspect ratio: in the way that best goes on from the context."""
    if first.shape[1] * VIEW_HEIGHT == first.shape[0] * VIEW_WIDTH:
        return "stretch"
    record, tick, _ = case.futures.start
    (last,) = case.film(record, range(tick, tick + 1))

    def likeness(fit: str) -> float:
        part = _unfitted(first, fit, case.suite.size)
        return float(cv2.matchTemplate(part, middle(last, part), cv2.TM_CCOEFF_NORMED).item())

    return max(FITS, key=likeness)


def _unfitted(frame: Pixels, fit: str, size: Size) -> Pixels:
    """What the frame shows of a view of this size, without bars."""
    framing = Framing.of((VIEW_WIDTH, VIEW_HEIGHT), (frame.shape[1], frame.shape[0]), fit)
    inside = np.minimum(framing.size, framing.drawn)
    width, height = np.rint(inside / framing.drawn * size).clip(1).astype(int).tolist()
    return resized(Framing(tuple(inside), framing.size).fitted(frame), (width, height))


def middle(frame: Pixels, like: Pixels) -> Pixels:
    """Cut or padded to the other's size."""
    return Framing((like.shape[1], like.shape[0]), (frame.shape[1], frame.shape[0])).fitted(frame)


def _as_bytes(video: NDArray[Any]) -> Iterator[Pixels]:
    advice = "save numbers from 0 to 255, or floats from 0 to 1."
    if video.dtype.kind not in "uif":
        raise InputError(f"It holds {video.dtype}; {advice}")
    low, high, is_float = float(video.min()), float(video.max()), video.dtype.kind == "f"
    white = 1 if is_float and high <= _DARKEST else 255
    slack = _OVERSHOOT * white * is_float
    if not -slack <= low <= high <= white + slack:
        raise InputError(f"It holds {video.dtype} from {low:g} to {high:g}; {advice}")
    for frame in video:
        values = np.rint(frame.astype(np.float32) * (255 / white)).clip(0, 255) if is_float else frame
        yield np.ascontiguousarray(values, np.uint8)


def states_of(tables: Mapping[str, Any], case: Case) -> EpisodeRecord:
    """The rows of `entities` and `effects` after the context, as a record on the case's map."""
    truth, ticks = case.futures.start.record, case.futures.ticks
    rows = {
        table.name: _rows(tables.get(table.name), table, ticks, case.suite.vocabulary) for table in (ENTITIES, EFFECTS)
    }
    if lacking := sorted(set(ticks).difference(rows["entities"]["tick"].tolist())):
        raise InputError(f"Its `entities` has no row of tick {lacking[0]}; give ticks {ticks[0]} to {ticks[-1]}.")
    return replace(truth, tables={"world": truth.tables["world"], **rows})


def _rows(given: Any, table: TableSpec, ticks: range, vocabulary: Vocabulary) -> Rows:
    if not isinstance(given, np.ndarray) or given.ndim != 1 or not given.dtype.names:
        raise InputError(f"It needs `{table.name}`, as `case.true_states` has it. Save a video as .npy or .mp4.")
    if lacking := [column.name for column in table.fields if column.name not in given.dtype.names]:
        raise InputError(f"Its `{table.name}` lacks the columns {', '.join(lacking)}.")
    rows = table.empty(len(given))
    for column in table.fields:
        values, limits = given[column.name], np.iinfo(column.dtype)
        values = np.rint(values) if values.dtype.kind == "f" else values
        if values.dtype.kind not in "biuf" or not ((values >= limits.min) & (values <= limits.max)).all():
            raise InputError(f"Its `{table.name}.{column.name}` must hold numbers from {limits.min} to {limits.max}.")
        rows[column.name] = values
    check_rows(rows, table, vocabulary)
    rows = rows[np.isin(rows["tick"], ticks)]
    if len(np.unique(rows[["tick", table.fields[1].name]])) < len(rows):
        raise InputError(f"Its `{table.name}` has two rows with one `tick` and `{table.fields[1].name}`.")
    return rows[np.argsort(rows["tick"], kind="stable")]

"""What the formats share: the part that a worker writes, and the columns that are made of all parts at the end."""

import io
import json
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.protocol import Pixels
from ...engine_bridge.tokens.layout import Arrays
from ..frames.video import encode_h264
from ..storage.store import Store
from .items import ACTED, ARRAYS, Clips, Item

PARTS = "_meta/parts"
# Without `cpu-independent`, the same frames give other bytes from run to run on a CPU with AVX-512.
_X264 = {"crf": "18", "preset": "veryfast", "g": "32", "threads": "1", "x264-params": "cpu-independent=1"}


class Part(NamedTuple):
    """Some clips of one shard, split and length. `root` stands for the export's folder."""

    clips: Clips
    root: Path
    split: str
    stem: str
    first: int
    """In a format that numbers a split's clips, the number of its first."""

    def path(self, key: str) -> Path:
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def file(self, name: str) -> Path:
        return self.path(f"{self.split}/{name}")

    def note(self, facts: Iterable[Mapping[str, Any]]) -> None:
        """Keep a line for each clip, for `notes_of`."""
        with self.path(f"{PARTS}/{self.split}/{self.first:012}-{self.stem}.jsonl").open("w", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(each)}\n" for each in facts)


def notes_of(store: Store, split: str) -> Iterator[list[dict[str, Any]]]:
    """Each part's lines, in the order of the clips' numbers."""
    for data in store.each(store.read, sorted(store.list(f"{PARTS}/{split}"))):
        yield [json.loads(line) for line in data.splitlines()]


def video_of(frames: Iterable[Pixels], path: Path, clips: Clips) -> None:
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        encode_h264(container, frames, clips.rate, _X264, clips.options.lossless)


def add_member(archive: tarfile.TarFile, name: str, data: bytes) -> None:
    member = tarfile.TarInfo(name)  # With no time and no owner, the same clips give the same bytes.
    member.size = len(data)
    archive.addfile(member, io.BytesIO(data))


def write_episode(item: Item, part: Part, number: int, video: str) -> dict[str, Any]:
    """One clip as a numbered episode. Returns its facts, with what its format's tables need to know of its files."""
    sums = np.zeros((2, 3))
    extremes = np.array([[255] * 3, [0] * 3])

    def measured(frames: Iterable[Pixels]) -> Iterator[Pixels]:
        for pixels in frames:
            some = pixels[::8, ::8].reshape(-1, 3).astype(np.float64)
            sums[:] += some.mean(0), (some**2).mean(0)
            extremes[:] = np.minimum(extremes[0], some.min(0)), np.maximum(extremes[1], some.max(0))
            yield pixels

    video_of(measured(item.frames()), part.file(video), part.clips)
    if part.clips.has_arrays:
        part.path(_arrays_key(part.split, number)).write_bytes(item.arrays())
    rows = {name: table.shape[1] for name, table in item.state().items()}
    return item.json_facts() | {"number": number, "colours": [*sums.tolist(), *extremes.tolist()], "rows": rows}


def episodes_of(store: Store, split: str, clips: Clips) -> Iterator[list[tuple[dict[str, Any], Arrays]]]:
    """For each part, its episodes' facts and their columns, which have a row for each frame."""
    most_rows: dict[str, int] = {}
    for notes in notes_of(store, split) if clips.options.extras.state else ():
        for name in notes[0]["rows"]:
            most_rows[name] = max(most_rows.get(name, 1), *(facts["rows"][name] for facts in notes))

    def episode(facts: dict[str, Any]) -> tuple[dict[str, Any], Arrays]:
        columns = _columns(facts, clips)
        if most_rows:
            arrays = np.load(io.BytesIO(store.read(_arrays_key(split, facts["number"]))))
            for name, rows in most_rows.items():
                columns[name] = np.pad(arrays[name], [(0, 0), (0, rows - facts["rows"][name]), (0, 0)])
        return facts, columns

    return (list(store.each(episode, notes)) for notes in notes_of(store, split))


def action_names(clips: Clips) -> list[str]:
    """Along `action`: the player's controls at each tick from one frame up to the next."""
    skip = clips.options.skip
    return [f"{name}+{tick}" if tick else name for tick in range(skip) for name in clips.annotator.controls]


def _columns(facts: Mapping[str, Any], clips: Clips) -> Arrays:
    frames = len(facts["ticks"])
    taken: NDArray[np.float32] = np.array([facts["actions"][name] for name in clips.annotator.controls], np.float32).T
    action = np.pad(taken, [(0, frames * clips.options.skip - len(taken)), (0, 0)]).reshape(frames, -1)
    columns: Arrays = {"action": action, "tick": np.array(facts["ticks"], np.int64)}
    columns |= {name: np.full(frames, int(facts[name])) for name in ("segment_id", "player")}
    if clips.marks_acted:
        columns[ACTED] = np.zeros((frames, clips.options.skip), np.bool_)
        columns[ACTED].flat[: len(taken)] = facts["actions"][ACTED]
    if clips.marks_moments:
        columns["moment"] = np.array(facts["moment"], np.bool_)
    return columns | {name: np.array(facts[name], kind) for name, (kind, _) in clips.annotator.series_layout().items()}


def _arrays_key(split: str, number: int) -> str:
    return f"arrays/{split}/ep_{number}.{ARRAYS}"

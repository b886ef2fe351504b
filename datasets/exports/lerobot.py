"""LeRobot's dataset, version 3. Each split is one, and each clip is an episode with a video of its own."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ...engine_bridge.tokens.layout import Arrays
from ..storage.store import Store
from .items import Clips, Item
from .parts import Part, action_names, episodes_of, write_episode

FILES = (
    r"(data|meta/episodes|videos/observation\.images\.view)/chunk-\d+/file-\d+\.(parquet|mp4)"
    r"|meta/(info\.json|stats\.json|tasks\.parquet)"
)
_CAMERA = "observation.images.view"
_CHUNK_FILES = 1000
_PLACE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA, _VIDEO, _EPISODES = (
    f"data/{_PLACE}.parquet",
    f"videos/{{video_key}}/{_PLACE}.mp4",
    f"meta/episodes/{_PLACE}.parquet",
)
_NAMES = {"rewards": "next.reward", "terminated": "next.done", "truncated": "next.truncated"}
_LABELS = ("episode_id", "segment_id", "group_id", "scenario", "stratum", "player")
# LeRobot finds a task's text in the index of a pandas table.
_TASK = {"name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": None}
_TASK_INDEX = {"pandas": json.dumps({"index_columns": ["task"], "columns": [_TASK], "column_indexes": []})}


def write(items: Iterable[Item], part: Part) -> None:
    part.note(
        write_episode(item, part, number, _VIDEO.format(video_key=_CAMERA, **_place(number)))
        for number, item in enumerate(items, part.first)
    )


def finish(store: Store, split: str, clips: Clips) -> None:
    """A part becomes one file of frames and one of episodes, so only one is in memory at a time."""
    statistics = _Statistics()
    tasks: dict[str, int] = {}
    frames = count = 0
    for number, episodes in enumerate(episodes_of(store, split, clips)):
        rows, pieces = [], []
        for facts, columns in episodes:
            task, steps = facts.get("caption", facts["scenario"]), np.arange(len(facts["ticks"]))
            pieces.append(
                {_NAMES.get(name, name): values for name, values in columns.items()}
                | {
                    "timestamp": (steps / float(clips.rate)).astype(np.float32),
                    "frame_index": steps,
                    "episode_index": np.full_like(steps, facts["number"]),
                    "index": frames + steps,
                    "task_index": np.full_like(steps, tasks.setdefault(task, len(tasks))),
                }
            )
            rows.append(_episode_row(facts, task, frames, number, float(clips.rate)))
            statistics.add(_CAMERA, len(steps), *np.divide(facts["colours"], [[255], [255**2], [255], [255]]))
            frames, count = frames + len(steps), count + 1
        data = {name: np.concatenate([each[name] for each in pieces]) for name in pieces[0]}
        statistics.add_columns(data)
        _write(
            store,
            f"{split}/{_DATA.format(**_place(number))}",
            pa.table({name: _nested(each) for name, each in data.items()}),
        )
        _write(store, f"{split}/{_EPISODES.format(**_place(number))}", pa.Table.from_pylist(rows))
    _write(
        store,
        f"{split}/meta/tasks.parquet",
        pa.table({"task_index": [*tasks.values()], "task": [*tasks]}, metadata=_TASK_INDEX),
    )
    store.write(f"{split}/meta/stats.json", json.dumps(statistics.result()).encode())
    totals = {
        "total_episodes": count,
        "total_frames": frames,
        "total_tasks": len(tasks),
        "splits": {split: f"0:{count}"},
    }
    store.write(f"{split}/meta/info.json", json.dumps(_info(clips, data) | totals, indent=1).encode())


def _episode_row(facts: dict[str, Any], task: str, first_frame: int, file: int, rate: float) -> dict[str, Any]:
    length, video = len(facts["ticks"]), _place(facts["number"])
    return {
        "episode_index": facts["number"],
        "tasks": [task],
        "length": length,
        "dataset_from_index": first_frame,
        "dataset_to_index": first_frame + length,
        **{f"{table}/{name}": value for table in ("data", "meta/episodes") for name, value in _place(file).items()},
        **{f"videos/{_CAMERA}/{name}": value for name, value in video.items()},
        f"videos/{_CAMERA}/from_timestamp": 0.0,
        f"videos/{_CAMERA}/to_timestamp": length / rate,
        **{name: facts[name] for name in _LABELS},
        **({"phrases": json.dumps(facts["phrases"])} if "phrases" in facts else {}),
    }


def _info(clips: Clips, data: Arrays) -> dict[str, Any]:
    (width, height), fps = clips.size, int(clips.rate) if clips.rate.denominator == 1 else float(clips.rate)
    names = {"action": action_names(clips), "keys": clips.annotator.key_names, "cameras": ["x", "y"]}
    features: dict[str, Any] = {
        name: {"dtype": values.dtype.name, "shape": values.shape[1:] or [1], "names": names.get(name)}
        for name, values in data.items()
    }
    video = {"height": height, "width": width, "channels": 3, "fps": fps, "codec": "h264"}
    video["pix_fmt"] = "gbrp" if clips.options.lossless else "yuv420p"
    features[_CAMERA] = {
        "dtype": "video",
        "shape": [height, width, 3],
        "names": ["height", "width", "channels"],
        "info": {f"video.{name}": value for name, value in video.items()} | {"has_audio": False},
    }
    layout = {"chunks_size": _CHUNK_FILES, "data_path": _DATA, "video_path": _VIDEO}
    return {"codebase_version": "v3.0", "robot_type": clips.spec.name, "fps": fps, **layout, "features": features}


class _Statistics:
    """What LeRobot normalizes by."""

    def __init__(self) -> None:
        self._totals: defaultdict[str, list[Any]] = defaultdict(lambda: [0, 0.0, 0.0, np.inf, -np.inf])

    def add(self, name: str, count: int, total: Any, squares: Any, least: Any, most: Any) -> None:
        old = self._totals[name]
        old[:] = old[0] + count, old[1] + total, old[2] + squares, np.minimum(old[3], least), np.maximum(old[4], most)

    def add_columns(self, data: Arrays) -> None:
        for name, column in data.items():
            values = (column if column.ndim > 1 else column[:, None]).astype(np.float64)
            self.add(name, len(values), values.sum(0), (values**2).sum(0), values.min(0), values.max(0))

    def result(self) -> dict[str, dict[str, Any]]:
        found = {}
        for name, (count, total, squares, least, most) in self._totals.items():
            mean, shape = total / count, (3, 1, 1) if name == _CAMERA else total.shape
            values = {"min": least, "max": most, "mean": mean, "std": np.sqrt(np.maximum(squares / count - mean**2, 0))}
            found[name] = {key: each.reshape(shape).tolist() for key, each in values.items()} | {"count": [count]}
        return found


def _place(number: int) -> dict[str, int]:
    return dict(zip(("chunk_index", "file_index"), divmod(number, _CHUNK_FILES), strict=True))


def _nested(values: NDArray[Any]) -> pa.Array:
    """LeRobot keeps a vector of one as a plain number."""
    array = pa.array(values.ravel())
    for size in () if values.shape[1:] == (1,) else values.shape[:0:-1]:
        array = pa.ListArray.from_arrays(np.arange(0, len(array) + 1, size, dtype=np.int32), array)
    return array


def _write(store: Store, key: str, table: pa.Table) -> None:
    pq.write_table(table, sink := pa.BufferOutputStream(), compression="zstd")
    store.write(key, sink.getvalue().to_pybytes())

"""An MP4 for each clip, beside a JSON file with its actions, and the index by which Hugging Face finds them."""

import json
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from ...engine_bridge.protocol import EngineSpec
from ..frames.video import encode_h264
from ..storage.files.store import Store
from .items import Item

INDEX, INDEX_PART = "metadata.jsonl", "clips.jsonl"
# Without `cpu-independent`, the same frames give other bytes from run to run on a CPU with AVX-512.
_X264 = {"crf": "18", "preset": "veryfast", "g": "32", "threads": "1", "x264-params": "cpu-independent=1"}


def write_videos(items: Iterable[Item], folder: Path, stem: str, spec: EngineSpec) -> None:
    (folder / stem).mkdir()
    with (folder / stem / INDEX_PART).open("w", encoding="utf-8") as lines:
        for item in items:
            video, sidecar = (folder / stem / f"{item.key}{suffix}" for suffix in (".mp4", ".json"))
            _encode(item, video, Fraction(spec.tick_rate, item.options.skip))
            facts = item.json_facts()
            sidecar.write_text(json.dumps(facts), encoding="utf-8")
            print(json.dumps({"file_name": f"{stem}/{video.name}", **facts}), file=lines)


def write_index(store: Store, split: str) -> None:
    """One for the whole split: Hugging Face reads several in an order that differs from process to process."""
    parts = [key for key in store.list(split) if key.endswith(f"/{INDEX_PART}")]
    with store.scratch_folder() as folder:
        with (folder / INDEX).open("wb") as index:
            index.writelines(store.each(store.read, parts))
        store.upload(f"{split}/{INDEX}", folder / INDEX)


def _encode(item: Item, path: Path, rate: Fraction) -> None:
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        encode_h264(container, item.frames(), rate, _X264, item.options.lossless)

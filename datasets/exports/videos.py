"""An MP4 for each clip, beside a JSON file with its actions."""

import json
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av

from ...engine_bridge.protocol import EngineSpec
from ..frames.video import encode_h264
from .items import Item

_X264 = {"crf": "18", "preset": "veryfast", "g": "32", "threads": "1"}


def write_videos(items: Iterable[Item], folder: Path, stem: str, spec: EngineSpec) -> Iterator[Path]:
    (folder / stem).mkdir()
    for item in items:
        video, facts = (folder / stem / f"{item.key}{suffix}" for suffix in (".mp4", ".json"))
        _encode(item, video, Fraction(spec.tick_rate, item.options.skip))
        facts.write_text(json.dumps(item.facts()), encoding="utf-8")
        yield from (video, facts)


def _encode(item: Item, path: Path, rate: Fraction) -> None:
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        encode_h264(container, item.frames(), rate, _X264, item.options.lossless)

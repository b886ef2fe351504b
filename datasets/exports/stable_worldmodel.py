"""The video folder of stable-worldmodel: an MP4 for each clip, and each column as one array over them all."""

import io
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..storage.store import Store
from .items import Clips, Item
from .parts import Part, episodes_of, write_episode

FILES = (
    r"pixels/ep_\d+\.mp4|(ep_len|ep_offset|action|acted|tick|segment_id|player|scenario|moment|cameras|keys|reward"
    r"|terminated|truncated|caption|state_\w+)\.npz"
)
_NAMES = {"rewards": "reward"}


def write(items: Iterable[Item], part: Part) -> None:
    part.note(write_episode(item, part, at, f"pixels/ep_{at}.mp4") for at, item in enumerate(items, part.first))


def finish(store: Store, split: str, clips: Clips) -> None:
    """Its reader holds every column in memory, so this may too."""
    pieces: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
    for episodes in episodes_of(store, split, clips):
        for facts, columns in episodes:
            frames = len(facts["ticks"])
            texts = {name: np.full(frames, facts[name].encode()) for name in ("scenario", "caption") if name in facts}
            for name, values in (columns | texts).items():
                pieces[_NAMES.get(name, name)].append(values)
    lengths = np.array([len(each) for each in pieces["tick"]], np.int32)
    # `ep_len` comes last, since a reader takes it for the sign of a dataset.
    pieces.update(ep_offset=[np.cumsum(lengths, dtype=np.int64) - lengths], ep_len=[lengths])
    for name, parts in pieces.items():
        np.savez_compressed(file := io.BytesIO(), np.concatenate(parts))
        store.write(f"{split}/{name}.npz", file.getvalue())

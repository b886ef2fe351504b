"""The preview stage: a short clip of a dataset, with a scene from each of its first scenarios."""

from collections.abc import Iterator
from functools import partial

import cv2

from ...capture.pool import Pool
from ...datasets.reader import open_unlisted
from ...datasets.reading.dataset import Dataset
from ...datasets.reading.episode import Shard
from ...datasets.storage.faults import DamagedFileError
from ...datasets.storage.outputs import Outputs
from ...engine_bridge.protocol import Pixels
from ..previews.clips import encode_clip

STAGE, CLIP = "preview", "clip.mp4"
MAX_SCENES = 10
MAX_SCENE_TICKS = 48


def write_preview_clip(dataset: Dataset, pool: Pool | None = None) -> str | None:
    """Returns where the clip is, or None if the dataset has nothing to show. With a pool, a worker draws it."""
    shards = _first_shards(dataset)
    if not shards:
        return None
    if not _is_current(dataset, shards):
        film = partial(_film, open_unlisted(dataset.store))
        list((pool.map if pool else map)(film, [[shard.name for shard in shards]]))
    return dataset.store.location(f"{STAGE}/{CLIP}")


def _is_current(dataset: Dataset, shards: list[Shard]) -> bool:
    try:
        earlier = Outputs(dataset.store, STAGE).open(None)
        return earlier.details == _details(dataset, shards) and bool(earlier.read(CLIP))
    except DamagedFileError:
        return False


def _film(dataset: Dataset, names: list[str]) -> None:
    shards = [dataset.shard(name) for name in names]
    clip = encode_clip((frame for shard in shards for frame in _scene(shard)), dataset.spec.tick_rate)
    Outputs(dataset.store, STAGE).write(None, {CLIP: clip}, _details(dataset, shards))


def _details(dataset: Dataset, shards: list[Shard]) -> dict[str, object]:
    return {"shards": [shard.digest for shard in shards], "resolution": list(dataset.manifest.resolution)}


def _first_shards(dataset: Dataset) -> list[Shard]:
    """One for each scenario, in the recipe's order."""
    first: dict[str, Shard | None] = {entry.scenario: None for entry in dataset.manifest.entries}
    for shard in dataset.shards:
        if shard.summary.segments and (shard.summary.frames or dataset.spec.abilities.draw_from_state):
            first[shard.summary.scenario] = first.get(shard.summary.scenario) or shard
    return [shard for shard in first.values() if shard][:MAX_SCENES]


def _scene(shard: Shard) -> Iterator[Pixels]:
    segment = next(iter(shard.segments()))
    frames = segment.clip(length=min(segment.ticks, MAX_SCENE_TICKS), frames=True).frames
    assert frames is not None
    for frame in frames[0]:
        yield _captioned(frame.copy(), segment.scenario)


def _captioned(frame: Pixels, text: str) -> Pixels:
    scale = frame.shape[1] / 1000
    corner = round(16 * scale), frame.shape[0] - round(20 * scale)
    for shift, colour in ((1, (0, 0, 0)), (0, (255, 255, 255))):
        place = corner[0] + shift, corner[1] + shift
        cv2.putText(frame, text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)
    return frame

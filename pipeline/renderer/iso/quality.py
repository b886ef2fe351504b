"""The test clips, and what the codec, the renderer and the baselines make of them.

The scores are MSE, PSNR and SSIM against the truth, over whole frames and inside entities' boxes.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ....datasets.loaders import ClipDataset
from ....datasets.reader import Dataset
from ....datasets.reading.episode import Segment
from ....engine_bridge.errors import InputError
from ....engine_bridge.iso.prefix.fields import PAIR
from ....engine_bridge.iso.prefix.live import recorded_prefixes
from ....engine_bridge.protocol import Pixels, Size
from ....engine_bridge.records import EpisodeRecord
from ....engine_bridge.seeds import stable_id
from ....engine_bridge.tokens.layout import Arrays
from ...benchmark.pictures import psnr
from ...held_out import require_test_segments
from ..codec.network import to_bytes
from ..codec.stored import StoredCodec
from ..codec.training import some_batches
from .sprites.drawing import SpriteRenderer
from .streaming import Renderer, Stream

_SSIM_WINDOW, _SSIM_SIGMA = 11, 1.5
_C1, _C2 = 0.01**2, 0.03**2

MEAN_FRAMES = 256
VIEWS_AT_ONCE = 4


def similarity(drawn: Pixels, truth: Pixels) -> NDArray[Any]:
    """SSIM at each pixel of one frame, averaged over the colours."""

    def local(values: NDArray[Any]) -> NDArray[Any]:
        return cv2.GaussianBlur(values, (_SSIM_WINDOW, _SSIM_WINDOW), _SSIM_SIGMA)

    a, b = drawn.astype(np.float32) / 255, truth.astype(np.float32) / 255
    mean_a, mean_b = local(a), local(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    covariance, variances = local(a * b) - product, local(a * a + b * b) - squares
    by_colour = (2 * product + _C1) * (2 * covariance + _C2) / ((squares + _C1) * (variances + _C2))
    return cv2.transform(by_colour, np.full((1, 3), 1 / 3))


@dataclass
class _Sums:
    pixels: int = 0
    error: float = 0.0
    similarity: float = 0.0

    def add(self, errors: NDArray[Any], similarities: NDArray[Any]) -> None:
        self.pixels += similarities.size
        self.error += float(errors.sum()) / 3
        self.similarity += float(similarities.sum())

    def figures(self) -> dict[str, float | None]:
        if not self.pixels:
            return dict.fromkeys(("mse", "psnr", "ssim"))
        error = self.error / self.pixels
        return {"mse": error, "psnr": psnr(error), "ssim": self.similarity / self.pixels}


@dataclass
class Score:
    """PSNR is that of the error over all pixels together, so easy frames cannot hide hard ones."""

    whole: _Sums = field(default_factory=_Sums)
    boxes: _Sums = field(default_factory=_Sums)

    def add(self, drawn: Pixels, truth: Pixels, inside: NDArray[np.bool_]) -> None:
        """Clips [frames, height, width, 3], and which of their pixels are in a box."""
        with ThreadPoolExecutor(cv2.getNumThreads()) as threads:  # At 640×480, this takes longer than a GPU's drawing.
            for (errors, similarities), boxed in zip(threads.map(_compared, drawn, truth), inside, strict=True):
                self.whole.add(errors, similarities)
                self.boxes.add(errors[boxed], similarities[boxed])


def _compared(drawn: Pixels, truth: Pixels) -> tuple[NDArray[Any], NDArray[Any]]:
    return np.square((drawn.astype(np.float32) - truth) / 255), similarity(drawn, truth)


def by_measure(scores: dict[str, Score]) -> dict[str, Any]:
    """`psnr.streaming` and the like, and the same under `entity_boxes`."""

    def turned(figures: dict[str, dict[str, float | None]]) -> dict[str, Any]:
        return {measure: {name: each[measure] for name, each in figures.items()} for measure in ("psnr", "mse", "ssim")}

    whole = turned({name: score.whole.figures() for name, score in scores.items()})
    return whole | {"entity_boxes": turned({name: score.boxes.figures() for name, score in scores.items()})}


class HeldOutClip(NamedTuple):
    scenario: str
    record: EpisodeRecord
    player: int
    start: int
    frames: Pixels
    """[frames, height, width, 3]"""
    inside: NDArray[np.bool_]
    """[frames, height, width]: the pixels in an entity's box."""

    def prefixes(self) -> Arrays:
        return recorded_prefixes(self.record, [self.player], self.start, len(self.frames) // PAIR)


def held_out_clips(dataset: Dataset, count: int, length: int, size: Size) -> list[HeldOutClip]:
    """A fixed random choice of the test segments. A clip runs past a short segment, or starts before it."""
    if length % PAIR:
        raise InputError(f"Frames are drawn in pairs, so a clip cannot have {length}. Give an even --frames.")
    require_test_segments(dataset)
    fitting = (segment for segment in dataset.segments(split="test") if segment.episode.ticks + 1 >= length)
    chosen = heapq.nsmallest(count, fitting, key=lambda segment: stable_id("test clip", segment.segment_id))
    if len(chosen) < 2:
        raise InputError(
            f"Evaluating needs two test segments in episodes of {length} frames or more, and {dataset.store.uri} has "
            f"{len(chosen)}. Capture more, or lower --frames."
        )
    return [_clip(segment, length, size) for segment in chosen]


def _clip(segment: Segment, length: int, size: Size) -> HeldOutClip:
    episode = segment.episode
    start = min(segment.start_tick, (episode.ticks + 1 - length) // PAIR * PAIR)
    clip = episode.clip(start, length, segment.player, size=size, frames=True, boxes=True)
    assert clip.frames is not None and clip.boxes is not None
    inside = np.zeros(clip.frames.shape[1:4], np.bool_)
    for tick, left, top, right, bottom in clip.boxes[["tick", "x0", "y0", "x1", "y1"]].tolist():
        inside[tick - start, top:bottom, left:right] = True
    return HeldOutClip(segment.scenario, episode.record(), segment.player, start, clip.frames[0], inside)


def mean_frame(dataset: Dataset, size: Size) -> Pixels:
    """Of the train split, or of the test split if there is no other."""
    split = "train" if next(dataset.segments(split="train"), None) else "test"
    batches = some_batches(ClipDataset(dataset, 1, stride=PAIR, size=size, split=split), MEAN_FRAMES)
    frames = torch.cat([batch["frames"][:, 0, 0] for batch in batches]).numpy()
    mean: Pixels = frames.mean(0).round().astype(np.uint8)
    return mean


@torch.no_grad()
def through_codec(codec: StoredCodec, frames: Pixels) -> Pixels:
    pairs = torch.from_numpy(frames).view(-1, PAIR, *frames.shape[1:])
    decoded = [to_bytes(codec.network.decode(codec.encode(some))).cpu() for some in pairs.split(VIEWS_AT_ONCE)]  # type: ignore[no-untyped-call]
    return torch.cat(decoded).flatten(0, 1).numpy()


def score_baselines(clips: Sequence[HeldOutClip], decoded: Sequence[Pixels], mean: Pixels) -> dict[str, Score]:
    """`decoded` is empty if there is no codec."""
    scores: dict[str, Score] = defaultdict(Score)
    for clip, frames in zip(clips, decoded, strict=False):
        scores["codec"].add(frames, clip.frames, clip.inside)
    for clip in clips:
        scores["mean_frame"].add(np.broadcast_to(mean, clip.frames.shape), clip.frames, clip.inside)
    return scores


def score_renderer(
    renderer: Renderer, clips: Sequence[HeldOutClip], seeds: int, advance: Callable[[int], None]
) -> tuple[dict[str, Score], list[Pixels]]:
    """The scores, and the first seed's streamed clips."""
    scores = {name: Score() for name in ("streaming", "cold_start", "wrong_prefix")}
    shown: list[Pixels] = []
    for first in range(0, len(clips), VIEWS_AT_ONCE):
        group = clips[first : first + VIEWS_AT_ONCE]
        prefixes = joined([clip.prefixes() for clip in group])
        for seed in range(seeds):
            streamed, cold = (
                film(renderer.stream(len(group), stable_id(first, seed), graph=False), prefixes, is_cold)
                for is_cold in (False, True)
            )
            for view, clip in enumerate(group):
                other = clips[first + view - 1]
                scores["streaming"].add(streamed[view], clip.frames, clip.inside)
                scores["cold_start"].add(cold[view], clip.frames, clip.inside)
                scores["wrong_prefix"].add(streamed[view], other.frames, other.inside)
            shown += list(streamed) if seed == 0 else []
            advance(len(group))
    return scores, shown


def film(stream: Stream | SpriteRenderer, prefixes: Arrays, is_cold: bool = False) -> Pixels:
    """[views, frames, height, width, 3]. If `is_cold`, every pair is drawn with no history."""
    pairs = []
    for pair in range(prefixes["mask"].shape[1]):
        if is_cold:
            stream.reset()
        pairs.append(stream.draw(prefixes, pair))
    return np.concatenate(pairs, axis=1)


def joined(batches: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def true_frames(dataset: Dataset, size: Size, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Pixels:
    return np.stack([frame.pixels.copy() for frame in dataset.camera(size).film(record, player, ticks)])

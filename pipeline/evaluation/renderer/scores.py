"""MSE, PSNR and SSIM of frames against the truth, over whole frames and inside entities' boxes."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ....engine_bridge.protocol import Pixels

_SSIM_WINDOW, _SSIM_SIGMA = 11, 1.5
_C1, _C2 = 0.01**2, 0.03**2
_SMALLEST_ERROR = 1e-10


def mse(drawn: Pixels, truth: Pixels) -> float:
    """With colours from 0 to 1."""
    return float(np.square((drawn.astype(np.float32) - truth) / 255).mean())


def psnr(error: float) -> float:
    return -10 * math.log10(max(error, _SMALLEST_ERROR))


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

"""How near one picture is to another. `bench` and `eval` both measure with these."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.protocol import Pixels

_SMALLEST_ERROR = 1e-10


def mse(drawn: Pixels, truth: Pixels) -> float:
    """With colours from 0 to 1."""
    return float(cv2.norm(drawn.reshape(-1, 3), truth.reshape(-1, 3), cv2.NORM_L2SQR)) / (255**2 * truth.size)


def psnr(error: float) -> float:
    return -10 * math.log10(max(error, _SMALLEST_ERROR))


def lean(drawn: NDArray[Any], truth: NDArray[Any], foil: NDArray[Any]) -> float:
    """How much of the way from the foil to the truth was drawn. Only the pixels in which those two differ count."""
    wanted, made = truth.astype(np.float64) - foil, drawn.astype(np.float64) - foil
    return float((wanted * made).sum() / max(np.square(wanted).sum(), _SMALLEST_ERROR))

"""Turns columns of integers into a network's input."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .scene import Numbers

DISTANCES = (-32, -24, -16, -8, -4, -1, 0, 1, 4, 8, 16, 32, 64)
"""Knots for a gap in world units: exact where things touch, and coarser away from that."""


class Encoder:
    """Collects the features of some rows. It works feature by feature, so each is one contiguous write."""

    def __init__(self) -> None:
        self._parts: list[Numbers] = []

    def numbers(self, *columns: Numbers) -> None:
        """Flags, or values of about unit size."""
        self._parts += [column[None] for column in columns]

    def choice(self, count: int, *columns: Numbers) -> None:
        """One-hot. A code of `count` or more sets nothing."""
        codes = np.stack(columns).astype(np.int16)
        self._add(codes[:, None] == np.arange(count, dtype=np.int16)[:, None])

    def ramps(self, knots: tuple[float, ...], *columns: Numbers) -> None:
        """A feature for each two neighbouring knots, which rises by one from the first to the second."""
        edges = np.array(knots, np.float32)[:, None]
        ramps = np.stack(columns).astype(np.float32)[:, None] - (edges[1:] + edges[:-1]) / 2
        ramps /= edges[1:] - edges[:-1]
        self._add(ramps.clip(-0.5, 0.5, out=ramps))

    def finish(self) -> NDArray[np.float32]:
        """[rows, features]"""
        return np.concatenate(self._parts, dtype=np.float32, casting="unsafe").T

    def _add(self, features: NDArray[Any]) -> None:
        self._parts.append(features.reshape(features.shape[0] * features.shape[1], features.shape[2]))

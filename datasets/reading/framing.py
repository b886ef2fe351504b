"""Fits a view into a size of another aspect ratio."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.annotations import Box
from ...engine_bridge.errors import unknown_name
from ...engine_bridge.protocol import Frame, Size

FITS = ("stretch", "crop", "pad")


class Framing(NamedTuple):
    """The whole view is made at the size `drawn`, and centred in `size`."""

    size: Size
    drawn: Size

    @classmethod
    def of(cls, resolution: Size, size: Size, fit: str = "stretch") -> "Framing":
        if fit not in FITS:
            raise unknown_name("fit", fit, FITS)
        if fit == "stretch":
            return cls(size, size)
        scale = (max if fit == "crop" else min)(size[0] / resolution[0], size[1] / resolution[1])
        return cls(size, (max(round(resolution[0] * scale), 1), max(round(resolution[1] * scale), 1)))

    @property
    def corner(self) -> tuple[int, int]:
        """Where the result's top left lies in the view; negative if it is padded."""
        return int((self.drawn[0] - self.size[0]) / 2), int((self.drawn[1] - self.size[1]) / 2)

    @property
    def shown(self) -> Box:
        (left, top), (width, height) = self.corner, self.drawn
        right, bottom = min((left + self.size[0]) / width, 1), min((top + self.size[1]) / height, 1)
        return max(left / width, 0), max(top / height, 0), right, bottom

    def fitted(self, image: NDArray[Any], fill: int = 0) -> NDArray[Any]:
        (left, top), (width, height) = self.corner, self.size
        if width <= self.drawn[0] and height <= self.drawn[1]:
            return image[top : top + height, left : left + width]
        padded = np.full((height, width, *image.shape[2:]), fill, image.dtype)
        padded[-top : self.drawn[1] - top, -left : self.drawn[0] - left] = image
        return padded

    def fitted_frame(self, frame: Frame) -> Frame:
        (left, top), (x, y) = self.corner, frame.camera
        return Frame(self.fitted(frame.pixels), (x + left, y + top))

"""Between the colours of image files and those of sprites, which are premultiplied and may add light."""

import numpy as np
from numpy.typing import NDArray


def premultiplied(pixels: NDArray[np.uint8], glow: NDArray[np.uint8] | None = None) -> NDArray[np.uint8]:
    """From [..., 4] RGBA. The colour of `glow`, as far as it is opaque, is added."""
    wide = pixels.astype(np.uint16)
    wide[..., :3] = (wide[..., :3] * wide[..., 3:] + 127) // 255
    if glow is not None:
        wide[..., :3] = np.minimum(wide[..., :3] + premultiplied(glow)[..., :3], 255)
    return wide.astype(np.uint8)


def separated(pixels: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The RGBA and the opaque glow from which `premultiplied` gives exactly these pixels back."""
    alpha = pixels[..., 3:].astype(np.uint16)
    covering = np.minimum(pixels[..., :3], alpha)
    plain, glow = pixels.copy(), np.full_like(pixels, 255)
    plain[..., :3] = (covering * 255 + alpha // 2) // np.maximum(alpha, 1)
    glow[..., :3] = pixels[..., :3] - covering
    return plain, glow

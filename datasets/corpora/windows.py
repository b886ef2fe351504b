"""Where the windows of a stretch of ticks begin."""

import numpy as np
from numpy.typing import NDArray


def window_starts(length: int, span: int, stride: int) -> NDArray[np.int64]:
    """One every `stride`, and one more at the very end if they miss it: the last tick often holds the outcome."""
    if length < span:
        return np.zeros(0, np.int64)
    last = length - span
    return np.minimum(np.arange(0, last + stride, stride), last)

"""The lossless code for frames of at most 256 colours, in which little stays still from one frame to the next.

Each frame stands alone, as one zstd frame: its palette, a bit for each pixel that says whether a new run of one colour
begins there, and the runs' indices.
"""

import numpy as np
import zstandard
from numpy.typing import NDArray

from ...engine_bridge.compilation import kernel
from ...engine_bridge.frame_hints import Palette, PalettedFrame
from ...engine_bridge.numba_internals import trailing_zeros
from ...engine_bridge.protocol import Pixels, Size

_PALETTE_BYTES = 3 * 256
# So small a table of matches stays in the processor's cache, and costs under 3% more bytes.
_ZSTD = zstandard.ZstdCompressionParameters.from_level(1, hash_log=10)


class PalettedEncoder:
    def __init__(self, size: Size) -> None:
        count = size[0] * size[1]
        self._begins = np.ones(count, np.bool_)
        self._raw = np.zeros(_runs_at(count) + count, np.uint8)
        self._compressor = zstandard.ZstdCompressor(compression_params=_ZSTD)

    def encode(self, frame: PalettedFrame) -> tuple[bytes, int]:
        """The data, and its size before compression."""
        indices, raw = np.ascontiguousarray(frame.indices).reshape(-1), self._raw
        np.not_equal(indices[1:], indices[:-1], out=self._begins[1:])
        runs_at = _runs_at(len(indices))
        bits = np.packbits(self._begins, bitorder="little")
        raw[:_PALETTE_BYTES] = 0
        raw[: frame.colours.size] = frame.colours.reshape(-1)
        raw[_PALETTE_BYTES:][: len(bits)] = bits
        used = runs_at + _gather_runs(indices, raw[_PALETTE_BYTES:runs_at].view("<u8"), raw[runs_at:])
        # The bits and the indices have little in common, so each gets blocks of its own.
        stream = self._compressor.compressobj(used)
        head = stream.compress(raw[:runs_at].data) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        return head + stream.compress(raw[runs_at:used].data) + stream.flush(), used


def decode_paletted(data: bytes | memoryview, raw_bytes: int, size: Size) -> Pixels:
    """Bad data raises `ValueError`."""
    count = size[0] * size[1]
    indices, runs_at = np.empty(count, np.uint8), _runs_at(count)
    try:
        if not runs_at < raw_bytes <= runs_at + count or zstandard.frame_content_size(data) != raw_bytes:
            raise ValueError("its index does not describe frames of this size")
        raw = np.frombuffer(zstandard.decompress(data), np.uint8)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None
    begins = np.unpackbits(raw[_PALETTE_BYTES:runs_at], count=count, bitorder="little")
    if not begins[0] or np.count_nonzero(begins) != raw_bytes - runs_at:
        raise ValueError("a frame's runs do not fit it")
    _spread_runs(raw[runs_at:], begins, indices)
    return Palette(raw[:_PALETTE_BYTES].reshape(-1, 3), size).frame(indices.reshape(size[1], size[0])).pixels


def _runs_at(pixels: int) -> int:
    """The bits are padded to whole 64-bit words."""
    return _PALETTE_BYTES + 8 * -(-pixels // 64)


@kernel
def _gather_runs(indices: NDArray[np.uint8], begins: NDArray[np.uint64], runs: NDArray[np.uint8]) -> int:
    count, one = np.uint64(0), np.uint64(1)
    for word in range(len(begins)):
        bits = begins[word]
        while bits:
            runs[count] = indices[np.uint64(64 * word) + trailing_zeros(bits)]
            count += one
            bits &= bits - one
    return int(count)


@kernel
def _spread_runs(runs: NDArray[np.uint8], begins: NDArray[np.uint8], indices: NDArray[np.uint8]) -> None:
    count = np.uint64(0)
    for place in range(len(indices)):
        count += np.uint64(begins[place])
        indices[place] = runs[count - np.uint64(1)]

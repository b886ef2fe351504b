import io
import struct

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from isoloom.datasets.frames.frame_file import FrameFile, FrameFileWriter
from isoloom.datasets.frames.paletted import PalettedEncoder, decode_paletted
from isoloom.engine_bridge.frame_hints import Palette
from isoloom.engine_bridge.protocol import Frame


def picture(size, colours=256, seed=0):
    """Indices, and the colours that they stand for."""
    random = np.random.default_rng(seed)
    return random.integers(0, colours, size[::-1], np.uint8), random.integers(0, 256, (colours, 3), np.uint8)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.tuples(st.integers(1, 40), st.integers(1, 24)),
    st.lists(st.tuples(st.sampled_from([1, 2, 5, 256]), st.booleans()), min_size=1, max_size=6),
)
def test_frames_with_and_without_a_palette_share_a_file_and_decode_exactly(size, kinds):
    pictures = [picture(size, colours, seed) for seed, (colours, _) in enumerate(kinds)]
    frames = [
        Palette(colours, size).frame(indices) if paletted else Frame(colours[indices], (0, 0))
        for (indices, colours), (_, paletted) in zip(pictures, kinds, strict=True)
    ]
    writer = FrameFileWriter(file := io.BytesIO(), size)
    list(writer.add(1, 0, 0, frames))
    writer.finish()
    decoded = FrameFile.from_bytes(file.getvalue()).decode(range(len(frames)))
    for (indices, colours), found in zip(pictures, decoded, strict=True):
        assert np.array_equal(found.pixels, colours[indices])


def test_the_data_is_laid_out_as_documented():
    indices, colours = picture((10, 7), colours=3)
    data, _ = PalettedEncoder((10, 7)).encode(Palette(colours, (10, 7)).frame(indices))
    raw = np.frombuffer(zstandard.decompress(data), np.uint8)
    run_of_pixel = np.unpackbits(raw[768:784], bitorder="little")[:70].cumsum() - 1
    assert np.array_equal(raw[:768].reshape(256, 3)[raw[784:][run_of_pixel]].reshape(7, 10, 3), colours[indices])


def test_format_1_marks_a_paletted_frame_by_its_having_no_lengths():
    indices, colours = picture((10, 7))
    data, raw_bytes = PalettedEncoder((10, 7)).encode(Palette(colours, (10, 7)).frame(indices))
    index = zstandard.compress(struct.pack("<qiii", 1, 0, 0, 1) + struct.pack("<iiIII", 0, 0, 0, raw_bytes, len(data)))
    file = FrameFile.from_bytes(data + index + struct.pack("<5I", 10, 7, 1, 1, len(index)) + b"ISOLOOM-FRAMES-1")
    assert np.array_equal(next(file.decode([0])).pixels, colours[indices])


def test_damage_is_refused_and_never_read_out_of_bounds():
    indices, colours = picture((16, 8), colours=3)
    data, raw_bytes = PalettedEncoder((16, 8)).encode(Palette(colours, (16, 8)).frame(indices))
    raw = zstandard.decompress(data)
    more_runs = zstandard.compress(raw[:768] + b"\xff" * 16 + raw[784:])
    for bad, size in ((data[:-3], raw_bytes), (b"", raw_bytes), (data, raw_bytes + 1), (more_runs, raw_bytes)):
        with pytest.raises(ValueError):
            decode_paletted(bad, size, (16, 8))

import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoloom.datasets.frames.codec import KEY_FRAME_INTERVAL, Encoder
from isoloom.datasets.frames.frame_file import FrameFile, FrameFileWriter
from isoloom.datasets.frames.runs import apply_bytes, apply_pixels, no_colours
from isoloom.engine_bridge.errors import InputError, IsoloomError
from isoloom.engine_bridge.frame_hints import TrackedFrame
from isoloom.engine_bridge.protocol import Frame

WORLD = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)


def view(camera, size, specks=0, seed=0):
    """What a camera sees of an endless world of noise, with some bytes changed."""
    rows, columns = ((start + np.arange(count)) % 256 for start, count in zip(camera[::-1], size[::-1], strict=True))
    pixels = WORLD[np.ix_(rows, columns)]
    pixels.reshape(-1)[np.random.default_rng(seed).integers(0, pixels.size, specks)] += 1
    return Frame(pixels, camera)


def tracked(frame):
    """The same frame, of the kind that gets the pixels' code."""
    frame = TrackedFrame(*frame)
    frame.place = object(), 0
    return frame


either_code = pytest.mark.parametrize("kind", [Frame._make, tracked], ids=["bytes", "pixels"])


def file_of(clips, size):
    file = io.BytesIO()
    writer = FrameFileWriter(file, size)
    for episode_id, frames in enumerate(clips):
        list(writer.add(episode_id, 0, 100, frames))
    writer.finish()
    return file.getvalue()


moves = st.one_of(st.integers(-3, 3), st.integers(-40, 40), st.sampled_from([-100_000, 100_000]))


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.tuples(st.integers(1, 40), st.integers(1, 24)),
    st.lists(st.tuples(moves, moves, st.integers(0, 300)), min_size=1, max_size=40),
    st.sampled_from([0xFF, 0x83, 0x01]),
    st.sampled_from([[Frame._make], [tracked], [tracked, tracked, Frame._make]]),
)
def test_any_size_camera_path_and_change_decodes_exactly(size, steps, colour_bits, kinds):
    cameras = np.cumsum([step[:2] for step in steps], axis=0).tolist()
    frames = [
        view(tuple(camera), size, step[2], seed) for seed, (camera, step) in enumerate(zip(cameras, steps, strict=True))
    ]
    frames = [kinds[number % len(kinds)]((pixels & colour_bits, at)) for number, (pixels, at) in enumerate(frames)]
    decoded = FrameFile.from_bytes(file_of([frames], size)).decode(range(len(frames)))
    for frame, found in zip(frames, decoded, strict=True):
        assert np.array_equal(found.pixels, frame.pixels)
        assert found.camera == frame.camera


@pytest.mark.parametrize("gap", [8, 9, 12, 15, 16, 17, 33])
def test_the_most_runs_that_a_frame_can_have_fit(gap):
    first = view((0, 0), (64, 64))
    second = Frame(first.pixels.copy(), (0, 0))
    second.pixels.reshape(-1)[::gap] += 1
    assert np.array_equal(
        next(FrameFile.from_bytes(file_of([[first, second]], (64, 64))).decode([1])).pixels, second.pixels
    )


@either_code
def test_a_pan_costs_little_more_than_what_it_reveals(kind):
    encoder, size = Encoder((160, 120)), (160, 120)
    coded = [encoder.encode(kind(view((2 * tick, -tick), size))) for tick in range(KEY_FRAME_INTERVAL + 1)]
    revealed = 3 * (2 * 120 + 160)
    assert [number for number, frame in enumerate(coded) if frame.is_key] == [0, KEY_FRAME_INTERVAL]
    assert max(len(frame.data) for frame in coded if not frame.is_key) < 1.2 * revealed


@either_code
def test_what_was_encoded_before_leaves_no_trace(kind):
    frames, used = [kind(view((-tick, tick), (20, 20))) for tick in range(5)], Encoder((20, 20))
    for tick in range(9):
        used.encode(kind(view((3 * tick, -tick), (20, 20), specks=50)))
    used.cut()
    assert list(map(used.encode, frames)) == list(map(Encoder((20, 20)).encode, frames))


def test_a_frame_of_another_shape_is_refused():
    with pytest.raises(IsoloomError, match=r"instead of uint8\[6, 8, 3\]"):
        Encoder((8, 6)).encode(view((0, 0), (6, 8)))


def test_a_clip_is_found_and_read_without_the_rest():
    size = (16, 16)
    clips = [[view((tick, clip), size, 20, tick) for tick in range(70)] for clip in range(20)]
    data, spans = file_of(clips, size), []
    file = FrameFile(lambda start, stop: (spans.append(stop - start), data[start:stop])[1], len(data))
    assert file.find(7, 0, np.array([99, 100, 169, 170])).tolist() == [-1, 490, 559, -1]
    assert file.find(7, 1, np.array([100])).tolist() == [-1]

    spans.clear()
    for tick, frame in zip(range(28, 40, 3), file.decode(range(490 + 28, 490 + 40, 3)), strict=True):
        assert np.array_equal(frame.pixels, clips[7][tick].pixels)
    assert len(spans) == 1
    assert spans[0] < len(data) / 20

    shuffled = np.random.default_rng(1).integers(0, 1400, 60).tolist()
    for number, frame in zip(shuffled, file.decode(shuffled), strict=True):
        assert np.array_equal(frame.pixels, clips[number // 70][number % 70].pixels)


@pytest.mark.parametrize(
    "apply", [apply_bytes, lambda *runs: apply_pixels(*runs, 5, no_colours(), np.empty(34, np.uint32))]
)
def test_runs_that_do_not_fit_write_nothing_outside_the_frame(apply):
    random, memory = np.random.default_rng(0), np.zeros(300, np.uint8)
    fitted = [
        apply(memory[100:200], 3 * random.integers(0, most, 6, np.uint8), np.full(120, 255, np.uint8)[:size])
        for most in (12, 256) * 10
        for size in range(110)
    ]
    assert not all(fitted)
    assert memory[100:200].any()
    assert not memory[:100].any()
    assert not memory[200:].any()


def test_groups_of_format_1_are_copied_beside_new_ones_as_they_are():
    (path,) = (Path(__file__).parents[2] / "compatibility/format-1/dataset/frames").iterdir()
    old = FrameFile.from_bytes(path.read_bytes())
    count = int(old.groups["frames"][0])
    frames = [Frame(frame.pixels.copy(), frame.camera) for frame in old.decode(range(count))]
    writer = FrameFileWriter(file := io.BytesIO(), old.size)
    writer.copy(old, 0, count)
    list(writer.add(0, 0, 0, map(tracked, frames)))
    writer.finish()
    for frame, found in zip(frames * 2, FrameFile.from_bytes(file.getvalue()).decode(range(2 * count)), strict=True):
        assert np.array_equal(found.pixels, frame.pixels)


@pytest.mark.parametrize("kept", [0, 10, -1, -40])
def test_a_truncated_file_is_an_error(kept):
    with pytest.raises(ValueError, match="frame shard"):
        FrameFile.from_bytes(file_of([[view((0, 0), (8, 8))]], (8, 8))[:kept])


def test_a_newer_frame_shard_is_not_taken_for_a_damaged_one():
    data = file_of([[view((0, 0), (8, 8))]], (8, 8))
    assert data.endswith(b"ISOLOOM-FRAMES-2")
    with pytest.raises(InputError, match="format version 3, which is newer"):
        FrameFile.from_bytes(data[:-1] + b"3")
    with pytest.raises(ValueError, match="does not end like a frame shard"):
        FrameFile.from_bytes(data[:-1] + b"\0")

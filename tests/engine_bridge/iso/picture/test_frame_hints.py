"""The compositor tells the encoder where it drew. That may save time, and must change nothing else."""

from dataclasses import replace

import numpy as np
import pytest

from isoloom.datasets.frames.codec import Encoder

SIZE = (640, 480)


def coded(frames):
    encoder = Encoder(SIZE)
    return [encoder.encode(frame) for frame in frames]


def untracked(frames):
    """Each is of a film of its own, so the encoder must search all of it."""
    for frame in frames:
        frame.place = object(), 0
        yield frame


@pytest.mark.parametrize("ticks", [range(200, 300), range(0, 601, 23), [500, 3, 3, 40]])
def test_frames_are_stored_in_the_bytes_that_a_full_search_gives(camera, matches, ticks):
    for player, record in enumerate(matches):
        assert coded(camera.film(record, player, ticks)) == coded(untracked(camera.film(record, player, ticks)))


def test_a_change_of_map_touches_everything(camera, matches):
    first, second = matches[:2]
    world = first.tables["world"].copy()
    world["map_id"][3:] = second.tables["world"]["map_id"][0]
    record = replace(first, tables={**first.tables, "world": world}, maps={**first.maps, **second.maps})
    assert coded(camera.film(record, 0, range(6))) == coded(untracked(camera.film(record, 0, range(6))))


def test_the_hints_are_ignored_when_frames_are_left_out_or_films_are_mixed(camera, matches):
    def thinned():
        return (frame for tick, frame in enumerate(camera.film(matches[0], 0, range(200, 230))) if tick % 3)

    def mixed():
        films = zip(*(camera.film(matches[0], 0, range(start, start + 10)) for start in (200, 204)), strict=True)
        return (pair[number % 2] for number, pair in enumerate(films))

    for frames in (thinned, mixed):
        assert coded(frames()) == coded(untracked(frames()))


def test_most_of_a_frame_is_left_untouched(camera, matches):
    shares = []
    for frame in camera.film(matches[0], 0, range(200, 232)):
        frame.mark_touched(blocks := np.zeros(frame.pixels.size // 64, np.uint8))
        shares.append(blocks.mean())
    assert shares[0] == 1
    assert 0 < np.median(shares) < 0.4

import itertools

import pytest

from isoloom.datasets.reading.cutting import Cutting, Sort, clip_starts
from isoloom.engine_bridge.errors import InputError


@pytest.mark.parametrize(
    ("arguments", "starts"),
    [
        ((82, 81), [1]),
        ((80, 81), []),
        ((32, 16), [0, 16]),
        ((34, 16), [0, 18]),
        ((40, 16), [0, 16, 24]),
        ((8, 3, 2), [0, 3]),
        ((19, 16, 1, 1), [0, 1, 2, 3]),
        ((32, 8, 1, 100), [0, 24]),
    ],
)
def test_clips_begin_a_stride_apart_and_the_last_ends_with_the_segment(arguments, starts):
    assert clip_starts(*arguments).tolist() == starts


def test_by_default_no_two_clips_share_more_than_half_and_less_than_half_a_clip_is_left_out():
    for ticks, length, skip in itertools.product(range(1, 60), range(1, 20), (1, 2, 3)):
        clips = [set(range(start, start + length * skip)) for start in clip_starts(ticks, length, skip)]
        assert bool(clips) == (len(range(0, ticks, skip)) >= length)
        assert all(2 * len(one & other) <= length * skip for one, other in itertools.combinations(clips, 2))
        if clips:
            assert max(clips[-1]) - (skip - 1) == ticks - 1
            assert 2 * len(set(range(ticks)).difference(*clips)) < length * skip


def test_a_length_that_drops_a_scenario_names_it_and_each_way_out():
    segments = [Sort("push", 8, 32), Sort("chase", 82, 82), Sort("chase", 16, 16), Sort("duel", 8, 48)]
    Cutting(32).require_every_scenario(segments, True)
    with pytest.raises(InputError, match=r"2 of 3 .* push \(32 ticks\).*length=32 .*scenario=\['chase'\].*ticks = 81"):
        Cutting(81).require_every_scenario(segments, True)
    with pytest.raises(InputError, match=r"--length 16 .* --scenario chase --scenario duel,"):
        Cutting(17, 2).require_every_scenario(segments, True, command_line=True)

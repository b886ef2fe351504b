"""Quotas, strata, splits and shard boundaries, recounted from the planned episodes."""

import itertools
import pickle
import tracemalloc
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isoloom.capture.plans.entry_plan import Cycle, deal_split, diagonal_order
from isoloom.capture.plans.planning import plan_warnings
from support.painting_recipes import PAINT, entry, painting_recipe, plan_of
from support.small_datasets import write_recipe

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def places(plan, name):
    shards = [shard for shard in plan.shards() if shard.entry == name]
    return [plan.entry(name).place(index) for shard in shards for index in range(shard.first, shard.stop)]


@quick
@given(st.lists(st.integers(1, 8), max_size=4))
def test_the_diagonal_order_has_every_cell_once_and_shows_each_value_at_the_start(sizes):
    order = diagonal_order(sizes)
    assert sorted(order) == list(itertools.product(*map(range, sizes)))
    for axis, size in enumerate(sizes):
        assert {cell[axis] for cell in order[:size]} == set(range(size))


@quick
@given(st.lists(st.integers(0, 9), min_size=1, max_size=5).filter(any), st.integers(0, 200))
def test_any_start_of_a_cycle_is_in_proportion(weights, length):
    cycle = Cycle(weights)
    dealt = [cycle.at(index) for index in range(length)]
    for choice, weight in enumerate(weights):
        turns = [turn for chosen, turn in dealt if chosen == choice]
        assert turns == list(range(cycle.counts(length)[choice]))
        assert abs(len(turns) - length * weight / sum(weights)) < 1.5


@quick
@given(st.integers(1, 130), st.integers(1, 25))
def test_splits_are_even_within_each_stratum_and_the_whole(strata, rounds):
    cycle = Cycle([8, 1, 1])
    dealt = [[deal_split(cycle, stratum, strata, turn) for turn in range(rounds)] for stratum in range(strata)]
    for split in ("val", "test"):
        assert all(abs(each.count(split) - rounds / 10) < 1 for each in dealt)
        assert abs(sum(each.count(split) for each in dealt) - strata * rounds / 10) <= 2


def test_no_axis_lines_up_with_a_split(tmp_path):
    plan = plan_of(write_recipe(tmp_path, entry("stratified_skills", 120)))
    held_out = [place.stratum for place in places(plan, "stratified_skills") if place.split != "train"]
    assert len(held_out) == 24
    for axis in plan.entries[0].axes:
        assert len({stratum[axis.name] for stratum in held_out}) > len(axis.values) / 2


@pytest.mark.parametrize("segments", [1, 14, 15, 16, 97, 1_000])
def test_a_quota_is_exact_with_strata_within_one_episode(segments, tmp_path):
    plan = plan_of(painting_recipe(tmp_path, entry("grid.py", segments)))
    counts = Counter(f"colour={one.stratum['colour']},size={one.stratum['size']}" for one in places(plan, "grid"))
    assert sum(shard.segments for shard in plan.shards()) == counts.total() == segments
    planned = plan.entry("grid").planned_segments()
    assert Counter(planned) == counts
    assert len(planned) == 15 and max(planned.values()) - min(planned.values()) <= 1


def test_strata_can_be_narrowed_and_weighted(tmp_path):
    more = "strata = { colour = { red = 0.75, blue = 0.25 }, size = [2, 4] }"
    plan = plan_of(painting_recipe(tmp_path, entry("grid.py", 80, more)))
    counts = Counter(tuple(place.stratum.values()) for place in places(plan, "grid"))
    assert counts == {("red", "2"): 30, ("red", "4"): 30, ("blue", "2"): 10, ("blue", "4"): 10}


def test_a_quota_too_small_names_the_empty_strata(tmp_path):
    plan = plan_of(painting_recipe(tmp_path, entry("grid.py", 12)))
    (warning,) = plan_warnings(plan)
    filled = {tuple(place.stratum.values()) for place in places(plan, "grid")}
    for colour, size in itertools.product(["red", "green", "blue"], "12345"):
        assert (f"colour={colour},size={size}" in warning) == ((colour, size) not in filled)
    assert "15 would fill them" in warning


def test_only_whole_groups_round_a_quota_up(tmp_path):
    assert plan_of(painting_recipe(tmp_path, entry(segments=7))).segments == 7
    write_recipe(tmp_path, PAINT.replace("views=2", "views=2, whole_groups=True"), "paint.py")
    plan = plan_of(painting_recipe(tmp_path, entry(segments=7)))
    assert plan.segments == 8
    assert "records 8 segments" in next(plan_warnings(plan))


def test_an_episode_depends_on_no_quota_order_frame_mode_or_corpora(tmp_path):
    small = plan_of(painting_recipe(tmp_path, entry("grid.py", 40), entry()))
    other = 'frames = "none"\ncorpora = []\nresolution = [64, 64]'
    large = plan_of(painting_recipe(tmp_path, entry(segments=3), entry("grid.py", 900), top=other))
    assert places(large, "grid")[:40] == places(small, "grid")
    assert len({place.seed for place in places(large, "grid")}) == 900
    assert list(large.entry("grid").shards())[:2] == list(small.entry("grid").shards())[:2]


@pytest.mark.parametrize(("top", "more"), [("seed = 1", ""), ("", "parameters.speed = 2"), ("", 'name = "again"')])
def test_another_seed_parameter_or_name_gives_other_episodes(top, more, tmp_path):
    plans = [plan_of(painting_recipe(tmp_path, entry("grid.py", 20, m), top=t)) for t, m in (("", ""), (top, more))]
    first, second = ({place.seed for place in places(plan, plan.entries[0].name)} for plan in plans)
    assert not first & second


def test_parts_share_the_shards_out_without_overlap(tmp_path):
    plan = plan_of(painting_recipe(tmp_path, entry("grid.py", 900), entry(segments=333)))
    parts = [shard.name for index in range(7) for shard in plan.shards((index, 7))]
    assert sorted(parts) == sorted({shard.name for shard in plan.shards()})


def test_planning_a_hundred_million_segments_takes_no_more_memory_than_a_million(tmp_path):
    peaks = []
    for segments in ("1e6", "1e6", "1e8"):
        plan = plan_of(painting_recipe(tmp_path, entry("grid.py", segments)))
        tracemalloc.start()
        assert sum(shard.segments for shard in itertools.islice(plan.shards(), 20_000)) >= 10**6
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 10_000
    assert len(pickle.dumps(plan)) < 10_000

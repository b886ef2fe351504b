import itertools

import numpy as np
import pytest

from isoloom.engine_bridge.errors import InputError
from isoloom.scenarios import scenario
from isoloom.scenarios.episodes import parse_stratum_label, stratum_label


@scenario(strata={"side": ["left", "Far-Right"], "count": np.arange(1, 4)}, views=2, whole_groups=True, forks=1)
def sample(stage, side, count, seconds=3, kinds=("ogre",), scale=1.5):
    """One line.

    More.
    """


def test_a_declaration_gives_summary_strata_parameters_and_counts():
    assert (sample.name, sample.summary) == ("sample", "One line.")
    assert sample.parameters == {"seconds": 3, "kinds": ("ogre",), "scale": 1.5}
    assert [stratum_label(cell) for cell in sample.cells()[2:4]] == ["side=left,count=3", "side=Far-Right,count=1"]
    assert (sample.group_size, sample.segments_per_episode(), sample.segments_per_episode(forks=2)) == (2, 4, 8)


def test_strata_are_narrowed_however_they_are_spelt_and_keep_their_order():
    assert sample.axes({"Side": "far_right", "count": ["3", 1.0]}) == {"side": ("Far-Right",), "count": (1, 3)}
    with pytest.raises(InputError, match="Did you mean 'left'"):
        sample.cells({"side": "lefft"})
    with pytest.raises(InputError, match="at least one"):
        sample.cells({"side": []})


def test_a_label_gives_its_values_back_even_if_they_hold_signs():
    assert parse_stratum_label(stratum_label({"a": "=1+1", "b": "<script>"})) == {"a": "=1+1", "b": "<script>"}
    assert parse_stratum_label(stratum_label({})) == {}


def test_overrides_follow_the_types_of_the_defaults():
    resolved = sample.resolve_parameters({"seconds": 1e1, "kinds": ["hexer"], "scale": 2})
    assert repr(resolved) == "{'seconds': 10, 'kinds': ('hexer',), 'scale': 2.0}"
    assert sample.resolve_parameters({"seconds": 2.5})["seconds"] == 2.5


@pytest.mark.parametrize(
    ("overrides", "message"),
    [({"second": 1}, "Did you mean 'seconds'"), ({"seconds": "x"}, "like its default"), ({"scale": np.nan}, "finite")],
)
def test_a_bad_override_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        sample.resolve_parameters(overrides)


def test_a_minimum_length_raises_the_default_and_refuses_a_shorter_choice():
    long = scenario(min_segment_ticks=101)(lambda stage: None)
    assert (long.segment_ticks(32), long.segment_ticks(200), long.segment_ticks(32, 102)) == (102, 200, 102)
    for chosen in (32, 101, 10**9):
        with pytest.raises(InputError, match="a number from 102"):
            long.segment_ticks(32, chosen)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": {"a": range(101), "b": range(100)}}, "10,100 strata; the limit is 10,000"),
        ({"strata": {"a": range(10**15), "b": [1]}}, "1 to 10,000 values"),
        ({"strata": {"a": itertools.count(), "b": [1]}}, "1 to 10,000 values"),
        ({"strata": {"a": [], "b": [1]}}, "1 to 10,000 values"),
        ({"strata": {"a": {"x", "y"}, "b": [1]}}, "keep their order"),
        ({"strata": {"a": "left", "b": [1]}}, "must be a list"),
        ({"strata": {"a": [(1, 2)], "b": [1]}}, "numbers, booleans or text"),
        ({"strata": {"a": ["x,y"], "b": [1]}}, "no comma"),
        ({"strata": {"a": [1, "1"], "b": [1]}}, "twice"),
        ({"strata": {"aa": [1], "b": [1]}}, "no argument for its axis 'aa'. Did you mean 'a'"),
        ({"strata": {"a": [1]}}, "'b' of .* needs a default"),
        ({"strata": ["a", "b"]}, "maps each axis"),
        ({"strata": {"a": [1], "b": [1]}, "views": 0}, "views is 0"),
        ({"strata": {"a": [1], "b": [1]}, "tick_limit": 10**9}, "tick_limit"),
    ],
)
def test_a_bad_declaration_is_refused_at_once(options, message):
    with pytest.raises(InputError, match=message):
        scenario(**options)(lambda stage, a, b: None)

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from isoloom.datasets.loaders import ClipDataset, Loader, RendererDataset, SimulatorDataset
from isoloom.datasets.loaders.order import RUN, Block, EpochOrder, Groups, OrderSettings
from isoloom.engine_bridge.errors import InputError
from support.situations import HURT, query_file, rows_of

KINDS = {
    "clips": lambda data, **options: ClipDataset(data, 8, frames=False, split=None, **options),
    "steps": lambda data, **options: SimulatorDataset(data, split=None, **options),
    "pairs": lambda data, **options: RendererDataset(data, frames=False, split=None, **options),
}


@pytest.fixture(scope="module")
def where(tmp_path_factory):
    return query_file(tmp_path_factory.mktemp("query"), HURT)


def keys_of(batches):
    """What tells samples apart, beginning with the episode."""
    keys = []
    for batch in batches:
        names = [name for name in ("episode_id", "segment_id", "ticks", "world", "frame_keys") if name in batch]
        keys += map(tuple, np.hstack([batch[name].reshape(len(batch[name]), -1) for name in names]).tolist())
    return keys


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 2)), max_size=4), max_size=5),
    st.lists(st.sampled_from([0, 0.3, 1, 2.5, 7]), min_size=3, max_size=3),
    st.integers(1, 3),
    st.booleans(),
)
def test_over_all_ranks_each_sample_comes_as_often_as_its_weight(layout, weights, ranks, shuffle):
    blocks = [Block("ab"[number % 2], sum(size for size, _ in runs), 1) for number, runs in enumerate(layout)]
    runs = [
        (block, sum(size for size, _ in own[:at]), *own[at])
        for block, own in enumerate(layout)
        for at in range(len(own))
    ]
    group_of = {(block, first + at): group for block, first, size, group in runs for at in range(size)}
    totals = Counter({group: round(size * weights[group]) for group, size in Counter(group_of.values()).items()})
    assume(totals.total() >= ranks)
    groups, options = (
        Groups(np.array(weights, float), np.array(runs, RUN), 0),
        OrderSettings(4, shuffle, 0, False, {}, ranks, 2),
    )
    orders = [EpochOrder(blocks, options, 1, rank, groups) for rank in range(ranks)]
    seen = Counter(key for order in orders for at in range(len(order)) for key in zip(*order.batch(at), strict=True))
    assert len({len(order) for order in orders}) == 1
    assert Counter(group_of[key] for key in seen.elements()) == totals
    assert all(abs(seen[key] - weights[group]) < 1 for key, group in group_of.items())


def test_over_many_epochs_a_short_run_is_drawn_as_often_as_its_weight():
    blocks, runs = [Block("a", 1, 1), Block("a", 99, 1)], np.array([(0, 0, 1, 0), (1, 0, 99, 0)], RUN)
    orders = (EpochOrder(blocks, OrderSettings(99), n, 0, Groups(np.array([0.3]), runs, 0)) for n in range(300))
    assert np.mean([0 in order.batch(0).blocks for order in orders]) == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_situation_s_samples_are_repeated_and_the_others_come_once(small_dataset, where, kind):
    samples, selected = kind(small_dataset), keys_of(Loader(kind(small_dataset, where=where), 200))
    ranks = [Loader(samples, 200, weights={where: 3}, rank=rank, world_size=2) for rank in range(2)]
    assert 0 < len(selected) < len(samples)
    assert Counter(keys_of([*ranks[0], *ranks[1]])) == Counter(keys_of(Loader(samples, 200)) + 2 * selected)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_scenarios_and_then_their_strata_are_balanced(small_dataset, kind):
    samples = kind(small_dataset)
    labels = {row["episode_id"]: (row["scenario"], row["stratum"]) for row in rows_of(small_dataset, "episodes")}
    drawn = Counter(labels[key[0]] for key in keys_of(Loader(samples, 200, weights=["scenarios", "strata"])))
    strata = Counter(scenario for scenario, _ in drawn)
    assert len(strata) == 4 and set(drawn) == set(labels.values())
    assert all(abs(count - len(samples) / 4 / strata[scenario]) <= 1 for (scenario, _), count in drawn.items())


def test_a_weighted_epoch_resumes_with_other_workers_but_not_with_other_weights(small_dataset, where):
    def loader(weight=2.5, **options):
        return Loader(KINDS["clips"](small_dataset), 16, weights=["strata", {str(where): weight}], **options)

    first, stopped, resumed = loader(), loader(), loader(num_workers=2)
    whole, begun = keys_of(first), keys_of([next(iter(stopped))])
    resumed.load_state_dict(json.loads(json.dumps(stopped.state_dict())))
    assert begun + keys_of(resumed) == whole != keys_of(first)
    assert keys_of(loader(seed=1)) != whole
    with pytest.raises(InputError, match="weights"):
        loader(3).load_state_dict(stopped.state_dict())


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"wall-push": 2}, "Did you mean 'wall_push'"),
        ({"wall_push": float("nan")}, "from 0 to 1000"),
        ({"absent.sql": 2}, "absent.sql"),
        ({3: 2}, "a scenario, an entry or a .sql file"),
        (["strata", 2], '"scenarios" or "strata"'),
    ],
)
def test_bad_weights_are_named(small_dataset, weights, message):
    with pytest.raises(InputError, match=message):
        Loader(KINDS["clips"](small_dataset), 2, weights=weights)


def test_a_situation_that_selects_nothing_cannot_be_weighted(small_dataset, tmp_path):
    nothing = query_file(tmp_path, "SELECT episode_id, tick FROM world WHERE tick < 0")
    with pytest.raises(InputError, match="selects none"):
        Loader(KINDS["clips"](small_dataset), 2, weights={nothing: 2})

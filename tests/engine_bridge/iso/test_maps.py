import numpy as np
import pytest

from isoloom.engine_bridge.iso.codes import Mark
from isoloom.engine_bridge.iso.looks import ENVIRONMENTS, LOOKS
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup
from isoloom.engine_bridge.registry import load_engine
from support.arenas import default_engine


def reachable_from_start(cells):
    (start,) = map(tuple, np.argwhere(cells["mark"] == Mark.START).tolist())
    block, floor = cells["block"].tolist(), cells["floor"].tolist()
    seen, waiting = {start}, [start]
    while waiting:
        y, x = waiting.pop()
        for row, column in ((y + 1, x), (y - 1, x), (y, x + 1), (y, x - 1)):
            if (row, column) not in seen and not block[row][column] and abs(floor[row][column] - floor[y][x]) <= 1:
                seen.add((row, column))
                waiting.append((row, column))
    return seen


def test_every_pooled_map_is_connected_and_has_three_levels_and_a_boss():
    levels = list(default_engine().map_pool())
    assert len(levels) == 3 * (8 + 1 + 1)
    for level in levels:
        cells = level.cells
        assert reachable_from_start(cells) == set(map(tuple, np.argwhere(cells["block"] == 0).tolist()))
        assert set(cells["floor"][cells["block"] == 0]) == {0, 1, 2, 3, 4}
        assert (cells["mark"] == Mark.BOSS).sum() == 1
        assert {LOOKS[look].split("/")[0] for look in np.unique(cells["ground"])} <= {level.environment, "none"}


def test_splits_share_no_map_and_portals_stay_in_their_pool():
    levels = {level.map_id: level for level in default_engine().map_pool()}
    assert len({level.cells.tobytes() for level in levels.values()}) == len(levels)
    for level in levels.values():
        assert levels[level.next_map_id].split == level.split
        assert levels[level.next_map_id].environment != level.environment


def test_maps_follow_from_the_seed():
    def first_map(seed):
        return load_engine("iso", EngineOptions(seed)).pool_map("train", "crypt", 0).cells.tobytes()

    assert first_map(1) == first_map(1) != first_map(2)


@pytest.mark.parametrize("held_out", ENVIRONMENTS)
def test_a_held_out_environment_is_in_the_test_split_only(held_out):
    engine = load_engine("iso", EngineOptions(holdout_environment=held_out, map_pool=1))
    assert {level.split for level in engine.map_pool() if level.environment == held_out} == {"test"}
    assert held_out not in {engine.begin(EpisodeSetup(seed, "val")).map.environment for seed in range(12)}

"""Work on one shard may outlast the hang limit, as long as it is getting somewhere."""

import time

from isoloom.capture.pool import open_pool
from isoloom.datasets.verification.shard_check import ShardCheck
from isoloom.datasets.verification.survey import survey
from support.painted_datasets import painted_dataset
from support.painting_engine import PaintingSession


def test_the_replay_of_one_long_episode_is_not_taken_for_a_hang(tmp_path, monkeypatch):
    dataset, step, steps = painted_dataset(tmp_path, [1], ticks=60, frames="on-demand"), PaintingSession.step, []

    def slow_step(session, actions):
        time.sleep(0.05)
        steps.append(step(session, actions))

    check = ShardCheck(dataset.store, dataset.manifest, replay=True)
    (task,) = survey(dataset.store).tasks
    assert check(task) == []
    monkeypatch.setattr(PaintingSession, "step", slow_step)
    with open_pool(0, hang_seconds=2) as pool:
        assert list(pool.map(check, [task])) == [[]]
    assert len(steps) == 60

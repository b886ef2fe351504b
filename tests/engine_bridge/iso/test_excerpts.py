"""An excerpt of the built-in game shows what the episode showed, and replays."""

import numpy as np

from isoloom.datasets.verification.shard_check import replay
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup
from isoloom.engine_bridge.registry import load_engine

SEEN = ["entity_id", "kind", "x", "y", "hp", "anim_mode"]


def test_the_living_do_what_they_did_through_spawns_and_respawns():
    engine, events = load_engine("iso", EngineOptions(map_pool=1)), set()
    session = engine.begin_play(EpisodeSetup(3))
    session.run(2_000)
    record = session.record()
    for start in range(1, 1_950, 97):
        kept = engine.excerpt(record, start, stop := start + 48)
        assert (stop - kept.ticks) % 2 == 0
        assert kept.ticks >= 48
        was, now = (rows[rows["hp"] > 0] for rows in (record.at("entities", stop), kept.at("entities", kept.ticks)))
        assert sorted(was[SEEN].tolist()) == sorted(now[SEEN].tolist())
        assert np.array_equal(replay(engine, kept, EpisodeSetup(0)).tables["entities"], kept.tables["entities"])
        events |= {engine.spec.vocabulary["event"][code] for code in kept.tables["events"]["kind"]}
    assert events >= {"spawn", "respawn", "despawn"}

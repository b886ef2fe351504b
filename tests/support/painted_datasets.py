"""Datasets of the painting engine, written straight through storage with no capture."""

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.commits import ShardLabel
from isoloom.datasets.storage.creation import create_dataset
from isoloom.datasets.storage.ledger import finish
from isoloom.datasets.storage.shard_writer import ShardWriter
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup
from isoloom.engine_bridge.seeds import stable_id
from isoloom.scenarios.episodes import Cut, EpisodeInfo, PlayedEpisode, RecordedMoment
from support.painting_engine import ACTIONS, PLAYERS, PaintingEngine, painted_map

SIZE = (32, 12)


def painted_episode(index, ticks=21, segment_ticks=8):
    """Episode `index` has the seed `index`, and is tiled into segments for both players.

    Every fourth is in `test` and the rest in `train`; every fifth has a map of its own.
    """
    split = "test" if index % 4 == 3 else "train"
    own_map = painted_map(split, pooled=False, salt=index + 1) if index % 5 == 4 else None
    session = PaintingEngine().begin(EpisodeSetup(index, split), own_map)
    for _ in range(ticks):
        session.step(ACTIONS.empty())
    episode_id, moment_id = stable_id("episode", index), stable_id("moment", index)
    starts = range(0, ticks - segment_ticks + 1, segment_ticks)
    cuts = [
        Cut(
            stable_id(index, player, start),
            player,
            start,
            segment_ticks,
            stable_id(index, start),
            None if start else moment_id,
        )
        for start in starts
        for player in PLAYERS
    ]
    stratum = f"colour={('red', 'blue')[index % 2]},size={('small', 'large', 'huge')[index % 3]}"
    info = EpisodeInfo(episode_id, "paint", "paint", stratum, index, split, index)
    moments = [RecordedMoment(moment_id, 0, 1, (0,), PLAYERS, "start", {"index": index})]
    return PlayedEpisode(**info.identity(), record=session.record(), moments=moments, segments=cuts)


def begin_painted(uri, frames="stored", size=SIZE, engine=None):
    """The store and manifest of a new dataset with no plan and no shards."""
    store = Store(uri)
    return store, create_dataset(
        store, engine or PaintingEngine(), EngineOptions(), size, frames=frames, segment_ticks=8
    )


def write_painted_shard(store, manifest, episodes, name=None):
    engine = PaintingEngine()
    camera = engine.camera(engine.make_art(), manifest.resolution) if manifest.frames == "stored" else None
    first, stop = episodes[0].index, episodes[-1].index + 1
    label = ShardLabel(name or f"paint-{first:04}-{stop:04}", "paint", first, stop)
    with ShardWriter(store, manifest, label, camera) as writer:
        for episode in episodes:
            writer.add(episode)
        return writer.commit()


def painted_dataset(uri, shards=(3, 1, 2), ticks=21, segment_ticks=8, frames="stored", size=SIZE, engine=None):
    """An open, complete dataset. `shards` holds each one's episode count; `ticks` may be a function of the index."""
    store, manifest = begin_painted(uri, frames, size, engine)
    first = 0
    for count in shards:
        lengths = {index: ticks(index) if callable(ticks) else ticks for index in range(first, first + count)}
        write_painted_shard(store, manifest, [painted_episode(*each, segment_ticks) for each in lengths.items()])
        first += count
    finish(store, complete=True)
    return open_dataset(store)

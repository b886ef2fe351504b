"""Datasets of the isometric engine, written straight through storage from records that a test made."""

from isoloom.datasets.corpora.build import finish_corpus, prepare_corpus, tokenize_shard
from isoloom.datasets.corpora.spec import corpus_spec
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.commits import ShardLabel
from isoloom.datasets.storage.creation import create_dataset
from isoloom.datasets.storage.ledger import finish
from isoloom.datasets.storage.shard_writer import ShardWriter
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.engine_bridge.seeds import stable_id
from isoloom.scenarios.episodes import Cut, PlayedEpisode
from support.arenas import default_engine


def episode_of(index, record, cuts, scenario="play", split="train"):
    """Episode `index` has that id. `cuts` are (player, start, ticks)."""
    segments = [Cut(stable_id(index, *cut), *cut, stable_id(index, *cut[1:])) for cut in cuts]
    return PlayedEpisode(index, scenario, scenario, "", index, split, index, record=record, segments=segments)


def recorded_dataset(uri, shards, frames="on-demand", size=(160, 120)):
    """An open dataset with no plan. `shards` holds each one's episodes."""
    store = Store(uri)
    create_dataset(store, default_engine(), EngineOptions(map_pool=8), size, frames=frames)
    return add_shards(store, shards)


def add_shards(uri, shards):
    dataset = open_dataset(uri)
    camera = dataset.camera() if dataset.manifest.frames == "stored" else None
    for episodes in shards:
        entry, first, stop = episodes[0].entry, episodes[0].index, episodes[-1].index + 1
        label = ShardLabel(f"part-{first:04}-{stop:04}", entry, first, stop)
        with ShardWriter(dataset.store, dataset.manifest, label, camera) as writer:
            for episode in episodes:
                writer.add(episode)
            writer.commit()
    finish(dataset.store, complete=True)
    return open_dataset(dataset.store)


def tokenized(dataset, kind, **options):
    """Brings one corpus up to date, and returns its summary."""
    spec = corpus_spec(kind, **options)
    for shard in prepare_corpus(dataset, spec, [shard.name for shard in dataset.shards]):
        tokenize_shard(dataset, shard, [spec])
    return finish_corpus(dataset, spec)

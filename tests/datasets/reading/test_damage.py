from functools import partial

import pytest

from isoloom.datasets.reader import DamagedFileError, open_dataset
from support.damage import delete, flip_byte, snapshot, truncate
from support.painted_datasets import painted_dataset

UNREAD = {"_meta/manifest.json", "_meta/shards.index", "_meta/episodes.index", "views/empty.parquet"}
"""Spares, and indexes whose loss only slows a reader down."""


def read_everything(location):
    dataset = open_dataset(location)
    episodes = [dataset.episode(episode.episode_id) for episode in dataset.episodes()]
    return dataset.fingerprint, [
        (
            episode,
            episode.moments(),
            episode.table("views"),
            episode.table("maps"),
            [rows.tobytes() for rows in episode.record().tables.values()],
            episode.clip(0, 4).frames.tobytes(),
            episode.clip(18).frames.tobytes(),
        )
        for episode in episodes
    ]


@pytest.mark.parametrize(
    "damage", [partial(flip_byte, where=0), flip_byte, partial(flip_byte, where=0.999), truncate, delete]
)
def test_a_reader_names_any_damaged_file_and_never_returns_its_data(tmp_path, damage):
    painted_dataset(tmp_path, shards=[5])
    intact = read_everything(tmp_path)
    for key, data in snapshot(tmp_path).items():
        damage(tmp_path / key)
        if key in UNREAD or key.startswith("interventions/"):  # That table has no rows to read.
            assert read_everything(tmp_path) == intact
        else:
            with pytest.raises(DamagedFileError, match=f"^{key}"):
                read_everything(tmp_path)
        (tmp_path / key).write_bytes(data)


def test_a_file_swapped_for_another_shards_is_damaged(tmp_path):
    one, other = painted_dataset(tmp_path, shards=[1, 1]).shards
    for folder, suffix in (("actions", "parquet"), ("frames", "frames"), ("_meta/commits", "json")):
        target = tmp_path / folder / f"{one.name}.{suffix}"
        data = target.read_bytes()
        target.write_bytes((tmp_path / folder / f"{other.name}.{suffix}").read_bytes())
        with pytest.raises(DamagedFileError, match=f"{folder}/{one.name}"):
            read_everything(tmp_path)
        target.write_bytes(data)


def test_damage_on_s3_is_named_too(s3_uri):
    dataset = painted_dataset(s3_uri, shards=[2], size=(160, 120), ticks=21)
    store, name = dataset.store, dataset.shards[0].name
    for key in (f"frames/{name}.frames", f"_meta/commits/{name}.json"):
        data = store.read(key)
        for damaged in (data[:-1] + b"?", data[:10], b"", None):
            store.delete(key) if damaged is None else store.write(key, damaged)
            with pytest.raises(DamagedFileError, match=f"^{key}"):
                read_everything(store)
        store.write(key, data)

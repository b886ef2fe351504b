from dataclasses import replace

import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.fingerprint import episode_digest, fingerprint, rows_digest
from support.painted_datasets import begin_painted, painted_dataset, painted_episode, write_painted_shard
from support.painting_engine import SPEC


def test_order_boundaries_frame_mode_and_size_do_not_count(tmp_path):
    store, manifest = begin_painted(tmp_path / "shuffled", frames="none", size=(8, 8))
    for indices in ([4, 1], [0, 5, 2, 3]):
        write_painted_shard(store, manifest, [painted_episode(index) for index in indices])
    in_order = painted_dataset(tmp_path / "in order", shards=[3, 1, 2])
    assert open_dataset(store).fingerprint == in_order.fingerprint
    assert painted_dataset(tmp_path / "fewer", shards=[5]).fingerprint != in_order.fingerprint


@pytest.mark.parametrize(("table", "column"), [(t.name, c.name) for t in SPEC.tables[:3] for c in t.fields])
def test_every_cell_counts(table, column):
    edited = painted_episode(0)
    edited.record.tables[table][column][-1] += 1
    assert episode_digest(edited, SPEC) != episode_digest(painted_episode(0), SPEC)


def test_labels_moments_segments_and_own_maps_count():
    episode, redrawn = painted_episode(4), painted_episode(4)
    next(iter(redrawn.record.maps.values())).cells["shade"][0, 0] ^= 1
    variants = [
        episode,
        redrawn,
        replace(episode, split="val"),
        replace(episode, moments=[replace(episode.moments[0], measurements={"index": 5})]),
        replace(episode, segments=episode.segments[:-1]),
    ]
    assert len({episode_digest(variant, SPEC) for variant in variants}) == len(variants)


def test_art_and_picture_version_count_in_the_fingerprint_but_not_in_the_rows_digest(tmp_path):
    _, manifest = begin_painted(tmp_path)
    pictures = [manifest, replace(manifest, art_digest="0"), replace(manifest, spec=replace(SPEC, picture_version=2))]
    assert len({fingerprint(each, ["ab"]) for each in pictures}) == 3
    assert len({rows_digest(each, ["ab"]) for each in pictures}) == 1
    assert rows_digest(replace(manifest, maps_digest="0"), ["ab"]) != rows_digest(manifest, ["ab"])


def test_a_doubled_episode_counts(tmp_path):
    _, manifest = begin_painted(tmp_path)
    assert len({fingerprint(manifest, ["ab"] * times) for times in range(4)}) == 4

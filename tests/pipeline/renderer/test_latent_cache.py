import shutil

import numpy as np
import pytest
import torch

from isoloom.datasets.corpora.corpus import open_corpus
from isoloom.datasets.loaders import Loader
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.errors import IsoloomError
from isoloom.engine_bridge.iso.picture.window import camera_corners
from isoloom.engine_bridge.iso.prefix import fields
from isoloom.pipeline.formatting import size_text
from isoloom.pipeline.renderer.codec.stored import load_codec
from isoloom.pipeline.renderer.iso.latents import LatentCache, LatentSamples, Workers, cache_latents
from isoloom.pipeline.training.checkpoints import read_tensors
from isoloom.pipeline.training.machine import Machine
from support.small_datasets import run_cli

CPU = Machine(torch.device("cpu"))


def fill(dataset, models, workers=0):
    dataset, cache = open_dataset(dataset), LatentCache(models, load_codec(models, CPU.device).digest)
    corpus = open_corpus(dataset, "renderer")
    wanted = {
        shard: [number for number, chunk in enumerate(corpus.chunks(shard)) if chunk.split != "test"]
        for shard in corpus.parts
    }
    cache_latents(dataset, models, cache, wanted, CPU, Workers(workers))
    return cache


def files(models):
    return {path.relative_to(models): path for path in sorted((models / "latents").rglob("*.npy"))}


def test_a_sample_has_the_latents_of_its_own_frames_and_of_the_pairs_before(small_dataset, models):
    dataset, codec = open_dataset(small_dataset), load_codec(models, CPU.device)
    starts = {segment.segment_id: segment.start_tick for segment in dataset.segments()}
    batch = next(iter(Loader(LatentSamples(dataset, LatentCache(models, codec.digest), 2, "train"), 24)))
    for row, key in enumerate(fields.FRAME_KEYS.named(batch["frame_keys"].numpy())[:, 0, 0]):
        episode, player, tick = dataset.episode(int(key["episode_id"])), int(key["player"]), int(key["tick"])
        for age in (0, *(1 + batch["present"][row].numpy().nonzero()[0])):
            assert tick - 2 * age >= starts[key["segment_id"]]
            frames = episode.clip(tick - 2 * age, 2, player, size=(80, 60), frames=True).frames
            wanted = codec.encode(torch.from_numpy(frames))[0]
            torch.testing.assert_close(batch["latents"][row, age].float(), wanted, atol=0.01, rtol=0.002)
            corners = np.stack(camera_corners(episode.record(), player, [tick - 2 * age, tick]), 1)
            assert not age or batch["moves"][row, age - 1].tolist() == (corners[1] - corners[0]).tolist()
    assert 0.5 < batch["present"].float().mean() < 1


def test_history_never_crosses_a_portal(small_dataset, models):
    dataset = open_dataset(small_dataset)
    samples = LatentSamples(dataset, LatentCache(models, load_codec(models, CPU.device).digest), 2, "train")
    batch = next(iter(Loader(samples, len(samples), shuffle=False)))
    cuts = torch.from_numpy(fields.CAMERA.named(batch["camera"].numpy())["cut"].any((1, 2, 3)))
    assert not batch["present"][cuts].any()
    assert not batch["present"][cuts.roll(1), 1].any()
    assert (
        cuts
        & batch["present"][:, 0].roll(1)
        & (batch["frame_keys"][:, 0, 0, 1].diff(prepend=torch.zeros(1, dtype=torch.long)) == 0)
    ).any()


def test_a_damaged_part_is_noticed_and_only_its_shard_is_encoded_again(small_dataset, models, models_copy):
    name, damaged = next(iter(files(models_copy).items()))
    damaged.write_bytes(damaged.read_bytes()[:-2] + b"??")
    others = {path: path.stat().st_mtime_ns for path in files(models_copy).values() if path.stem != damaged.stem}
    shard = open_dataset(small_dataset).shard(damaged.stem)
    with pytest.raises(IsoloomError, match=r"damaged\. Run the command again"):
        fill(small_dataset, models_copy).read(shard, int(damaged.parent.name))
    cache = fill(small_dataset, models_copy)
    assert damaged.read_bytes() == (models / name).read_bytes()
    assert others and others == {path: path.stat().st_mtime_ns for path in others}
    assert cache.outputs.open(shard).details["codec"] == load_codec(models, CPU.device).digest


def test_a_short_run_caches_only_what_it_reads_and_a_longer_one_adds_the_rest(small_dataset, models, brief, tmp_path):
    config = tmp_path / "narrow.toml"
    narrow = "[renderer.data]\nbuffer_mb = 0.01\n[renderer.stages]\nfirst.share = 0"
    config.write_text(brief.read_text().replace("heads", "sketch_channels = 0\nheads") + narrow)
    for name, parts in (("empty", ["codec"]), ("full", ["codec", "latents"])):
        for part in parts:
            shutil.copytree(models / part, tmp_path / name / part)
    counts = []
    for steps in (1, 12):
        for name in ("empty", "full"):
            run_cli("train", "renderer", small_dataset, "--out", tmp_path / name, "--config", config, "--steps", steps)
        mine, theirs = (read_tensors(tmp_path / name, "renderer") for name in ("empty", "full"))
        assert all(mine[name].equal(theirs[name]) for name in mine)
        counts.append(len(files(tmp_path / "empty")))
    assert counts[0] < counts[1] <= len(files(models))


def test_latents_that_will_not_fit_are_refused_before_any_is_made(small_dataset, models, models_copy, monkeypatch):
    shutil.rmtree(models_copy / "latents")
    needed = sum(np.load(path).nbytes for path in files(models).values())
    monkeypatch.setattr(Store, "free_bytes", lambda _: needed - 1)
    with pytest.raises(IsoloomError, match=f"need {size_text(needed)}.*fewer --steps"):
        fill(small_dataset, models_copy)
    assert not files(models_copy)


def test_another_codec_finds_nothing_in_the_cache(small_dataset, models):
    shards = open_dataset(small_dataset).shards
    assert LatentCache(models, "another").outputs.missing(shards) == list(shards)


@pytest.mark.slow
def test_ray_workers_write_the_same_cache(small_dataset, models, models_copy):
    shutil.rmtree(models_copy / "latents")
    fill(small_dataset, models_copy, workers=1)
    assert files(models_copy).keys() == files(models).keys()
    assert all(path.read_bytes() == (models / name).read_bytes() for name, path in files(models_copy).items())

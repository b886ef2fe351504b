import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest

from isoloom.pipeline.renderer.codec.training import CodecTask
from isoloom.pipeline.renderer.iso.consistency import judged, overlap
from isoloom.pipeline.renderer.iso.quality import Score, by_measure, similarity
from isoloom.pipeline.renderer.iso.streaming import load_renderer
from isoloom.pipeline.renderer.iso.training import RendererTask
from isoloom.pipeline.training.checkpoints import read_tensors
from support.small_datasets import ISOLOOM, run_cli

QUICK = ("--clips", 6, "--frames", 4, "--seeds", 1, "--edits", 4, "--matches", 1, "--seconds", 1)


@pytest.fixture(scope="module")
def report(small_dataset, models, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    return run_cli("eval", "renderer", small_dataset, "--models", models, "--out", out, *QUICK, "--json").json


def test_a_brief_run_with_a_sketch_draws_its_own_clip(report):
    """The sketch does this alone. test_flow.py has the transformer's own tests."""
    psnr = report["psnr"]
    assert set(psnr) == {"streaming", "cold_start", "codec", "mean_frame", "wrong_prefix"}
    assert psnr["codec"] > psnr["streaming"] > max(psnr["mean_frame"], psnr["wrong_prefix"]) + 3
    assert psnr["cold_start"] > psnr["mean_frame"] + 3


def test_the_report_shows_that_figures_are_drawn_and_edits_followed(report):
    boxes, edits = report["entity_boxes"]["psnr"], report["edits"]
    assert report["psnr"]["codec"] > boxes["codec"] > boxes["streaming"] > boxes["mean_frame"] + 2
    assert set(edits) == {"move_entity", "remove_entity", "move_wall", "remove_wall"}
    assert all(0.15 < edit["change_drawn"] < 1 for edit in edits.values())
    assert min(edits["move_wall"]["followed"], edits["remove_wall"]["followed"]) >= 0.5
    with open(report["page"]) as page:
        assert "side_by_side.png" in page.read()


def test_the_report_shows_that_a_match_stays_drawn_and_that_views_agree(report):
    long, agreement = report["long_streaming"], report["agreement"]["psnr"]
    assert list(long["psnr_by_second"]) == ["0", "1"]
    assert min(long["psnr_by_second"].values()) > report["psnr"]["mean_frame"] + 5
    assert abs(long["loss_db"]) < 0.5
    assert agreement["compositor"] > agreement["model"] > agreement["unaligned"] + 6


def test_the_first_stage_trains_the_sketch_alone_and_the_others_the_transformer(
    small_dataset, models, models_copy, brief
):
    config = models_copy / "sketch.toml"
    config.write_text(brief.read_text() + "[renderer.stages]\nfirst.share = 0\nsecond.share = 0")
    run_cli("train", "renderer", small_dataset, "--out", models_copy, "--config", config, "--steps", 2, "--restart")
    alone, whole = (load_renderer(folder, "cpu") for folder in (models_copy, models))
    assert alone.network.sketch.ground.tables[0].weight.any()
    assert not alone.network.blocks[0].attention.out.weight.any()
    assert whole.network.blocks[0].attention.out.weight.any()
    assert {"sketch/loss", "first/loss", "second/loss"} <= set(whole.card.progress["figures"])


def test_a_renderer_needs_a_codec_and_refuses_another_one(small_dataset, models_copy, brief, tmp_path):
    assert "isoloom train codec" in run_cli("train", "renderer", small_dataset, "--out", tmp_path, status=2).stderr
    options = (small_dataset, "--out", models_copy, "--config", brief)
    run_cli("train", "codec", *options, "--steps", 7)
    assert "whose codec is" in run_cli("train", "renderer", *options, status=2).stderr
    assert "own codec back" in run_cli("eval", "renderer", small_dataset, "--models", models_copy, status=2).stderr


@pytest.mark.parametrize(("model", "task"), [("codec", CodecTask), ("renderer", RendererTask)])
def test_a_resumed_run_equals_an_unbroken_one(model, task, small_dataset, models, models_copy, brief, monkeypatch):
    shutil.rmtree(models_copy / model)
    calls, loss = itertools.count(), task.loss

    def stopping(*arguments):
        if next(calls) == {"codec": 2, "renderer": 24}[model]:
            signal.raise_signal(signal.SIGTERM)
        return loss(*arguments)

    monkeypatch.setattr(task, "loss", stopping)
    command = ("train", model, small_dataset, "--out", models_copy, "--config", brief, "--device", "cpu")
    run_cli(*command, status=143)
    assert run_cli(*command, "--json").json["models"][model]["resumed_at"] > 0
    whole, resumed = (read_tensors(folder, model) for folder in (models, models_copy))
    assert all(whole[name].equal(resumed[name]) for name in whole)


@pytest.mark.parametrize("start", ["resume", "init"])
def test_train_all_keeps_the_codec_of_a_renderer_that_it_goes_on_from(
    start, small_dataset, models, models_copy, brief, tmp_path, monkeypatch
):
    monkeypatch.setattr("isoloom.pipeline.train_all.SHARES", {"codec": 1, "renderer": 1})
    out, options = (
        (models_copy, ("--steps", 37)) if start == "resume" else (tmp_path / "new", ("--steps", 1, "--init", models))
    )
    trained = run_cli("train", "all", small_dataset, "--out", out, "--config", brief, *options, "--json").json["models"]
    assert list(trained) == ["renderer"]
    assert load_renderer(out, "cpu").codec.digest == load_renderer(models, "cpu").codec.digest


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[renderer.network]\nwidth = 100", "multiple of 4 × `heads`"),
        ("[renderer.network]\nconditioning = 'none'", "'prefix', 'cross' or 'pooled'"),
        ("[renderer.stages.second]\nweights = { wall_psh = 2 }", "wall_push"),
        ("[renderer.stages]\nsketch.share = 0\nfirst.share = 0\nsecond.share = 0", "No stage"),
    ],
)
def test_bad_settings_are_named(settings, message, small_dataset, tmp_path):
    (tmp_path / "bad.toml").write_text(settings)
    options = ("--out", tmp_path / "models", "--config", tmp_path / "bad.toml")
    assert message in run_cli("train", "renderer", small_dataset, *options, status=2).stderr


@pytest.mark.parametrize(("frames", "message"), [(3, "even --frames"), (100_000, "lower --frames")])
def test_clips_that_cannot_be_cut_are_refused(frames, message, small_dataset, models, tmp_path):
    options = ("--models", models, "--out", tmp_path, "--frames", frames)
    assert message in run_cli("eval", "codec", small_dataset, *options, status=2).stderr


def test_boxes_show_a_missing_monster_that_the_whole_frame_hides():
    truth, inside, score = np.zeros((1, 100, 100, 3), np.uint8), np.zeros((1, 100, 100), bool), Score()
    truth[0, :10, :10], inside[0, :10, :10] = 255, True
    score.add(np.zeros_like(truth), truth, inside)
    figures = by_measure({"blank": score})
    assert (figures["psnr"]["blank"], figures["entity_boxes"]["psnr"]["blank"]) == pytest.approx((20, 0))


def test_ssim_follows_its_definition():
    a, b = np.random.default_rng(0).integers(256, size=(2, 11, 11, 1), dtype=np.uint8)
    bell = np.exp(-((np.arange(11) - 5) ** 2) / (2 * 1.5**2))
    weights, x, y = np.outer(bell, bell).ravel(), a.ravel() / 255, b.ravel() / 255
    (mean_x, mean_y), spread = np.average([x, y], 1, weights), np.cov(x, y, aweights=weights, ddof=0)
    brightness = (2 * mean_x * mean_y + 1e-4) / (mean_x**2 + mean_y**2 + 1e-4)
    wanted = brightness * (2 * spread[0, 1] + 9e-4) / (spread.trace() + 9e-4)
    assert similarity(a.repeat(3, 2), b.repeat(3, 2))[5, 5] == pytest.approx(wanted, abs=1e-4)


def test_an_edit_is_followed_only_if_the_drawing_changes_with_it():
    before, after = np.full((8, 8, 3), 200, np.uint8), np.full((8, 8, 3), 40, np.uint8)
    assert judged(before, after, before - 20, after + 20)[1:] == (True, 0.75)
    assert judged(before, after, after, after)[1:] == (False, 0)
    assert judged(before, before, before, after) is None


def test_overlapping_views_are_cut_to_the_same_ground():
    ground = np.random.default_rng(0).integers(256, size=(40, 40, 3))
    first, second = overlap(ground[10:30, 5:25], ground[6:26, 12:32], (7, -4))
    assert first.shape == (16, 13, 3)
    assert (first == second).all()


@pytest.mark.slow
def test_two_processes_share_the_cache_and_shard_the_blocks(small_dataset, models, brief, tmp_path):
    (tmp_path / "codec").symlink_to(models / "codec")
    config = tmp_path / "sharded.toml"
    config.write_text(brief.read_text() + "optimizer = 'adamw'\nsharded = true\n[renderer.objective]\nrecompute = true")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    train = ["train", "renderer", small_dataset, "--out", tmp_path, "--config", config, "--steps", "12", "--device=cpu"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        torchrun += [f"--master-port={probe.getsockname()[1]}", "--local-addr=127.0.0.1", "--no-python"]
    subprocess.run([*torchrun, *ISOLOOM, *train], check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    renderer = load_renderer(tmp_path, "cpu")
    assert renderer.card.progress["processes"] == 2
    assert renderer.network.blocks[0].attention.out.weight.any()


@pytest.mark.slow
def test_train_all_makes_every_model(small_dataset, tmp_path):
    trained = run_cli("train", "all", small_dataset, "--out", tmp_path, "--steps", 6, "--json").json["models"]
    assert {"simulator", "codec", "renderer"} <= set(trained)
    assert load_renderer(tmp_path, "cpu").codec.settings.network.size == (160, 120)

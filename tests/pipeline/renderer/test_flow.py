"""With no sketch, whatever is drawn comes through the transformer."""

import shutil

import pytest
import torch

from isoloom.datasets.loaders import Loader
from isoloom.datasets.reader import open_dataset
from isoloom.pipeline.renderer.blocks import solve
from isoloom.pipeline.renderer.iso.latents import LatentCache, LatentSamples
from isoloom.pipeline.renderer.iso.network import Trail
from isoloom.pipeline.renderer.iso.prefix import INPUTS
from isoloom.pipeline.renderer.iso.streaming import load_renderer
from isoloom.pipeline.renderer.presets import PRESETS
from support.small_datasets import run_cli

FLOW = """
[renderer]
network = { blocks = 1, width = 48, heads = 2, expansion = 1, sketch_channels = 0, solver_steps = 2, time_shift = 20 }
training = { steps = 80, batch_size = 4, learning_rate = 0.03, ema = 0.9 }
stages = { first.share = 0, second.rate = 1 }
"""


@pytest.fixture(scope="module")
def flow(small_dataset, models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flow")
    for part in ("codec", "latents"):
        shutil.copytree(models / part, folder / part)
    (folder / "flow.toml").write_text(FLOW)
    run_cli("train", "renderer", small_dataset, "--out", folder, "--config", folder / "flow.toml", "--device", "cpu")
    return folder


@pytest.fixture(scope="module")
def error(small_dataset, flow):
    """Of latents drawn from noise on the val split's maps, as a share of the error of their own mean."""
    renderer = load_renderer(flow, "cpu")
    samples = LatentSamples(open_dataset(small_dataset), LatentCache(flow, renderer.codec.digest), 1, "val")
    batch = next(iter(Loader(samples, 48)))
    batch = {name: values[batch["present"][:, 0]] for name, values in batch.items()}
    network, clean = renderer.network, batch["latents"][:, 0].float()

    @torch.no_grad()
    def measured(prefix, history):
        shifts = {"own": 0, "another": 1, "none": 0}
        trail = Trail(batch["moves"], batch["present"] & (history != "none"))
        scene = network.scene({name: batch[name][:, 0].roll(shifts[prefix], 0) for name in INPUTS}, trail)
        earlier = batch["latents"][:, 1:].float().roll(shifts[history], 0)
        noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
        drawn = solve(lambda noisy, time: network(noisy, time, scene, earlier), noise, network.shape)
        return float((drawn - clean).square().mean() / clean.var(0, correction=0).mean())

    return measured


def test_the_transformer_learns_from_the_prefix(error):
    assert error("own", "none") < 0.8
    assert error("own", "none") < 0.6 * error("another", "none")


def test_the_transformer_learns_from_history(error):
    assert error("own", "own") < 0.8 * error("own", "none")
    assert error("own", "own") < 0.6 * error("own", "another")


def test_its_frames_are_those_of_its_own_clip(small_dataset, flow):
    effort = ("--clips", 6, "--frames", 4, "--seeds", 1, "--edits", 0, "--matches", 0)
    psnr = run_cli("eval", "renderer", small_dataset, "--models", flow, *effort, "--json").json["psnr"]
    assert min(psnr["streaming"], psnr["cold_start"]) > max(psnr["mean_frame"], psnr["wrong_prefix"]) + 3


def test_agora2_has_no_sketch():
    assert PRESETS["agora2"].network.sketch_channels == 0

import numpy as np
import pytest
import torch

from isoloom.pipeline.renderer.codec.network import Codec, to_patches
from isoloom.pipeline.renderer.codec.stored import PRESETS, load_codec
from support.small_datasets import run_cli


@pytest.fixture
def save_dinov2(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    from transformers import Dinov2Config, Dinov2Model

    def save(seed):
        torch.manual_seed(seed)
        config = Dinov2Config(hidden_size=24, num_hidden_layers=2, num_attention_heads=1, image_size=56, patch_size=14)
        Dinov2Model(config).save_pretrained(tmp_path / "dinov2")
        return tmp_path / "dinov2"

    return save


def train_dinov2(dataset, folder, encoder, status=0):
    network = f"kind = 'dinov2'\nencoder = '{encoder}'\npatch = 4\nwidth = 16\nencoder_blocks = 1"
    (folder / "rae.toml").write_text(f"[codec.network]\n{network}\n[codec.data]\nsolving_pairs = 16")
    options = ("--out", folder / "models", "--config", folder / "rae.toml", "--steps", 2, "--device", "cpu")
    return run_cli("train", "codec", dataset, *options, status=status)


def test_the_solved_codec_is_as_good_as_pca_and_its_latents_are_normalized():
    torch.manual_seed(0)
    frames = torch.rand(4, 2, 60, 80, 3).cumsum(3).cumsum(2).sin()
    codec, patches = Codec(PRESETS["tiny"].network.model_copy(update={"patch": 4}), 96), to_patches(frames)
    codec.solve(patches, frames)
    with torch.no_grad():
        latents = codec.encode(patches)
        error = float((codec.decode(latents) - frames).square().mean())
    variances = np.linalg.eigvalsh(np.cov(patches.flatten(0, 1).numpy().T))
    assert error == pytest.approx(variances[:-32].sum() / 96, rel=0.02)
    torch.testing.assert_close(latents.mean((0, 1)), torch.zeros(32), atol=1e-3, rtol=0)
    torch.testing.assert_close(latents.std((0, 1)), torch.ones(32), atol=1e-2, rtol=0)


def test_eval_codec_scores_it_far_above_the_mean_frame(small_dataset, models, tmp_path):
    options = ("--models", models, "--out", tmp_path, "--clips", 3, "--frames", 2, "--json")
    report = run_cli("eval", "codec", small_dataset, *options).json
    assert report["psnr"]["codec"] > report["psnr"]["mean_frame"] + 9
    assert (tmp_path / "side_by_side.png").is_file()


def test_the_dinov2_codec_learns_its_bottleneck_and_notices_another_encoder(small_dataset, tmp_path, save_dinov2):
    train_dinov2(small_dataset, tmp_path, save_dinov2(0))
    codec = load_codec(tmp_path / "models", torch.device("cpu"))
    assert codec.network.bottleneck[-1].weight.any()
    evaluate = ("eval", "codec", small_dataset, "--models", tmp_path / "models", "--clips", 2, "--frames", 2)
    psnr = run_cli(*evaluate, "--json").json["psnr"]
    assert psnr["codec"] > psnr["mean_frame"] + 3
    save_dinov2(1)
    assert "other weights than when the codec was trained" in run_cli(*evaluate, status=2).stderr
    assert codec.network.decode(torch.zeros(1, 300, 32)).shape == (1, 2, 60, 80, 3)


def test_a_folder_that_holds_no_encoder_is_refused(small_dataset, tmp_path, save_dinov2):
    assert "Cannot load the encoder" in train_dinov2(small_dataset, tmp_path, tmp_path, status=2).stderr

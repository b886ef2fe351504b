"""The codec and the renderer on an engine with no prefix."""

import pytest
import torch

from isoloom.datasets.loaders import ClipDataset, Loader
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.errors import InputError
from isoloom.pipeline.renderer.from_actions.report import _not_in_train
from isoloom.pipeline.renderer.from_actions.stored import load_predictor
from isoloom.pipeline.trained import RendererStream
from support.small_datasets import run_cli, write_recipe

pytestmark = pytest.mark.slow

RECIPE = """
engine = "gymnasium:support.toy_games:Lamps-v0"
splits = { train = 0.75, test = 0.25 }
mix = [{ scenario = "random_play", segments = 12 }]
"""
SMALL = """
[codec]
network = { patch = 4, width = 8, decoder_blocks = 0, fine_width = 4, fine_blocks = 0 }
data.solving_pairs = 32
training = { steps = 1, batch_size = 2 }

[renderer]
network = { blocks = 1, width = 64, heads = 1, token_rows = 15, token_columns = 2, solver_steps = 2 }
training = { steps = 100, batch_size = 8, ema = 0, learning_rate = 0.01 }
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lamps")
    data, models = folder / "data", folder / "models"
    run_cli("capture", write_recipe(folder, RECIPE), "--out", data, "--workers", 0)
    ran = run_cli(
        "train", "all", data, "--out", models, "--config", write_recipe(folder, SMALL, "small.toml"), "--json"
    )
    assert list(ran.json["models"]) == ["codec", "renderer"]
    return data, models


def test_it_beats_the_last_frame_and_wrong_actions_on_the_test_split(trained):
    data, models = trained
    figures = run_cli("eval", "renderer", data, "--models", models, "--clips", 8, "--frames", 4, "--seeds", 1, "--json")
    for way in ("next_pair", "rollout"):
        mse = figures.json[way]["mse"]
        assert mse["codec"] <= mse["model"] < min(mse["last_frame"], mse["wrong_actions"]) / 2
    mse = run_cli("eval", "codec", data, "--models", models, "--clips", 2, "--frames", 2, "--json").json["mse"]
    assert mse["codec"] < mse["mean_frame"] / 10


def test_frames_that_are_also_in_train_are_left_out_of_unseen(trained):
    data, _ = trained
    train, test = (ClipDataset(data, 1, seats=1, split=split) for split in ("train", "test"))
    seen = {sample["frames"].numpy().tobytes() for sample in train}
    batch = next(iter(Loader(test, len(test), shuffle=False)))
    expected = [frame.numpy().tobytes() not in seen for frame in batch["frames"]]
    assert not all(expected)
    assert _not_in_train(open_dataset(data), [batch])[0].flatten().tolist() == expected


def test_a_rollout_never_sees_the_frames_that_it_is_scored_on(trained):
    data, models = trained
    predictor, batch = load_predictor(models), next(iter(Loader(ClipDataset(data, 6, size=(80, 60), seats=1), 2)))
    blind = batch | {"frames": batch["frames"].clone()}
    blind["frames"][:, :, 2:] = 0
    assert torch.equal(predictor.continued(batch, 0), predictor.continued(blind, 0))
    first, second = (predictor.continued(each, 0, from_truth=True).split(2, 1) for each in (batch, blind))
    assert torch.equal(first[0], second[0]) and not torch.equal(first[1], second[1])


def test_it_is_not_taken_for_our_games_renderer(trained):
    with pytest.raises(InputError, match="from actions"):
        RendererStream(trained[1], [0])

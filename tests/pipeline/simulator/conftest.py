from typing import NamedTuple

import pytest
import torch

from support.small_datasets import run_cli, write_recipe

RECIPE = """
seed = 3
frames = "none"
corpora = ["simulator"]
map_pool = 8
holdout_environment = "caldera"
splits = { train = 0.7, val = 0.1, test = 0.2 }

[[mix]]
scenario = "full_roster_combat"
segments = 384

[[mix]]
scenario = "wall_push"
segments = 40
forks = 1
"""
BRIEF = """
[simulator.network]
layers = 1
width = 64
[simulator.training]
batch_size = 64
learning_rate = 0.02
"""


class Trained(NamedTuple):
    data: object
    models: object
    config: object
    raw: object


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A small dataset, and both simulators after a few seconds of training. Tests must leave them as they are."""
    torch.set_num_threads(1)
    folder = tmp_path_factory.mktemp("simulator")
    done = Trained(folder / "data", folder / "models", write_recipe(folder, BRIEF, "brief.toml"), folder / "raw")
    run_cli("capture", write_recipe(folder, RECIPE), "--out", done.data, "--workers", 0)
    run_cli("tokenize", done.data, "--workers", 0)
    run_cli("train", "simulator", done.data, "--out", done.models, "--config", done.config, "--steps", 720)
    run_cli("train", "simulator", done.data, "--out", done.raw, "--config", done.config, "--preset=raw", "--steps", 200)
    return done

import shutil

import pytest
import torch

from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.simulator.iso.free_running import match_on_test_map
from support.small_datasets import run_cli

BRIEF = """
[codec.network]
patch = 4
width = 16
decoder_blocks = 1

[codec.training]
steps = 6

[codec.data]
solving_pairs = 48

[renderer.network]
blocks = 1
width = 32
heads = 1
expansion = 1
history = 2
solver_steps = 2

[renderer.training]
steps = 36
batch_size = 4
learning_rate = 0.03
"""


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def match():
    session = match_on_test_map(IsoEngine(EngineOptions(map_pool=1)), 0, "tests")
    session.run(60)
    return session.record()


@pytest.fixture(scope="session")
def brief(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "brief.toml"
    path.write_text(BRIEF)
    return path


@pytest.fixture(scope="session")
def models(small_dataset, brief, tmp_path_factory):
    """A codec and a renderer that were trained for a few seconds. Tests must leave them as they are."""
    folder, threads = tmp_path_factory.mktemp("models"), torch.get_num_threads()
    torch.set_num_threads(1)
    for model in ("codec", "renderer"):
        run_cli("train", model, small_dataset, "--out", folder, "--config", brief, "--device", "cpu")
    torch.set_num_threads(threads)
    return folder


@pytest.fixture
def models_copy(models, tmp_path):
    return shutil.copytree(models, tmp_path / "models", ignore=shutil.ignore_patterns("eval"))

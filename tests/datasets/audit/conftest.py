import shutil

import pytest

from support.small_datasets import run_cli, write_recipe

RECIPE = """
seed = 3
resolution = [160, 120]
segment_ticks = 16
map_pool = 2
splits = { train = 0.5, val = 0.0, test = 0.5 }

[[mix]]
scenario = "stratified_skills"
segments = 6
strata = { hero = "mage", facing = ["n", "e"] }
corpora = []

[[mix]]
scenario = "wall_push"
segments = 20
strata = { direction = ["n", "e"] }
corpora = []
"""


@pytest.fixture(scope="session")
def sound(tmp_path_factory):
    """A small dataset that passes every check. Tests must leave it as it is."""
    folder = tmp_path_factory.mktemp("sound")
    run_cli("capture", write_recipe(folder, RECIPE), "--out", folder / "data", "--workers", 0)
    run_cli("audit", folder / "data", "--check")
    return folder / "data"


@pytest.fixture
def copy(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "data")

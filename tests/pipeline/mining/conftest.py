import pytest

from support.small_datasets import run_cli, write_recipe

RECIPE = """
seed = 11
frames = "none"
corpora = []
map_pool = 4

[[mix]]
scenario = "full_roster_combat"
segments = 960

[[mix]]
scenario = "wall_push"
segments = 80
strata = { direction = ["n", "e"] }
clip_ticks = 60

[[mix]]
scenario = "two_witnesses"
segments = 24
"""


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Tests must leave it as it is."""
    folder = tmp_path_factory.mktemp("mining")
    run_cli("capture", write_recipe(folder, RECIPE), "--out", folder / "data", "--workers", 0)
    return folder / "data"

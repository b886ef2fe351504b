import contextlib

import pytest

from support.gated_runs import Driver, GatedRecipe


@pytest.fixture(scope="session")
def _gated_recipe(tmp_path_factory):
    return GatedRecipe(tmp_path_factory.mktemp("gated"))


@pytest.fixture
def recipe(_gated_recipe):
    _gated_recipe.reset()
    yield _gated_recipe
    _gated_recipe.open_gate()


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture(params=["local", pytest.param("s3", marks=pytest.mark.slow)])
def anywhere(request, data):
    return request.getfixturevalue("s3_uri") if request.param == "s3" else data


@pytest.fixture
def start(recipe):
    """Starts `isoloom capture` in the background. Whatever still runs at the end is killed."""
    with contextlib.ExitStack() as stack:
        yield lambda out, *options, path=recipe.path: Driver(stack, ["capture", path, "--out", out, "--json", *options])

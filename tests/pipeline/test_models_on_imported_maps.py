"""Models that were trained on generated maps, and datasets on Tiled ones."""

import pytest

from support.small_datasets import run_cli, write_recipe
from support.tiled_maps import write_map

RECIPE = """
resolution = [80, 60]
frames = "on-demand"
corpora = ["simulator"]
maps = [{{ path = "map.tmx", split = "{split}" }}]

[[mix]]
scenario = "wall_push"
segments = 2
strata = {{ direction = "se", hero = "knight" }}
"""


def record(folder, split):
    write_map(folder)
    recipe, data = write_recipe(folder, RECIPE.format(split=split)), folder / "data"
    run_cli("capture", recipe, "--out", data, "--workers", 0, "--ignore-space")
    return data


@pytest.fixture(scope="module")
def train_only(tmp_path_factory):
    return record(tmp_path_factory.mktemp("train_only"), "train")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        *((model, 'gives a map split = "test"') for model in ("simulator", "policies", "codec")),
        ("renderer", "the maps that it was trained on"),
    ],
)
def test_an_evaluation_that_would_mean_nothing_is_refused_with_the_fix(
    train_only, pinned_models, tmp_path, model, message
):
    ran = run_cli("eval", model, train_only, "--models", pinned_models, "--out", tmp_path, status=2)
    assert message in " ".join(ran.stderr.split())


@pytest.mark.slow
def test_a_simulator_from_generated_maps_is_evaluated_on_a_held_out_tiled_map(pinned_models, tmp_path, monkeypatch):
    from isoloom.pipeline.simulator.iso import free_running

    def and_note_its_map(*arguments, begin=free_running.match_on_test_map):
        session = begin(*arguments)
        played_on.add((session.map.cells.shape, session.map.split))
        return session

    played_on = set()
    monkeypatch.setattr(free_running, "match_on_test_map", and_note_its_map)
    data, effort = record(tmp_path, "test"), ("--runs", 1, "--seconds", 1, "--branches", 1, "--clips", 0)
    corpus = run_cli("tokenize", data, "--workers", 0, "--json").json["corpora"]["simulator"]
    ran = run_cli("eval", "simulator", data, "--models", pinned_models, "--out", tmp_path / "eval", *effort, "--json")
    assert ran.json["samples"] == corpus["samples"] > 0
    assert played_on == {((20, 24), "test")}

"""A model is used on the rules and art that it learned, unless others are asked for."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from isoloom.capture.recipes.loading import load_recipe
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.manifest import write_manifest
from isoloom.engine_bridge.iso.rulebook import KINDS, build_rules
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.environments.party import EnvSettings
from isoloom.pipeline.held_out import require_learned_game
from isoloom.pipeline.serving.game import Game
from isoloom.pipeline.trained import learned_engine
from support.small_datasets import run_cli, write_recipe

FIXTURE = Path(__file__).parents[1] / "compatibility/format-1"
MAGE = KINDS.index("mage")
USUAL_HEALTH = int(build_rules().kinds["hp"][MAGE])
RECIPE = """
resolution = [64, 48]
map_pool = 1
splits = {{ train = 0.5, val = 0, test = 0.5 }}
{}
[[mix]]
scenario = "whiffed_attack"
segments = 4
"""


def record(folder, line):
    run_cli("capture", write_recipe(folder, RECIPE.format(line)), "--out", folder / "data", "--workers", 0)
    return folder / "data"


def trained(data, models, *names):
    for name in names:
        run_cli("train", name, data, "--out", models, "--config", FIXTURE / "recipes/training.toml", "--steps", 1)
    return models


def relabelled(data, copy, **changes):
    dataset = open_dataset(shutil.copytree(data, copy))
    write_manifest(dataset.store, replace(dataset.manifest, **changes))
    return copy


@pytest.fixture(scope="module")
def frail(tmp_path_factory):
    data = record(tmp_path_factory.mktemp("frail"), "rules.kinds.mage.hp = 7")
    run_cli("tokenize", data, "--workers", 0)
    return data


@pytest.fixture(scope="module")
def frail_models(frail, tmp_path_factory):
    return trained(frail, tmp_path_factory.mktemp("models"), "simulator", "codec")


@pytest.mark.parametrize("command", ["eval simulator", "eval policies", "mine"])
def test_the_first_release_s_models_are_refused_on_other_rules(frail, pinned_models, tmp_path, command):
    ran = run_cli(*command.split(), frail, "--models", pinned_models, "--out", tmp_path / "out.toml", status=2)
    assert "rules.kinds.mage.hp: unset against 7" in ran.stderr and "--allow-mismatch" in ran.stderr
    assert not list(tmp_path.iterdir())


def test_an_override_that_changes_nothing_is_no_mismatch(frail, pinned_models, tmp_path, capsys):
    options = EngineOptions(rules={"kinds": {"mage": {"hp": USUAL_HEALTH}}})
    data = relabelled(frail, tmp_path / "data", engine_options=options)
    for model in ("simulator", "policies", "codec", "renderer"):
        require_learned_game(str(data), pinned_models, model, allow_mismatch=True)
    # The first release's codec and renderer kept no record of what they learned.
    warnings = capsys.readouterr().err.splitlines()
    assert [("does not say" in line, line.split()[2]) for line in warnings] == [(True, "codec"), (True, "renderer")]


def test_other_art_matters_to_the_codec_alone_and_can_be_asked_for(frail, frail_models, tmp_path, capsys):
    data = relabelled(frail, tmp_path / "data", art_digest="0" * 64)
    require_learned_game(str(data), frail_models, "simulator", allow_mismatch=False)
    command = ("eval", "codec", "--models", frail_models, "--out", tmp_path / "eval", "--clips", 2, "--frames", 2)
    assert "(art: " in run_cli(*command, data, status=2).stderr
    assert "(art: " in run_cli(*command, data, "--allow-mismatch").stderr
    assert "learned other" not in run_cli(*command, frail).stderr


def test_another_version_of_the_rules_is_refused(frail, frail_models, tmp_path):
    data = relabelled(frail, tmp_path / "data", spec=replace(open_dataset(frail).spec, rules_version=99))
    assert "against 99" in run_cli("eval", "simulator", data, "--models", frail_models, status=2).stderr


def test_a_learned_world_has_its_model_s_rules_unless_given_others(frail_models, tmp_path):
    sturdy = EngineOptions(rules={"kinds": {"mage": {"hp": 500}}})
    assert [learned_engine(frail_models, options=each).rules.kinds["hp"][MAGE] for each in (None, sturdy)] == [7, 500]
    recipe = load_recipe(str(write_recipe(tmp_path, RECIPE.format(f'models = "{frail_models}"')))).recipe
    for options in (recipe, EnvSettings(models=frail_models).engine_options()):
        assert options.rules == {"kinds": {"mage": {"hp": 7}}}


def test_an_added_kind_leaves_a_learned_world_its_model_s_rules(frail_models, tmp_path):
    imp = {"kinds": {"imp": {"like": "gnawer"}}}
    text = RECIPE.format(f'models = "{frail_models}"\nrules.kinds.imp.like = "gnawer"')
    for options in (
        load_recipe(str(write_recipe(tmp_path, text))).recipe,
        EnvSettings(models=frail_models, rules=imp).engine_options(),
        learned_engine(frail_models, options=EngineOptions(rules=imp)).options,
        Game(EngineOptions(rules=imp), str(frail_models), is_drawn=False).options,
    ):
        assert options.rules == {"kinds": {"imp": {"like": "gnawer"}, "mage": {"hp": 7}}}


@pytest.mark.slow
def test_the_renderer_is_refused_on_other_art(frail, frail_models, tmp_path):
    models = trained(frail, shutil.copytree(frail_models, tmp_path / "models"), "renderer")
    data = relabelled(frail, tmp_path / "data", art_digest="0" * 64)
    assert "(art: " in run_cli("eval", "renderer", data, "--models", models, status=2).stderr

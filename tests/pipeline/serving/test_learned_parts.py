"""From people's play to a model, and back to play in that model's world."""

import asyncio
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.errors import InputError
from isoloom.pipeline.serving.game import Game
from isoloom.pipeline.simulator.iso.deciding import predict
from isoloom.pipeline.simulator.stored import load_simulator
from support.arenas import default_engine, history
from support.pinned_models import ARCHIVE, unpack_models
from support.served import FEW_MAPS, entity, in_event_loop, served_with
from support.small_datasets import run_cli, write_recipe
from support.tiled_maps import write_map
from support.tokens import recorded_batch

BRIEF = "[simulator.network]\nlayers = 1\nwidth = 32\n[simulator.training]\nbatch_size = 16\n"
LITTLE_EFFORT = ("--runs", 1, "--seconds", 1, "--branches", 1, "--clips", 0, "--samples", 64)


async def play_matches(count, **changes):
    """Returns the last person's client."""
    async with served_with(minutes=64 / 1800, **changes) as served:
        people = [(await served.start_match("Ada"))[0] for _ in range(count)]
        for person in people:
            await person.hold("left", "skill_1")
        served.clock.advance(64)
        for person in people:
            await person.expect("over", reason="time")
    return person


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """Two matches that a person played, and a simulator that has had a few steps on the first."""
    folder = tmp_path_factory.mktemp("taught")
    data, models = folder / "data", folder / "models"
    asyncio.run(play_matches(2, record=str(data)))
    run_cli("tokenize", data, "--workers", 0)
    run_cli("train", "simulator", data, "--out", models, "--config", write_recipe(folder, BRIEF), "--steps", 4)
    return data, models


def test_the_simulators_report_scores_the_person_in_the_test_match(taught, tmp_path):
    data, models = taught
    report = run_cli("eval", "simulator", data, "--models", models, "--out", tmp_path, *LITTLE_EFFORT, "--json").json
    assert report["human_play"]["samples"] == 64

    record = next(open_dataset(data).episodes(split="test")).record()
    decided = predict(load_simulator(models).network, recorded_batch(record, 0, 64), default_engine().rules)
    guesses = decided.outcomes["branch"][decided.scene.bodies.now["entity_id"] == 0]
    truth = history(record, 0)["branch"][1:]
    holds_a_key = record.tables["actions"]["move"][record.tables["actions"]["entity_id"] == 0] > 0
    scores = report["human_play"]["heads"]["movement_branch"]
    assert scores["count"] == holds_a_key.sum() > 32
    assert scores["accuracy"] == (guesses == truth)[holds_a_key].mean()


@in_event_loop
async def test_the_learned_world_is_announced_marked_in_its_recording_and_replayed(taught, tmp_path):
    engines, models = taught
    data = tmp_path / "data"
    person = await play_matches(1, models=str(models), record=str(data))
    assert person.latest["hello"]["learned"] == {"simulator": True, "policies": False, "renderer": False}
    dataset = open_dataset(data)
    (episode,), in_engine = dataset.episodes(), next(open_dataset(engines).episodes())
    assert (episode.stratum, list(dataset.manifest.engine_options.learned)) == (
        "players=human,learned=simulator",
        ["simulator"],
    )
    records = episode.record(), in_engine.record()
    assert [len({record.at("entities", tick).tobytes() for record in records}) for tick in (0, 64)] == [1, 2]
    assert records[0].at("entities", 64)["x"][0] == entity(person.latest["state"], 0)["x"]
    run_cli("verify", data, "--replay", "--workers", 0)
    run_cli("tokenize", data, "--workers", 0)
    run_cli("audit", data, "--workers", 0)
    with pytest.raises(InputError, match="differs in the simulator or the policies"):
        await play_matches(1, record=str(data))


@pytest.mark.parametrize(
    ("folders", "parts"),
    [
        (["policies/monster", "policies/companion"], ["policies"]),
        (["codec", "renderer"], ["renderer"]),
        (["simulator", "codec", "policies/monster"], ["simulator"]),
    ],
)
def test_each_part_is_swapped_in_by_itself(taught, tmp_path, folders, parts):
    for folder in folders:
        shutil.copytree(taught[1] / "simulator", tmp_path / folder)
    game = Game(FEW_MAPS, str(tmp_path))
    assert [part for part, is_learned in game.learned.items() if is_learned] == parts
    assert [*game.options.learned] + ["renderer"] * (game.renderer == tmp_path) == parts


def test_a_simulator_plays_by_the_rules_that_it_learned_unless_given_others(tmp_path, capsys):
    def with_health(hp):
        return replace(FEW_MAPS, rules={"kinds": {"mage": {"hp": hp}}})

    def health_in(options):
        person = asyncio.run(play_matches(1, models=str(models), options=options))
        return entity(person.latest["state"], 0)["max_hp"], "other rules" in capsys.readouterr().err

    data, models = tmp_path / "data", tmp_path / "models"
    asyncio.run(play_matches(1, record=str(data), options=with_health(77)))
    run_cli("tokenize", data, "--workers", 0)
    run_cli("train", "simulator", data, "--out", models, "--config", write_recipe(tmp_path, BRIEF), "--steps", 1)
    assert [health_in(options) for options in (FEW_MAPS, with_health(88))] == [(77, False), (88, True)]


@in_event_loop
async def test_a_server_with_no_video_claims_no_learned_renderer(renderer_models):
    async with served_with(models=renderer_models) as served:
        assert not any((await served.connect()).latest["hello"]["learned"].values())


@pytest.fixture(scope="module")
def pinned(tmp_path_factory):
    return unpack_models(Path(__file__).parents[2] / "compatibility/format-1" / ARCHIVE, tmp_path_factory.mktemp("all"))


def test_a_renderer_is_refused_on_tiles_that_it_never_saw(pinned, tmp_path):
    ran = run_cli("serve", "--port", 0, "--models", pinned, "--map", write_map(tmp_path), status=2)
    assert "trained on other tiles" in ran.stderr


@in_event_loop
async def test_learned_policies_drive_the_creatures_and_never_a_hero(pinned, tmp_path):
    shutil.copytree(pinned / "policies", tmp_path / "models/policies")
    await play_matches(1, models=str(tmp_path / "models"), record=str(tmp_path / "data"))
    actions = next(open_dataset(tmp_path / "data").episodes()).table("actions").to_pylist()
    assert "policy" not in {row["driver"] for row in actions if row["entity_id"] < 4}
    assert {row["driver"] for row in actions if row["entity_id"] >= 4} - {"order"} == {"policy"}


def test_damaged_weights_are_named_before_anything_is_recorded(taught, tmp_path):
    weights = shutil.copytree(taught[1], tmp_path / "models") / "simulator/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    arguments = ("--port", 0, "--no-video", "--models", tmp_path / "models", "--record", tmp_path / "data")
    ran = run_cli("serve", *arguments, status=None)
    assert ran.status and str(weights) in ran.stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.slow
@in_event_loop
async def test_every_model_trains_on_peoples_play_and_is_then_served(taught, tmp_path):
    models, data = tmp_path / "models", tmp_path / "data"
    run_cli("train", "all", taught[0], "--out", models, "--steps", 1)
    person = await play_matches(1, models=str(models), record=str(data), video=True)
    assert all(person.latest["hello"]["learned"].values())
    assert next(open_dataset(data).episodes()).stratum == "players=human,learned=simulator+policies+renderer"
    run_cli("verify", data, "--replay", "--workers", 0)

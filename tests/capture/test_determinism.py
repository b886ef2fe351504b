"""An episode follows from its inputs alone, on the real engine with every built-in scenario."""

import os

import pytest

from isoloom.capture.pool.cores import allotted_cores
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.registry import load_engine
from isoloom.scenarios.playing import play_episode
from support.painting_recipes import capture, entry, files_of, plan_of, rows
from support.small_datasets import run_cli_process, write_recipe

EVERY_SCENARIO = """
extends = "quickstart"
frames = "on-demand"
resolution = [80, 60]
map_pool = 2

[[mix]]
name = "wall_push"
frames = "stored"
forks = 1
"""
SCALE = ("--scale", "0.03")
STATE_FOLDERS = ("actions/", "effects/", "entities/", "episodes/", "events/", "segments/", "world/")


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return write_recipe(tmp_path_factory.mktemp("determinism"), EVERY_SCENARIO)


@pytest.fixture(scope="module")
def in_process(recipe):
    return capture(recipe, recipe.with_name("data"), *SCALE).json


@pytest.mark.parametrize("workers", [0, 1, 2])
def test_any_number_of_workers_and_any_hash_seed_give_one_fingerprint(workers, recipe, in_process, tmp_path):
    if workers > allotted_cores():
        pytest.skip("This machine has one core.")
    environment = os.environ | {"PYTHONHASHSEED": str(workers + 1)}
    ran = run_cli_process("capture", recipe, "--out", tmp_path, *SCALE, "--workers", workers, "--json", env=environment)
    assert ran.json["fingerprint"] == in_process["fingerprint"]
    assert files_of(tmp_path, "frames/", *STATE_FOLDERS) == files_of(in_process["dataset"], "frames/", *STATE_FOLDERS)


def test_another_seed_gives_another_fingerprint_and_other_play(recipe, in_process, tmp_path):
    assert capture(recipe, tmp_path, *SCALE, "--seed", 1).json["fingerprint"] != in_process["fingerprint"]
    paths = "sum(x * tick), sum(y * tick)", "GROUP BY episode_id"
    assert not set(rows(tmp_path, "entities", *paths)) & set(rows(in_process["dataset"], "entities", *paths))


def test_drawing_frames_changes_no_state(tmp_path):
    recipe = write_recipe(tmp_path, "resolution = [80, 60]\nmap_pool = 2\n" + entry("stratified_skills", 6))
    modes = ("stored", "on-demand", "none")
    prints = {capture(recipe, tmp_path / mode, "--frames", mode).json["fingerprint"] for mode in modes}
    stored, *others = (files_of(tmp_path / mode, *STATE_FOLDERS) for mode in modes)
    assert len(prints) == 1
    assert stored and others == [stored, stored]


def test_an_episode_alone_on_a_fresh_engine_equals_the_same_one_after_others(recipe, in_process):
    plan, dataset = plan_of(recipe, scale=0.03), open_dataset(in_process["dataset"])
    for planned in plan.entries:
        last = next(planned.shards()).stop - 1
        engine = load_engine("iso", plan.recipe.engine_options)
        alone = play_episode(engine, plan.scenario(planned), plan.request(planned, last)).episodes[0]
        stored = dataset.episode(alone.episode_id).record()
        for table, table_rows in alone.record.tables.items():
            assert stored.tables[table].tobytes() == table_rows.tobytes(), (planned.name, table)

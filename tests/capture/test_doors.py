"""Doors in datasets: a released one takes them, and a Tiled map's are played, stored and learned from."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from isoloom.datasets.loaders import ClipDataset
from isoloom.datasets.reader import open_dataset
from support.small_datasets import run_cli, write_recipe
from support.tiled_maps import object_layer, sample_document, write_map

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parents[1] / "compatibility" / "format-1" / "dataset"
GROWN = """
extends = "data"
[[mix]]
scenario = "door_seen_again"
segments = 2
forks = 1
frames = "stored"
[[mix]]
scenario = "changed_by_another"
segments = 2
strata = { change = "broken" }
frames = "on-demand"
"""
ON_A_MAP = """
maps = ["{path}"]
fixed_map_split = "shared"
frames = "on-demand"
resolution = [160, 120]
[[mix]]
scenario = "through.py"
segments = 4
[[mix]]
scenario = "full_roster_combat"
segments = 8
"""
THROUGH = """
from isoloom.scenarios import scenario

@scenario()
def through(stage):
    door = stage.doors()[0]
    player = stage.spawn_hero(at=door.position.toward("nw", stage.random.uniform(1, 2)))
    player.hold("se")
    return stage.run_until("opened", source=player)
"""


def found(data, folder, kind):
    query = write_recipe(folder, f"SELECT episode_id, tick FROM events WHERE kind = '{kind}'", "query.sql")
    return run_cli("find", data, query, "--json").json["moments"]


def test_a_released_dataset_grows_by_doors_and_all_of_it_replays(tmp_path):
    data = shutil.copytree(RELEASED, tmp_path / "data")
    run_cli("run", write_recipe(tmp_path, GROWN), "--out", data, "--workers", 0, "--trust-code")
    run_cli("verify", data, "--replay", "--trust-code")
    assert found(data, tmp_path, "broken") == 1
    clips = ClipDataset(data, 96, skip=2, split=None, scenario="changed_by_another", captions=True, classes=True)
    assert any(clips.class_names.index("cracked_wall") in clip["classes"] for clip in clips)
    assert sum(any(word in clip["caption"] for word in ("breaks", "knocks down")) for clip in clips) == 1


def test_a_tiled_map_s_doors_are_in_every_episode_and_train_a_simulator(tmp_path):
    document = sample_document()
    door = {"id": 50, "type": "door", "x": 14.5 * 32, "y": 8.5 * 32, "point": True, "visible": True}
    document["layers"].append(object_layer("doors", [door]))
    recipe = ON_A_MAP.format(path=write_map(tmp_path, document=document))
    write_recipe(tmp_path, THROUGH, "through.py")
    data, models = tmp_path / "data", tmp_path / "models"
    run_cli("run", write_recipe(tmp_path, recipe), "--out", data, "--workers", 0)
    run_cli("verify", data, "--replay")
    assert found(data, tmp_path, "opened") >= 4
    dataset = open_dataset(data)
    door = dataset.spec.vocabulary["kind"].index("door")
    assert all(np.count_nonzero(one.record().at("entities", 0)["kind"] == door) == 1 for one in dataset.episodes())
    run_cli("train", "simulator", data, "--out", models, "--steps", 2)

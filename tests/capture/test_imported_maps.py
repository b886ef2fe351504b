import base64
import io
import json
import re
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

from isoloom.datasets.loaders import ClipDataset, RendererDataset, SimulatorDataset
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.looks import LOOKS
from isoloom.pipeline.viewer.minimaps import minimap
from support.small_datasets import run_cli, run_cli_process
from support.tiled_maps import FORMS, SAND, properties, sample_document, tile_layer, write_map

HEAD = 'resolution = [160, 120]\nsegment_ticks = 16\nframes = "on-demand"\nmap_pool = 1\n'
MIX = """
[[mix]]
scenario = "wall_push"
segments = 10
strata = { direction = "se", hero = "knight" }

[[mix]]
scenario = "boss_portal"
segments = 2
strata = { phase = "arrival", environment = "crypt" }
frames = "stored"
"""
CREDITED = '[[maps]]\npath = "levels/map.tmx"\nauthors = "A. Mason"\nlicense = "CC-BY-4.0"\n'


def write_recipe(folder, keys, mix=MIX):
    (folder / "recipe.toml").write_text(HEAD + keys + mix)
    return folder / "recipe.toml"


def record(recipe, out, *options, command="capture", status=0):
    return run_cli(command, recipe, "--out", out, "--workers", 0, "--ignore-space", *options, status=status)


def hazards(data):
    run_cli("audit", data, "--workers", 0)
    return json.loads((data / "audit/report.json").read_text())["hazards"]


def with_patch():
    document = sample_document()
    document["layers"][0]["data"][12 * 24 + 12] = SAND
    return document


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A dataset whose map files are gone, and what its run printed."""
    folder = tmp_path_factory.mktemp("imported")
    write_map(folder / "levels")
    ran = record(write_recipe(folder, CREDITED), folder / "data", command="run")
    shutil.rmtree(folder / "levels")
    return folder / "data", ran


@pytest.fixture
def data(recorded, tmp_path):
    return shutil.copytree(recorded[0], tmp_path / "data")


def test_every_episode_is_on_the_map_and_goes_to_train_with_a_warning(recorded):
    episodes = list(open_dataset(recorded[0]).episodes())
    assert {level.cells.shape for episode in episodes for level in episode.maps().values()} == {(20, 24)}
    assert {episode.split for episode in episodes} == {"train"}
    assert {len(episode.maps()) for episode in episodes if episode.scenario == "boss_portal"} == {2}
    assert "No map is in val or test" in " ".join(recorded[1].stderr.split())


def test_the_dataset_replays_draws_and_loads_with_the_map_files_gone(recorded):
    data = recorded[0]
    run_cli("verify", data, "--replay", "--workers", 0)
    looks = open_dataset(data).spec.vocabulary["look"]
    assert looks[: len(LOOKS)] == LOOKS and len(looks) > len(LOOKS)
    assert RendererDataset(data)[0]["map"][..., 0].max() >= len(LOOKS)
    assert len(SimulatorDataset(data)) and len(ClipDataset(data, length=4))
    frame = next(iter(open_dataset(data).segments(scenario="wall_push"))).clip().frames
    assert (np.abs(frame.astype(int) - (0x4A, 0x8A, 0x3C)).max(axis=-1) < 8).mean() > 0.05


def test_the_viewer_shows_the_maps_own_minimap(recorded):
    dataset = open_dataset(recorded[0])
    episode = next(iter(dataset.episodes(scenario="wall_push")))
    shown = minimap(dataset, episode, {name: episode.record().at(name, 0) for name in ("world", "entities", "effects")})
    ground = np.array(Image.open(io.BytesIO(base64.b64decode(shown["ground"].partition(",")[2]))))
    hero = shown["dots"][0]
    assert ground[int(hero["y"] * ground.shape[0]), int(hero["x"] * ground.shape[1])].max() > 100


def test_a_maps_credit_travels_with_the_dataset(recorded):
    assert "A. Mason" in run_cli("info", recorded[0]).stdout
    assert "CC-BY-4.0" in (recorded[0] / "CREDITS.txt").read_text()


def test_a_map_without_a_credit_gets_a_warning_before_anything_is_recorded(recorded, tmp_path):
    write_map(tmp_path)
    ran = record(write_recipe(tmp_path, 'maps = "map.tmx"\n'), tmp_path / "data", "--scale", 0.1)
    assert "no credit for map.tmx" in " ".join(ran.stderr.partition("Recording")[0].split())
    assert "no credit" not in recorded[1].stderr


def test_a_maps_own_properties_credit_it(tmp_path):
    write_map(
        tmp_path, document=sample_document() | {"properties": properties(title="Yard", Author="Bo", license="CC0")}
    )
    record(write_recipe(tmp_path, 'maps = "map.tmx"\n'), tmp_path / "data", "--scale", 0.1)
    (credit,) = open_dataset(tmp_path / "data").manifest.credits
    assert str(credit) == "The map Yard and its tiles, by Bo (CC0)"


def test_a_top_up_without_the_files_equals_a_larger_run_with_them(data, tmp_path):
    (tmp_path / "more.toml").write_text('extends = "data"\n[[mix]]\nname = "wall_push"\nsegments = 14\n')
    record(tmp_path / "more.toml", data)
    write_map(tmp_path / "levels")
    record(write_recipe(tmp_path, CREDITED, MIX.replace("segments = 10", "segments = 14")), tmp_path / "whole")
    assert open_dataset(data).fingerprint == open_dataset(tmp_path / "whole").fingerprint


@pytest.mark.parametrize("form", [pytest.param(each, marks=[pytest.mark.slow] * (each != "tmj")) for each in FORMS])
def test_one_map_in_every_encoding_gives_the_same_episodes_and_pictures(recorded, tmp_path, form):
    path = write_map(tmp_path / "elsewhere", form)
    path = path.rename(path.with_stem("renamed"))
    record(write_recipe(tmp_path, f"maps = [{json.dumps(str(path))}]\n"), tmp_path / "data")
    assert open_dataset(tmp_path / "data").fingerprint == open_dataset(recorded[0]).fingerprint


def test_a_resume_accepts_another_encoding_and_refuses_other_cells_pixels_or_splits(data, tmp_path):
    write_map(tmp_path / "levels", "zstd")
    recipe = write_recipe(tmp_path, CREDITED)
    assert "nothing is left" in record(recipe, data).stderr
    Image.new("RGBA", (128, 80), "red").save(tmp_path / "levels/walls.png")
    assert "map 1 was" in record(recipe, data, status=2).stderr
    write_map(tmp_path / "levels", document=with_patch())
    refusal = record(recipe, data, status=2).stderr
    assert "map 1 was" in refusal
    advised = re.search(r'extends = ".*"', refusal)[0] + "\n"
    record(write_recipe(tmp_path, advised, MIX.replace("segments = 10", "segments = 12")), data)
    assert open_dataset(data).totals().segments == 14
    write_map(tmp_path / "levels")
    assert "the split of map 1" in record(write_recipe(tmp_path, CREDITED + 'split = "val"\n'), data, status=2).stderr


def test_repair_restores_the_art_and_a_damaged_copy_of_the_imported_content(data, recorded):
    for key in ("_meta/imported.zip", "art.bin"):
        (data / key).write_bytes(b"damaged")
    run_cli("verify", data, "--workers", 0, status=1)
    run_cli("verify", data, "--repair", "--workers", 0)
    assert (data / "art.bin").read_bytes() == (recorded[0] / "art.bin").read_bytes()
    for key in ("_meta/imported.zip", "_meta/imported-copy.zip"):
        (data / key).unlink()
    assert "Both copies" in run_cli("verify", data, "--repair", "--workers", 0, status=1).stderr


@pytest.mark.parametrize(
    ("keys", "splits", "leaked", "shared"),
    [
        ('maps = ["a/map.tmx", { path = "b/map.tmx", split = "test" }]', {"train", "test"}, 0, 0),
        ('maps = ["a/map.tmx"]\nfixed_map_split = "shared"', {"train", "val", "test"}, 0, 1),
        ('maps = ["a/map.tmx", { path = "a/map.tmx", split = "val" }]', {"train", "val"}, 1, 0),
    ],
)
def test_the_audit_tells_a_shared_map_from_a_leaked_one(tmp_path, keys, splits, leaked, shared):
    write_map(tmp_path / "a")
    write_map(tmp_path / "b", document=with_patch())
    record(write_recipe(tmp_path, keys + "\n", MIX.rpartition("[[mix]]")[0]), tmp_path / "data")
    episodes = list(open_dataset(tmp_path / "data").episodes())
    assert {episode.split for episode in episodes} == splits
    assert all(level.split == episode.split for episode in episodes for level in episode.maps().values())
    found = hazards(tmp_path / "data")["leaked_maps"]
    assert (found["count"], found["declared_shared"]) == (leaked, shared)


def test_the_audit_counts_art_that_is_too_tall_for_the_window(recorded, tmp_path):
    assert hazards(recorded[0])["prefix"]["count"] == 0
    ground, towers = np.ones((40, 40), np.uint32), np.zeros((40, 40), np.uint32)
    towers[30] = towers[:, 30] = 20
    document = sample_document() | {"width": 40, "height": 40}
    tower = {"tilewidth": 64, "tileheight": 900, "tilecount": 1, "columns": 1, "image": "tower.png"}
    document["tilesets"].append({"name": "tower", "firstgid": 20, **tower})
    document["layers"] = [tile_layer("ground", ground), tile_layer("towers", towers)]
    write_map(tmp_path, document=document)
    Image.new("RGB", (64, 900), "white").save(tmp_path / "tower.png")
    mix = '[[mix]]\nscenario = "whiffed_attack"\nsegments = 12\nstrata = { hero = "knight", reason = "wrong_way" }\n'
    mix += "min_visible = 0\n"
    record(write_recipe(tmp_path, 'maps = [{ path = "map.tmx", walls = "towers" }]\n', mix), tmp_path / "data")
    found = hazards(tmp_path / "data")["prefix"]
    assert 0 < found["count"] < 12
    assert found["count"] <= found["causes"]["frames_with_art_too_tall_for_the_window"] <= 16 * found["count"]


def test_walls_that_always_hide_the_hero_stop_a_new_dataset_and_not_one_that_began_without_that_rule(tmp_path):
    write_map(tmp_path / "levels")
    Image.new("RGBA", (128, 80), "red").save(tmp_path / "levels/walls.png")
    mix, data = MIX.rpartition("[[mix]]")[0], tmp_path / "data"
    refusal = record(write_recipe(tmp_path, CREDITED, mix), data, status=2).stderr
    assert "scenery hides a subject" in refusal and "min_visible = 0" in refusal
    record(write_recipe(tmp_path, "min_visible = 0\n" + CREDITED, mix), data)
    record(write_recipe(tmp_path, CREDITED, mix.replace("segments = 10", "segments = 12")), data)
    assert open_dataset(data).totals().segments == 12


def test_a_scenario_that_the_maps_cannot_show_is_refused_at_once_and_can_keep_to_generated_maps(tmp_path):
    write_map(tmp_path)
    mix = MIX + '[[mix]]\nscenario = "cliff_edge"\nsegments = 2\n'
    message = record(write_recipe(tmp_path, 'maps = ["map.tmx"]\n', mix), tmp_path / "data", status=2).stderr
    assert "cliff_edge: no map of the recipe has any cliff" in message and not (tmp_path / "data").exists()
    record(write_recipe(tmp_path, f'maps = ["map.tmx"]\n{message.splitlines()[-1]}\n', mix), tmp_path / "data")
    shapes = {
        (episode.scenario, level.cells.shape)
        for episode in open_dataset(tmp_path / "data").episodes()
        for level in episode.maps().values()
    }
    assert shapes == {("wall_push", (20, 24)), ("boss_portal", (20, 24)), ("cliff_edge", (56, 56))}


def test_the_command_that_reproduces_a_failure_plays_on_the_same_maps(tmp_path):
    write_map(tmp_path)
    (tmp_path / "fussy.py").write_text(
        "from isoloom.scenarios import scenario\n\n@scenario()\ndef fussy(stage):\n"
        "    raise ValueError(stage.spot_in_open())\n"
    )
    recipe = write_recipe(tmp_path, 'maps = ["map.tmx"]\n', '[[mix]]\nscenario = "fussy.py"\nsegments = 1\n')
    lines = record(recipe, tmp_path / "data", status=1).stderr.splitlines()
    command = next(line for line in lines if "isoloom scenario check" in line)
    ran = run_cli(*shlex.split(command)[1:], status=1)
    assert (
        next(line for line in lines if "ValueError: Spot(" in line).partition("ValueError")[2]
        in ran.stdout + ran.stderr
    )


@pytest.mark.slow
def test_an_art_pack_changes_the_pictures_and_not_the_rows(recorded, tmp_path):
    write_map(tmp_path / "levels")
    run_cli("art", "export", "--out", tmp_path / "pack", "--only", "kind/knight")
    for file in (tmp_path / "pack").rglob("*.png"):
        Image.fromarray(np.array(Image.open(file).convert("RGBA")) * np.array([1, 0, 0, 1], np.uint8)).save(file)
    record(write_recipe(tmp_path, 'art = "pack"\n' + CREDITED), tmp_path / "data")
    shutil.rmtree(tmp_path / "pack")
    plain, painted = open_dataset(recorded[0]), open_dataset(tmp_path / "data")
    assert plain.rows_digest == painted.rows_digest and plain.fingerprint != painted.fingerprint
    before, after = (next(iter(one.segments(scenario="wall_push"))).clip().frames[0] for one in (plain, painted))
    assert after[..., 2].sum() < before[..., 2].sum()
    assert "the art pack was" in record(write_recipe(tmp_path, CREDITED), tmp_path / "data", status=2).stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('maps = ["nowhere.tmx"]', "nowhere.tmx"),
        ('maps = [{ split = "val" }]', "maps (item 1).path is missing"),
        ('maps = [{ path = "map.tmx", wals = "walls" }]', "Did you mean 'walls'?"),
        ('maps = [{ path = "map.tmx", names = { colision = "x" } }]', "Did you mean 'collision'?"),
        ('maps = [{ path = "map.tmx", open = "maybe" }]', "it must be true or false"),
        ('maps = ["map.tmx"]\nopen = true', "under a [[maps]] line"),
        ('maps = ["map.tmx"]\ngenerated_maps = ["clif_edge"]', "Did you mean 'cliff_edge'?"),
        ('maps = ["map.tmx"]\nholdout_environment = "crypt"', "is for generated maps"),
        ('maps = ["map.tmx"]\nengine = "vizdoom"', "are for the built-in game"),
        ('maps = ["."]', "Name each .tmx or .tmj file"),
        ('maps = ["*.tmx"]', "Name each .tmx or .tmj file"),
        ('art = "nowhere"', "nowhere"),
        ('art = "."', "isoloom art import-flare"),
        ('art = "ground.png"', "is named by its folder"),
    ],
)
def test_a_mistake_in_maps_or_art_is_named_before_anything_is_written(tmp_path, keys, message):
    write_map(tmp_path)
    assert message in record(write_recipe(tmp_path, keys + "\n"), tmp_path / "data", status=2).stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.slow
def test_ray_workers_record_what_this_process_does_without_the_map_files(data, recorded, tmp_path):
    run_cli_process("capture", data, "--out", tmp_path / "again", "--workers", 1, "--ignore-space")
    assert open_dataset(tmp_path / "again").fingerprint == open_dataset(recorded[0]).fingerprint

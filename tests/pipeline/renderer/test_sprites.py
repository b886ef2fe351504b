import shutil
import tomllib
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tomli_w

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.art.sheets import read_pack
from isoloom.engine_bridge.iso.geometry import CELL
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.benchmark.pictures import mse, psnr
from isoloom.pipeline.serving.game import Game
from isoloom.pipeline.trained import RendererStream
from isoloom.pipeline.training.checkpoints import read_tensors
from support.added_rows import RULES
from support.small_datasets import run_cli, write_recipe
from support.tiled_maps import write_map

WALKS = """
{top}
corpora = ["renderer"]
segment_ticks = 4
map_pool = 24
clip_ticks = 0
splits = {{ val = 0.05, test = 0.1 }}

[[mix]]
scenario = "solo_movement"
segments = {segments}
strata = {{ hero = "mage", environment = "crypt" }}
"""
FEW_STAGES = """
[renderer]
stages = { ground = 5, props = 25, layers = 3, fringe = 1, scenery = 20, bodies = 2, figures = 44 }
data.workers = 0
"""
EFFORT = ("--clips", 6, "--frames", 4, "--edits", 0, "--matches", 0)


def record(folder, top='frames = "on-demand"', segments=640):
    recipe = write_recipe(folder, WALKS.format(top=top, segments=segments))
    run_cli("capture", recipe, "--out", folder / "data", "--workers", 0, "--ignore-space")
    run_cli("tokenize", folder / "data", "--workers", 0)
    return folder / "data"


def train(data, models, steps, *more, config=FEW_STAGES, **options):
    config = write_recipe(models.parent, config, "sprites.toml")
    arguments = ("--out", models, "--preset", "sprites", "--config", config, "--steps", steps, *more)
    return run_cli("train", "renderer", data, *arguments, **options)


def scores(data, models):
    figures = run_cli("eval", "renderer", data, "--models", models, *EFFORT, "--json").json
    assert figures["about"]["size"] == "640×480" and "codec" not in figures["psnr"]
    return figures["psnr"]["streaming"], figures["entity_boxes"]["psnr"]["streaming"]


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    """The frames are stored, and the art is gone while it learns."""
    folder = tmp_path_factory.mktemp("walks")
    data = record(folder, "")
    (data / "art.bin").rename(folder / "art.bin")
    train(data, folder / "models", 400)
    (folder / "art.bin").rename(data / "art.bin")
    return data, folder / "models"


@pytest.mark.slow
def test_it_learns_sharp_pictures_of_unseen_maps_without_the_art(walks):
    whole, boxes = scores(*walks)
    assert whole > 32 and boxes > 25


@pytest.mark.slow
def test_a_wall_hides_a_hero_who_stands_behind_it(walks):
    dataset, stream = open_dataset(walks[0]), RendererStream(walks[1], [0])
    played = next(dataset.episodes(split="test")).record()
    level, hero = played.maps[int(played.tables["world"]["map_id"][0])], played.at("entities", 0)[0]
    cells, (x, y) = level.cells.copy(), (int(hero[axis]) // CELL for axis in "xy")
    for place in ((y, x + 1), (y + 1, x), (y + 1, x + 1)):
        cells[place] = cells[y, x]
        cells["prop"][place] = dataset.spec.vocabulary["look"].index("crypt/wall_0")
    walled = replace(played, maps={level.map_id: replace(level, cells=cells)})
    around = np.s_[255 - int(hero["z"]) : 280 - int(hero["z"]), 310:330]
    hidden, seen = (next(dataset.camera().film(each, 0, [0])).pixels[around].copy() for each in (walled, played))
    drawn = stream.draw(walled, 0)[0, 0][around]
    assert psnr(mse(hidden, seen)) < 20 and psnr(mse(drawn, hidden)) > 25


@pytest.mark.slow
def test_it_learns_a_pack_with_other_colours_and_another_timing(tmp_path):
    run_cli("art", "export", "--out", pack := tmp_path / "pack", "--only", "kind/mage", "--only", "*crypt*")
    for path in pack.rglob("*.png"):
        pixels = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        pixels[..., :3] = pixels[..., [1, 2, 0]]
        cv2.imwrite(str(path), pixels)
    index = tomllib.loads((pack / "pack.toml").read_text())
    index["sheets"]["kind/mage"]["animations"]["walk"] = [3, 13, 6, 19, 9]
    (pack / "pack.toml").write_text(tomli_w.dumps(index))
    data = record(tmp_path, 'frames = "on-demand"\nart = "pack"')
    train(data, tmp_path / "models", 1300, config=FEW_STAGES.replace("figures = 44", "figures = 300"))
    whole, boxes = scores(data, tmp_path / "models")
    assert whole > 32 and boxes > 25


@pytest.mark.slow
def test_it_learns_the_tiles_of_an_imported_map(tmp_path):
    write_map(tmp_path)
    recipe = WALKS.format(top='frames = "on-demand"\nmaps = ["map.tmx"]\nfixed_map_split = "shared"', segments=240)
    recipe = write_recipe(tmp_path, recipe.replace(', environment = "crypt"', ""))
    run_cli("run", recipe, "--out", tmp_path / "data", "--workers", 0)
    train(tmp_path / "data", tmp_path / "models", 200)
    assert scores(tmp_path / "data", tmp_path / "models")[0] > 28


@pytest.mark.slow
def test_a_run_that_goes_on_from_its_checkpoint_learns_the_same(walks, tmp_path):
    skipped = ("ground", "props", "layers", "fringe", "scenery", "bodies")
    config = "\n".join(["[renderer]", *(f"stages.{name} = 0" for name in skipped)])
    for name, steps in (("whole", 24), ("halves", 12), ("halves", 24)):
        train(walks[0], tmp_path / name, steps, config=config)
    whole, halves = (read_tensors(tmp_path / name, "renderer")["art"] for name in ("whole", "halves"))
    assert whole.equal(halves) and len(read_pack(whole.numpy().tobytes())["kind/mage"].pixels)


@pytest.fixture(scope="module")
def briefly_trained(small_dataset, tmp_path_factory):
    train(small_dataset, models := tmp_path_factory.mktemp("sprites") / "models", 30)
    return models


def test_a_few_steps_draw_full_frames_better_than_the_mean_frame(small_dataset, briefly_trained):
    ran = run_cli("eval", "renderer", small_dataset, "--models", briefly_trained, *EFFORT, "--clips", 2, "--json").json
    assert ran["about"]["size"] == "640×480"
    assert ran["psnr"]["streaming"] > max(ran["psnr"]["mean_frame"], ran["psnr"]["wrong_prefix"]) + 3


def test_it_is_served_as_art_also_in_a_game_that_adds_a_kind(small_dataset, briefly_trained, tmp_path):
    models = shutil.copytree(briefly_trained, tmp_path / "models")
    game = Game(EngineOptions(), str(models))
    assert game.learned["renderer"] and game.renderer is None and game.sprites != game.art
    assert len(read_pack(game.sprites)["kind/knight"].pixels)
    vocabulary = Game(EngineOptions(rules=RULES), None).engine.spec.vocabulary
    played = next(open_dataset(small_dataset).episodes()).record()
    plain, added = (RendererStream(models, [0], vocabulary=each).draw(played, 0) for each in (None, vocabulary))
    assert np.array_equal(plain, added)


def test_what_it_cannot_do_is_refused_with_the_fix(small_dataset, briefly_trained, tmp_path):
    refused = train(small_dataset, tmp_path / "models", 1, "--init", briefly_trained, status=2)
    assert "Leave out --init" in refused.stderr
    assert (
        "sprites"
        in run_cli("train", "renderer", small_dataset, "--out", tmp_path, "--preset", "sprite", status=2).stderr
    )

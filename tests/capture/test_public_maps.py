"""Maps that others made, which the project does not ship."""

import json
from pathlib import Path

import numpy as np
import pytest
import tomli_w

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.codes import Block
from isoloom.engine_bridge.protocol import EpisodeSetup
from isoloom.engine_bridge.tiled.reading import read_map
from support.arenas import events
from support.imported_maps import (
    best_view,
    cells_in,
    engine_on,
    needs_tiled,
    scenery,
    tiled_rendering,
    tiled_view,
    wrong_share,
)
from support.small_datasets import run_cli

FOLDER = Path(__file__).parents[3] / "shared/maps"
FLARE_GAME = Path("/usr/share/games/flare")
FLARE = [f"flare/tiled/frontier/{name}.tmx" for name in ("ancient_temple", "river_encampment", "frontier_outpost")]
GRASS = "tiled/examples/isometric_grass_and_water.tmx"
STAGGERED = "tiled/examples/isometric_staggered_grass_and_water.tmx"
MAPS = {
    **{path: {} for path in (*FLARE, "flare/tiled/frontier/ydrakka_pass.tmx")},
    GRASS: {"water": ["22", "23"]},
    STAGGERED: {"water": ["22", "23"]},
    "tiled/tests/automapping/terrain-corner/map.tmx": {"open": True},
    "bevy_ecs_tiled/assets/maps/isometric/finite_diamond.tmx": {},
    "bevy_ecs_tiled/assets/maps/isometric/infinite_diamond.tmx": {},
}

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="The public maps are not beside the repository")
every_map = pytest.mark.parametrize("path", MAPS, ids=lambda path: Path(path).stem)


def record_corpus(folder, path, **keys):
    mix = [{"scenario": "solo_movement", "segments": 4}, {"scenario": "full_roster_combat", "segments": 4}]
    recipe = {"resolution": [160, 120], "maps": [{"path": str(FOLDER / path), **MAPS[path]}], "mix": mix, **keys}
    (folder / "recipe.toml").write_text(tomli_w.dumps(recipe))
    run_cli("run", folder / "recipe.toml", "--out", folder / "data", "--workers", 0, "--ignore-space")
    run_cli("verify", folder / "data", "--replay", "--workers", 0)
    return open_dataset(folder / "data")


@pytest.mark.slow
@every_map
def test_a_corpus_is_recorded_tokenized_and_audited(path, tmp_path):
    dataset, tiled = record_corpus(tmp_path, path), read_map(FOLDER / path)
    shapes = {level.cells.shape for episode in dataset.episodes() for level in episode.maps().values()}
    assert shapes == {(tiled.height, tiled.width)} and dataset.totals().segments == 8
    assert all(any((tmp_path / "data/corpora" / kind).rglob("*.parquet")) for kind in ("simulator", "renderer"))
    hazards = json.loads((tmp_path / "data/audit/report.json").read_text())["hazards"]
    assert [hazards[name]["count"] for name in ("blank_segments", "out_of_step", "leaked_maps")] == [0, 0, 0]


@pytest.mark.slow
@pytest.mark.skipif(not FLARE_GAME.is_dir(), reason="Flare is not installed")
def test_a_corpus_with_flares_sprites_on_a_flare_map_carries_their_credit(tmp_path):
    run_cli("art", "import-flare", FLARE_GAME, "--out", tmp_path / "pack")
    dataset = record_corpus(tmp_path, FLARE[1], art="pack")
    assert any("BY-SA" in credit.licence for credit in dataset.manifest.credits)
    assert "Flare" in (tmp_path / "data/CREDITS.txt").read_text()


@pytest.mark.slow
@needs_tiled
@pytest.mark.parametrize("path", [path for path in MAPS if "ydrakka" not in path], ids=lambda path: Path(path).stem)
def test_scenery_looks_as_tiled_draws_it(path, tmp_path):
    engine, tiled = engine_on(FOLDER / path, **MAPS[path]), read_map(FOLDER / path)
    undrawn = [layer.name for layer in tiled.layers if layer.name.startswith(("Image", "event", "enemy"))]
    rendering = tiled_rendering(FOLDER / path, tmp_path, tiled.tile_size, undrawn)
    open_cells = np.argwhere(cells_in(engine)["block"] == Block.NOTHING)
    for y, x in open_cells[[len(open_cells) // 3, len(open_cells) // 2]].tolist():
        picture = scenery(engine, x, y)
        if path in (*FLARE, GRASS):
            assert wrong_share(picture, tiled_view(rendering, tiled.height, x, y)) < 0.002
        else:  # Tiled draws the outlines of objects too, and rescaling moves edges by a fraction of a pixel.
            assert wrong_share(picture, best_view(rendering, picture)) < 0.02


def test_in_flares_dungeon_heroes_are_stopped_only_beside_drawn_walls_and_pits_and_never_stand_in_one():
    tiled = read_map(FOLDER / FLARE[0])
    layers = {layer.name: layer for layer in tiled.layers}
    solid, drawn = np.isin(layers["collision"].gids, (1, 2, 3, 4)), layers["object"].gids > 0
    drawn |= (layers["collision"].gids == 2) & np.isin(layers["background"].gids, (0, 48, 49, 50))  # Pits
    session = engine_on(FOLDER / FLARE[0]).begin(EpisodeSetup(0))
    session.start_match(["knight"] * 4, ["random", "random", "novice", "explorer"], population=0)
    session.run(3000)
    record = session.record()
    rows, stops = record.tables["entities"], events(record, "blocked")
    assert not solid[rows["y"] // 64, rows["x"] // 64].any()
    stops = stops[stops["target_id"] < 0]
    beside = [
        drawn[y - 1 : y + 2, x - 1 : x + 2].any() for x, y in zip(stops["x"] // 64, stops["y"] // 64, strict=True)
    ]
    assert len(beside) > 10 and all(beside)


@pytest.mark.parametrize("path", [GRASS, STAGGERED])
def test_maps_that_cannot_be_used_as_they_are_say_why(path):
    with pytest.raises(InputError, match="no collision data"):
        engine_on(FOLDER / path)

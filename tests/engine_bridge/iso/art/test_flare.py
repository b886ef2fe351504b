"""Most tests use a few squares of our own, laid out as Flare lays out its files."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.art import flare
from isoloom.engine_bridge.iso.art.drawings import drawing_of
from isoloom.engine_bridge.iso.art.flare import Costume, import_flare
from isoloom.engine_bridge.iso.art.folder import load_pack
from isoloom.engine_bridge.iso.art.sheets import read_pack
from isoloom.engine_bridge.iso.geometry import DIRECTIONS
from isoloom.engine_bridge.iso.rulebook import KINDS

INSTALLED = Path("/usr/share/games/flare")
FLARE_DIRECTIONS = ("w", "nw", "n", "ne", "e", "se", "s", "sw")
ANIMATIONS = {"stance": (4, 800, "back_forth"), "run": (8, 533, "looped"), "swing": (4, 400, "play_once")}
ANIMATIONS |= {"die": (3, 200, "play_once")}
RUN, SWING, DIE = 4, 12, 16
BLOB, MAIL, CLUB = 50, 100, 150


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("\r\n".join(lines).encode())


def write_figure(mod, name, blue, packed=True):
    """Each frame is 8 pixels square. Red tells its column, green its direction, and its last row is shadow."""
    directions, columns = np.mgrid[:64, : 8 * 19] // 8
    pixels = np.stack(np.broadcast_arrays(10 * columns, 10 * directions, blue, 255), -1).astype(np.uint8)
    pixels[7::8] = (0, 0, 0, 128)
    Image.fromarray(pixels).save(mod / f"{blue}.png")
    lines, first = [f"image={blue}.png", *([] if packed else ["render_size=8,8", "render_offset=3,7"])], 0
    for section, (frames, duration, kind) in ANIMATIONS.items():
        lines += ["# A comment", f"[{section}]", f"frames={frames}", f"duration={duration}ms", f"type={kind}"]
        cuts = [f"frame={n},{way},{8 * (first + n)},{8 * way},8,8,3,7" for n in range(frames) for way in range(8)]
        lines += cuts if packed else [f"position={first}"]
        first += frames
    write(mod / f"animations/{name}.txt", *lines)


@pytest.fixture
def mod(tmp_path, monkeypatch):
    costumes = {"ogre": Costume(("blob",)), "knight": Costume(body="male", gear={"chest": "mail", "main": "club"})}
    monkeypatch.setattr(flare, "COSTUMES", costumes)
    mod = tmp_path / "flare/mods/fantasycore"
    write(mod / "engine/tileset_config.txt", "tile_size=64,32")
    write(mod / "engine/hero_layers.txt", *(f"layer={n},{'main,chest' if n < 4 else 'chest,main'}" for n in range(8)))
    scroll = ("Visual Artists", None, "Ann", "Bo", None, "Composers", None, "Cy")
    write(mod / "cutscenes/credits.txt", *(f"text={text}" if text else "separator=8" for text in scroll))
    write_figure(mod, "enemies/blob", BLOB)
    write_figure(mod, "avatar/male/mail", MAIL)
    write_figure(mod, "avatar/male/club", CLUB, packed=False)
    return mod


class Figure:
    """A kind's sheet, read straight from the written files."""

    def __init__(self, folder, kind, **chosen):
        out = folder / "pack"
        import_flare(folder, out, chosen)
        self.entry = tomllib.loads((out / "pack.toml").read_text())["sheets"][f"kind/{kind}"]
        self.image = np.array(Image.open(out / self.entry["image"]))

    def colour(self, frame, facing, row=0):
        width, height = self.entry["frame_size"]
        return self.image[DIRECTIONS.index(facing) * height + row, frame * width].tolist()

    def columns(self, mode):
        return [self.colour(frame, "n")[0] // 10 for frame in self.entry["animations"][mode]]


def test_facings_and_the_anchor_follow_flares(mod):
    ogre = Figure(mod.parents[1], "ogre")
    assert [ogre.colour(0, facing)[1] // 10 for facing in FLARE_DIRECTIONS] == list(range(8))
    assert (ogre.entry["anchor"], ogre.entry["height"]) == ([3, 7], 7)


def test_animations_are_fitted_to_the_games_phases(mod):
    ogre = Figure(mod.parent, "ogre")
    assert ogre.columns("idle") == np.repeat([0, 1, 2, 3, 2, 1], 4).tolist()
    assert ogre.columns("walk") == np.repeat(range(RUN, RUN + 8), 2).tolist()
    assert ogre.columns("attack") == ogre.columns("cast") == np.repeat(range(SWING, DIE), [2, 2, 4, 4]).tolist()
    assert ogre.columns("death") == [DIE, DIE, DIE + 1, DIE + 1] + [DIE + 2] * 20


def test_gear_is_layered_by_direction_and_its_shadows_stay_out_of_masks(mod):
    knight = Figure(mod, "knight")
    assert [knight.colour(0, facing)[2] for facing in FLARE_DIRECTIONS] == [MAIL] * 4 + [CLUB] * 4
    assert 0 < knight.colour(0, "s", row=7)[3] < 128


def test_art_made_for_other_cells_is_scaled_to_ours(mod):
    write(mod / "engine/tileset_config.txt", "tile_size=32,16")
    entry = Figure(mod, "ogre").entry
    assert (entry["frame_size"], entry["anchor"]) == ([16, 16], [6, 14])


def test_a_later_mod_adds_to_files_and_offers_its_creatures(mod):
    later = mod.with_name("mine")
    write(later / "animations/enemies/blob.txt", "APPEND", "[swing]", "active_frame=1")
    write(later / "animations/enemies/twin.txt", "INCLUDE animations/enemies/blob.txt")
    knight = Figure(later, "knight", knight="twin")
    assert knight.colour(0, "n")[2] == BLOB
    assert knight.columns("attack")[3:5] == [SWING, SWING + 1]


def test_the_pack_credits_flares_artists(mod, tmp_path):
    import_flare(mod, tmp_path / "pack", {})
    (credit,) = load_pack(tmp_path / "pack").credits
    assert credit.licence.startswith("CC-BY-SA 3.0")
    assert credit.notice.endswith("visual artists: Ann, Bo.")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("50.png", "gone.png", "gone.png' is missing"),
        ("image=50.png", "", "names no image"),
        ("image=50.png", "INCLUDE animations/enemies/blob.txt", "without end"),
        ("frames=8", "frames=many", r"blob.txt, line \d+: `frames` is 'many'"),
        ("533ms", "soon", "a time such as"),
        ("0,0,0,0,8,8", "0,0,0,0,8,900", "does not fit"),
        ("0,0,0,0,8,8,3,7", "0,0,0", "8 whole number"),
        ("[die]", "[nap]", "no animation 'die'"),
    ],
)
def test_a_fault_in_flares_files_is_named_and_nothing_is_written(mod, tmp_path, old, new, message):
    file = mod / "animations/enemies/blob.txt"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        import_flare(mod, tmp_path / "pack", {})
    assert not (tmp_path / "pack").exists()


@pytest.mark.slow
@pytest.mark.skipif(not INSTALLED.is_dir(), reason="Debian's flare-game is not installed")
def test_the_real_game_fills_every_kind_and_its_blows_point_the_way_it_faces(tmp_path):
    import_flare(INSTALLED, tmp_path, {})
    pack = load_pack(tmp_path)
    assert {f"kind/{kind}" for kind in KINDS[1:]} <= set(pack.replaced)
    brawler = drawing_of(read_pack(pack.art)["kind/brawler"])
    solid = brawler.pixels[:, brawler.animations["attack"][4], ..., 3] >= 128
    spans = (np.flatnonzero(each.any(0))[[0, -1]] - brawler.anchor[0] for each in solid)
    lean = dict(zip(DIRECTIONS, (span.sum() for span in spans), strict=True))
    assert lean["w"] < -10 < lean["n"] < 10 < lean["e"]
    assert solid[DIRECTIONS.index("n")].any(1).argmax() < solid[DIRECTIONS.index("s")].any(1).argmax()

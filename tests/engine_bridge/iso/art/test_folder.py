import tomllib

import numpy as np
import pytest
import tomli_w
from PIL import Image

from isoloom.engine_bridge.credits import Credit
from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.art import folder as art_folder
from isoloom.engine_bridge.iso.art.folder import built_in_drawings, load_pack, save_pack
from isoloom.engine_bridge.iso.art.pack import default_art
from isoloom.engine_bridge.iso.art.sheets import premultiplied, read_pack, separated, write_pack
from isoloom.engine_bridge.iso.codes import Anim
from isoloom.engine_bridge.iso.picture.camera import IsoCamera
from support.arenas import default_engine

ONE_OF_EACH = (
    "kind/wolf", "shadow/wolf", "effect/spark", "decal/spark", "ground/meadow/ramp", "ground/crypt/slime",
    "cliff/meadow", "cliff/crypt", "prop/crypt/brazier", "bar/own", "mark/stun", "mark/fringe",
)  # fmt: skip
WOLF = {
    "image": "wolf.png",
    "frame_size": [4, 6],
    "anchor": [2, 5],
    "frames": 3,
    "animations": dict.fromkeys(Anim.names(), (0,)) | {"walk": [1, 2]},
}


@pytest.fixture(scope="module")
def few_sheets():
    sheets = read_pack(default_art())
    return write_pack({name: sheets[name] for name in ONE_OF_EACH})


@pytest.fixture
def small_base(few_sheets, monkeypatch):
    """Packs are laid over a few built-in sheets, which is quicker than all of them."""
    monkeypatch.setattr(art_folder, "default_art", lambda: few_sheets)
    return read_pack(few_sheets)


def content(sheet):
    arrays = (sheet.run_counts, sheet.runs, sheet.palette[sheet.pixels])
    return [each.tobytes() for each in arrays], sheet.facings, sheet.animations, sheet.properties


def write_wolf(folder, name="kind/wolf", top=None, **changes):
    """Three frames, each of one colour."""
    colours = np.array([(200, 0, 0, 255), (0, 200, 0, 255), (0, 0, 200, 51)], np.uint8)
    Image.fromarray(np.tile(colours.repeat(4, 0), (6, 1, 1))).save(folder / "wolf.png")
    sheet = {key: value for key, value in (WOLF | changes).items() if value is not None}
    (folder / "pack.toml").write_text(tomli_w.dumps({"format_version": 1, "sheets": {name: sheet}} | (top or {})))
    return folder


def test_every_colour_and_opacity_survives_an_image_file():
    colour, alpha = np.mgrid[:256, :256].astype(np.uint8)
    pixels = np.stack([colour, colour[::-1], colour, alpha], -1)
    assert np.array_equal(premultiplied(*separated(pixels)), pixels)


def test_a_sheet_of_each_family_comes_back_exactly(tmp_path, small_base):
    credits = (Credit('"Wolves" \\ more', "Zoë", "CC0", notice='Two\nlines """'),)
    save_pack(tmp_path, built_in_drawings(ONE_OF_EACH), credits)
    pack = load_pack(tmp_path)
    assert (sorted(pack.replaced), pack.credits) == (sorted(ONE_OF_EACH), credits)
    assert list(tmp_path.rglob("*.glow.png"))
    for name, sheet in read_pack(pack.art).items():
        assert content(sheet) == content(small_base[name]), name


@pytest.mark.slow
def test_the_whole_export_draws_the_same_pixels(tmp_path):
    save_pack(tmp_path, built_in_drawings())
    pack, built_in, record = load_pack(tmp_path), read_pack(default_art()), default_engine().sample()
    assert pack.replaced == tuple(built_in)
    assert list(map(content, read_pack(pack.art).values())) == list(map(content, built_in.values()))
    ours, theirs = (IsoCamera(art).film(record, 0, range(0, 90, 9)) for art in (default_art(), pack.art))
    assert all(np.array_equal(one.pixels, other.pixels) for one, other in zip(ours, theirs, strict=True))


def test_a_pack_replaces_only_its_own_sheets(tmp_path, small_base):
    sheets = read_pack(load_pack(write_wolf(tmp_path, height=9)).art)
    wolf = sheets.pop("kind/wolf")
    assert wolf.palette[wolf.pixels[::24]].tolist() == [[200, 0, 0, 255], [0, 200, 0, 255], [0, 0, 40, 51]]
    assert wolf.runs[:6].tolist() == [[row, -2, 4] for row in range(-5, 1)]
    assert (wolf.animations["walk"], wolf.properties) == ([1] * 8 + [2] * 8, {"height": 9, "boss": 0})
    assert len(sheets) == len(ONE_OF_EACH) - 1
    assert all(content(sheet) == content(small_base[name]) for name, sheet in sheets.items())


def test_frames_may_wrap_onto_further_rows(tmp_path, small_base):
    expected = load_pack(write_wolf(tmp_path)).art
    row = np.array(Image.open(tmp_path / "wolf.png"))
    Image.fromarray(np.vstack([row[:, :8], row[:, 8:].repeat(2, 1)])).save(tmp_path / "wolf.png")
    assert load_pack(tmp_path).art == expected


def test_a_pack_saved_on_windows_is_the_same_pack(tmp_path, small_base):
    expected = load_pack(write_wolf(tmp_path)).art
    index = write_wolf(tmp_path, image=".\\Wolf.PNG") / "pack.toml"
    index.write_bytes(index.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_pack(tmp_path).art == expected


def test_more_than_256_colours_are_reduced(tmp_path, small_base):
    down, across = np.mgrid[:32, :64]
    picture = np.stack([4 * across, 8 * down, across + down], -1).astype(np.uint8)
    Image.fromarray(picture).save(tmp_path / "slime.png")
    write_wolf(tmp_path, top={"sheets": {"ground/crypt/slime": {"image": "slime.png", "frame_size": [64, 32]}}})
    sheet = read_pack(load_pack(tmp_path).art)["ground/crypt/slime"]
    assert np.abs(sheet.palette[sheet.pixels, :3].astype(int) - picture.reshape(-1, 3)).mean() < 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "kind/wolfe"}, "Did you mean 'kind/wolf'"),
        ({"name": "kinds/wolf"}, "Did you mean 'kind'"),
        ({"top": {"format_version": 2}}, "Upgrade isoloom"),
        ({"top": {"credits": [{"work": "a", "authors": "b", "lisence": "c"}]}}, "Did you mean 'licence'"),
        ({"top": {"credits": [{"work": "a", "authors": "b"}]}}, "'credits.0.licence' is missing"),
        ({"image": "gone.png"}, "gone.png' is missing"),
        ({"image": "pack.toml"}, "not one of PNG"),
        ({"frame_size": [5, 6]}, "is 12×6 pixels, but 3 frames across and 1 facings down, each 5×6, make 15×6"),
        ({"facings": 8}, "make 12×48"),
        ({"facings": 4}, "Give 8, or 1"),
        ({"frames": "three"}, "'sheets.kind/wolf.frames' is 'three'"),
        ({"anchor": None}, "needs an `anchor`"),
        ({"anchor": [2, 129]}, "reaches 129 pixels up"),
        ({"anchor": [-125, 5]}, "reaches 129 pixels sideways"),
        ({"anchor": [2, -67]}, "reaches 73 pixels down"),
        ({"height": 200}, "less than or equal to 104"),
        ({"flat": True}, "`flat` means nothing"),
        ({"animations": {"idle": [0]}}, "lacks the animations walk, attack, cast, hit, death"),
        ({"animations": {"idle": [3]}}, "shows frame 3, but it has 0 to 2"),
        ({"animations": {"run": [0]}}, "Unknown animation 'run'"),
        ({"name": "effect/spark", "animations": None}, "would never show"),
        ({"name": "ground/crypt/slime"}, r"frame_size = \[64, 32\]"),
        ({"name": "ground/crypt/slime", "frame_size": [64, 32], "anchor": None, "cliff": "x"}, "Unknown cliff"),
    ],
)
def test_a_fault_in_a_pack_is_named(tmp_path, small_base, changes, message):
    with pytest.raises(InputError, match=message):
        load_pack(write_wolf(tmp_path, **changes))


def test_an_index_cut_anywhere_gives_a_pack_or_a_message(tmp_path, small_base):
    index = write_wolf(tmp_path) / "pack.toml"
    text = index.read_text()
    for length in range(0, len(text), 7):
        index.write_text(text[:length])
        try:
            assert load_pack(tmp_path).replaced == tuple(tomllib.loads(text[:length]).get("sheets", ()))
        except InputError as error:
            assert "pack.toml" in str(error)


def test_a_credit_takes_either_spelling_of_licence_as_a_recipe_does(tmp_path, small_base):
    write_wolf(tmp_path, top={"credits": [{"work": "a", "authors": "b", "license": "c"}]})
    assert load_pack(tmp_path).credits == (Credit("a", "b", "c"),)

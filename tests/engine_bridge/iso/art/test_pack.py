import io
import json
import os
import subprocess
import sys
import zipfile
from itertools import combinations

import numpy as np
import pytest

from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.iso.art import generate, pack
from isoloom.engine_bridge.iso.art.sheets import FORMAT_VERSION, Sprite, make_sheet, read_pack, write_pack
from isoloom.engine_bridge.iso.codes import ANIM_PHASES, Anim
from isoloom.engine_bridge.iso.geometry import ART_REACH, FLOOR_PIXELS
from isoloom.engine_bridge.iso.looks import THEMES
from isoloom.engine_bridge.iso.picture.window import SPRITE_DOWN, SPRITE_SIDE, SPRITE_UP
from isoloom.engine_bridge.iso.rulebook import KINDS, SKILLS, build_rules


@pytest.fixture(scope="module")
def sheets():
    return read_pack(pack.default_art())


def unpacked(sheet, number):
    """A sprite on a 288×288 picture, with its anchor in the middle."""
    first = sheet.run_counts[:number].sum()
    at = int(sheet.runs[:first, 2].sum())
    picture = np.zeros((288, 288, 4), np.uint8)
    for row, column, length in sheet.runs[first : first + sheet.run_counts[number]].tolist():
        picture[144 + row, 144 + column : 144 + column + length] = sheet.palette[sheet.pixels[at : at + length]]
        at += length
    return picture


def reach(sheet):
    """Sideways, up and down from the anchor."""
    rows, columns, lengths = sheet.runs.T
    return (
        max(-columns.min(initial=0), (columns + lengths).max(initial=0)),
        -rows.min(initial=0),
        rows.max(initial=0) + 1,
    )


def small_pack():
    pixels = np.zeros((3, 5, 4), np.uint8)
    pixels[0, 1:3], pixels[2, 0], pixels[2, 4] = (200, 40, 8, 255), (0, 0, 0, 82), (60, 20, 0, 0)
    return pixels, write_pack({"mark/own": make_sheet([Sprite(pixels, (2, 1))], 1, {"loop": [0, 0]}, height=7)})


def with_index(art, change):
    with zipfile.ZipFile(io.BytesIO(art)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members["index.json"])
    change(index)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {**members, "index.json": json.dumps(index)}.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_sprite_comes_back_from_a_pack_around_its_anchor():
    pixels, art = small_pack()
    sheet = read_pack(art)["mark/own"]
    assert np.array_equal(unpacked(sheet, 0)[143:146, 142:147], pixels)
    assert (sheet.animations, sheet.properties) == ({"loop": [0, 0]}, {"height": 7})


def test_a_newer_pack_asks_for_an_upgrade():
    with pytest.raises(InputError, match="Upgrade isoloom"):
        read_pack(with_index(small_pack()[1], lambda index: index.update(format_version=FORMAT_VERSION + 1)))


@pytest.mark.parametrize(
    "entry",
    [{"sprites": 2}, {"sprites": -1}, {"facings": 0}, {"facings": 8}, {"animations": {"loop": [1]}}, {"properties": 3}],
)
def test_a_pack_whose_index_does_not_fit_its_arrays_is_refused(entry):
    with pytest.raises(InputError, match="damaged"):
        read_pack(with_index(small_pack()[1], lambda index: index["sheets"]["mark/own"].update(entry)))


def test_a_pack_with_any_byte_flipped_is_refused_or_reads_the_same():
    pixels, art = small_pack()
    for place in range(len(art)):
        try:
            sheet = read_pack(art[:place] + bytes([art[place] ^ 0x41]) + art[place + 1 :])["mark/own"]
        except InputError:
            continue
        assert np.array_equal(unpacked(sheet, 0)[143:146, 142:147], pixels)


@pytest.mark.slow
def test_another_process_generates_the_same_bytes():
    program = (
        "import sys; from isoloom.engine_bridge.iso.art import pack, generate;"
        "sys.stdout.buffer.write(generate.make_pack(pack._needs()))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7", "OPENBLAS_CORETYPE": "Nehalem"}
    fresh = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, check=True).stdout
    assert fresh == pack.default_art()
    assert len(fresh) < 5_000_000


def test_art_is_generated_once_and_again_if_the_cached_file_is_damaged(tmp_path, monkeypatch):
    art, made = small_pack()[1], []
    monkeypatch.setattr(pack, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(generate, "make_pack", lambda needs: made.append(needs) or art)
    load = pack.default_art.__wrapped__
    assert (load(), load(), len(made)) == (art, art, 1)
    (cached,) = tmp_path.iterdir()
    cached.write_bytes(art[:-30])
    assert (load(), len(made)) == (art, 2)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_kind_has_eight_facings_and_six_animations_that_move(sheets, kind):
    sheet = sheets[f"kind/{kind}"]
    assert len({unpacked(sheet, facing * sheet.frames).tobytes() for facing in range(8)}) == 8
    for mode, phases in zip(Anim.names(), ANIM_PHASES, strict=True):
        assert len(sheet.animations[mode]) == phases
        assert len({unpacked(sheet, frame).tobytes() for frame in set(sheet.animations[mode])}) > 1, mode


def test_no_two_kinds_look_alike(sheets):
    faces = {
        kind: unpacked(sheets[f"kind/{kind}"], 4 * sheets[f"kind/{kind}"].frames).astype(int) for kind in KINDS[1:]
    }
    for (first, one), (second, other) in combinations(faces.items(), 2):
        either = (one[..., 3] > 0) | (other[..., 3] > 0)
        assert (np.abs(one - other).max(-1)[either] > 40).mean() > 0.6, (first, second)


def test_every_look_has_art_of_its_own(sheets):
    seen = set()
    for environment, theme in THEMES.items():
        for look in theme.looks():
            part = "prop" if look in (*theme.walls, *theme.solids, *theme.decorations) else "ground"
            sheet = sheets[f"{part}/{environment}/{look}"]
            assert sheet.run_counts.all()
            seen.add(sheet.palette[sheet.pixels].tobytes())
    assert len(seen) == sum(len(theme.looks()) for theme in THEMES.values())


def test_an_area_is_drawn_as_wide_as_it_strikes(sheets):
    skills = build_rules().skills
    areas = [code for code, row in enumerate(skills) if row["radius"] >= 60 and not row["cone"]]
    assert len(areas) >= 8
    for code in areas:
        assert reach(sheets[f"decal/{SKILLS[code]}"])[0] == pytest.approx(skills[code]["radius"] / 2**0.5, rel=0.15)


def test_no_art_reaches_past_what_the_prefix_covers(sheets):
    for name, sheet in sheets.items():
        side, up, down = reach(sheet)
        part, *rest = name.split("/")
        if part in ("prop", "shadow") and len(rest) == 2:
            assert up + 4 * FLOOR_PIXELS <= ART_REACH, name
            assert side <= 64 and down <= 24, name
        elif part in ("kind", "effect", "decal", "shadow"):
            assert side <= SPRITE_SIDE and down <= SPRITE_DOWN, name
            assert max(up, sheet.properties.get("height", 0) + 20) <= SPRITE_UP, name

import base64
import json
import os
import random
import re
import struct
import tracemalloc
import zlib

import pytest

from isoloom.engine_bridge.errors import InputError
from isoloom.engine_bridge.tiled.model import ObjectLayer
from isoloom.engine_bridge.tiled.pictures import TilePictures
from isoloom.engine_bridge.tiled.reading import read_map
from isoloom.engine_bridge.user_files import LARGEST_FILE
from support.tiled_maps import COMPRESSORS, FORMS, object_layer, properties, sample_document, tile_layer, write_map

ODD_VALUES = (
    None,
    True,
    -1,
    0,
    3,
    2**31,
    10**30,
    1e300,
    1e-320,
    float("nan"),
    "",
    "x",
    "a\0/..",
    "\ud800",
    [],
    [1],
    {},
)


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_map(path)
    assert path.name in str(caught.value)
    return str(caught.value)


def use_or_refuse(path):
    """Whether the map is usable. Any error but an `InputError` gets out."""
    try:
        tiled = read_map(path)
        pictures = TilePictures(tiled)
        for gid in tiled.tiles:
            pictures.of_tile(gid)
        for layer in tiled.layers:
            for thing in layer.objects if isinstance(layer, ObjectLayer) else ():
                if thing.gid:
                    pictures.of_object(thing)
    except InputError:
        return False
    return True


@pytest.mark.parametrize("form", FORMS)
def test_a_truncated_map_is_refused(tmp_path, form):
    path = write_map(tmp_path, form)
    data = path.read_bytes()
    for length in (1, len(data) // 2, len(data) - 2):
        path.write_bytes(data[:length])
        assert "cut short" in refusal(path)


@pytest.mark.parametrize("form", ["csv", "base64", *COMPRESSORS])
def test_a_truncated_layer_is_named(tmp_path, form):
    path = write_map(tmp_path, form)
    path.write_text(re.sub(r".{12}\n</data>", "</data>", path.read_text(), count=1))
    assert re.search(r"layer 'ground' .*(cut short|where its size calls for 480)", refusal(path))


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_an_over_compressed_layer_is_refused_without_being_unpacked(tmp_path, compression):
    document = sample_document()
    bomb = base64.b64encode(COMPRESSORS[compression](bytes(32 << 20))).decode()
    document["layers"][1] |= {"encoding": "base64", "compression": compression, "data": bomb}
    path = write_map(tmp_path, "csv", document)
    tracemalloc.start()
    try:
        message, peak = refusal(path), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert f"'walls' cannot be read: its {compression} data unpacks to more than its 480 cells" in message
    assert peak < 8 << 20


def chunk(x, side=1):
    return {"x": x, "y": 0, "width": side, "height": side, "data": [1]}


def infinite(*chunks):
    return {"infinite": True, "layers": [{"type": "tilelayer", "chunks": list(chunks)}]}


@pytest.mark.parametrize("form", ["csv", "tmj"])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *(({"orientation": name}, f"orientation '{name}'") for name in ("hexagonal", "orthogonal")),
        ({"orientation": "staggered", "width": 300, "height": 402}, "width plus half its height, which is 501"),
        ({"orientation": "staggered", "staggeraxis": "x", "width": 10**9}, "height plus half its width"),
        ({"orientation": "staggered", "height": 0}, "24×0 staggered cells"),
        ({"orientation": "staggered", "tileheight": 1}, "at least 2×2 pixels"),
        ({"orientation": "staggered", **infinite(chunk(0), chunk(10**8))}, "100000001×1 staggered cells"),
        ({"width": 100_000}, "100000×20 cells"),
        ({"height": 0}, "24×0 cells"),
        ({"tileheight": 0}, "'tileheight' is"),
        ({"width": 500, "height": 500, "layers": [tile_layer("one", [[1]])] * 140}, "cells in all"),
        (infinite(chunk(0), chunk(10**8)), "100000001×1 cells"),
        (infinite(chunk(0, 10**6)), "cells in all"),
        (infinite(), "no tiles"),
        ({"layers": [tile_layer("one", [[999]])]}, "tile 992 of the tileset 'collision', but its image"),
        ({"layers": [tile_layer("one", [[-1]])]}, "layer 'one' cannot be read"),
        ({"layers": [tile_layer("one", [[1]], encoding="base64", compression="lzma")]}, "'lzma'"),
        ({"layers": [object_layer("one", [{"gid": 1, "width": 1e6}])]}, "tile object is 1e+06×32"),
        ({"layers": [object_layer("one", [{"template": "gone.tx"}])]}, "gone.tx' is missing"),
        ({"tilesets": []}, "in none of its tilesets"),
    ],
)
def test_a_fault_is_named(tmp_path, form, changes, message):
    assert message in refusal(write_map(tmp_path, form, sample_document() | changes))


@pytest.mark.parametrize(("name", "what"), [("walls.png", "image"), ("tilesets/walls.tsx", "tileset")])
def test_a_missing_file_is_named(tmp_path, name, what):
    path = write_map(tmp_path, "external")
    (tmp_path / name).unlink()
    assert re.search(f"The {what} '.*{name}' is missing", refusal(path))
    os.mkfifo(tmp_path / name)
    assert "is not a file" in refusal(path)


def test_a_truncated_image_is_named(tmp_path):
    path, image = write_map(tmp_path), tmp_path / "walls.png"
    image.write_bytes(image.read_bytes()[:-40])
    assert "walls.png' is cut short" in refusal(path)


@pytest.mark.parametrize("side", [9_000, 12_000, 1_000_000])
def test_an_oversized_image_is_refused_from_its_header(tmp_path, side):
    path, image = write_map(tmp_path), tmp_path / "walls.png"
    data = image.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    image.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert "more than 8192 pixels" in refusal(path)


def test_an_oversized_file_is_refused(tmp_path):
    path = write_map(tmp_path)
    os.truncate(path, LARGEST_FILE + 1)
    assert "larger than 32 MB" in refusal(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE map [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><map class="&b;"/>', "XML entities"),
        ('<!DOCTYPE map [<!ENTITY a SYSTEM "notes.txt">]><map>&a;</map>', "XML entities"),
        ("<map>" + "<group>" * 5_000, "nested too deeply"),
        ('{"layers":' + "[" * 50_000, "nested too deeply"),
        ('{"layers":[' + "[]," * 600_000, "too many"),
        ('<tileset name="walls"/>', "holds a 'tileset', not a map"),
        ("[header]\nwidth=4", "neither XML nor JSON"),
        ("", "empty"),
    ],
    ids=lambda value: value[:24],
)
def test_what_is_no_map_is_refused(tmp_path, text, message):
    (tmp_path / "map.tmx").write_text(text)
    assert message in refusal(tmp_path / "map.tmx")


def test_damaged_bytes_give_a_map_or_a_message(tmp_path):
    chance, outcomes = random.Random(1), set()
    for form in ("external", "zstd", "infinite", "tmj-zlib"):
        path = write_map(tmp_path / form, form)
        files = [path, path, *sorted(each for each in path.parent.rglob("*") if each.is_file())]
        for file in chance.choices(files, k=60):
            data = file.read_bytes()
            at = chance.randrange(len(data))
            file.write_bytes(data[:at] + chance.choice([chance.randbytes(1), b"9", b"-", b""]) + data[at + 1 :])
            outcomes.add(use_or_refuse(path))
            file.write_bytes(data)
    assert outcomes == {True, False}


def places_in(value):
    for key in value if isinstance(value, dict) else range(min(len(value), 2)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


def test_odd_values_give_a_map_or_a_message(tmp_path):
    things = [{"gid": 1, "x": 1, "width": 9, "rotation": 5, "template": ""}, {"polygon": [{"x": 1, "y": 2}]}]
    layers = [{"type": "tilelayer", "chunks": [chunk(0)]}, object_layer("things", things, tintcolor="#ffffff")]
    document = sample_document() | {"infinite": True, "layers": layers, "properties": properties(title="Pond")}
    document["tilesets"] = [document["tilesets"][0] | {"margin": 0, "tiles": [{"id": 0, "animation": [{"tileid": 1}]}]}]
    path, chance, outcomes = write_map(tmp_path), random.Random(2), set()
    for owner, key in list(places_in(document)):
        kept = owner[key]
        for owner[key] in chance.sample(ODD_VALUES, 6):
            path.write_text(json.dumps(document))
            outcomes.add(use_or_refuse(path))
        owner[key] = kept
    assert outcomes == {True, False}

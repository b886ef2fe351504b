"""One small isometric map of our own, written in every form that Tiled can save."""

import base64
import copy
import gzip
import json
import zlib
from xml.etree import ElementTree

import numpy as np
import zstandard
from PIL import Image, ImageDraw

FORMS = (
    "csv", "xml", "base64", "gzip", "zlib", "zstd", "tmj", "tmj-zlib",
    "external", "external-json", "infinite", "infinite-tmj", "grouped",
)  # fmt: skip
WIDTH, HEIGHT = 24, 20
GRASS, SAND, WATER, ARROW, WALL, PILLAR = range(1, 7)
COLLISION = 7
"""The first gid of the collision tileset, whose tiles are Flare's values from 1."""
HORIZONTAL, VERTICAL, DIAGONAL = 1 << 31, 1 << 30, 1 << 29
INFINITE_ORIGIN = (-19, -5)
COMPRESSORS = {"gzip": gzip.compress, "zlib": zlib.compress, "zstd": zstandard.compress}
_LAYER_TAGS = {"tilelayer": "layer"}
_CHILD_TAGS = {"tilesets": "tileset", "tiles": "tile", "objects": "object", "chunks": "chunk"}
_PROPERTY_TYPES = {bool: "bool", int: "int", float: "float", str: "string", dict: "class"}


def tile_layer(name, gids, **fields):
    height, width = np.shape(gids)
    return _layer("tilelayer", name, width=width, height=height, data=np.ravel(gids).tolist(), **fields)


def object_layer(name, objects, **fields):
    return _layer("objectgroup", name, objects=objects, **fields)


def group_layer(name, layers, **fields):
    return _layer("group", name, layers=layers, **fields)


def _layer(kind, name, **fields):
    return {"type": kind, "name": name, "visible": True, "opacity": 1, **fields}


def properties(**values):
    return [{"name": name, "type": _PROPERTY_TYPES[type(value)], "value": value} for name, value in values.items()]


def sample_grids():
    """A walled field with a pond, an inner wall, two pillars, and an arrow flipped in all eight ways."""
    ground = np.full((HEIGHT, WIDTH), GRASS, np.uint32)
    ground[9:11] = SAND
    ground[14:17, 4:8] = WATER
    ground[2, 2:10] = [ARROW | flips << 29 for flips in range(8)]
    walls = np.full_like(ground, WALL)
    walls[1:-1, 1:-1] = 0
    walls[3:8, 14] = WALL
    walls[13, 17], walls[5, 6] = PILLAR, PILLAR | HORIZONTAL
    collision = np.where(walls != 0, COLLISION, np.where(ground == WATER, COLLISION + 1, 0)).astype(np.uint32)
    return {"ground": ground, "walls": walls, "collision": collision}


def sample_document():
    """The map as the content of a TMJ file."""
    spawns = [("hero", 4.5, 9.5), ("hero", 5.5, 10.5), ("monster", 19.5, 4.5), ("monster", 19.5, 15.5)]
    objects = [
        {"id": number, "name": "", "type": kind, "x": x * 32, "y": y * 32, "point": True, "visible": True}
        for number, (kind, x, y) in enumerate(spawns, 1)
    ]
    layers = [tile_layer(name, gids, visible=name != "collision") for name, gids in sample_grids().items()]
    return {
        "type": "map", "version": "1.10", "orientation": "isometric", "renderorder": "right-down", "infinite": False,
        "width": WIDTH, "height": HEIGHT, "tilewidth": 64, "tileheight": 32,
        "tilesets": [_tileset("ground", GRASS, 4, 32), _tileset("walls", WALL, 2, 80), _tileset("collision", 7, 6, 32)],
        "layers": [*layers, object_layer("spawns", objects)],
    }  # fmt: skip


def _tileset(name, first, count, height):
    return {
        "name": name, "firstgid": first, "tilewidth": 64, "tileheight": height, "tilecount": count, "columns": count,
        "image": f"{name}.png", "imagewidth": 64 * count, "imageheight": height,
    }  # fmt: skip


def write_images(folder):
    def diamond(left, top):
        return [(left + 32, top - 1), (left + 65, top + 16), (left + 32, top + 32), (left - 1, top + 16)]

    def flat(colours):
        sheet = Image.new("RGBA", (64 * len(colours), 32))
        for number, colour in enumerate(colours):
            tile = Image.new("RGBA", (64, 32))
            ImageDraw.Draw(tile).polygon(diamond(0, 0), colour)
            sheet.paste(tile, (64 * number, 0))
        return sheet

    ground, walls = flat(["#4a8a3c", "#c8b070", "#2858b8", "#807870"]), Image.new("RGBA", (128, 80))
    ImageDraw.Draw(ground).polygon([(212, 12), (236, 10), (220, 22)], "#f0e020")
    pen = ImageDraw.Draw(walls)
    pen.polygon([(0, 24), (32, 40), (32, 79), (0, 64)], "#884038")
    pen.polygon([(63, 24), (32, 40), (32, 79), (63, 64)], "#602820")
    pen.polygon([(32, 8), (63, 24), (32, 40), (0, 24)], "#b86858")
    pen.rectangle((86, 4, 106, 68), "#d8d8e0")
    pen.rectangle((100, 4, 106, 68), "#8888a0")
    for name, image in {"ground": ground, "walls": walls, "collision": flat(["#ff000080", "#0000ff80"] * 3)}.items():
        image.save(folder / f"{name}.png")


def write_map(folder, form="csv", document=None):
    """Write `map.tmx` or `map.tmj` and its images into the folder, and return the map's path."""
    assert form in FORMS
    folder.mkdir(parents=True, exist_ok=True)
    write_images(folder)
    document = copy.deepcopy(document or sample_document())
    if form.startswith("external"):
        _move_tilesets_out(document, folder, ".tsj" if form == "external-json" else ".tsx")
    if form.startswith("infinite"):
        _make_infinite(document)
    if form == "grouped":
        inner = group_layer("inner", document["layers"], offsetx=-8, offsety=4)
        document["layers"] = [group_layer("outer", [inner], offsetx=8, offsety=-4)]
    encoding = {"tmj-zlib": "zlib", "infinite": "zlib"}.get(form, form)
    for layer in _leaves(document):
        if layer["type"] == "tilelayer":
            _encode(layer, encoding)
    return save(document, folder / ("map.tmj" if "tmj" in form else "map.tmx"))


def save(document, path):
    """Write a map, tileset or template in the syntax that the path's suffix stands for."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.endswith("j"):
        path.write_text(json.dumps(document, indent=1))
    else:
        root = _element(document["type"], document)
        ElementTree.indent(root, " ")
        path.write_bytes(ElementTree.tostring(root, "UTF-8", xml_declaration=True))
    return path


def _leaves(parent):
    for layer in parent["layers"]:
        yield from _leaves(layer) if layer["type"] == "group" else [layer]


def _move_tilesets_out(document, folder, suffix):
    for number, tileset in enumerate(document["tilesets"]):
        source = f"tilesets/{tileset['name']}{suffix}"
        document["tilesets"][number] = {"firstgid": tileset.pop("firstgid"), "source": source}
        for owner in (tileset, *tileset.get("tiles", ())):
            if "image" in owner:
                owner["image"] = f"../{owner['image']}"
        save({"type": "tileset", **tileset}, folder / source)


def _make_infinite(document):
    document["infinite"] = True
    left, top = INFINITE_ORIGIN
    across = down = document["tileheight"]
    if document["orientation"] == "staggered":
        # The origin is in an odd row and column, so the other lines become the shifted ones.
        document["staggerindex"] = "odd" if document["staggerindex"] == "even" else "even"
        across, down = (32, 32) if document["staggeraxis"] == "x" else (64, 16)
    for layer in _leaves(document):
        for thing in layer.get("objects", ()):
            thing["x"] += left * across
            thing["y"] += top * down
        if layer["type"] == "tilelayer":
            gids = np.reshape(layer.pop("data"), (layer["height"], layer["width"]))
            gids = np.pad(gids, ((top % 16, 16), (left % 16, 16)))
            layer["chunks"] = [
                {"x": left // 16 * 16 + x, "y": top // 16 * 16 + y, "width": 16, "height": 16, "data": part.tolist()}
                for y in range(0, gids.shape[0] - 15, 16)
                for x in range(0, gids.shape[1] - 15, 16)
                if (part := gids[y : y + 16, x : x + 16].ravel()).any()
            ]


def _encode(layer, encoding):
    if "encoding" in layer:
        return
    if encoding != "base64" and encoding not in COMPRESSORS:
        layer["encoding"] = "xml" if encoding == "xml" else "csv"
        return
    layer["encoding"] = "base64"
    if encoding in COMPRESSORS:
        layer["compression"] = encoding
    for part in layer.get("chunks", [layer]):
        packed = COMPRESSORS.get(encoding, bytes)(np.array(part["data"], "<u4").tobytes())
        part["data"] = base64.b64encode(packed).decode()


def _element(tag, document):
    element = ElementTree.Element(tag)
    for key, value in document.items():
        if key == "layers":
            element.extend(_element(_LAYER_TAGS.get(each["type"], each["type"]), each) for each in value)
        elif key in ("data", "chunks"):
            element.append(_data(document))
        elif key in _CHILD_TAGS:
            element.extend(_element(_CHILD_TAGS[key], each) for each in value)
        elif key == "properties":
            element.append(_properties(value))
        elif key == "image":
            trans = {"trans": document["transparentcolor"][1:]} if "transparentcolor" in document else {}
            ElementTree.SubElement(element, "image", source=value, **trans)
        elif key in ("polygon", "polyline"):
            ElementTree.SubElement(element, key, points=" ".join(f"{each['x']},{each['y']}" for each in value))
        elif key in ("point", "ellipse"):
            ElementTree.SubElement(element, key)
        elif key == "animation":
            ElementTree.SubElement(element, key).extend(_element("frame", each) for each in value)
        elif isinstance(value, dict):
            element.append(_element(key, value))
        elif _is_attribute(tag, key):
            element.set(key, str(int(value) if isinstance(value, bool) else value))
    return element


def _is_attribute(tag, key):
    if key == "type":
        return tag in ("object", "tile")
    return key not in ("encoding", "compression", "transparentcolor", "imagewidth", "imageheight")


def _data(layer):
    encoding = layer.get("encoding", "csv")
    data = ElementTree.Element("data", {} if encoding == "xml" else {"encoding": encoding})
    if "compression" in layer:
        data.set("compression", layer["compression"])
    for part in layer.get("chunks", [layer]):
        place = {key: str(part[key]) for key in ("x", "y", "width", "height") if key in part}
        holder = data if part is layer else ElementTree.SubElement(data, "chunk", place)
        if encoding == "xml":
            holder.extend(ElementTree.Element("tile", {"gid": str(gid)} if gid else {}) for gid in part["data"])
        else:
            text = part["data"] if isinstance(part["data"], str) else ",".join(map(str, part["data"]))
            holder.text = f"\n{text}\n"
    return data


def _properties(listed):
    element = ElementTree.Element("properties")
    for each in listed:
        child = ElementTree.SubElement(element, "property", name=each["name"], type=each["type"])
        if each["type"] == "class":
            child.append(_properties(properties(**each["value"])))
        else:
            child.set("value", each["value"] if isinstance(each["value"], str) else json.dumps(each["value"]))
    return element

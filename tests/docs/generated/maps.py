from isoloom.engine_bridge import user_files
from isoloom.engine_bridge.iso.imports import cells, content, layers, looks
from isoloom.engine_bridge.tiled import files, schema
from isoloom.engine_bridge.tiled.settings import NAMES, MapSettings
from support.doc_blocks import code, table
from support.doc_strings import attributes


def keys():
    return attributes(MapSettings, ("Key", "Meaning"))


def names():
    return f"The meanings that `names` takes are {code(*NAMES)}."


def limits():
    most = {
        "Cells on a side": schema.LONGEST_SIDE,
        "Layers": layers.MOST_LAYERS,
        "Visible tiles": layers.MOST_TILES,
        "Places where two layers may overlap": looks._MOST_MEETINGS,
        "Pixels of all tile objects": layers.MOST_OBJECT_PIXELS,
        "Corners of all shapes, each times the cells around its shape": layers._MOST_WORK,
        "Pixels that a rescaled tile reaches from its cell": layers.FARTHEST_ART,
        "Distinct pixels of rescaled art": layers.MOST_ART,
        "Pixels painted": layers.MOST_PAINT,
        "Looks in all of a recipe's maps": content.MOST_LOOKS,
        "Pixels on an image's side": user_files.LONGEST_IMAGE_SIDE,
        "MB in one file": user_files.LARGEST_FILE >> 20,
        "MB in all of a map's files": files._MOST_BYTES >> 20,
    }
    limit = table(["What", "At most:"], [(what, f"{number:,}") for what, number in most.items()])
    return f"{limit}\n\nAt least {cells.FEWEST_OPEN_CELLS} cells must be walkable."

"""What each cell of a Tiled map stops, from its collision layers, its properties and the recipe."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, unknown_name
from ...tiled.model import GID_MASK, Layer, MapObject, ObjectLayer, Tile, TiledMap, TileLayer
from ...tiled.settings import MapSettings, folded
from ..codes import Block
from .layers import Layout, is_marker, is_named
from .looks import painted_cells
from .shapes import cells_of, objects_of

_WORDS = {
    **dict.fromkeys(("wall", "true", "yes", "1"), Block.EVERYTHING),
    "water": Block.WALKERS,
    **dict.fromkeys(("open", "false", "no", "0"), Block.NOTHING),
}
_FLARE = (Block.EVERYTHING, Block.WALKERS, Block.EVERYTHING, Block.WALKERS, Block.NOTHING, Block.NOTHING)
"""What the first tiles of Flare's tileset named `collision` stop."""


def find_blocks(tiled: TiledMap, settings: MapSettings, layout: Layout, drawn: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """A `Block` for each cell. `drawn` says where the map shows anything to stand on."""
    _check_references(tiled, settings)
    has_layer = any(is_named(layer, "collision", settings) for layer in tiled.layers)
    blocks = np.zeros(drawn.shape, np.uint8)
    # A collision layer that leaves some art open means it to be walked on. That it leaves a void open means nothing.
    has_footing = painted_cells(layout, drawn) if has_layer else drawn
    is_told = has_layer or settings.open
    for place, block in _statements(tiled, settings):
        # What is declared open, such as a bridge, clears what lies under it.
        blocks[place], is_told = np.maximum(blocks[place], block) * (block != Block.NOTHING), True
    if not is_told:
        raise InputError(_no_data(tiled, settings))
    blocks[~has_footing & (blocks == Block.NOTHING)] = Block.WALKERS
    return blocks


def _statements(tiled: TiledMap, settings: MapSettings) -> Iterator[tuple[Any, Block]]:
    """Cells, as an index, with what they stop. Collision layers come last, so that they have the last word."""
    for layer in sorted(tiled.layers, key=lambda layer: is_named(layer, "collision", settings)):
        if isinstance(layer, TileLayer):
            gids = layer.gids & GID_MASK
            for gid in np.unique(gids[gids > 0]).tolist():
                if (block := _block_of(layer, tiled.tile(gid), None, settings)) is not None:
                    yield gids == gid, block
        elif isinstance(layer, ObjectLayer):
            for thing in layer.objects:
                tile = tiled.tile(thing.gid) if thing.gid else None
                if (block := _block_of(layer, tile, thing, settings)) is not None:
                    yield cells_of(thing, tiled), block


def _block_of(layer: Layer, tile: Tile | None, thing: MapObject | None, settings: MapSettings) -> Block | None:
    """The recipe has the first say, then an object, its tile and its layer."""
    references = {*map(folded, _references(layer, tile, thing))}
    for named, block in ((settings.walls, Block.EVERYTHING), (settings.water, Block.WALKERS)):
        if not references.isdisjoint(map(folded, named)):
            return block
    is_data = is_named(layer, "collision", settings)
    for owner in (thing, tile if layer.visible or is_data else None, layer):
        if owner is not None and (declared := _declared(owner.properties, layer, settings)) is not None:
            return declared
    if is_data and tile and is_marker(tile) and tile.id < len(_FLARE):
        return _FLARE[tile.id]
    has_shapes = tile is not None and tile.has_collision_shapes and layer.visible
    is_marked = thing is not None and settings.means("collision", thing.class_name)
    return Block.EVERYTHING if is_data or has_shapes or is_marked else None


def _declared(properties: Mapping[str, Any], layer: Layer, settings: MapSettings) -> Block | None:
    if (value := settings.value("collision", properties)) is None:
        return None
    if folded(value) not in _WORDS:
        raise InputError(
            f"A collision property in the layer {layer.name!r} is {value!r:.60}. "
            'Make it true or "wall", "water" (which stops only walkers), or false or "open".'
        )
    return _WORDS[folded(value)]


def _references(layer: Layer, tile: Tile | None, thing: MapObject | None) -> list[str]:
    """Every way in which a recipe's `walls` and `water` can name this."""
    names = [layer.name, *layer.groups, thing.class_name if thing else ""]
    if tile:
        names += [tile.tileset, f"{tile.tileset}:{tile.id}", str(tile.id), tile.class_name]
    return [name for name in names if name]


def _check_references(tiled: TiledMap, settings: MapSettings) -> None:
    known = {name for layer in tiled.layers for name in (layer.name, *layer.groups)}
    known |= {name for tile in tiled.tiles.values() for name in (tile.tileset, tile.class_name)}
    known |= {thing.class_name for thing in objects_of(tiled)}
    usable = {*map(folded, known - {""})}
    for name in map(str, (*settings.walls, *settings.water)):
        tileset, _, number = name.rpartition(":")
        # A tile that this map happens not to use is no mistake: one list may serve many maps.
        if folded(name) not in usable and not (number.isdecimal() and (not tileset or folded(tileset) in usable)):
            raise unknown_name("layer, tileset or class", tileset or name, known - {""})


def _no_data(tiled: TiledMap, settings: MapSettings) -> str:
    wanted = " or ".join(map(repr, settings.spellings("collision")))
    layers = ", ".join(repr(layer.name) for layer in tiled.layers[:12]) or "none"
    return (
        f"It has no collision data: no layer or property is named {wanted}, and no tile has collision shapes. Its "
        f"layers are: {layers}. Add such a layer in Tiled, or give the map a [[maps]] table in a recipe, with one of:\n"
        "  open = true                     # all of its ground can be walked on\n"
        '  walls = ["LAYER", "TILESET:7"]  # these stop everything; those in `water` stop only walkers\n'
        '  names.collision = "LAYER"       # its collision layer has another name\n'
        "`isoloom serve --recipe RECIPE` plays a recipe's maps."
    )

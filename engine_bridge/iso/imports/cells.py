"""What each cell of a Tiled map means for play: what it stops, how high it is, and who appears there."""

from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, unknown_name
from ...records import Rows
from ...tiled.model import GID_MASK, Layer, MapObject, ObjectLayer, Tile, TiledMap, TileLayer
from ...tiled.settings import MapSettings, folded, is_yes
from ..barriers import MOST_MAP_DOORS
from ..codes import Block, Mark
from ..declaration import HIGHEST_FLOOR
from ..drivers.paths import exits_in, walking_distances
from ..geometry import STEP_X, STEP_Y
from ..maps import LAIR_STEPS
from .layers import Layout, cells_of, is_door, is_marker, is_named, objects_of
from .looks import painted_cells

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
    blocks[tiled.outside] = Block.EVERYTHING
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


def add_heights(cells: Rows, tiled: TiledMap, settings: MapSettings) -> NDArray[np.bool_]:
    """Fill in `floor` and `ramp`. Returns the cells whose art is drawn flat, and which the game must therefore lift."""
    lifted = np.zeros(cells.shape, np.bool_)
    for layer in tiled.layers:
        is_data = is_named(layer, "height", settings)
        if not isinstance(layer, TileLayer) or not (layer.visible or is_data):
            continue
        gids = layer.gids & GID_MASK
        for gid in np.unique(gids[gids > 0]).tolist():
            tile = tiled.tile(gid)
            floors = [_floor(properties, layer, settings) for properties in (tile.properties, layer.properties)]
            floor = next((floor for floor in floors if floor is not None), tile.id if is_data else None)
            if floor is None:
                continue
            if floor > HIGHEST_FLOOR:
                raise InputError(
                    f"The layer {layer.name!r} uses tile {tile.id} of {tile.tileset!r}. A height layer uses tiles 0 to "
                    f"{HIGHEST_FLOOR}, which count half levels, or tiles that have a height property."
                )
            higher = (gids == gid) & (floor > cells["floor"])
            cells["floor"][higher], lifted[higher] = floor, is_data
    _add_ramps(cells, tiled)
    return lifted


def _floor(properties: Mapping[str, Any], layer: Layer, settings: MapSettings) -> int | None:
    if (value := settings.value("height", properties)) is None:
        return None
    try:
        return list(range(HIGHEST_FLOOR + 1)).index(2 * float(value))  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"A height in the layer {layer.name!r} is {value!r:.60}. Give level 0, 1 or 2, or 0.5 or 1.5 for a ramp. "
            "If the property means something else, put names.height = [] in the map's table of the recipe."
        ) from None


def _add_ramps(cells: Rows, tiled: TiledMap) -> None:
    """A cell between two levels rises from the lower to the higher."""
    floors = np.pad(cells["floor"].astype(np.int64), 1, constant_values=-9)
    for y, x in np.argwhere(cells["floor"] % 2 == 1).tolist():
        own = floors[y + 1, x + 1]
        for uphill in range(1, 8, 2):
            dx, dy = STEP_X[uphill], STEP_Y[uphill]
            if (floors[y + 1 - dy, x + 1 - dx], floors[y + 1 + dy, x + 1 + dx]) == (own - 1, own + 1):
                cells["ramp"][y, x] = uphill + 1
                break
        else:
            raise InputError(
                f"The ramp at {tuple(tiled.coordinates[y, x].tolist())}, of height {own / 2}, needs level {own // 2} "
                f"on one side and level {own // 2 + 1} on the opposite one."
            )


FEWEST_OPEN_CELLS = 9
LAIR_RADIUS = 3
"""Monsters appear up to this many cells from one of their spawn points, so that a group has room."""

Mask = NDArray[np.bool_]


def add_spawns(cells: Rows, tiled: TiledMap, settings: MapSettings, drawn: Mask) -> int:
    """Fill in `mark`, and close what cannot be reached from the start. Returns how many drawn cells that closed."""
    starts, lairs, bosses = (_marked(tiled, settings, meaning) for meaning in ("start", "monster", "boss"))
    doors = _doors(tiled, settings)
    cells["block"][doors] = Block.NOTHING
    is_open = cells["block"] == Block.NOTHING
    reached = _played_region(cells, is_open, starts, drawn)
    cells["block"][is_open & ~reached] = Block.WALKERS
    cells["mark"][doors & reached] = Mark.DOOR
    flat = reached & (cells["ramp"] == 0) & ~doors
    roomy = _grown(flat, -1) if _grown(flat, -1).any() else flat
    start = _nearest(flat, np.argwhere(starts)[0]) if starts.any() else _nearest(roomy, np.argwhere(flat).mean(axis=0))
    distances = walking_distances(exits_in(cells), start[1], start[0])
    lairs = flat & _grown(lairs, LAIR_RADIUS)
    cells["mark"][lairs if lairs.any() else flat & (distances >= min(LAIR_STEPS, distances.max() // 2))] = Mark.LAIR
    by_distance = np.argwhere(roomy)[np.argsort(distances[roomy], kind="stable")]
    boss = np.argwhere(bosses)[0] if bosses.any() else by_distance[len(by_distance) * 17 // 20]
    cells["mark"][start], flat[start] = Mark.START, False
    cells["mark"][_nearest(flat, boss)] = Mark.BOSS
    return int(np.count_nonzero(is_open & ~reached & drawn))


def _doors(tiled: TiledMap, settings: MapSettings) -> Mask:
    doors = np.zeros((tiled.height, tiled.width), np.bool_)
    for thing in objects_of(tiled):
        if is_door(thing, settings):
            doors[cells_of(thing, tiled)] = True
    if (count := np.count_nonzero(doors)) > MOST_MAP_DOORS:
        raise InputError(
            f"Its doors cover {count} cells, and the limit is {MOST_MAP_DOORS}. Give some another class, or put "
            "names.door = [] in the map's table of the recipe, and they stay scenery."
        )
    return doors


def _marked(tiled: TiledMap, settings: MapSettings, meaning: str) -> Mask:
    marked = np.zeros((tiled.height, tiled.width), np.bool_)
    for layer in tiled.layers:
        whole = is_named(layer, meaning, settings)
        if isinstance(layer, TileLayer):
            gids = [
                gid
                for gid, tile in tiled.tiles.items()
                if whole or settings.means(meaning, tile.class_name) or is_yes(settings.value(meaning, tile.properties))
            ]
            marked |= np.isin(layer.gids & GID_MASK, gids)
        elif isinstance(layer, ObjectLayer):
            for thing in layer.objects:
                is_called = settings.means(meaning, thing.name, thing.class_name)
                if whole or is_called or is_yes(settings.value(meaning, thing.properties)):
                    marked[cells_of(thing, tiled)] = True
    return marked


def _played_region(cells: Rows, is_open: Mask, starts: Mask, drawn: Mask) -> Mask:
    """The connected region of the start, or else the one with the most drawn cells."""
    # Cells, with a point between each two that is set where a walker can cross.
    floors = cells["floor"].astype(np.int64)
    links = np.zeros((2 * cells.shape[0] - 1, 2 * cells.shape[1] - 1), np.uint8)
    links[::2, ::2] = is_open
    links[1::2, ::2] = is_open[1:] & is_open[:-1] & (abs(np.diff(floors, axis=0)) <= 1)
    links[::2, 1::2] = is_open[:, 1:] & is_open[:, :-1] & (abs(np.diff(floors, axis=1)) <= 1)
    regions = cv2.connectedComponents(links, connectivity=4)[1][::2, ::2].astype(np.int64)
    reached = np.zeros_like(is_open)
    if is_open.any():
        sizes = np.bincount(regions[is_open], drawn[is_open], regions.max() + 1)[regions]
        largest = np.argwhere(is_open & (sizes == sizes[is_open].max()))
        reached = regions == regions[_nearest(is_open, (np.argwhere(starts) if starts.any() else largest)[0])]
    if (count := np.count_nonzero(reached & (cells["ramp"] == 0))) < FEWEST_OPEN_CELLS:
        where = "around its start" if starts.any() else "in its largest open part"
        raise InputError(
            f"A hero could walk on {count} cells {where}, and a map needs {FEWEST_OPEN_CELLS}. Check its collision, "
            "and that its ground is painted and visible."
        )
    return reached


def _grown(mask: Mask, cells: int) -> Mask:
    """By so many cells on every side; a negative number shrinks it."""
    change, square = cv2.dilate if cells > 0 else cv2.erode, np.ones((2 * abs(cells) + 1,) * 2, np.uint8)
    return np.asarray(change(mask.astype(np.uint8), square, borderValue=(0,)) > 0)


def _nearest(among: Mask, place: Rows) -> tuple[int, int]:
    """The row and column of the nearest of these cells."""
    places = np.argwhere(among)
    row, column = places[((places - place.astype(np.int64)) ** 2).sum(axis=1).argmin()].tolist()
    return row, column

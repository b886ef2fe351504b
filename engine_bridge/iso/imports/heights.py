"""The floors and ramps of a Tiled map, from its height layer and its height properties."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...records import Rows
from ...tiled.model import GID_MASK, Layer, TiledMap, TileLayer
from ...tiled.settings import MapSettings
from ..geometry import STEP_X, STEP_Y
from ..validation import HIGHEST_FLOOR
from .layers import is_named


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
    _add_ramps(cells, tiled.origin)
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


def _add_ramps(cells: Rows, origin: tuple[int, int]) -> None:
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
                f"The ramp at ({x + origin[0]}, {y + origin[1]}), of height {own / 2}, needs level {own // 2} on one "
                f"side and level {own // 2 + 1} on the opposite one."
            )

"""Assembles the prefix of a pair of frames from stored rows and the map."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...records import MapRecord, Rows
from ...tokens.excerpts import row_starts
from ...tokens.layout import Arrays, TokenArray
from ..geometry import CELL, FLOOR_PIXELS, FOCUS_X, FOCUS_Y, camera_corner, to_plane
from ..picture.window import BLOCK_CELLS, cut_window, may_touch_view, screen_position, window_origin
from ..state import HERO_SLOTS
from . import fields
from .fields import MAP_TOKENS, PAIR, WINDOW_BLOCKS

_BLOCK_Y, _BLOCK_X = np.divmod(np.arange(MAP_TOKENS), WINDOW_BLOCKS)
_BLOCK_MIDDLES = to_plane(*((2 * axis + 1) * BLOCK_CELLS * CELL // 2 for axis in (_BLOCK_X, _BLOCK_Y)))
_MIDDLE_CELL = BLOCK_CELLS**2 // 2
_ENDS = np.cumsum([int(array.axes[1]) for array in fields.PREFIX]).tolist()
_TOKENS = {array.name: slice(end - int(array.axes[1]), end) for array, end in zip(fields.PREFIX, _ENDS, strict=True)}
_ROSTER_COLUMNS = [fields.ENTITIES.names.index(name) for name in fields.ROSTER.names]


class Things(NamedTuple):
    """The entities or the effects of many steps, a row each."""

    starts: NDArray[np.int64]
    slots: NDArray[np.uint8]
    values: NDArray[np.int16]
    """[rows, fields], with positions on the map."""


class Frames(NamedTuple):
    columns: Arrays
    keys: Rows
    cameras: Rows
    entities: Things
    effects: Things
    maps: Mapping[int, MapRecord]


def unpack_frames(tables: Mapping[str, Arrays], find_map: Callable[[int], MapRecord]) -> Frames:
    """The stored columns, laid out for assembling."""
    columns = tables["frames"]
    entities, effects = (
        Things(
            row_starts(tables["steps"][array.name]),
            tables[array.name]["slot"],
            np.stack([tables[array.name][name] for name in array.names], axis=1, dtype=array.dtype),
        )
        for array in (fields.ENTITIES, fields.EFFECTS)
    )
    maps = {map_id: find_map(map_id) for map_id in np.unique(columns["map_id"]).tolist()}
    return Frames(columns, fields.FRAME_KEYS.gather(columns), fields.CAMERA.gather(columns), entities, effects, maps)


def assemble(batch: Arrays, rows: NDArray[np.int64], frames: Frames, places: NDArray[np.int64]) -> None:
    """Fill these rows of a blank batch with the samples that begin at these frames."""
    for row, place in zip(rows.tolist(), places.tolist(), strict=True):
        for pair in range(batch["map"].shape[1]):
            _fill_prefix(
                {array.name: batch[array.name][row, pair] for array in fields.LAYOUT}, frames, place + PAIR * pair
            )


def _fill_prefix(prefix: Arrays, frames: Frames, first: int) -> None:
    both = slice(first, first + PAIR)
    x, y = (frames.columns[axis][both].astype(np.int64) for axis in "xy")
    origin_x, origin_y = map(int, window_origin(x[0], y[0]))
    corners = camera_corner(x - origin_x * CELL, y - origin_y * CELL)

    fields.FRAME_KEYS.named(prefix["frame_keys"])[:] = frames.keys[both]
    camera = fields.CAMERA.named(prefix["camera"])[0]
    camera[:] = frames.cameras[both]
    camera["left"], camera["top"] = corners
    prefix["positions"][_TOKENS["camera"].start :] = FOCUS_X, FOCUS_Y
    prefix["mask"][_TOKENS["camera"].start :] = 1

    _fill_map(
        prefix, cut_window(frames.maps[int(frames.columns["map_id"][first])].cells, (origin_x, origin_y)), corners
    )
    step = int(frames.columns["step"][first])
    for array, things in ((fields.ENTITIES, frames.entities), (fields.EFFECTS, frames.effects)):
        _fill_things(prefix, array, things, step, (origin_x * CELL, origin_y * CELL), corners)


def _fill_map(prefix: Arrays, window: Rows, corners: tuple[Any, Any]) -> None:
    tokens = fields.MAP.named(prefix["map"])
    by_block = tokens.reshape(WINDOW_BLOCKS, WINDOW_BLOCKS, BLOCK_CELLS, BLOCK_CELLS).swapaxes(1, 2)
    for name in fields.MAP.names:
        by_block[name] = window[name].reshape(by_block.shape)
    positions = prefix["positions"][_TOKENS["map"]]
    positions[..., 0] = _BLOCK_MIDDLES[0][:, None] - corners[0]
    positions[..., 1] = (_BLOCK_MIDDLES[1] - tokens["floor"][:, _MIDDLE_CELL] * FLOOR_PIXELS)[:, None] - corners[1]
    prefix["mask"][_TOKENS["map"], 0] = (tokens["ground"] | tokens["prop"]).any(axis=1)


def _fill_things(
    prefix: Arrays, array: TokenArray, things: Things, step: int, origin: tuple[int, int], corners: tuple[Any, Any]
) -> None:
    start, middle, stop = things.starts[step : step + PAIR + 1].tolist()
    values, slots = things.values[start:stop].copy(), things.slots[start:stop]
    ticks = (np.arange(start, stop) >= middle).astype(np.int64)
    if array is fields.ENTITIES:
        heroes = slots < HERO_SLOTS
        prefix["roster"][0, ticks[heroes], slots[heroes]] = values[heroes][:, _ROSTER_COLUMNS]
    rows = array.named(values)
    rows["x"] -= origin[0]
    rows["y"] -= origin[1]
    left, top = corners[0][ticks], corners[1][ticks]
    seen = may_touch_view(rows, left, top)
    on_screen = np.stack(screen_position(rows, left, top), axis=1)[seen]
    slots, ticks = slots[seen], ticks[seen]
    prefix[array.name][slots, ticks] = values[seen]
    prefix["mask"][_TOKENS[array.name]][slots] = 1
    positions = prefix["positions"][_TOKENS[array.name]]
    positions[slots, 1 - ticks] = on_screen
    positions[slots, ticks] = on_screen

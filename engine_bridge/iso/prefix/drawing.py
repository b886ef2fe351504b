"""Draws a pair of frames from its prefix alone, which shows that the prefix loses nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...records import Rows, TableSpec
from ...tokens.layout import Arrays, TokenArray
from .. import state
from ..picture.camera import IsoCamera
from ..picture.window import BLOCK_CELLS, WINDOW_CELLS
from . import fields
from .fields import PAIR, WINDOW_BLOCKS


def draw_pair(prefix: Arrays, camera: IsoCamera) -> NDArray[np.uint8]:
    """[2, height, width, 3], from the arrays of one pair: a batch's, indexed by sample and by pair."""
    blocks = fields.MAP.rows(state.CELLS, prefix["map"]).reshape(WINDOW_BLOCKS, WINDOW_BLOCKS, BLOCK_CELLS, BLOCK_CELLS)
    cells = blocks.swapaxes(1, 2).reshape(WINDOW_CELLS, WINDOW_CELLS)
    frames = []
    for tick in range(PAIR):
        view = fields.CAMERA.named(prefix["camera"])[0, tick]
        entities = _used(fields.ENTITIES, state.ENTITIES, prefix["entities"][:, tick])
        effects = _used(fields.EFFECTS, state.EFFECTS, prefix["effects"][:, tick])
        frames.append(
            camera.draw(cells, (0, 0), (view["left"], view["top"]), int(view["player"]), entities, effects).pixels
        )
    return np.stack(frames)


def _used(array: TokenArray, table: TableSpec, values: NDArray[Any]) -> Rows:
    rows = array.rows(table, values)
    return rows.compress(rows["kind"] != state.EMPTY)

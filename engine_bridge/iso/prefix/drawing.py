"""Draws frames from a prefix alone, which loses nothing, or from the rows that a corpus stores for it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...protocol import Frame
from ...records import Rows, TableSpec
from ...tokens.layout import Arrays, TokenArray
from .. import state
from ..geometry import camera_corner
from ..picture.window import BLOCK_CELLS, WINDOW_CELLS
from . import fields
from .assembly import Frames
from .fields import PAIR, WINDOW_BLOCKS

if TYPE_CHECKING:  # Tokenizing imports this, and needs no kernels that draw.
    from ..picture.camera import IsoCamera


class Shown(NamedTuple):
    """All that one frame depends on."""

    cells: Rows
    corner: tuple[int, int]
    player: int
    entities: Rows
    effects: Rows

    def drawn(self, camera: "IsoCamera") -> NDArray[np.uint8]:
        return camera.draw(self.cells, (0, 0), self.corner, self.player, self.entities, self.effects).pixels


def draw_pair(prefix: Arrays, camera: "IsoCamera") -> NDArray[np.uint8]:
    """[2, height, width, 3], from the arrays of one pair: a batch's, indexed by sample and by pair."""
    return np.stack([shown_at(prefix, tick).drawn(camera) for tick in range(PAIR)])


def film(frames: Frames, places: range, camera: "IsoCamera") -> Iterator[Frame]:
    """From the stored rows and the whole map, so these are the episode's own frames even where a window falls short."""
    for place in places:
        map_id, step, player, x, y = (
            int(frames.columns[name][place]) for name in ("map_id", "step", "player", "x", "y")
        )
        entities, effects = (
            array.rows(table, things.values[things.starts[step] : things.starts[step + 1]])
            for array, table, things in (
                (fields.ENTITIES, state.ENTITIES, frames.entities),
                (fields.EFFECTS, state.EFFECTS, frames.effects),
            )
        )
        yield camera.draw(frames.maps[map_id].cells, (0, 0), camera_corner(x, y), player, entities, effects)


def shown_at(prefix: Arrays, tick: int) -> Shown:
    """`tick` is 0 or 1."""
    blocks = fields.MAP.rows(state.CELLS, prefix["map"]).reshape(WINDOW_BLOCKS, WINDOW_BLOCKS, BLOCK_CELLS, BLOCK_CELLS)
    cells = blocks.swapaxes(1, 2).reshape(WINDOW_CELLS, WINDOW_CELLS)
    view = fields.CAMERA.named(prefix["camera"])[0, tick]
    entities = _used(fields.ENTITIES, state.ENTITIES, prefix["entities"][:, tick])
    effects = _used(fields.EFFECTS, state.EFFECTS, prefix["effects"][:, tick])
    return Shown(cells, (int(view["left"]), int(view["top"])), int(view["player"]), entities, effects)


def _used(array: TokenArray, table: TableSpec, values: NDArray[Any]) -> Rows:
    rows = array.rows(table, values)
    return rows.compress(rows["kind"] != state.EMPTY)

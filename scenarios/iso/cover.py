"""Finds where scenery hides a figure, by measuring the figure there with the art that it is drawn in."""

import functools
import itertools
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.iso.codes import ANIM_PHASES, Anim, Block
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.iso.geometry import CELL, FLOOR_PIXELS
from ...engine_bridge.iso.looks import LOOKS
from ...engine_bridge.iso.maps import MAPS_KEPT_IN_MEMORY
from ...engine_bridge.iso.session import IsoSession
from ...engine_bridge.iso.state import ENTITIES, WORLD
from ...engine_bridge.records import EpisodeRecord, MapRecord
from ...engine_bridge.visibility import HIDDEN_BELOW, Shares
from .spots import Direction, Spot, direction_code
from .terrain import Terrain

IN_PLAIN_VIEW = 0.8
"""The share of a figure that shows at each end of a walk behind cover."""
_IN_FRONT = ((1, 0), (0, 1), (1, 1), (2, 1), (1, 2), (2, 2))
_WALKS_TRIED = 200
_POSES = [(Anim.IDLE, 0), *((Anim.WALK, phase) for phase in range(0, ANIM_PHASES[Anim.WALK], 4))]
_ENOUGH = 1 - HIDDEN_BELOW + 0.02
"""With a margin for the poses that are not measured."""


class Cover(NamedTuple):
    """A search for figures of these kinds, given as codes."""

    engine: IsoEngine
    kinds: tuple[int, ...]

    def find(
        self, live: IsoSession, terrain: Terrain, directions: Sequence[Direction], cells: float, random: Random
    ) -> Spot | None:
        """A spot that hides them all, on a straight walk that begins and ends in plain view so many cells from it."""
        places = _hiding_places(self, live.map) if live.map.pooled else _hiding_places.__wrapped__(self, live.map)
        walks, record = len(places) * len(directions), live.record()
        for walk in random.sample(range(walks), min(walks, _WALKS_TRIED)):
            (x, y), direction = places[walk % len(places)].tolist(), directions[walk // len(places)]
            spot = Spot(x, y, direction)
            ends = spot.ahead(-cells), spot.ahead(cells)
            if not terrain.is_clear_between(*ends):
                continue
            way = (spot.ahead(along) for along in np.linspace(-cells, cells, 1 + round(16 * cells)).tolist())
            if not all(live.fits(one.x, one.y, self.radius) for one in way):
                continue
            floor, poses = int(live.map.cells["floor"][y // CELL, x // CELL]), [*itertools.product(self.kinds, _POSES)]
            rows = [(one.x, one.y, floor, kind, *pose) for one in (spot, *ends) for kind, pose in poses]
            middle, *at_ends = self.covered(record, np.array(rows), direction).reshape(3, -1)
            if middle.min() > _ENOUGH and (not cells or np.max(at_ends) < 1 - IN_PLAIN_VIEW):
                return spot
        return None

    @property
    def radius(self) -> int:
        return int(self.engine.rules.kinds["radius"][list(self.kinds)].max())

    def covered(self, record: EpisodeRecord, figures: NDArray[np.int64], facing: Direction) -> Shares:
        """The share behind scenery of each row of x, y, floor, kind, animation and phase, at the record's last tick."""
        rows = ENTITIES.empty(len(figures))
        rows["x"], rows["y"], floors, rows["kind"], rows["anim_mode"], rows["anim_phase"] = figures.T
        rows["tick"], rows["z"], rows["facing"] = record.ticks, floors * FLOOR_PIXELS, direction_code(facing)
        return self.engine.sight.measure(record, (), rows).behind_scenery


@functools.lru_cache(MAPS_KEPT_IN_MEMORY)
def _hiding_places(cover: Cover, level: MapRecord) -> NDArray[np.int64]:
    """Rows of x and y that are worth a closer look, among nine points in each cell that has something tall in front."""
    cells, (height, width) = level.cells, level.cells.shape
    may_be_tall = (cells["block"] == Block.EVERYTHING) | (cells["prop"] >= len(LOOKS))  # Imported art need not block.
    tops = np.pad(cells["floor"] + 2 * may_be_tall, ((0, 2), (0, 2)))
    is_sheltered = np.any([tops[y : y + height, x : x + width] > cells["floor"] + 1 for x, y in _IN_FRONT], 0)
    y, x = np.nonzero(is_sheltered & (cells["block"] == Block.NOTHING) & (cells["ramp"] == 0))
    offsets = np.array([*itertools.product((-1, 0, 1), repeat=2)]) * (CELL // 2 - cover.radius - 1) + CELL // 2
    figures = np.zeros((len(x), len(offsets), 6), np.int64)
    figures[..., :2] = np.stack([x, y], 1)[:, None] * CELL + offsets
    figures[..., 2], figures[..., 3] = cells["floor"][y, x, None], cover.kinds[0]
    record = EpisodeRecord(0, {"world": WORLD.empty(1)}, (), {level.map_id: level})
    rows = figures.reshape(-1, 6)
    return rows[cover.covered(record, rows, "se") > 1 - HIDDEN_BELOW, :2]

"""Which cells a walker can get to."""

import functools

import numpy as np

from ...records import MapRecord, Rows
from ..drivers.minds import blank_paths
from ..drivers.paths import UNREACHED, field_to, find_exits


def exits_in(cells: Rows) -> Rows:
    """For each cell, a bit for each direction in which a walker can leave it."""
    exits = np.empty(cells.shape, np.uint8)
    find_exits(cells, exits)
    return exits


@functools.lru_cache(maxsize=2048)
def exits_of(level: MapRecord) -> Rows:
    return exits_in(level.cells)


def walking_distances(exits: Rows, column: int, row: int) -> Rows:
    """Steps along the axes from one cell to each other, or -1 where there is no way."""
    paths = blank_paths(exits, fields=1)
    distances = paths.distances[field_to(paths, int(row) * exits.shape[1] + int(column), -1)]
    return np.where(distances == UNREACHED, -1, distances.astype(np.int32)).reshape(exits.shape)

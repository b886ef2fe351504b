"""Reads the game's objects, and which of them are in view.

ViZDoom's Python objects cost more than playing the tick does, so its table is read straight from shared memory. That
layout is private: it is compared with the public answer when the game starts, and used only if the two agree.
"""

import mmap
from typing import Any, NamedTuple

import numpy as np

from ..records import Rows

OBJECT = np.dtype(
    [
        ("id", "<u4"),
        ("sector", "<i4"),
        ("position", "<f8", 3),
        ("angles", "<f8", 3),
        ("velocity", "<f8", 3),
        ("category", "S128"),
        ("name", "S128"),
    ]
)
_LABEL = np.dtype({"names": ["id"], "formats": ["<u4"], "offsets": [20], "itemsize": 352})
_LABEL_COUNT, _LABELS, _OBJECT_COUNT, _OBJECTS = 3_156, 3_160, 93_272, 93_280


class Sighting(NamedTuple):
    objects: Rows
    """Of `OBJECT`, valid until the next tick."""
    in_view: list[int]


class ObjectReader:
    def __init__(self, game: Any, memory: mmap.mmap) -> None:
        self._game, self._memory = game, memory
        self.is_direct = self._layout_holds()

    def read(self) -> Sighting:
        return self._from_memory() if self.is_direct else self._from_python()

    def _layout_holds(self) -> bool:
        try:
            direct, public = self._from_memory(), self._from_python()
        except ValueError:
            return False
        return direct.in_view == public.in_view and np.array_equal(direct.objects, public.objects)

    def _from_memory(self) -> Sighting:
        labels = self._table(_LABEL, _LABEL_COUNT, _LABELS)
        return Sighting(self._table(OBJECT, _OBJECT_COUNT, _OBJECTS), labels["id"].tolist())

    def _table(self, dtype: np.dtype[Any], count_at: int, rows_at: int) -> Rows:
        count = int.from_bytes(self._memory[count_at : count_at + 4], "little")
        return np.frombuffer(self._memory, dtype, count, rows_at)

    def _from_python(self) -> Sighting:
        state = self._game.get_state()
        rows = [
            (
                one.id,
                one.sector_id,
                (one.position_x, one.position_y, one.position_z),
                (one.angle, one.pitch, one.roll),
                (one.velocity_x, one.velocity_y, one.velocity_z),
                one.category,
                one.name,
            )
            for one in state.objects
        ]
        return Sighting(np.array(rows, OBJECT), [label.object_id for label in state.labels])

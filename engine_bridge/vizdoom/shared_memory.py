"""Reads the game's objects, which of them are in view, and its screen.

ViZDoom's Python objects cost more than playing the tick does, so these are read straight from shared memory. That
layout is private: it is compared with the public answer when the game starts, and used only if the two agree.
"""

import mmap
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..records import Rows

_NUMBERS = ("x", "y", "z", "angle", "pitch", "roll", "velocity_x", "velocity_y", "velocity_z")
OBJECT = np.dtype(
    [("id", "<u4"), ("sector", "<i4"), *((name, "<f8") for name in _NUMBERS), ("category", "S128"), ("name", "S128")]
)
_ATTRIBUTES = attrgetter("id", "sector_id", "position_x", "position_y", "position_z", *_NUMBERS[3:], "category", "name")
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
        objects = np.array(list(map(_ATTRIBUTES, state.objects)), OBJECT)
        return Sighting(objects, [label.object_id for label in state.labels])


def find_screen(game: Any, memory: mmap.mmap) -> NDArray[np.uint8] | None:
    """The screen where the game draws it, last in its memory or just before the labels; None if it is not there."""
    public = game.get_state().screen_buffer
    last_two = np.frombuffer(memory, np.uint8)[-2 * public.size :].reshape(2, *public.shape)
    return next((direct for direct in last_two[::-1] if np.ptp(public) and np.array_equal(direct, public)), None)

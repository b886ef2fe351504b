"""The newest ticks of one match, which are all that is ever drawn."""

import itertools
from collections import deque

from ....engine_bridge.iso.prefix.fields import PAIR
from ....engine_bridge.iso.state import State
from ....engine_bridge.records import MapRecord, Rows
from .jobs import Tick

_ids = itertools.count()


class Feed:
    def __init__(self, in_pairs: bool) -> None:
        """The learned renderer draws `in_pairs`: from an even tick and the next, and it also reads the one before."""
        self.broadcast_id = next(_ids)
        self.ticks: tuple[Tick, ...] = ()
        self.levels: dict[int, MapRecord] = {}
        self._in_pairs = in_pairs
        self._recent: deque[tuple[Tick, MapRecord]] = deque(maxlen=PAIR + 1 if in_pairs else 1)

    def add(self, state: State, level: MapRecord, actions: Rows | None) -> bool:
        """Says whether there is something new to draw."""
        tick = Tick(state, actions if self._in_pairs else None)
        if self._recent and self._recent[-1][0].number != tick.number - 1:
            self._recent.clear()
        self._recent.append((tick, level))
        if self._in_pairs and (tick.number % PAIR != PAIR - 1 or len(self._recent) < PAIR):
            return False
        self.ticks = tuple(each for each, _ in self._recent)
        self.levels = {each.map_id: its_level for each, its_level in self._recent}
        return True

"""Gathers a running match's ticks, and hands them on as a part every few seconds."""

from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from typing import Any

from ...engine_bridge.iso.geometry import TICK_RATE
from ...engine_bridge.iso.prefix.live import live_rows
from ...engine_bridge.tokens.excerpts import join_rows
from .match import Tick
from .parts import Part
from .seats import COUNTS, Seat

PART_SECONDS = 5
"""Of the game's time, or of the clock's where the game runs slow. As long again is left for storing the part."""

Scores = Sequence[dict[str, Any]]


class MatchRecorder:
    """The match's thread only adds to a list. `store` is given the work of making a part, to do on another thread."""

    def __init__(
        self, seats: Sequence[Seat], segment_ticks: int, store: Callable[[Callable[[], Part]], object]
    ) -> None:
        self._seats, self._segment_ticks, self._store = seats, segment_ticks, store
        self._ticks: list[Tick] = []
        self._scores, self._began = [seat.score() for seat in seats], monotonic()

    def add(self, tick: Tick) -> None:
        self._ticks.append(tick)
        # A part ends where a segment does, so that cutting the match loses none.
        if tick.number % self._segment_ticks == 0:
            seconds = max((len(self._ticks) - 1) / TICK_RATE, monotonic() - self._began)
            if seconds >= PART_SECONDS:
                self.flush()

    def flush(self) -> None:
        if len(self._ticks) > 1:
            scores = [seat.score() for seat in self._seats]
            self._store(partial(_part_of, self._ticks, self._scores, scores))
            self._ticks, self._scores, self._began = self._ticks[-1:], scores, monotonic()


def _part_of(ticks: Sequence[Tick], before: Scores, after: Scores) -> Part:
    first, last = ticks[0], ticks[-1]
    steps = [*(tick.rows for tick in ticks[1:]), live_rows(last.state)]
    tables = {name: join_rows([step[name] for step in steps if name in step]) for name in last.rows}
    scores = [now | {name: now[name] - then[name] for name in COUNTS} for then, now in zip(before, after, strict=True)]
    return Part(first.number, last.number, tables, {tick.level.map_id: tick.level for tick in ticks}, scores)

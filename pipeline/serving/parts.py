"""A match in parts of a few seconds: gathering them, storing each as an episode, and joining them with nothing lost."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from typing import Any

import numpy as np

from ...datasets.reading.episode import Episode
from ...engine_bridge.iso.declaration import SPEC
from ...engine_bridge.iso.geometry import TICK_RATE
from ...engine_bridge.iso.loop import copy_rows
from ...engine_bridge.iso.prefix.live import live_rows
from ...engine_bridge.iso.state import NEVER
from ...engine_bridge.records import EpisodeRecord, MapRecord, Rows
from ...engine_bridge.seeds import stable_id
from ...engine_bridge.tokens.excerpts import join_rows
from ...scenarios.episodes import Cut, EpisodeInfo, PlayedEpisode, RecordedMoment
from .match import Tick
from .seats import COUNTS, DRIVERS, Seat

_DATES = ("died_at", "expires_at")

PART_SECONDS = 5
"""Of the game's time, or of the clock's where the game runs slow. As long again is left for storing the part."""

Scores = Sequence[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Part:
    """States `start` to `stop` of a match and the steps between them, with the match's own ticks."""

    start: int
    stop: int
    tables: Mapping[str, Rows]
    maps: Mapping[int, MapRecord]
    scores: Sequence[Mapping[str, Any]]
    """Each seat as it was at the end. Its counts are of these ticks alone."""

    @classmethod
    def from_episode(cls, episode: Episode, start: int) -> "Part":
        record, scores = episode.record(), [seat.measurements for seat in episode.moments()]
        return cls(start, start + record.ticks, _shifted(record.tables, start), record.maps, scores)

    @property
    def can_count_from_zero(self) -> bool:
        """Not if someone died on the tick before it: that tick would become -1, which means never."""
        entities = self.tables["entities"]
        return not self.start or not any((entities[name] == self.start - 1).any() for name in _DATES)

    def record(self) -> EpisodeRecord:
        players = tuple(range(len(self.scores)))
        return EpisodeRecord(self.stop - self.start, _shifted(self.tables, -self.start), players, self.maps)

    def episode(self, match: EpisodeInfo, segment_ticks: int) -> PlayedEpisode:
        """The part that begins a match has the match's own id."""
        info = replace(match, episode_id=stable_id("part", match.episode_id, self.start)) if self.start else match
        record = self.record()
        seats = [
            RecordedMoment(stable_id("seat", info.episode_id, seat), 0, record.ticks, (seat,), (seat,), "seat", score)
            for seat, score in enumerate(self.scores)
        ]
        cuts = list(_cuts(info.episode_id, record, segment_ticks))
        return PlayedEpisode(**info.identity(), record=record, moments=seats, segments=cuts)


def join_parts(parts: Sequence[Part]) -> Part:
    """Each begins with the state that the one before it ends with."""
    *earlier, last = parts
    tables = {}
    for name in (table.name for table in SPEC.tables):
        heads = [part.tables[name][: part.tables[name]["tick"].searchsorted(part.stop)] for part in earlier]
        tables[name] = join_rows([*heads, last.tables[name]])
    scores = [
        {**score, **{name: sum(part.scores[seat][name] for part in parts) for name in COUNTS}}
        for seat, score in enumerate(last.scores)
    ]
    maps = {map_id: level for part in parts for map_id, level in part.maps.items()}
    return Part(parts[0].start, last.stop, tables, maps, scores)


def _shifted(tables: Mapping[str, Rows], ticks: int) -> Mapping[str, Rows]:
    """The same play, so many ticks later. For an even number of ticks, the engine replays it as it is."""
    if not ticks:
        return tables
    shifted = {name: copy_rows(rows) for name, rows in tables.items()}
    for rows in shifted.values():
        rows["tick"] += ticks
    for dates in (shifted["entities"][name] for name in _DATES):
        dates[dates != NEVER] += ticks
    shifted["world"]["spawn_seed"] -= ticks  # Spawning goes by the sum of this and the tick.
    return shifted


def _cuts(episode_id: int, record: EpisodeRecord, length: int) -> Iterator[Cut]:
    """Tiles each player's view, leaving out any tile in which a stand-in had their hero for as much as a tick."""
    actions = record.tables["actions"]
    steered = actions[np.isin(actions["driver"], list(DRIVERS.values()))]
    tiles, ticks = np.unique(np.stack([steered["tick"] // length, steered["entity_id"]], 1), axis=0, return_counts=True)
    for tile, player in tiles[ticks == length].tolist():
        group_id = stable_id("group", episode_id, tile * length)
        yield Cut(stable_id("segment", group_id, player), player, tile * length, length, group_id)


class MatchRecorder:
    """Gathers a running match's ticks, and hands them on as a part every few seconds.

    The match's thread only adds to a list. `store` is given the work of making a part, to do on another thread.
    """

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

"""A match in parts of a few seconds: gathering them, storing each as an episode, and joining them with nothing lost."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from time import monotonic
from typing import Any

import numpy as np

from ...datasets.reading.episode import Episode
from ...engine_bridge.iso.declaration import SPEC
from ...engine_bridge.iso.geometry import TICK_RATE
from ...engine_bridge.iso.loop import copy_rows
from ...engine_bridge.iso.prefix.live import live_rows
from ...engine_bridge.iso.state import HERO_SLOTS, NEVER
from ...engine_bridge.records import EpisodeRecord, MapRecord, Rows
from ...engine_bridge.seeds import stable_id
from ...engine_bridge.tokens.excerpts import join_rows
from ...scenarios.episodes import Cut, EpisodeInfo, PlayedEpisode, RecordedMoment
from .match import Tick
from .seats import COUNTS, DRIVERS

_DATES = ("died_at", "expires_at")

PART_SECONDS = 5
"""Of the game's time, or of the clock's where the game runs slow. As long again is left for storing the part."""

Scores = Mapping[tuple[int, int], Mapping[str, Any]]
"""Of everyone who held a hero, by that hero and the match's tick at which they took it."""


@dataclass(frozen=True, eq=False)
class Part:
    """States `start` to `stop` of a match and the steps between them, with the match's own ticks."""

    start: int
    stop: int
    tables: Mapping[str, Rows]
    maps: Mapping[int, MapRecord]
    scores: Scores
    """As they were at the end. Their counts are of these ticks alone."""

    @classmethod
    def from_episode(cls, episode: Episode, start: int) -> "Part":
        record, seats = episode.record(), episode.moments()
        scores = {(seat.subjects[0], seat.measurements["joined_at"]): seat.measurements for seat in seats}
        return cls(start, start + record.ticks, _shifted(record.tables, start), record.maps, scores)

    @property
    def can_count_from_zero(self) -> bool:
        """Not if someone died on the tick before it: that tick would become -1, which means never."""
        entities = self.tables["entities"]
        return not self.start or not any((entities[name] == self.start - 1).any() for name in _DATES)

    def record(self) -> EpisodeRecord:
        players = tuple(range(HERO_SLOTS))
        return EpisodeRecord(self.stop - self.start, _shifted(self.tables, -self.start), players, self.maps)

    def episode(self, match: EpisodeInfo, segment_ticks: int) -> PlayedEpisode:
        """The part that begins a match has the match's own id."""
        info = replace(match, episode_id=stable_id("part", match.episode_id, self.start)) if self.start else match
        record = self.record()
        seats = list(self._seats(info.episode_id))
        cuts = list(_cuts(info.episode_id, record, segment_ticks))
        return PlayedEpisode(**info.identity(), record=record, moments=seats, segments=cuts)

    def _seats(self, episode_id: int) -> Iterator[RecordedMoment]:
        """Each lasts until the hero's next holder comes."""
        for (hero, since), (next_hero, until) in pairwise([*sorted(self.scores), (HERO_SLOTS, 0)]):
            start, stop = max(since, self.start), until if next_hero == hero else self.stop
            moment_id, score = stable_id("seat", episode_id, hero, since), self.scores[hero, since]
            yield RecordedMoment(moment_id, start - self.start, stop - start, (hero,), (hero,), "seat", score)


def join_parts(parts: Sequence[Part]) -> Part:
    """Each begins with the state that the one before it ends with."""
    *earlier, last = parts
    tables = {}
    for name in (table.name for table in SPEC.tables):
        heads = [part.tables[name][: part.tables[name]["tick"].searchsorted(part.stop)] for part in earlier]
        tables[name] = join_rows([*heads, last.tables[name]])
    scores: dict[tuple[int, int], Mapping[str, Any]] = {}
    for part in parts:
        scores |= {holder: _counted(score, scores.get(holder), +1) for holder, score in part.scores.items()}
    maps = {map_id: level for part in parts for map_id, level in part.maps.items()}
    return Part(parts[0].start, last.stop, tables, maps, scores)


def _counted(score: Mapping[str, Any], other: Mapping[str, Any] | None, sign: int) -> Mapping[str, Any]:
    """With another score's counts added, or taken away."""
    return {**score, **{name: score[name] + sign * other[name] for name in COUNTS}} if other else score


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

    def __init__(self, segment_ticks: int, store: Callable[[Callable[[], Part]], object]) -> None:
        self._segment_ticks, self._store = segment_ticks, store
        self._ticks: list[Tick] = []
        self._scores: Scores = {}
        self._began = monotonic()

    def add(self, tick: Tick) -> None:
        self._ticks.append(tick)
        # A part ends where a segment does, so that cutting the match loses none.
        if tick.number % self._segment_ticks == 0:
            seconds = max((len(self._ticks) - 1) / TICK_RATE, monotonic() - self._began)
            if seconds >= PART_SECONDS:
                self.flush()

    def flush(self) -> None:
        if len(self._ticks) > 1:
            holders = {holder for tick in self._ticks[1:] for holder in enumerate(tick.seats)}
            scores = {(hero, seat.joined_at): seat.score() for hero, seat in holders}
            self._store(partial(_part_of, self._ticks, self._scores, scores))
            self._ticks, self._scores, self._began = self._ticks[-1:], scores, monotonic()


def _part_of(ticks: Sequence[Tick], before: Scores, after: Scores) -> Part:
    first, last = ticks[0], ticks[-1]
    steps = [*(tick.rows for tick in ticks[1:]), live_rows(last.state)]
    tables = {name: join_rows([step[name] for step in steps if name in step]) for name in last.rows}
    scores = {holder: _counted(score, before.get(holder), -1) for holder, score in after.items()}
    return Part(first.number, last.number, tables, {tick.level.map_id: tick.level for tick in ticks}, scores)

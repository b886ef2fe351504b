"""Turns a moment that a query found in some play into a segment, and into a short episode around it."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

import numpy as np

from ..datasets.situations.query import Moment
from ..engine_bridge.protocol import Engine, MakesExcerpts
from ..engine_bridge.records import NOBODY, EpisodeRecord
from ..engine_bridge.seeds import stable_id
from ..engine_bridge.visibility import is_spoilt
from ..scenarios import moments
from ..scenarios.episodes import Played, PlayedEpisode
from ..scenarios.failures import Rejected
from ..scenarios.playing import Window, random_branches, with_branches
from ..scenarios.staging.base_stage import BaseStage
from ..scenarios.staging.counterfactuals import played_further
from ..scenarios.staging.timeline import Timeline

FOUND_MOMENT = "found"
SEARCHED_TICKS = "searched_ticks"
"""A found moment's measurement: how much play it took to find."""

_TICKS_BEFORE = (16, 128, 1 << 30)
_TICKS_AFTER = (0, 128, 1 << 30)
"""What is tried around a segment, for as long as the query needs more."""
_MOMENTS_TRIED = 32


class Play(NamedTuple):
    stage: BaseStage
    episode: PlayedEpisode
    """All that was played, with no segments."""
    is_lengthened: bool


@dataclass(frozen=True)
class Find:
    play: Play
    moment: Moment
    """As much of the query's as the segment shows."""
    start: int
    players: tuple[int, ...]

    def excerpts(self, clip_ticks: int) -> Iterator[PlayedEpisode]:
        """Episodes that show it, each with its segments, the shortest first."""
        stage, record = self.play.stage, self.play.episode.record
        # A branch's clip begins at its fork, which lies in the segment's first half.
        clip_stop = max(self.moment.start_tick, self.start + stage.segment_ticks // 2) + clip_ticks
        if (stop := max(self.start + stage.segment_ticks, clip_stop)) > record.ticks and not stage.engine.spec.can_end:
            stage.play_on(stop)
            record = stage.record
        starts = {max(self.start - ticks, 0) * isinstance(stage.engine, MakesExcerpts) for ticks in _TICKS_BEFORE}
        stops = {min(stop + ticks, record.ticks) for ticks in _TICKS_AFTER}
        for first, last in sorted(itertools.product(starts, stops), key=lambda span: (span[1] - span[0], span)):
            kept = _excerpt(stage.engine, record, first, last)
            if self.play.is_lengthened and not kept.maps.keys() >= {*itertools.islice(record.maps, 1)}:
                return  # It has left the map that the scenario chose, and that its stratum may name.
            window = self._window(kept, self.start - last + kept.ticks)
            if set(self.players) <= set(window.witnesses):
                yield with_branches(replace(self.play.episode, record=kept), [window], [], stage.segment_ticks)[0]

    def is_among(self, found: Iterable[Moment], excerpt: PlayedEpisode) -> bool:
        (shown,) = excerpt.moments
        return any(
            (one.entity_id, one.stratum) == (self.moment.entity_id, self.moment.stratum)
            and one.start_tick <= shown.start_tick <= one.start_tick + one.ticks - shown.ticks
            for one in found
        )

    def keep(self, excerpt: PlayedEpisode, forks: int, clip_ticks: int, searched_ticks: int) -> Played | None:
        """None if too few other inputs change anything."""
        stage, random = self.play.stage, Random(stable_id("forks", excerpt.episode_id))
        record = excerpt.record
        window = self._window(record, excerpt.segments[0].start_tick, **{SEARCHED_TICKS: searched_ticks})
        try:
            branches = random_branches(stage, record, window, forks, random)
        except Rejected:
            return None
        if clip_ticks:
            further = (played_further(stage.engine, one.record, record, record.ticks) for one in branches)
            branches = [one._replace(record=longer) for one, longer in zip(branches, further, strict=True)]
        return Played(with_branches(excerpt, [window], branches, stage.segment_ticks), {})

    def _window(self, record: EpisodeRecord, start: int, **measurements: float) -> Window:
        """In a record where the segment begins at `start`."""
        first = start + self.moment.start_tick - self.start
        last, subjects = first + self.moment.ticks - 1, (self.moment.entity_id,) * (self.moment.entity_id != NOBODY)
        is_there = all(self.moment.entity_id in record.at("entities", first)["entity_id"] for _ in subjects)
        witnesses = Timeline(self.play.stage.engine, record).witnesses(subjects, first, last) if is_there else ()
        moment = moments.Moment(first, last, subjects, FOUND_MOMENT, measurements)
        return Window(
            start, self.players, moment, witnesses, min(self.play.stage.segment_ticks, record.ticks + 1 - start)
        )


def choose_find(play: Play, found: Sequence[Moment], views: int, min_visible: float) -> Find | None:
    """Any one of a play's moments that `views` players see, at a random offset in its segment."""
    stage, random = play.stage, Random(stable_id("find", play.episode.episode_id))
    length = stage.segment_ticks
    for moment in random.sample(found, min(len(found), _MOMENTS_TRIED)):
        players = random.sample(play.episode.record.players, len(play.episode.record.players))
        players.sort(key=lambda player: player != moment.entity_id)
        for viewers in itertools.combinations(players, views):
            if not (seen := _first_sighting(play, moment, viewers)):
                continue
            if len(seen) >= length:
                # Its beginning is what tells, unless it was so from the start.
                skipped = random.randint(0, len(seen) - length) if seen.start == stage.earliest_start else 0
                seen = seen[skipped : skipped + length // 2]
            subjects = [moment.entity_id] * (moment.entity_id != NOBODY)
            if is_spoilt(stage.engine, play.episode.record, subjects, seen, viewers, min_visible):
                continue
            start = random.choice(range(max(stage.earliest_start, seen.stop - length + 1) & ~1, seen.start + 1, 2))
            start = max(0, min(start, _shown_until(play) - length))
            return Find(play, moment._replace(start_tick=seen.start, ticks=len(seen)), start, tuple(sorted(viewers)))
    return None


def _shown_until(play: Play) -> int:
    """A game that can end is not played on. Its last state has no action, so it is shown only if it is the end."""
    if not play.stage.engine.spec.can_end:
        return sys.maxsize
    return play.episode.record.ticks + (play.stage.ended_at is not None)


def _first_sighting(play: Play, moment: Moment, viewers: Sequence[int]) -> range:
    """The moment's first unbroken ticks with its subject on all these screens."""
    record = play.episode.record
    stop = min(moment.start_tick + moment.ticks, _shown_until(play))
    span = range(max(moment.start_tick, play.stage.earliest_start), stop)
    if moment.entity_id == NOBODY:
        return span
    rows = record.between("entities", span.start, span.stop)
    rows = rows.compress(rows["entity_id"] == moment.entity_id)
    for player in viewers:
        if not len(rows) or not len(rows := rows.compress(play.stage.engine.visible(record, player, rows))):
            return range(0)
    first = int(rows["tick"][0])
    return range(first, first + int(np.count_nonzero(rows["tick"] == first + np.arange(len(rows)))))


def _excerpt(engine: Engine, record: EpisodeRecord, start: int, stop: int) -> EpisodeRecord:
    if isinstance(engine, MakesExcerpts):
        return engine.excerpt(record, start, stop)
    tables = {table.name: record.between(table.name, 0, stop + table.is_state).copy() for table in engine.spec.tables}
    return replace(record, ticks=stop, tables=tables)

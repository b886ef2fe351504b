"""Searches a scenario's play for a situation, and keeps a short episode around each find.

Every episode has plays of its own, and takes its find from the first that has one. Plays share requests to the query,
which sees each alone, so neither the batches nor the clock decide anything.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random

import numpy as np
import pyarrow as pa

from ..datasets.situations.query import Moment, Query, misspellings
from ..datasets.situations.search import is_derived, visibility_table
from ..datasets.storage.schemas import EPISODE_ID, EPISODES, arrow_schema, maps_to_arrow, to_arrow, wrap_array
from ..engine_bridge.errors import IsoloomError
from ..engine_bridge.progress import report_progress
from ..engine_bridge.protocol import Engine, MakesExcerpts
from ..engine_bridge.records import TableSpec
from ..engine_bridge.seeds import stable_id
from ..engine_bridge.visibility import VISIBILITY
from ..scenarios.definition import plain_name
from ..scenarios.episodes import Played, PlayedEpisode, Stratum, stratum_label
from ..scenarios.playing import stage_play
from .finds import Find, Play, choose_find
from .plans.entry_plan import EntryPlan, Place
from .plans.plan import Plan

DEFAULT_SEARCH_TICKS, SLOW_SEARCH_TICKS, DEFAULT_SEARCH_PLAYS = 2_000_000, 250_000, 5_000
"""What one find may take where an entry has no `search_ticks`. An engine that cannot draw from state is a slow one."""

_OWN_PLAYS = 32
"""An episode's first plays are in the stratum that it was dealt. Then those that the entry leaves open take turns."""
_SHARED_PLAYS = 16
"""After so many, the next episode is searched for alone, so that a hopeless search ends with one episode's limit."""
_PLAY_TICKS = (0, 512, 1024, 1536)
"""Setting a scene costs as much as hundreds of ticks, so an episode asks for longer plays the more it has needed."""
_BATCH_ROWS = 1 << 18
_BATCH_PLAYS = 32
_MOST_WAITING = 128
_INDEPENDENCE_CHECKS = 2
_STRATA_NAMED = 6


@dataclass(eq=False)
class _Wanted:
    """One episode of the entry, and how far its search has come."""

    entry: EntryPlan
    index: int
    plays: int = 0
    ticks: int = 0
    found: Played | None = None
    unusable: int = 0
    other_strata: set[str] = field(default_factory=set)

    @cached_property
    def place(self) -> Place:
        return self.entry.place(self.index)

    @cached_property
    def strata(self) -> list[Stratum]:
        choices = self.entry.choices(self.index)
        return Random(self.place.seed).sample(choices, len(choices))

    def turn(self, number: int) -> tuple[Stratum, int]:
        """The stratum of this play, and how many were there before it.

        That count gives the seed, so a search of only the find's stratum has the same find, as a branch of it needs.
        """
        if number < _OWN_PLAYS:
            return self.place.stratum, number
        lap, at = divmod(number - _OWN_PLAYS, len(self.strata))
        return self.strata[at], lap + _OWN_PLAYS * (self.strata[at] == self.place.stratum)


class Search:
    """Of one shard."""

    def __init__(self, engine: Engine, plan: Plan, entry: EntryPlan) -> None:
        assert entry.where
        self._engine, self._plan, self._entry = engine, plan, entry
        self._query, self._scenario = Query(entry.where.situation, engine.spec), plan.scenario(entry)
        # A query about what is visible decides that for itself.
        self._min_visible = 0 if VISIBILITY.name in self._query.columns else entry.min_visible
        self._found_in: set[str] = set()
        self._checks = 0

    def episodes(self, indices: Iterable[int]) -> Iterator[Played]:
        coming = (_Wanted(self._entry, index) for index in indices)
        waiting = deque(itertools.islice(coming, _MOST_WAITING))
        while waiting:
            if found := waiting[0].found:
                waiting.popleft()
                waiting.extend(itertools.islice(coming, 1))
                yield found
            elif self._is_hopeless(waiting[0]):
                raise IsoloomError("\n".join(self._explanation(waiting[0])))
            else:
                lacking = [wanted for wanted in waiting if not (wanted.found or self._is_hopeless(wanted))]
                self._search(self._play(lacking[: _BATCH_PLAYS if waiting[0].plays < _SHARED_PLAYS else 1]))

    def _play(self, lacking: list[_Wanted]) -> list[tuple[_Wanted, Play]]:
        """Plays after an episode's find are wasted, so it gets several at once only when it has needed many."""
        turns = [
            (wanted.plays + ahead, wanted)
            for wanted in lacking
            for ahead in range(min(_BATCH_PLAYS // len(lacking), 1 + wanted.plays // 8))
        ]
        batch, seeds, rows, keeps_frames = [], set(), 0, not self._engine.spec.abilities.deterministic
        for turn, wanted in sorted(turns, key=lambda turn: turn[0]):
            stratum, number = wanted.turn(turn)
            if (seed := stable_id(wanted.place.seed, "play", number)) in seeds:
                break  # The two would have one id.
            seeds.add(seed)
            # Without excerpts, all of a play up to its find is stored.
            ticks = _PLAY_TICKS[min(number, len(_PLAY_TICKS) - 1)] * isinstance(self._engine, MakesExcerpts)
            request = self._plan.request(self._entry, wanted.index)
            own = {axis: stratum[axis] for axis in request.stratum}
            request = replace(request, seed=seed, stratum=own, forks=0, least_kept_ticks=ticks)
            stage, episode = stage_play(self._engine, self._scenario, request)
            is_lengthened = stage.kept_ticks > self._scenario.windows * stage.segment_ticks
            batch.append((wanted, Play(stage, replace(episode, stratum=stratum_label(stratum)), is_lengthened)))
            report_progress()
            if (rows := rows + len(episode.record.tables["entities"])) > _BATCH_ROWS or keeps_frames:
                break
        return batch

    def _search(self, batch: list[tuple[_Wanted, Play]]) -> None:
        moments = self._moments([play.episode for _, play in batch])
        finds = {}
        for wanted, play in batch:
            fitting = [one for one in moments.get(play.episode.episode_id, ()) if self._fits(one, wanted)]
            if fitting and (find := choose_find(play, fitting, self._scenario.group_size, self._min_visible)):
                finds[play.episode.episode_id] = find
        proven, entry = self._proven(finds), self._entry
        for wanted, play in batch:
            if wanted.found or self._is_hopeless(wanted):
                continue
            episode_id = play.episode.episode_id
            wanted.plays, wanted.ticks = wanted.plays + 1, wanted.ticks + play.episode.record.ticks
            if episode_id in proven:
                wanted.found = finds[episode_id].keep(proven[episode_id], entry.forks, entry.clip_ticks, wanted.ticks)
            if wanted.found:
                self._found_in.add(play.episode.stratum)
            else:
                self._note(moments.get(episode_id, ()), wanted)
        for _, play in batch:
            vars(play.stage).clear()  # It and its actors refer to each other, so its megabytes would pile up.

    def _proven(self, finds: Mapping[int, Find]) -> dict[int, PlayedEpisode]:
        """For each find, the shortest episode in which the query still finds it. It may look back, or ahead."""
        proven, untried = {}, {episode_id: find.excerpts(self._entry.clip_ticks) for episode_id, find in finds.items()}
        while trying := [episode for excerpts in untried.values() for episode in itertools.islice(excerpts, 1)]:
            moments = self._moments(trying)
            for episode in trying:
                if finds[episode.episode_id].is_among(moments.get(episode.episode_id, ()), episode):
                    proven[episode.episode_id] = episode
                    del untried[episode.episode_id]
        return proven

    def _moments(self, episodes: Sequence[PlayedEpisode]) -> dict[int, list[Moment]]:
        tables = {
            name: stored_columns(self._engine, name, read, episodes) for name, read in self._query.columns.items()
        }
        ticks = {episode.episode_id: episode.record.ticks for episode in episodes}
        moments = self._query.moments(tables, ticks, check=self._checks < _INDEPENDENCE_CHECKS)
        self._checks += bool(moments) and len(episodes) > 1
        return {key: list(group) for key, group in itertools.groupby(moments, lambda moment: moment.episode_id)}

    def _own_stratum(self, moment: Moment) -> dict[str, str]:
        values = dict(zip(self._query.axes, moment.stratum, strict=True))
        return {axis: values[axis] for axis in self._entry.query_axes}

    def _fits(self, moment: Moment, wanted: _Wanted) -> bool:
        stratum = wanted.place.stratum
        return all(plain_name(value) == plain_name(stratum[axis]) for axis, value in self._own_stratum(moment).items())

    def _note(self, moments: Iterable[Moment], wanted: _Wanted) -> None:
        for moment in moments:
            if self._fits(moment, wanted):
                wanted.unusable += 1
            elif len(wanted.other_strata) < _STRATA_NAMED:
                wanted.other_strata.add(stratum_label(self._own_stratum(moment)))

    def _is_hopeless(self, wanted: _Wanted) -> bool:
        if self._entry.search_ticks:
            return wanted.ticks >= self._entry.search_ticks
        most = DEFAULT_SEARCH_TICKS if self._engine.spec.abilities.draw_from_state else SLOW_SEARCH_TICKS
        return wanted.ticks >= most or wanted.plays >= DEFAULT_SEARCH_PLAYS

    def _explanation(self, wanted: _Wanted) -> Iterator[str]:
        minutes = wanted.ticks / self._engine.spec.tick_rate / 60
        yield (
            f"{self._query.situation.name} found nothing to keep in {wanted.ticks:,} ticks of {self._scenario.name} "
            f"({wanted.plays:,} plays, {minutes:,.0f} minutes of game time)."
        )
        tried = {stratum_label(wanted.turn(number)[0]) for number in range(wanted.plays)}
        if len(tried) < len(self._entry.strata):
            others = self._found_in - tried
            advice = f" It had finds in {_listed(others)}; `strata` can keep to those." * bool(others)
            yield f"That was in {_listed(tried)}.{advice}"
        if not self._found_in:
            yield from misspellings(self._query.situation, self._engine.spec)
        if wanted.other_strata:
            yield f"It had moments of other strata than were wanted, such as {_listed(wanted.other_strata)}."
        if wanted.unusable:
            yield (
                f"{wanted.unusable:,} moments were of no use: the subject was off screen or hidden, the scene was "
                "still being set, or the query no longer found them in the rows to be kept."
            )
        yield (
            "Try the query with `isoloom find`, search another scenario, or write one that stages it. To search for "
            f"longer, give the entry search_ticks = {10 ** (len(str(wanted.ticks * 3))):_}."
        )


def _listed(labels: Iterable[str]) -> str:
    names = sorted(set(labels))
    return "; ".join(names[:_STRATA_NAMED]) + f" and {len(names) - _STRATA_NAMED:,} more" * (len(names) > _STRATA_NAMED)


def stored_columns(engine: Engine, name: str, columns: list[str], episodes: Sequence[PlayedEpisode]) -> pa.Table:
    """These columns, as a dataset would store them."""
    spec = engine.spec
    if is_derived(spec, name):
        return visibility_table(engine, ((episode.episode_id, episode.record) for episode in episodes), columns)
    if name == "maps":
        maps = {key: level for episode in episodes for key, level in episode.record.maps.items()}
        return maps_to_arrow([maps[key] for key in sorted(maps)], spec).select(columns)
    if name == EPISODES.name:
        return pa.Table.from_pylist([episode.row() for episode in episodes], arrow_schema(EPISODES)).select(columns)
    parts = [episode.record.tables[name] for episode in episodes]
    ids = np.repeat(np.array([episode.episode_id for episode in episodes], np.int64), [len(rows) for rows in parts])
    fields = tuple(column for column in spec.table(name).fields if column.name in columns)
    values = {column.name: np.concatenate([rows[column.name] for rows in parts]) for column in fields}
    return pa.table(
        {EPISODE_ID.name: wrap_array(ids), **to_arrow(values, TableSpec(name, "", fields), spec.vocabulary)}
    )

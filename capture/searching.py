"""Searches a scenario's play for a situation, and keeps a short episode around each find.

Every episode has plays of its own, and takes its find from the first that has one. Plays share requests to the query,
which sees each alone, so the batches decide nothing.
"""

import functools
import itertools
import re
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..datasets.situations.query import Moment, Query
from ..datasets.storage.schemas import EPISODE_ID, EPISODES, arrow_schema, maps_to_arrow, to_arrow, wrap_array
from ..engine_bridge.errors import IsoloomError, did_you_mean
from ..engine_bridge.progress import report_progress
from ..engine_bridge.protocol import Engine, EngineSpec, MakesExcerpts
from ..engine_bridge.records import TableSpec
from ..engine_bridge.seeds import stable_id
from ..scenarios.definition import plain_name
from ..scenarios.episodes import Played, PlayedEpisode, Stratum, stratum_label
from ..scenarios.playing import stage_play
from .finds import Find, Play, choose_find
from .plans.entry_plan import EntryPlan
from .plans.plan import Plan

DEFAULT_SEARCH_TICKS = 2_000_000
DEFAULT_SEARCH_PLAYS = 5_000
"""An entry with no `search_ticks` gives up after either, without a find."""
FIRST_FIND_SECONDS = 30
"""Or after this, while it has found nothing at all. A slow engine would take far too long to say so."""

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

    index: int
    stratum: Stratum
    plays: int = 0
    ticks: int = 0
    found: Played | None = None


class Search:
    """Of one shard."""

    def __init__(
        self, engine: Engine, plan: Plan, entry: EntryPlan, has_shards: Callable[[], bool] = lambda: False
    ) -> None:
        assert entry.where
        self._engine, self._plan, self._entry = engine, plan, entry
        self._query = Query(entry.where.situation, engine.spec)
        self._scenario, self._started = plan.scenario(entry), time.monotonic()
        self._plays = self._ticks = 0
        self._unusable = 0
        self._other_strata: Counter[str] = Counter()
        """These four count from the last find."""
        self._found_in: set[str] = set()
        self._checks, self._has_shards = 0, functools.cache(has_shards)

    def episodes(self, indices: Iterable[int]) -> Iterator[Played]:
        coming = (_Wanted(index, self._entry.place(index).stratum) for index in indices)
        waiting = deque(itertools.islice(coming, _MOST_WAITING))
        while waiting:
            if found := waiting[0].found:
                waiting.popleft()
                waiting.extend(itertools.islice(coming, 1))
                yield found
            else:
                lacking = [wanted for wanted in waiting if not wanted.found][:_BATCH_PLAYS]
                self._require_hope(lacking)
                self._search(self._play(lacking))

    def _play(self, lacking: list[_Wanted]) -> list[tuple[_Wanted, Play]]:
        """Plays after an episode's find are wasted, so it gets several at once only when it has needed many."""
        turns = [
            (wanted.plays + ahead, wanted)
            for wanted in lacking
            for ahead in range(min(_BATCH_PLAYS // len(lacking), 1 + wanted.plays // 8))
        ]
        batch, rows, keeps_frames = [], 0, not self._engine.spec.abilities.deterministic
        for number, wanted in sorted(turns, key=lambda turn: turn[0]):
            # Without excerpts, all of a play up to its find is stored.
            ticks = _PLAY_TICKS[min(number, len(_PLAY_TICKS) - 1)] * isinstance(self._engine, MakesExcerpts)
            request = self._plan.request(self._entry, wanted.index)
            request = replace(request, seed=stable_id(request.seed, "play", number), forks=0, least_kept_ticks=ticks)
            stage, episode = stage_play(self._engine, self._scenario, request)
            is_lengthened = stage.kept_ticks > self._scenario.windows * stage.segment_ticks
            batch.append((wanted, Play(stage, replace(episode, stratum=stratum_label(wanted.stratum)), is_lengthened)))
            report_progress()
            if (rows := rows + len(episode.record.tables["entities"])) > _BATCH_ROWS or keeps_frames:
                break
        return batch

    def _search(self, batch: list[tuple[_Wanted, Play]]) -> None:
        moments = self._moments([play.episode for _, play in batch])
        finds = {}
        for wanted, play in batch:
            fitting = [one for one in moments.get(play.episode.episode_id, ()) if self._fits(one, wanted.stratum)]
            if fitting and (find := choose_find(play, fitting, self._scenario.group_size)):
                finds[play.episode.episode_id] = find
        proven = self._proven(finds)
        for wanted, play in batch:
            if wanted.found:
                continue
            episode_id, ticks = play.episode.episode_id, play.episode.record.ticks
            wanted.plays, wanted.ticks = wanted.plays + 1, wanted.ticks + ticks
            self._plays, self._ticks = self._plays + 1, self._ticks + ticks
            if episode_id in proven:
                entry = self._entry
                wanted.found = finds[episode_id].keep(proven[episode_id], entry.forks, entry.clip_ticks, wanted.ticks)
            if wanted.found:
                self._found_in.add(play.episode.stratum)
                self._plays = self._ticks = self._unusable = 0
                self._other_strata.clear()
            else:
                self._note(moments.get(episode_id, ()), wanted.stratum)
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
        spec = self._engine.spec
        tables = {name: stored_columns(spec, name, columns, episodes) for name, columns in self._query.columns.items()}
        ticks = {episode.episode_id: episode.record.ticks for episode in episodes}
        moments = self._query.moments(tables, ticks, check=self._checks < _INDEPENDENCE_CHECKS)
        self._checks += bool(moments) and len(episodes) > 1
        return {key: list(group) for key, group in itertools.groupby(moments, lambda moment: moment.episode_id)}

    def _own_stratum(self, moment: Moment) -> dict[str, str]:
        values = dict(zip(self._query.axes, moment.stratum, strict=True))
        return {axis: values[axis] for axis in self._entry.query_axes}

    def _fits(self, moment: Moment, stratum: Stratum) -> bool:
        return all(plain_name(value) == plain_name(stratum[axis]) for axis, value in self._own_stratum(moment).items())

    def _note(self, moments: Iterable[Moment], stratum: Stratum) -> None:
        for moment in moments:
            if self._fits(moment, stratum):
                self._unusable += 1
            elif len(self._other_strata) < _STRATA_NAMED:
                self._other_strata[stratum_label(self._own_stratum(moment))] += 1

    def _is_hopeless(self) -> bool:
        if self._entry.search_ticks:
            return self._ticks >= self._entry.search_ticks
        if self._ticks >= DEFAULT_SEARCH_TICKS or self._plays >= DEFAULT_SEARCH_PLAYS:
            return True
        is_late = self._plays > 0 and not self._found_in and time.monotonic() - self._started > FIRST_FIND_SECONDS
        return is_late and not self._has_shards()

    def _require_hope(self, lacking: Sequence[_Wanted]) -> None:
        if not self._is_hopeless():
            return
        minutes = self._ticks / self._engine.spec.tick_rate / 60
        lines = [
            f"{self._query.situation.name} found nothing to keep in {self._ticks:,} ticks of {self._scenario.name} "
            f"({self._plays:,} plays, {minutes:,.0f} minutes of game time)."
        ]
        if not self._found_in:
            lines += _misspelt(self._query.situation.sql, self._engine.spec)
        else:
            empty = _listed(stratum_label(wanted.stratum) for wanted in lacking)
            lines.append(f"That was in {empty}. It had finds in {_listed(self._found_in)}; `strata` can keep to those.")
        if self._other_strata:
            lines.append(f"It had moments of other strata than were wanted, such as {_listed(self._other_strata)}.")
        if self._unusable:
            lines.append(
                f"{self._unusable:,} moments were of no use: the subject was off screen, the scene was still being "
                "set, or the query no longer found them in the rows to be kept."
            )
        lines.append(
            "Try the query with `isoloom find`, search another scenario, or write one that stages it. To search for "
            f"longer, give the entry search_ticks = {10 ** (len(str(self._ticks * 3))):_}."
        )
        raise IsoloomError("\n".join(lines))


def _misspelt(sql: str, spec: EngineSpec) -> Iterator[str]:
    names = {name for names in spec.vocabulary.values() for name in names}
    for word in sorted({*re.findall(r"'(\w+)'", sql)} - names)[:_STRATA_NAMED]:
        if hint := did_you_mean(word, names):
            yield f"The engine has nothing named {word!r}.{hint}"


def _listed(labels: Iterable[str]) -> str:
    names = sorted(set(labels))
    return "; ".join(names[:_STRATA_NAMED]) + f" and {len(names) - _STRATA_NAMED:,} more" * (len(names) > _STRATA_NAMED)


def stored_columns(spec: EngineSpec, name: str, columns: list[str], episodes: Sequence[PlayedEpisode]) -> pa.Table:
    """These columns, as a dataset would store them."""
    if name == "maps":
        maps = {key: level for episode in episodes for key, level in episode.record.maps.items()}
        return maps_to_arrow([maps[key] for key in sorted(maps)], spec).select(columns)
    if name == EPISODES.name:
        return pa.Table.from_pylist([episode.row() for episode in episodes], arrow_schema(EPISODES)).select(columns)
    parts = [episode.record.tables[name] for episode in episodes]
    ids = np.repeat(np.array([episode.episode_id for episode in episodes], np.int64), [len(rows) for rows in parts])
    fields = tuple(column for column in spec.table(name).fields if column.name in columns)
    values: Any = {column.name: np.concatenate([rows[column.name] for rows in parts]) for column in fields}
    return pa.table(
        {EPISODE_ID.name: wrap_array(ids), **to_arrow(values, TableSpec(name, "", fields), spec.vocabulary)}
    )

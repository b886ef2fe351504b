"""A situation's text, and the moments that it finds in some episodes' tables, wherever those come from."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...engine_bridge.errors import InputError, did_you_mean, one_line
from ...engine_bridge.protocol import EngineSpec
from ...engine_bridge.user_files import read_file
from ...engine_bridge.visibility import VISIBILITY
from ..storage.schemas import EPISODE_ID, arrow_schema, stored_tables, wrap_array
from . import sandbox
from .duckdb_process import KEYS

MAX_QUERY_BYTES = 100_000
_WORDS_LOOKED_UP = 6
NOT_SEARCHED = ("segments", "moments", "views")
"""Tables that play has only once a search has chosen what to keep."""
_DERIVED = replace(VISIBILITY, fields=(EPISODE_ID, *VISIBILITY.fields))


@dataclass(frozen=True)
class Situation:
    """Two with the same text are equal."""

    sql: str
    name: str = field(default="The query", compare=False)
    """What messages call it."""


Where: TypeAlias = str | os.PathLike[str] | Situation | None
"""A `.sql` file, or no condition."""


def read_situation(where: Where) -> Situation:
    if isinstance(where, Situation):
        return where
    if not isinstance(where, str | os.PathLike) or re.match(
        r"(?is)\s*(--|(select|with)\s.*\bfrom\s|from\s)", str(where)
    ):
        raise InputError(f"A situation is the path of a .sql file, not {where!r:.200}. Save the query in one.")
    content, name = read_file(Path(where).expanduser(), "The query"), one_line(os.fspath(where))
    if len(content) > MAX_QUERY_BYTES:
        raise InputError(f"{name} is over {MAX_QUERY_BYTES:,} bytes, too large for a query.")
    not_text = InputError(f"{name} is not UTF-8 text. Open it in your editor and save it with the encoding UTF-8.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_text from None
    if "\0" in text:
        raise not_text
    return Situation(re.sub(r"\r+\n?", "\n", text).rstrip(), name)


def misspellings(situation: Situation, spec: EngineSpec) -> list[str]:
    """Why it may have found nothing: words in quotes that are nearly the engine's names."""
    names = {name for names in spec.vocabulary.values() for name in names}
    words = sorted({*re.findall(r"'(\w+)'", situation.sql)} - names)[:_WORDS_LOOKED_UP]
    return [f"The engine has nothing named {word!r}.{hint}" for word in words if (hint := did_you_mean(word, names))]


class Moment(NamedTuple):
    """Consecutive ticks of one subject."""

    episode_id: int
    entity_id: int
    """The subject; `NOBODY` if there is none, and then any view will do."""
    start_tick: int
    ticks: int
    stratum: tuple[str, ...]
    """A value for each of the query's axes, from its first row."""


class Query:
    """A situation that was checked against an engine's tables. It can be pickled."""

    def __init__(self, situation: Situation, spec: EngineSpec) -> None:
        schemas = {
            name: arrow_schema(table) for name, table in ({VISIBILITY.name: _DERIVED} | stored_tables(spec)).items()
        }
        self.situation = situation
        self.columns: Mapping[str, list[str]]
        """What it needs of each table."""
        self.axes: list[str]
        self.columns, self.axes = sandbox.ask(situation.name, "check", situation.sql, schemas)
        self._checked_one_without = False

    def moments(self, tables: Mapping[str, pa.Table], ticks: Mapping[int, int], check: bool = True) -> list[Moment]:
        """By episode, subject and tick. `tables` has whole episodes, and `ticks` their lengths by id.

        With `check`, one of the episodes is also run alone, and must give the same. So is, once, one with no moment.
        """
        rows = self._run(tables)
        if rows["episode_id"].null_count or rows["tick"].null_count:
            raise self._error("It gives a row whose `episode_id` or `tick` is NULL. Leave those out with WHERE.")
        if len(rows) and (least := pc.min(rows["ticks"]).as_py()) < 1:
            raise self._error(f"It gives a row whose `ticks` is {least}. A moment lasts at least 1.")
        found = set(pc.unique(rows["episode_id"]).to_pylist())
        for stranger in found.difference(ticks):
            raise self._error(f"It gives the `episode_id` {stranger}, which is not of the episodes that it was given.")
        if check and len(ticks) > 1:
            alone = [each for each in ticks if each in found][-1:]
            if not self._checked_one_without and len(found) < len(ticks):  # As `= (SELECT max(...))` needs.
                alone.append(next(each for each in ticks if each not in found))
                self._checked_one_without = True
            for episode_id in alone:
                self._require_independence(tables, rows, episode_id)
        return list(_joined(rows, ticks)) if len(rows) else []

    def _run(self, tables: Mapping[str, pa.Table]) -> pa.Table:
        return sandbox.ask(self.situation.name, "run", self.situation.sql, dict(tables))

    def _require_independence(self, tables: Mapping[str, pa.Table], rows: pa.Table, episode_id: int) -> None:
        """A join or a window that forgets `episode_id` gives plausible rows, which depend on the shards' bounds."""

        def own(table: pa.Table) -> pa.Table:
            if "episode_id" not in table.column_names:
                return table
            places = np.flatnonzero(table["episode_id"].to_numpy() == episode_id)
            # `take` alone would join all the chunks first, and a slice alone would be pickled with all their rows.
            first = places[0] if len(places) else 0
            return table[first : places.max(initial=0) + 1].take(wrap_array(places - first))

        alone = self._run({name: own(table) for name, table in tables.items()})
        if not alone.select([*KEYS]).equals(own(rows).select([*KEYS])):
            raise self._error(
                f"It gives other rows for episode {episode_id} alone than beside other episodes. Put `episode_id` in "
                "each join, GROUP BY and PARTITION BY, and leave no ties in an order that picks rows."
            )

    def _error(self, message: str) -> InputError:
        return InputError(f"{self.situation.name}: {message}")


def _joined(rows: pa.Table, lengths: Mapping[int, int]) -> Iterator[Moment]:
    """Sorted rows become moments: those of one subject that touch are joined, and all are cut to their episode."""
    episodes, subjects, starts, ticks = (rows[name].to_numpy() for name in KEYS)
    ids, places = np.unique(episodes, return_inverse=True)
    states = np.array([lengths[each] + 1 for each in ids.tolist()])[places]
    starts, ticks = starts.clip(-(2**40), 2**40), ticks.clip(max=2**41)
    starts, stops = starts.clip(0, states), (starts + ticks).clip(0, states)
    kept = np.flatnonzero(starts < stops)
    if not len(kept):
        return
    episodes, subjects, starts, stops = episodes[kept], subjects[kept], starts[kept], stops[kept]
    # Each subject gets a stretch of one long clock, so that one running maximum serves them all.
    shifts = np.cumsum(np.append(False, (episodes[1:] != episodes[:-1]) | (subjects[1:] != subjects[:-1]))) << 32
    reach = np.maximum.accumulate(stops + shifts)
    firsts = np.flatnonzero(np.append(True, (starts + shifts)[1:] > reach[:-1]))
    spans = np.maximum.reduceat(stops, firsts) - starts[firsts]
    axes = [column.take(wrap_array(kept[firsts])).to_pylist() for column in rows.columns[len(KEYS) :]]
    keys = (each.tolist() for each in (episodes[firsts], subjects[firsts], starts[firsts], spans))
    for episode_id, subject, start, span, *stratum in zip(*keys, *axes, strict=True):
        yield Moment(episode_id, subject, start, span, tuple(stratum))

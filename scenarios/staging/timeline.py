"""Questions about what happened in a record, on any engine."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.protocol import Engine
from ...engine_bridge.records import NOBODY, EpisodeRecord, Rows, TableSpec
from ...engine_bridge.visibility import measure, rows_about
from ..arguments import code_of, whole_number
from ..moments import Entity, Event, entity_id, entity_ids, tick_number


class Timeline:
    """What happened: on the stage so far, or in a `what_if`."""

    def __init__(
        self, engine: Engine, record: EpisodeRecord | None = None, opening: int = 0, ignored: tuple[int, ...] = ()
    ) -> None:
        self.engine = engine
        self._record = record
        self._opening = opening
        self._ignored = ignored
        """Bystanders, whose events are none of the author's doing."""

    @property
    def record(self) -> EpisodeRecord:
        assert self._record is not None
        return self._record

    @property
    def tick(self) -> int:
        """The tick of the latest state."""
        return self.record.ticks

    def events(
        self,
        kind: str | Iterable[str] | None = None,
        *,
        source: Entity | Iterable[Entity] | None = None,
        target: Entity | Iterable[Entity] | None = None,
        since: int | None = None,
        **columns: Any,
    ) -> list[Event]:
        """The events since the warm-up that match, oldest first, without the bystanders'.

        A filter is one value or a list. Each event is a moment from its tick to the next, about its source and target.
        """
        wanted = {"kind": kind, "source_id": source, "target_id": target, **columns}
        rows = self.rows("events", since=since, **{name: value for name, value in wanted.items() if value is not None})
        events = map(self._event, self._decoded(self._table("events"), rows))
        return [event for event in events if not any(subject in self._ignored for subject in event.subjects)]

    def rows(self, table: str, *, since: int | None = None, **columns: Any) -> Rows:
        """A NumPy copy of a table's rows from tick `since` on, whose columns have these values (one, or a list).

        Enumerations come as codes.
        """
        spec = self._table(table)
        first = self._opening if since is None else tick_number("since", since)
        rows = self._rows_so_far(spec)
        keep = rows["tick"] >= first
        for name, wanted in columns.items():
            codes = self._codes(spec, name, wanted)
            keep &= rows[name] == codes[0] if len(codes) == 1 else np.isin(rows[name], codes)
        return rows.compress(keep)

    def entities(self, tick: int | None = None) -> list[SimpleNamespace]:
        """Everyone's state at a tick, by default the latest: `entity.hp`, `entity.facing`, and so on."""
        return self._states("entities", self.record.at("entities", self._past(tick)))

    def state(self, entity: Entity, tick: int | None = None) -> SimpleNamespace:
        """One entity's state at a tick, by default the latest."""
        rows = self.record.at("entities", at := self._past(tick))
        if not (found := self._states("entities", rows[rows["entity_id"] == entity_id(entity)])):
            raise InputError(f"Entity {entity_id(entity)} is not in the world at tick {at}.")
        return found[0]

    def witnesses(
        self, subjects: Entity | Iterable[Entity], start: int | None = None, end: int | None = None
    ) -> tuple[int, ...]:
        """The players who have all of these on screen from `start` to `end`; by default, now."""
        record = self.record
        rows = rows_about(record, entity_ids(subjects), range(self._past(start), self._past(end) + 1))
        return tuple(player for player in record.players if self.engine.visible(record, player, rows).all())

    def visibility(self, entity: Entity, player: Entity | None = None, tick: int | None = None) -> float:
        """The share of a figure, 0 to 1, that a player sees at a tick. By default, the most that any sees now."""
        record = self.record
        if player is not None and entity_id(player) not in record.players:
            raise InputError(f"Only players have views, and entity {entity_id(player)} is no player.")
        rows = record.at("entities", self._past(tick))
        players = record.players if player is None else [entity_id(player)]
        seen = measure(self.engine, record, players, rows[rows["entity_id"] == entity_id(entity)])
        return float(seen.visible.max(initial=0))

    def _rows_so_far(self, table: TableSpec) -> Rows:
        return self.record.tables[table.name]

    def _past(self, tick: int | None) -> int:
        last = self.record.ticks
        return last if tick is None else whole_number("The tick", tick, 0, last)

    def _table(self, name: str) -> TableSpec:
        tables = self.engine.spec.tables
        return tables[code_of("table", name, [table.name for table in tables])]

    def _codes(self, table: TableSpec, name: str, wanted: Any) -> list[int]:
        """What a column stores for the wanted names, actors or numbers."""
        column = next((column for column in table.fields if column.name == name), None)
        if column is None:
            raise unknown_name(f"column of {table.name}", name, table.dtype.names or ())
        if column.enum is None:
            return list(entity_ids(wanted))
        names = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted
        return [code_of(column.enum, value, self.engine.spec.vocabulary[column.enum]) for value in names]

    def _decoded(self, table: TableSpec, rows: Rows) -> list[dict[str, Any]]:
        vocabulary = self.engine.spec.vocabulary
        columns = [(column.name, column.enum and vocabulary[column.enum]) for column in table.fields]
        return [
            {name: names[value] if names else value for (name, names), value in zip(columns, row, strict=True)}
            for row in rows.tolist()
        ]

    def _states(self, table: str, rows: Rows) -> list[SimpleNamespace]:
        return [SimpleNamespace(**values) for values in self._decoded(self._table(table), rows)]

    @staticmethod
    def _event(columns: dict[str, Any]) -> Event:
        involved = dict.fromkeys(one for one in (columns["source_id"], columns["target_id"]) if one != NOBODY)
        return Event(columns["tick"], columns["tick"] + 1, tuple(involved), str(columns["kind"]), columns=columns)

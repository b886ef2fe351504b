"""The simulator's tokens for running worlds, any number at once. They equal the corpus's, with no labels.

The corpus's tokenizer reads stretches of one episode. Here each tick is read once, and is then kept as history.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...datasets.corpora.batches import Batch, TokenRows
from ...datasets.corpora.simulator import Tokenizer
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.iso.geometry import CELL
from ...engine_bridge.iso.state import EMPTY, State
from ...engine_bridge.iso.tokens.fields import GROUND
from ...engine_bridge.records import MapRecord, Rows
from ...engine_bridge.tokens.declaration import LABEL, TokenTable
from ...engine_bridge.tokens.excerpts import Excerpt, StepRows, matching_rows, row_starts

_MARGIN = 2
"""Cells beyond a map's edge. From there on, all that is around a token is off the map."""
_NO_EXCERPT = Excerpt([])


@dataclass
class History:
    """What is kept of one world from tick to tick."""

    next_step: tuple[int, ...] = ()
    """The tick, map and area that would carry it on."""
    level: MapRecord | None = None
    ground: NDArray[np.int32] = field(default_factory=lambda: np.zeros((0, 0, len(GROUND)), np.int32))
    """[y, x, `GROUND`] for the level and its margin."""
    rows: dict[str, NDArray[np.uint8]] = field(default_factory=dict)
    """By table, each thing's last steps as [things, history, bytes], which numpy copies far faster than fields."""


class LiveTokens:
    def __init__(self, engine: IsoEngine, history: int) -> None:
        tokenizer = Tokenizer(engine, history)
        self.history, self._tables = history, tokenizer.tokens.tables
        self._types = {
            table.name: np.dtype(
                [
                    (name, "i2" if table.dtype[name].itemsize == 1 else table.dtype[name])
                    for name in table.dtype.names or ()
                    if not name.startswith(LABEL)
                ]
            )
            for table in tokenizer.tables
        }

    def batch(self, worlds: Sequence[tuple[History, State, Rows, MapRecord]]) -> Batch:
        """A sample for each state, with the actions that are about to be applied. Each joins its world's history,
        which starts again after a gap or in another area."""
        histories, states, actions, levels = zip(*worlds, strict=True)
        steps = join_tables([state.world for state in states])
        places = zip(*(steps[name].tolist() for name in ("tick", "map_id", "area")), strict=True)
        for history, level, (tick, *place) in zip(histories, levels, places, strict=True):
            if history.level is not level:
                history.level, history.ground = level, self._ground(level)
            if history.next_step != (tick, *place):
                history.rows = {each.name: self._blank(each, 0) for each in self._tables}
            history.next_step = (tick + 1, *place)
        keys = StepRows(join_tables(actions), _numbered(actions))
        return Batch(steps, {each.name: self._tokens(each, histories, states, keys) for each in self._tables})

    def _tokens(
        self, table: TokenTable, histories: Sequence[History], states: Sequence[State], actions: StepRows
    ) -> TokenRows:
        slots = join_tables([getattr(state, table.name) for state in states])
        taken = np.flatnonzero(slots["kind"] != EMPTY)
        things = StepRows(slots.take(taken), taken // (len(slots) // len(states)))
        starts = row_starts(np.bincount(things.steps, minlength=len(states))).tolist()
        parts = [*map(slice, starts, starts[1:])]

        window = self._blank(table, len(taken))
        now = window.view(self._types[table.name])[:, -1, 0]
        for name, values in (_columns(table, things, actions) | _around(things, histories, parts)).items():
            now[name] = values
        earlier = [history.rows[table.name] for history in histories]
        before = np.concatenate(earlier)
        if len(before):
            keys = before.view(now.dtype)[table.key][:, -1, 0]
            numbers = np.empty(len(before), [(table.key, keys.dtype), ("row", "i8")])
            numbers[table.key], numbers["row"] = keys, np.arange(len(before))
            found, stays = matching_rows(things, StepRows(numbers, _numbered(earlier)), table.key)
            window[stays, :-1] = before[found["row"][stays], 1:]
        for history, part in zip(histories, parts, strict=True):
            history.rows[table.name] = window[part]

        assert table.where and table.map
        kept = np.flatnonzero(table.where(now))
        now, past = window[kept, -1].view(now.dtype)[:, 0], window[kept, :-1].view(now.dtype)[..., 0]
        return TokenRows(things.steps[kept], now, past, past["kind"] != EMPTY, table.map.read(now, now["x"], now["y"]))

    def _blank(self, table: TokenTable, things: int) -> NDArray[np.uint8]:
        return np.zeros((things, self.history, self._types[table.name].itemsize), np.uint8)

    def _ground(self, level: MapRecord) -> NDArray[np.int32]:
        y, x = CELL * (np.indices([side + 2 * _MARGIN for side in level.cells.shape]) - _MARGIN)
        assert self._tables[0].map
        around = self._tables[0].map.sample(level, x.ravel(), y.ravel())
        return np.stack([around[each.name].reshape(x.shape) for each in GROUND], 2).astype(np.int32)


def join_tables(tables: Sequence[Rows]) -> Rows:
    """End to end, and read-only. With many small tables, this is several times as quick as `join_rows`."""
    return np.frombuffer(b"".join([rows.tobytes() for rows in tables]), tables[0].dtype)


def _numbered(parts: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """For each row of the parts laid end to end, which part it is of."""
    return np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _columns(table: TokenTable, things: StepRows, actions: StepRows) -> dict[str, NDArray[Any]]:
    columns = {name: things.rows[name] for name in things.rows.dtype.names or ()}
    if "entity_id" in columns:
        held, acts = matching_rows(things, actions, "entity_id")
        columns |= {name: held[name] * acts for name in actions.rows.dtype.names or () if name in table.inputs}
    return columns | (table.derived.compute(_NO_EXCERPT, columns) if table.derived else {})


def _around(things: StepRows, histories: Sequence[History], parts: Sequence[slice]) -> dict[str, NDArray[Any]]:
    height, width, _ = np.array([history.ground.shape for history in histories])[things.steps].T
    y, x = (
        np.minimum(np.maximum(things.rows[axis] // CELL + _MARGIN, 0), side - 1)
        for axis, side in (("y", height), ("x", width))
    )
    cells = y * width + x
    found = [
        one.ground.reshape(-1, len(GROUND)).take(cells[part], 0) for one, part in zip(histories, parts, strict=True)
    ]
    return dict(zip((each.name for each in GROUND), np.concatenate(found).T, strict=True))

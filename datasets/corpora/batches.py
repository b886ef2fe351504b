"""The simulator's samples from stored steps: unpadded for our own networks, or padded to arrays of one shape."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.protocol import EngineSpec
from ...engine_bridge.records import Field, Rows, TableSpec
from ...engine_bridge.tokens.declaration import LABEL, Indices, Tokens, TokenTable
from ...engine_bridge.tokens.excerpts import row_starts
from ...engine_bridge.tokens.layout import HISTORY, Arrays, TokenArray

_BACK = "_rows_back"
"""How many rows earlier the same thing stands in the step before; 0 if that is not in its history."""
_PRESENT = Field("present", "u1", "1 for a token, and 0 for padding")


class TokenRows(NamedTuple):
    """One table's tokens in a batch, in order of sample. Rows have the corpus's columns, labels too."""

    sample: Indices
    now: Rows
    past: Rows
    """[tokens, history - 1], oldest first, and all zeros where `existed` is false."""
    existed: NDArray[np.bool_]
    map: Arrays
    """What the table's sampler reads."""

    def has(self, column: str) -> bool:
        return column in self.map or column in (self.now.dtype.fields or ())

    def column(self, name: str) -> NDArray[Any]:
        """Zeros if the corpus is older than the column."""
        if name in self.map:
            return self.map[name]
        return self.now[name] if self.has(name) else np.zeros(len(self.now), np.int16)


@dataclass(frozen=True)
class Batch:
    steps: Rows
    """A row of the corpus's `steps` for each sample."""
    tables: Mapping[str, TokenRows]
    scenarios: Indices | None = None
    """From a loader, each sample's code in its dataset's `scenarios`."""
    subjects: tuple[Indices, Indices] | None = None
    """Samples, and for each the id of an entity. In those samples, only those entities carry a loss."""

    def loss_weights(self, table: str, usual: NDArray[Any]) -> NDArray[Any]:
        """Each token's factor in the loss: as given, except in the samples that have subjects."""
        if self.subjects is None:
            return usual
        (samples, ids), tokens = self.subjects, self.tables[table]
        weights: NDArray[Any] = usual * ~np.isin(tokens.sample, samples)
        if table == "entities":
            weights[np.isin((tokens.sample << 32) + tokens.now["entity_id"], (samples << 32) + ids)] = 1
        return weights


class _Table(NamedTuple):
    dtype: np.dtype[Any]
    rows: NDArray[np.uint8]
    """As bytes, which numpy joins far faster than fields."""
    starts: list[int]


class Steps(NamedTuple):
    """A chunk, from which any sample is one slice of each table."""

    samples: Indices
    """The steps at which one ends."""
    earlier: list[int]
    steps: _Table
    tables: Mapping[str, _Table]


def open_steps(columns: Mapping[str, Arrays], stored: Sequence[TableSpec], tokens: Tokens) -> Steps:
    steps, specs = columns["steps"], {table.name: table for table in stored}
    tables = {}
    for table in (each for each in tokens.tables if each.name in specs):
        own = columns[table.name]
        back = _rows_back(own[table.key], steps[table.name], steps["earlier"])
        tables[table.name] = _table(own | {_BACK: back}, specs[table.name], row_starts(steps[table.name]).tolist())
    return Steps(np.flatnonzero(steps["sample"]), steps["earlier"].tolist(), _table(steps, specs["steps"], []), tables)


def gather_batch(chunks: Sequence[Steps], places: Indices, tokens: Tokens, history: int) -> Batch:
    """The samples that end at these steps, each of its own chunk."""
    picks = list(zip(chunks, places.tolist(), strict=True))
    steps = np.concatenate([chunk.steps.rows[step] for chunk, step in picks]).view(chunks[0].steps.dtype)
    tables = {
        each.name: _gather(picks, each, history, tokens) for each in tokens.tables if each.name in chunks[0].tables
    }
    return Batch(steps, tables)


def _gather(picks: Sequence[tuple[Steps, int]], table: TokenTable, history: int, tokens: Tokens) -> TokenRows:
    dtype, slices, counts = picks[0][0].tables[table.name].dtype, [], []
    for chunk, step in picks:
        _, stored, starts = chunk.tables[table.name]
        slices.append(stored[starts[step - min(chunk.earlier[step], history - 1)] : starts[step + 1]])
        counts.append(starts[step + 1] - starts[step])
    # The blank row at the end stands for every step at which a thing did not exist.
    rows = np.concatenate([*slices, np.zeros((1, dtype.itemsize), np.uint8)]).view(dtype)[:, 0]
    sample = np.repeat(np.arange(len(picks)), counts)
    places = np.arange(len(sample)) + (np.cumsum([len(each) for each in slices]) - np.cumsum(counts))[sample]
    now = rows.take(places)
    if table.where and tokens.edits:  # Without edits, a corpus holds no other rows.
        kept = np.flatnonzero(table.where(now))
        sample, places, now = sample[kept], places[kept], now.take(kept)
    before = np.empty((len(places), history - 1), np.int64)
    for step in reversed(range(history - 1)):
        back = rows[_BACK][places]
        places = before[:, step] = np.where(back > 0, places - back, -1)
    around = table.map.read(now, now[table.position[0]], now[table.position[1]]) if table.map else {}
    return TokenRows(sample, now, rows.take(before), before >= 0, around)


def _rows_back(keys: NDArray[Any], counts: NDArray[Any], earlier: NDArray[Any]) -> Indices:
    steps = np.repeat(np.arange(len(counts)), counts)
    order = np.argsort(keys, kind="stable")
    later, sooner = order[1:], order[:-1]
    follows = (keys[later] == keys[sooner]) & (steps[later] == steps[sooner] + 1) & (earlier[steps[later]] > 0)
    back = np.zeros(len(keys), np.int64)
    back[later] = (later - sooner) * follows
    return back


def _table(columns: Arrays, spec: TableSpec, starts: list[int]) -> _Table:
    dtype = _row_type(spec, frozenset(columns))
    rows = np.empty(len(next(iter(columns.values()))), dtype)
    for name in dtype.names or ():
        rows[name] = columns[name]
    return _Table(dtype, rows.view(np.uint8).reshape(len(rows), dtype.itemsize), starts)


@functools.lru_cache(maxsize=32)
def _row_type(spec: TableSpec, present: frozenset[str]) -> np.dtype[Any]:
    """Single bytes are widened, so that a difference of two does not wrap around."""
    fields = [(each.name, np.dtype(each.dtype)) for each in (*spec.fields, Field(_BACK, "i4", ""))]
    return np.dtype([(name, "i2" if kind.itemsize == 1 else kind) for name, kind in fields if name in present])


class PaddedSamples:
    """`SimulatorDataset`'s arrays for an engine that lays out none of its own. `slots` is each table's padded size."""

    def __init__(
        self, tokens: Tokens, spec: EngineSpec, stored: Sequence[TableSpec], slots: Mapping[str, int] | None = None
    ) -> None:
        self._tokens, self._stored = tokens, stored
        arrays, names = [], {table.name for table in tokens.tables}
        for table in (each for each in stored if each.name in names):
            size = max(slots[table.name], 1) if slots else "tokens"
            inputs = [each for each in table.fields[1:] if not each.name.startswith(LABEL)]
            labels = [each for each in table.fields if each.name.startswith(LABEL)]
            arrays += [
                _array(table.name, "input", (size, HISTORY), "Each token's steps, oldest first.", (_PRESENT, *inputs)),
                _array(f"{table.name}_labels", "label", (size,), "What became of each in this step.", labels),
            ]
        world = [each for each in stored[0].fields if each in spec.table("world").fields]
        self.layout = (*arrays, _array("world", "key", (), "The state that no token holds.", world))

    def unpack(self, tables: Mapping[str, Arrays]) -> Steps:
        return open_steps(tables, self._stored, self._tokens)

    def filler(self, batch: Arrays) -> Callable[[Indices, Steps, Indices], None]:
        return functools.partial(self._fill, {array.name: array.named(batch[array.name]) for array in self.layout})

    def _fill(self, out: Arrays, rows: Indices, steps: Steps, places: Indices) -> None:
        history = out[self.layout[0].name].shape[2]
        found = gather_batch([steps] * len(places), places, self._tokens, history)
        _copy(found.steps, out["world"], (rows,))
        for name, tokens in found.tables.items():
            place = rows[tokens.sample], np.arange(len(tokens.sample)) - tokens.sample.searchsorted(tokens.sample)
            _copy(np.concatenate([tokens.past, tokens.now[:, None]], axis=1), out[name], place)
            out[name]["present"][place] = np.column_stack([tokens.existed, np.ones(len(tokens.now), bool)])
            _copy(tokens.now, out[f"{name}_labels"], place)


def _array(name: str, role: str, axes: tuple[int | str, ...], doc: str, fields: Sequence[Field]) -> TokenArray:
    is_real = any(np.dtype(each.dtype).kind == "f" for each in fields)
    return TokenArray(name, role, axes, "f8" if is_real else "i8", doc, tuple(fields))


def _copy(rows: Rows, into: Rows, places: tuple[Indices, ...]) -> None:
    for name in set(into.dtype.names or ()).intersection(rows.dtype.names or ()):
        into[name][places] = rows[name]

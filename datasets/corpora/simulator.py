"""The simulator's tokenizer, for any engine that declares its tokens. Stored columns are matched by name."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.protocol import Engine, EngineSpec
from ...engine_bridge.records import EpisodeRecord, Field, Rows, TableSpec
from ...engine_bridge.tokens.declaration import KNOWN, LABEL, Flags, Input, Target, Tokens, TokenTable, as_inputs
from ...engine_bridge.tokens.excerpts import Chunk, Excerpt, Stretch, Take, matching_rows, runs_of, window_starts
from ...engine_bridge.tokens.layout import Arrays, columns_of, prefixed
from .batches import Batch, gather_batch, open_steps

_EPISODE = Field("episode_id", "i8", "The episode")
_KNOWN = Field(KNOWN, "u1", "1 if the record shows the labels")


def declared_tokens(engine: Engine) -> Tokens | None:
    tokens = getattr(engine, "tokens", None)
    if tokens is not None and not isinstance(tokens, Tokens):
        raise InputError(f"The `tokens` of the engine {engine.spec.name} must be a Tokens. See docs/engines.md.")
    return tokens


class Tokenizer:
    """`recorded` is the spec that the episodes were recorded under, if not the engine's present one.

    Columns that it lacks are left out, with their labels.
    """

    def __init__(self, engine: Engine, history: int = 4, recorded: EngineSpec | None = None) -> None:
        self.spec, self.history, self._recorded = engine.spec, history, recorded or engine.spec
        tokens = declared_tokens(engine)
        if tokens is None:
            raise InputError(f"There is no tokenizer for the engine {self.spec.name!r}. Its clips need no tokens.")
        self._columns = {table.name: {each.name: each for each in table.fields} for table in self.spec.tables}
        for name in ("world", *(table.name for table in tokens.tables)):
            if name not in self._columns:
                raise InputError(f"The tokens of {self.spec.name} need a table named {name!r}, which its spec lacks.")
        self._is_up_to_date = _coding(self._recorded) == _coding(self.spec)
        self._present = {table.name: set(table.dtype.names or ()) for table in self._recorded.tables}
        self.tokens = replace(tokens, tables=tuple(each for each in tokens.tables if each.name in self._present))
        self._borrowed = {table.name: self._borrowed_inputs(table, tokens) for table in self.tokens.tables}
        edits = (tokens.edits.table,) if tokens.edits else ()
        self.tables = (self._steps_table(), *map(self._stored_table, self.tokens.tables), *edits)
        """What a corpus stores."""

    def meanings(self) -> dict[str, str]:
        """What decides the stored values, beyond the columns' names."""
        found = {"version": str(self.tokens.version)}
        for table in self.tokens.tables:
            for each in table.targets:
                found[f"{table.name}.{each.name}"] = f"change={each.change}, period={each.period}"
            if table.map:
                plain = {name: value for name, value in vars(table.map).items() if not callable(value)}
                found[f"the map around {table.name}"] = json.dumps([table.position, plain], default=_plain)
        return found

    def tokenize(self, takes: Sequence[Take], stride: int) -> Chunk:
        """Each tick that any segment covers, once, with the ticks before it that make its history."""
        stretches, is_sample = [], []
        for take in takes:
            sampled, record = _sampled_ticks(take, stride), self.up_to_date(take.record)
            for start, stop in runs_of(np.convolve(sampled, np.ones(self.history))[self.history - 1 :] > 0):
                stretches.append(Stretch(take.episode_id, record, start, stop))
                is_sample.append(sampled[start:stop])
        excerpt = Excerpt(stretches)
        tables = self.columns(excerpt)
        samples = tables["steps"]["sample"] = np.concatenate(is_sample)
        if self.tokens.edits:
            tables[self.tokens.edits.table.name] = self.tokens.edits.compute(excerpt, tables)
        short = np.count_nonzero(tables["steps"]["earlier"][samples] < self.history - 1)
        return Chunk(tables, excerpt.steps, int(samples.sum()), int(short))

    def recorded(self, record: EpisodeRecord, start: int, stop: int) -> dict[str, Arrays]:
        """The columns that a corpus would hold for the ticks from `start` to `stop` of any episode."""
        if not 0 <= start < stop <= record.ticks:
            raise InputError(f"Ticks {start} to {stop} are outside this episode, which has {record.ticks} steps.")
        tables = self.columns(Excerpt([Stretch(0, self.up_to_date(record), max(start - self.history + 1, 0), stop)]))
        tables["steps"]["sample"] = tables["steps"]["tick"] >= start
        return tables

    def batch(self, record: EpisodeRecord, start: int, stop: int) -> Batch:
        """A sample for each of those ticks."""
        steps = open_steps(self.recorded(record, start, stop), self.tables, self.tokens)
        return gather_batch([steps] * len(steps.samples), steps.samples, self.tokens, self.history)

    def columns(self, excerpt: Excerpt) -> dict[str, Arrays]:
        """By table. Inputs come from state t, action t and the map, and from nothing later."""
        numbers = np.arange(excerpt.steps)
        since_cut = numbers - np.maximum.accumulate(numbers * (self.tokens.cuts or self._follows_intervention)(excerpt))
        steps = {"episode_id": excerpt.episode_ids, **columns_of(excerpt.world, self._columns["world"].values())}
        steps["earlier"] = np.minimum(np.minimum(excerpt.steps_before(), since_cut), self.history - 1)
        tables = {"steps": steps}
        for table in self.tokens.tables:
            rows, row_steps = excerpt.table(table.name)
            columns = self._inputs(excerpt, table)
            columns |= {LABEL + name: values for name, values in self._labels(excerpt, table, columns).items()}
            if table.where and not self.tokens.edits:
                kept = np.flatnonzero(table.where(rows))
                columns, row_steps = {name: values[kept] for name, values in columns.items()}, row_steps[kept]
            if table.map:
                x, y = (columns[axis] for axis in table.position)
                parts = [table.map.sample(level, x[part], y[part]) for level, part in excerpt.by_map(row_steps)]
                columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            tables[table.name], steps[table.name] = columns, np.bincount(row_steps, minlength=excerpt.steps)
        return tables

    def up_to_date(self, record: EpisodeRecord) -> EpisodeRecord:
        """The record in the engine's present tables and codes. Columns that came later hold 0."""
        if self._is_up_to_date:
            return record
        tables = {
            table.name: self._converted(record.tables.get(table.name, table.empty()), table)
            for table in self.spec.tables
        }
        cells = self.spec.map_cells
        maps = {key: replace(one, cells=self._converted(one.cells, cells)) for key, one in record.maps.items() if cells}
        return replace(record, tables=tables, maps=maps)

    def _converted(self, old: Rows, table: TableSpec) -> Rows:
        rows = np.zeros(old.shape, table.dtype)
        for column in (each for each in table.fields if each.name in (old.dtype.names or ())):
            values = old[column.name]
            if column.enum and column.enum in self._recorded.vocabulary:
                then, now = self._recorded.vocabulary[column.enum], self.spec.vocabulary[column.enum]
                codes = {name: code for code, name in enumerate(now)}
                values = np.array([codes.get(name, -1) for name in then])[values]
                if (values < 0).any():
                    raise InputError(
                        f"The dataset has the {column.enum} {then[old[column.name][values < 0][0]]!r}, which the "
                        f"engine {self.spec.name} no longer names. Put the name back in its vocabulary."
                    )
            rows[column.name] = values
        return rows

    def _inputs(self, excerpt: Excerpt, table: TokenTable) -> Arrays:
        things, borrowed = excerpt.table(table.name), self._borrowed[table.name]
        columns = {"episode_id": excerpt.episode_ids[things.steps]}
        columns |= columns_of(things.rows, self._columns[table.name].values())
        if "actions" in borrowed.values():
            actions, acts = matching_rows(things, excerpt.table("actions"), "entity_id")
        for name, owner in borrowed.items():
            columns[name] = actions[name] * acts if owner == "actions" else excerpt.world[name][things.steps]
        return columns | (table.derived.compute(excerpt, columns) if table.derived else {})

    def _labels(self, excerpt: Excerpt, table: TokenTable, now: Arrays) -> Arrays:
        labels = table.labels.compute(excerpt, now) if table.labels else {}
        plain = [target for target in table.targets if target.name not in labels]
        if plain or KNOWN not in labels:
            things = excerpt.table(table.name)
            after, stays = matching_rows(things, excerpt.table(table.name, later=1), table.key)
            labels = {KNOWN: stays & ~self._has_intervention(excerpt)[things.steps]} | labels
            labels |= {target.name: _label(target, now[target.name], after[target.name]) * stays for target in plain}
        return labels

    def _has_intervention(self, excerpt: Excerpt) -> Flags:
        steps = excerpt.table("interventions").steps if "interventions" in self._columns else np.zeros(0, np.int64)
        return np.bincount(steps, minlength=excerpt.steps) > 0

    def _follows_intervention(self, excerpt: Excerpt) -> Flags:
        return np.roll(self._has_intervention(excerpt), 1)

    def _borrowed_inputs(self, table: TokenTable, tokens: Tokens) -> dict[str, str]:
        """For each input that is another table's, that table. It also checks every name of the declaration."""
        own, inputs = self._columns[table.name], [each.name for each in as_inputs(table.inputs)]
        derived = [each.name for each in table.derived.fields] if table.derived else []
        labels = [each.name for each in table.labels.fields] if table.labels else []
        others = ("world", "actions") if "entity_id" in own else ("world",)
        owners = {name: other for other in others for name in self._columns[other]}

        def require(what: str, names: Iterable[str], known: Iterable[str]) -> None:
            for name in sorted(set(names).difference(known)):
                raise unknown_name(f"{what} in the tokens of {self.spec.name}'s {table.name}", name, known)

        require("input", inputs, [*own, *derived, *owners])
        require("column", [table.key, *table.position, *(table.velocity or ())], own)
        require("target", [target.name for target in table.targets], [*own, *labels])
        require("label", [target.known for target in table.targets], [KNOWN, *labels])
        require("past input", table.past, inputs)
        require("table", [near.table for near in table.near], [each.name for each in tokens.tables])
        for other in (table.name, *(near.table for near in table.near)):
            require("relative column", [each.name for each in as_inputs(table.relative)], self._columns[other])
        require("column of `world`", ["map_id"] if table.map else [], self._columns["world"])
        return {name: owners[name] for name in inputs if name not in own and name not in derived}

    def _recorded_fields(self, table: str) -> tuple[Field, ...]:
        return tuple(each for each in self._columns[table].values() if each.name in self._present.get(table, ()))

    def _steps_table(self) -> TableSpec:
        fields = (
            Field("sample", "u1", "1 if a sample ends at this step"),
            Field("earlier", "i2", "How many of the rows before this one are its history"),
            *(Field(table.name, "i4", f"Its rows in `{table.name}`") for table in self.tokens.tables),
        )
        row = "tick that is a sample or in a sample's history"
        return TableSpec("steps", row, (_EPISODE, *self._recorded_fields("world"), *fields))

    def _stored_table(self, table: TokenTable) -> TableSpec:
        own = {each.name: each for each in self._recorded_fields(table.name)}
        borrowed = self._borrowed[table.name].items()
        labels = {each.name: each for each in table.labels.fields} if table.labels else {}
        for target in table.targets:
            if target.name not in labels and target.name in own:
                column = own[target.name]
                change = Field(column.name, _wide(column.dtype), f"The change in `{column.name}`")
                labels[target.name] = change if target.change else column
        fields = (
            *(self._columns[owner][name] for name, owner in borrowed if name in self._present.get(owner, ())),
            *(table.derived.fields if table.derived else ()),
            *(table.map.stored(self.spec) if table.map else ()),
            *prefixed(LABEL, (labels | {KNOWN: labels.get(KNOWN, _KNOWN)}).values()),
        )
        return TableSpec(table.name, f"step and row of `{table.name}`", (_EPISODE, *own.values(), *fields))


def _plain(value: Any) -> Any:
    """How a model reads a column changes nothing that is stored."""
    return value.name if isinstance(value, Input) else str(type(value))


def _coding(spec: EngineSpec) -> object:
    tables = (*spec.tables, *filter(None, [spec.map_cells]))
    return [(each.name, each.dtype) for each in tables], {name: [*words] for name, words in spec.vocabulary.items()}


def _wide(dtype: Any) -> str:
    """A type that holds any difference of two values of this one."""
    kind = np.dtype(dtype)
    return "f8" if kind.kind == "f" else f"i{min(2 * kind.itemsize, 8)}"


def _label(target: Target, now: NDArray[Any], after: NDArray[Any]) -> NDArray[Any]:
    if not target.change:
        return after
    change: NDArray[Any] = after.astype(_wide(after.dtype)) - now
    return (change + target.period // 2) % target.period - target.period // 2 if target.period else change


def _sampled_ticks(take: Take, stride: int) -> Flags:
    covered, sampled = np.zeros((2, take.record.ticks), bool)
    for view in take.views:
        covered[view.start_tick : view.start_tick + view.ticks] = True
    for start, stop in runs_of(covered):
        sampled[start + window_starts(stop - start, 1, stride)] = True
    return sampled

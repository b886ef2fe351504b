"""Checks that hold for every engine: of its declaration, of what a dataset stores once, and of its rows."""

import itertools
import re

import numpy as np

from ..protocol import EngineSpec
from ..records import NOBODY, SPLITS, EpisodeRecord, Rows, TableSpec
from .trial import Trial, require, require_same, up_to

_NEEDED = {"entities": ("entity_id",), "actions": ("entity_id",), "events": ("kind", "source_id", "target_id")}
_TAKEN = ("episodes", "moments", "segments", "maps", "views", "frames", "corpora", "audit", "preview")
_METHODS = ("begin", "sample", "map_pool", "visible", "make_art", "camera", "warm_up")
_MAPS_COMPARED = 8
_NAME = re.compile(r"[a-z][a-z0-9_]*")


def declaration(trial: Trial) -> None:
    """The tables, columns and methods that storage needs are there."""
    spec = trial.spec
    for method in (*_METHODS, *(["restore"] if spec.abilities.restore else [])):
        require(callable(getattr(trial.engine, method, None)), f"The engine has no method `{method}`.")
    require(isinstance(spec.tick_rate, int) and spec.tick_rate > 0, "`tick_rate` must be a whole number above 0.")
    names = [table.name for table in spec.tables]
    for table in spec.tables:
        is_free = _NAME.fullmatch(table.name) and table.name not in _TAKEN and names.count(table.name) == 1
        require(is_free, f"Rename the table {table.name!r}: it needs a lower-case folder of its own in a dataset.")
        require(table.fields and table.fields[0].name == "tick", f"`{table.name}` must start with the field TICK.")
        _check_fields(spec, table)
    for name, columns in _NEEDED.items():
        require(name in names, f"There is no table `{name}`.")
        table = spec.table(name)
        require(table.is_state == (name == "entities"), f"`{name}` must have is_state={name == 'entities'}.")
        for column in columns:
            require(column in (table.dtype.names or ()), f"`{name}` has no column `{column}`.")
    kind = next(column for column in spec.table("events").fields if column.name == "kind")
    require(kind.enum, "`events.kind` must be an enumeration.")
    if spec.map_cells:
        _check_fields(spec, spec.map_cells)


def _check_fields(spec: EngineSpec, table: TableSpec) -> None:
    names = ["episode_id", *(column.name for column in table.fields)]
    for column in table.fields:
        where, number = f"`{table.name}.{column.name}`", np.dtype(column.dtype)
        require(names.count(column.name) == 1, f"{where} is declared twice; storage adds `episode_id` itself.")
        require(number.kind in "iufb", f"{where} must hold one number, not {column.dtype!r}.")
        require(column.name != "tick" or number.kind == "i", f"{where} must be an integer: summed times drift.")
        if column.enum:
            values = spec.vocabulary.get(column.enum, ())
            require(values, f"{where} names the enumeration {column.enum!r}, which the vocabulary lacks.")
            require(len(set(values)) == len(values), f"The enumeration {column.enum!r} lists a name twice.")
            is_wide_enough = number.kind in "iu" and np.iinfo(number).max >= len(values) - 1
            require(is_wide_enough, f"{where} must be an integer that can hold {len(values)} codes.")


def assets(trial: Trial) -> None:
    """The art, the sample and the map pool are always the same, and pooled maps are in the pool."""
    trial.engine.warm_up()
    other = trial.anew()
    require(isinstance(trial.art, bytes), f"`make_art` must give bytes, not {type(trial.art).__name__}.")
    require(trial.art == other.art, "Two engines made different art, so a resumed dataset would be refused.")
    sample = trial.engine.sample()
    require_declared_rows(trial.spec, sample)
    if trial.spec.abilities.deterministic or trial.spec.abilities.draw_from_state:
        require_same(sample, other.engine.sample(), "`sample` is not always the same")
    pool: dict[int, bytes] = {}
    for level in trial.engine.map_pool():
        require(level.map_id not in pool, f"The pool has two maps with the id {level.map_id}.")
        require(level.split in (*SPLITS, "shared"), f"Map {level.map_id} has the unknown split {level.split!r}.")
        pool[level.map_id] = level.cells.tobytes()
    for level in itertools.islice(other.engine.map_pool(), _MAPS_COMPARED):
        require(pool.get(level.map_id) == level.cells.tobytes(), "Two engines have different map pools.")
    for level in trial.begin().record().maps.values():
        is_stored = not level.pooled or pool.get(level.map_id) == level.cells.tobytes()
        require(is_stored, f"Map {level.map_id} is marked `pooled` but is not in `map_pool()`, so it would be lost.")


def require_declared_rows(spec: EngineSpec, record: EpisodeRecord) -> None:
    names = {table.name for table in spec.tables}
    require(set(record.tables) == names, f"A record has the tables {sorted(record.tables)}, not {sorted(names)}.")
    for table in spec.tables:
        _require_rows_of(spec, table, record.tables[table.name], 1)
        require((np.diff(record.tables[table.name]["tick"]) >= 0).all(), f"`{table.name}` is not sorted by tick.")
    for map_id, level in record.maps.items():
        require(map_id == level.map_id, f"The record keeps map {level.map_id} under the id {map_id}.")
        require(spec.map_cells, "A record has a map, but the spec declares no `map_cells`.")
        if spec.map_cells:
            _require_rows_of(spec, spec.map_cells, level.cells, 2)


def _require_rows_of(spec: EngineSpec, table: TableSpec, rows: Rows, axes: int) -> None:
    is_declared = isinstance(rows, np.ndarray) and rows.dtype == table.dtype and rows.ndim == axes
    require(is_declared, f"`{table.name}` must be a {axes}-D array of its table's dtype, {table.dtype}.")
    for column in table.fields:
        values, where = rows[column.name], f"`{table.name}.{column.name}`"
        require(np.isfinite(values).all(), f"{where} holds a number that is not finite.")
        if column.enum:
            count = len(spec.vocabulary[column.enum])
            require(((values >= 0) & (values < count)).all(), f"{where} holds a code outside 0 to {count - 1}.")


def rows(trial: Trial) -> None:
    """Rows have their declared types and codes, in order of tick."""
    require_declared_rows(trial.spec, trial.play())


def ticks(trial: Trial) -> None:
    """N actions have N + 1 states, and the events that action t causes have tick t."""
    for tick, session in enumerate(trial.steps()):
        record = session.record()
        counts = f"`session.tick` is {session.tick} and `record.ticks` {record.ticks}"
        require(session.tick == record.ticks == tick, f"After {tick} steps, {counts}.")
        states = np.unique(record.tables["entities"]["tick"]).tolist()
        require(states == list(range(tick + 1)), f"After {tick} steps, `entities` must have ticks 0 to {tick}.")
        for table in trial.spec.tables:
            stamps, last = record.tables[table.name]["tick"], tick - 1 + table.is_state
            for stamp in stamps[(stamps < 0) | (stamps > last)][:1]:
                require(False, f"After {tick} steps, `{table.name}` has a row of tick {stamp}; its last is {last}.")


def history(trial: Trial) -> None:
    """Later steps change neither the recorded past nor a record that was handed out."""
    handed_out = [(record, up_to(trial.spec, record, record.ticks)) for record in (s.record() for s in trial.steps())]
    last = handed_out[-1][0]
    for record, copy in handed_out:
        require_same(copy, record, f"The record taken at tick {copy.ticks} changed when the session went on")
        require_same(copy, up_to(trial.spec, last, copy.ticks), f"The past of tick {copy.ticks} was rewritten later")


def identities(trial: Trial) -> None:
    """An id means one entity, which is never reused; players, actions and events refer to entities that exist."""
    record = trial.play()
    entities, actions = record.tables["entities"], record.tables["actions"]
    known = np.unique(entities["entity_id"])
    require(NOBODY not in known, f"An entity has the id {NOBODY}, which stands for nobody.")
    for entity_id in known:
        gaps = np.diff(entities["tick"][entities["entity_id"] == entity_id])
        require((gaps > 0).all(), f"Entity {entity_id} has two rows in one tick.")
        require((gaps == 1).all(), f"The id {entity_id} leaves the world and comes back. Give a newcomer a new id.")
    for player in record.players:
        require(player in known, f"Player {player} is no entity. A player's number is the `entity_id` it controls.")
    acts = actions[["tick", "entity_id"]].tolist()
    require(len(set(acts)) == len(acts), "An entity has two rows of `actions` in one tick.")
    for table, column in (("actions", "entity_id"), ("events", "source_id"), ("events", "target_id")):
        for stranger in np.setdiff1d(record.tables[table][column], [*known, NOBODY])[:1]:
            require(False, f"`{table}.{column}` holds {stranger}, and no entity has that id.")


def actions(trial: Trial) -> None:
    """Every value of every input reads back as it was given, on the tick that it was given."""
    session = trial.begin()
    players, given = session.record().players, []
    for tick in range(max((len(trial.values_of(column)) for column in trial.input_columns), default=0) + 2):
        chosen = trial.idle(players)
        for place, column in enumerate(trial.input_columns):
            chosen[column.name] = (tick + place + np.arange(len(players))) % len(trial.values_of(column))
        given.append(chosen.copy())
        session.step(chosen)
    record = session.record()
    for tick, chosen in enumerate(given):
        chosen["tick"] = tick
        for row in chosen:
            stored = record.at("actions", tick)
            stored = stored[stored["entity_id"] == row["entity_id"]].tolist()
            require(stored == [row.tolist()], f"The action {row.tolist()} reads back as {stored}.")


def visibility(trial: Trial) -> None:
    """`visible` answers for each row, whatever other rows are asked about."""
    record = trial.play()
    entities = record.tables["entities"]
    for player in record.players:
        seen = trial.engine.visible(record, player, entities)
        is_flags = isinstance(seen, np.ndarray) and seen.dtype == np.bool_ and seen.shape == entities.shape
        require(is_flags, "`visible` must give a NumPy array with one bool for each row.")
        for part in (slice(1, None, 3), slice(0)):
            again = trial.engine.visible(record, player, entities[part].copy())
            require(np.array_equal(again, seen[part]), "`visible` answers otherwise when given only some rows.")
        if columns := getattr(trial.engine, "visible_columns", None):
            tables = {name: rows[:0] for name, rows in record.tables.items()} | {"entities": entities[list(columns)]}
            again = trial.engine.visible(
                EpisodeRecord(record.ticks, tables, record.players), player, tables["entities"]
            )
            require(np.array_equal(again, seen), "`visible` answers otherwise when given only `visible_columns`.")

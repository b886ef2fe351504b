"""Checks of the rows that a session records. They hold for every engine."""

import numpy as np

from ..protocol import EngineSpec
from ..records import NOBODY, EpisodeRecord, Rows, TableSpec
from .comparing import require_same, up_to
from .trial import Trial, require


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

"""Checks of what an engine says about itself, and of what a dataset stores once."""

import itertools
import re

import numpy as np

from ..protocol import EngineSpec
from ..records import SPLITS, TableSpec
from .comparing import require_same
from .rows import require_declared_rows
from .trial import Trial, require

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

"""Cuts, compares and hashes records and frames."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..protocol import EngineSpec, Pixels
from ..records import EpisodeRecord
from .trial import Fault


def up_to(spec: EngineSpec, record: EpisodeRecord, tick: int) -> EpisodeRecord:
    """A copy of the record as it stood at this tick."""
    tables = {table.name: record.between(table.name, 0, tick + table.is_state).copy() for table in spec.tables}
    return replace(record, ticks=tick, tables=tables)


def state_alone(spec: EngineSpec, record: EpisodeRecord, tick: int) -> EpisodeRecord:
    """One tick's state and the maps, which is all that a reader hands to a camera that draws from state."""
    tables = {
        table.name: record.at(table.name, tick).copy() if table.is_state else table.empty() for table in spec.tables
    }
    return EpisodeRecord(record.ticks, tables, record.players, record.maps)


def first_difference(one: EpisodeRecord, other: EpisodeRecord, tables: Iterable[str]) -> tuple[int, str] | None:
    """The earliest tick at which one of these tables differs, and that table."""
    differing = [name for name in tables if one.tables[name].tobytes() != other.tables[name].tobytes()]
    for tick in range(max(one.ticks, other.ticks) + 1 if differing else 0):
        for name in differing:
            if one.at(name, tick).tobytes() != other.at(name, tick).tobytes():
                return tick, name
    return (0, differing[0]) if differing else None


def require_same(one: EpisodeRecord, other: EpisodeRecord, fault: str) -> None:
    if difference := first_difference(one, other, one.tables):
        raise Fault(f"{fault}: `{difference[1]}` differs from tick {difference[0]}.")


def first_other_frame(one: Sequence[Pixels], other: Sequence[Pixels]) -> int | None:
    pairs = enumerate(zip(one, other, strict=True))
    return next((place for place, pair in pairs if not np.array_equal(*pair)), None)


def digest(arrays: Iterable[NDArray[Any]]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def record_digest(record: EpisodeRecord) -> str:
    tables = (record.tables[name] for name in sorted(record.tables))
    return digest([*tables, *(record.maps[map_id].cells for map_id in sorted(record.maps))])

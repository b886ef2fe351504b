"""Plays and films short episodes through the protocol alone, and compares what they give."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..protocol import Camera, Engine, EngineOptions, EngineSpec, EpisodeSetup, Pixels, Session, Size
from ..records import EpisodeRecord, Field, Rows
from ..registry import load_engine
from ..seeds import stable_id

SEEDS = (11, 12, 13)
_HOLD_TICKS = 3

Inputs: TypeAlias = Callable[[int], Rows]
"""The rows of `actions` for a tick."""


class Fault(Exception):
    """A promise that the engine breaks."""


class RefusedSize(InputError):
    """The engine has no camera of the size that was asked for, which is no fault of the engine's."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Fault(fault)


class Trial:
    """One engine under test. As capture does, it steps and films only its latest episode."""

    def __init__(self, name: str, options: EngineOptions, size: Size, ticks: int) -> None:
        self.name, self.options, self.size, self.ticks = name, options, size, ticks
        self.engine: Engine = load_engine(name, options)
        self.spec = self.engine.spec

    def anew(self) -> "Trial":
        """The same with another engine and camera, which have done nothing yet."""
        return Trial(self.name, self.options, self.size, self.ticks)

    @cached_property
    def art(self) -> bytes:
        return self.engine.make_art()

    @cached_property
    def camera(self) -> Camera:
        art, (width, height) = self.art, self.size
        try:
            return self.engine.camera(art, self.size)
        except InputError as error:
            raise RefusedSize(f"The checks need another size than {width}x{height}. {error}") from None

    @property
    def input_columns(self) -> list[Field]:
        return [column for column in self.spec.table("actions").fields if column.name not in ("tick", "entity_id")]

    def values_of(self, column: Field) -> range:
        """What the checks may put in an input's column. 0 is no input."""
        return range(len(self.spec.vocabulary[column.enum]) if column.enum else 2)

    def begin(self, seed: int = SEEDS[0]) -> Session:
        begin: Callable[[EpisodeSetup], Session] = getattr(self.engine, "begin_play", self.engine.begin)
        return begin(EpisodeSetup(seed))

    def idle(self, players: Iterable[int]) -> Rows:
        ids = list(players)
        rows = self.spec.table("actions").empty(len(ids))
        rows["entity_id"] = ids
        return rows

    def random_inputs(self, session: Session) -> Inputs:
        """The same in any episode. Now and then a player gets no row, and the engine decides for it."""
        players = session.record().players
        require(players, "An episode begins with no players. If `begin` leaves that to scenarios, offer `begin_play`.")

        def at(tick: int) -> Rows:
            random = Random(stable_id("conformance", tick // _HOLD_TICKS))
            rows = self.idle(player for player in players if random.random() < 0.8)
            for column in self.input_columns:
                rows[column.name] = [random.choice(self.values_of(column)) for _ in rows]
            return rows

        return at

    def steps(self, seed: int = SEEDS[0]) -> Iterator[Session]:
        """A session of random input, at each of its ticks from 0 to `ticks`."""
        session = self.begin(seed)
        inputs = self.random_inputs(session)
        for tick in range(self.ticks):
            yield session
            session.step(inputs(tick))
        yield session

    def play(self, seed: int = SEEDS[0]) -> EpisodeRecord:
        *_, session = self.steps(seed)
        return session.record()

    def film(self, record: EpisodeRecord, player: int, ticks: Iterable[int]) -> list[Pixels]:
        wanted = list(ticks)
        frames: list[Any] = [np.array(frame.pixels) for frame in self.camera.film(record, player, wanted)]
        require(len(frames) == len(wanted), f"The camera gave {len(frames)} frames for {len(wanted)} ticks.")
        return frames

    def stills(self, record: EpisodeRecord) -> list[Pixels]:
        """Every player's first, middle and last frame."""
        ticks = sorted({0, record.ticks // 2, record.ticks})
        return [frame for player in record.players for frame in self.film(record, player, ticks)]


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

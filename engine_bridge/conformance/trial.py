"""Plays and films short episodes for the checks, through the protocol alone."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from random import Random
from typing import Any, TypeAlias

import numpy as np

from ..errors import InputError
from ..protocol import Camera, Engine, EngineOptions, EpisodeSetup, Pixels, Session, Size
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

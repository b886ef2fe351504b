"""What an engine must offer to be recorded, stored, audited and replayed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from .added_rows import MAP_DOORS, with_doors
from .records import EpisodeRecord, MapRecord, Rows, TableSpec, Vocabulary

Pixels: TypeAlias = NDArray[np.uint8]
"""RGB, shaped [height, width, 3]."""

Size: TypeAlias = tuple[int, int]
"""Width and height in pixels."""


@dataclass(frozen=True)
class Abilities:
    restore: bool
    """A recorded tick can be made the live state again."""
    draw_from_state: bool
    """Any frame can be drawn from the recorded rows alone."""
    deterministic: bool
    """The same setup and actions give the same episode."""


@dataclass(frozen=True)
class EngineSpec:
    """An engine's declaration. Storage and audit follow it and know nothing else of the game.

    The tables include `actions` and `entities` (both with `entity_id`) and `events` (with `kind`, `source_id` and
    `target_id`). Each starts with `tick`.
    """

    name: str
    rules_version: int
    picture_version: int
    """Changes whenever the same state and art would give other pixels."""
    tick_rate: int
    abilities: Abilities
    tables: tuple[TableSpec, ...]
    vocabulary: Vocabulary
    map_cells: TableSpec | None = None
    can_end: bool = False
    """Whether a game may end by itself. Its segments then end with it, and are shorter than the plan says."""

    def table(self, name: str) -> TableSpec:
        return next(table for table in self.tables if table.name == name)


@dataclass(frozen=True)
class Imported:
    """Maps and art from outside the engine, as one file that a dataset keeps. It pickles."""

    digest: str
    parts: Mapping[str, str] = field(compare=False)
    """What must stay the same while a dataset grows, such as each map's digest, under names fit for a message."""
    read: Callable[[], bytes] = field(compare=False, repr=False)
    origin: str = field(default="", compare=False)
    """The recipe or dataset that it came from, if any."""
    art_folder: str = field(default="", compare=False)
    """An art pack that took the place of the origin's."""


@dataclass(frozen=True)
class EngineOptions:
    """What a recipe fixes for a whole dataset, which stores it."""

    seed: int = 0
    rules: Mapping[str, Any] = field(default_factory=dict)
    """Overrides of the engine's rule tables."""
    holdout_environment: str | None = None
    """An environment that only the test split may use."""
    map_pool: int = 128
    """Generated maps of each environment in the train split; val and test each get an eighth as many."""
    learned: Mapping[str, str] = field(default_factory=dict)
    """The parts of the game that trained models stand in for, each with the digest of its weights."""
    models: str | None = None
    """The folder of those models."""
    imported: Imported | None = None
    fixed_map_split: str = "train"
    """The split of imported maps that have none of their own, or `shared` for every split."""
    generated_maps: tuple[str, ...] = ()
    """The scenarios that keep to generated maps although there are imported ones."""

    def __post_init__(self) -> None:
        if self.imported and MAP_DOORS in self.imported.parts:
            object.__setattr__(self, "rules", with_doors(self.rules))


@dataclass(frozen=True)
class EpisodeSetup:
    seed: int
    split: str = "train"


class Frame(NamedTuple):
    pixels: Pixels
    """It may be read-only, and is valid until the next frame is asked for: copy it to keep or change it."""
    camera: tuple[int, int]
    """The top-left corner, in this frame's pixels on a plane fixed to the world; (0, 0) if there is none."""


class Camera(Protocol):
    """Makes players' views of recorded episodes, at one size."""

    def film(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[Frame]:
        """One frame for each of these ascending ticks. Frame t shows state t."""


class Session(Protocol):
    """One live episode, recording as it goes."""

    @property
    def tick(self) -> int:
        """The tick of the current state."""

    def step(self, actions: Rows) -> None:
        """Advance one tick with these rows of the `actions` table; their `tick` is ignored."""

    def intervene(self, interventions: Rows) -> None:
        """Apply rows of the `interventions` table to the current state, as the end of the last step."""

    def record(self) -> EpisodeRecord:
        """The episode so far, current state included. The session can go on afterwards."""


def recipe_defaults(engine: object) -> Mapping[str, Any]:
    """What an engine would have a recipe's keys be, where the recipe leaves them out."""
    return getattr(engine, "recipe_defaults", {})


def added_art(engine: object) -> Mapping[str, bytes]:
    """The pieces with which its `make_art` ends, by name. They follow the rest in any order, and never change."""
    return getattr(engine, "added_art", dict)()


def own_art(engine: "Engine") -> bytes:
    """Its art without those pieces, which is the same whatever a recipe adds."""
    return engine.make_art().removesuffix(b"".join(added_art(engine).values()))


class Engine(Protocol):
    """A game. It is built from `EngineOptions` and keeps nothing from one episode to the next."""

    @property
    def spec(self) -> EngineSpec: ...

    def begin(self, setup: EpisodeSetup) -> Session:
        """An engine that begins empty, for scenarios to fill, also offers `begin_play`, which begins with players."""

    def restore(self, record: EpisodeRecord, tick: int) -> Session:
        """A session at that tick, holding the record up to it, in which nothing acts unless `step` says so."""

    def sample(self) -> EpisodeRecord:
        """A short episode of ordinary play, always the same. A dataset keeps the hashes of some of its views."""

    def map_pool(self) -> Iterator[MapRecord]:
        """Every pooled map of every split."""

    def visible(self, record: EpisodeRecord, player: int, rows: Rows) -> NDArray[np.bool_]:
        """For each of these rows of `entities`, whether it is on that player's screen at its tick."""

    def make_art(self) -> bytes:
        """Everything besides state and maps that a camera needs. A dataset stores it once."""

    def camera(self, art: bytes, size: Size) -> Camera: ...

    def warm_up(self) -> None:
        """Compile or load whatever simulating needs, so that the first episode is as fast as the rest."""


@runtime_checkable
class MakesExcerpts(Protocol):
    """An engine that can begin an episode in the middle of another."""

    def excerpt(self, record: EpisodeRecord, start: int, stop: int) -> EpisodeRecord:
        """An episode that replays, from state `start` (or an even number of ticks before it) to state `stop`."""

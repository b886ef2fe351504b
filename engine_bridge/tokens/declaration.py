"""What an engine may declare as its `tokens`. Corpora, loaders, the `raw` simulator and its scores follow from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..protocol import EngineSpec, Frame
from ..records import Field, MapRecord, Rows, TableSpec, Vocabulary
from .excerpts import Chunk, Excerpt, Take
from .layout import Arrays, TokenArray

LABEL = "label_"
"""Precedes a target's name in a corpus."""
KNOWN = "known"

Indices: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True)
class Input:
    """A column that a model reads. A bare name stands for `Input(name)`."""

    name: str
    classes: int = 0
    """Above 0, its values are codes below this. An enumeration's are codes anyway; all others are numbers."""
    unit: float = 1
    """A number is divided by this first. Choose it so that a change of 1 is about the least that matters."""
    enum: str | None = None
    """Set by `resolved`."""

    def resolved(self, column: Field, vocabulary: Vocabulary) -> "Input":
        return replace(self, classes=len(vocabulary[column.enum]), enum=column.enum) if column.enum else self


@dataclass(frozen=True)
class Target:
    """A column whose next value a model predicts."""

    name: str
    kind: Literal["class", "integer", "real"]
    """One of a few codes; a whole number that must be exact; or a quantity that should be close."""
    change: bool = False
    """The label is the next value less this one."""
    classes: int = 0
    """For a class that is no enumeration."""
    unit: float = 1
    """For a real: errors are counted in these."""
    period: int = 0
    """For a change in an angle: a whole turn. The label goes the short way round."""
    weight: float = 1
    """Its factor in the loss."""
    known: str = KNOWN
    """The label that is 1 where the record shows this one."""

    def __post_init__(self) -> None:
        if self.kind not in ("class", "integer", "real"):
            raise InputError(f"The target {self.name!r} is of kind {self.kind!r}; give 'class', 'integer' or 'real'.")
        if self.kind == "class" and self.change:
            raise InputError(f"The target {self.name!r} is a class, which has no change. Make it an 'integer'.")


@dataclass(frozen=True)
class Near:
    """A token attends to the `most` nearest tokens of a table that are `within` this many units on both axes."""

    table: str
    within: float
    most: int = 8


class Computed(NamedTuple):
    """Columns that the engine works out, for all the rows of one table in an excerpt."""

    fields: tuple[Field, ...]
    compute: Callable[[Excerpt, Arrays], Arrays]
    """It is also given the table's own columns, and its inputs."""


class MapSampler(Protocol):
    """What a token is told of the map around it. `Grid` and `Lines` are two."""

    def stored(self, spec: EngineSpec) -> tuple[Field, ...]:
        """The columns that `sample` gives."""

    def sample(self, level: MapRecord, x: NDArray[Any], y: NDArray[Any]) -> Arrays: ...

    def inputs(self, spec: EngineSpec) -> tuple[Input, ...]:
        """The columns that `read` gives."""

    def read(self, rows: Rows, x: NDArray[Any], y: NDArray[Any]) -> Arrays: ...


@dataclass(frozen=True)
class TokenTable:
    """A state table whose rows are tokens."""

    name: str
    inputs: tuple[str | Input, ...]
    """Of this table; failing that, of `derived`, of the entity's row of `actions`, or of `world`."""
    targets: tuple[Target, ...]
    key: str = "entity_id"
    """The column that follows one thing from tick to tick."""
    position: tuple[str, str] = ("x", "y")
    """Models see it only as a difference: to a neighbour's, and to the token's own earlier ones."""
    unit: float = 1
    """Of the position."""
    past: tuple[str, ...] = ()
    """The inputs that are also given for each earlier step."""
    near: tuple[Near, ...] = ()
    relative: tuple[str | Input, ...] = ()
    """More columns that are given as a neighbour's value less the token's, such as a height."""
    map: MapSampler | None = None
    where: Callable[[Rows], Flags] | None = None
    """Which rows are tokens; by default, all."""
    velocity: tuple[str, str] | None = None
    """Columns that hold the position's change in a tick, if any. Scores gain a baseline that goes by them."""
    derived: Computed | None = None
    """More inputs, from state t alone."""
    labels: Computed | None = None
    """Labels that are no plain column of state t + 1."""


class Samples(Protocol):
    """An engine's own arrays for `SimulatorDataset`, in place of the general ones."""

    @property
    def layout(self) -> tuple[TokenArray, ...]: ...

    def unpack(self, tables: Mapping[str, Arrays]) -> Any:
        """A chunk's columns, laid out for `filler`."""

    def filler(self, batch: Arrays) -> Callable[[Indices, Any, Indices], None]:
        """What puts, into some rows of this blank batch, the samples that end at some steps of an unpacked chunk."""


class Prefix(NamedTuple):
    """The renderer's tokens, which only an engine that knows its own picture can make."""

    frames: int
    """That one prefix describes."""
    layout: tuple[TokenArray, ...]
    tables: tuple[TableSpec, ...]
    """One is `frames`, with `sample`, `episode_id`, `segment_id`, `player` and `tick`."""
    tokenize: Callable[[Sequence[Take], int, int], Chunk]
    """Given the history and the stride."""
    unpack: Callable[[Mapping[str, Arrays], Callable[[int], MapRecord]], Any]
    assemble: Callable[[Arrays, Indices, Any, Indices], None]
    film: Callable[[Any, range, Any], Iterator[Frame]]
    """Draws some rows of an unpacked chunk's `frames` with the engine's camera, so that no episode has to be read."""


class Edits(NamedTuple):
    """A table of what is left to set after a step's labels, for an engine whose corpus rebuilds every state."""

    table: TableSpec
    compute: Callable[[Excerpt, Mapping[str, Arrays]], Arrays]


@dataclass(frozen=True)
class Tokens:
    tables: tuple[TokenTable, ...]
    cuts: Callable[[Excerpt], Flags] | None = None
    """The steps at which history begins anew; by default, those that follow an intervention."""
    edits: Edits | None = None
    """With these, a corpus also keeps the rows that are no tokens."""
    samples: Samples | None = None
    prefix: Prefix | None = None
    warm_up: Callable[[], None] | None = None
    """Compiles whatever the functions above need."""
    version: int = 1
    """Raise it when one of the functions here comes to give other values, so that corpora are made again."""


def as_inputs(inputs: Sequence[str | Input]) -> tuple[Input, ...]:
    return tuple(Input(each) if isinstance(each, str) else each for each in inputs)

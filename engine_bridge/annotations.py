"""What an engine may declare as its `annotations`: the extras of a clip that only it can work out."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .protocol import Engine
from .records import NOBODY, EpisodeRecord, Rows

Flags: TypeAlias = NDArray[np.bool_]
Box: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of the whole view's width and height."""


class Key(NamedTuple):
    """It is down while this column of `actions` has one of these values. An enumeration's are given by name."""

    column: str
    values: Collection[str] | range


class Outcomes(NamedTuple):
    """What one player's action at each tick led to."""

    rewards: NDArray[np.float32]
    terminated: Flags


class View(NamedTuple):
    """One player's frames of a clip."""

    rows: Callable[[str], Rows]
    """A table's rows, from the first frame's tick to the last's."""
    player: int
    ticks: range
    shown: Box
    """What a crop has left of the view."""
    moment: Flags
    """The frames that the clip is about, if any."""
    seed: int


class Phrase(NamedTuple):
    """One thing that shows from frame `start` to frame `end`, both included."""

    start: int
    end: int
    text: str
    kind: str
    source_id: int = NOBODY
    target_id: int = NOBODY


class Caption(NamedTuple):
    text: str
    phrases: Sequence[Phrase] = ()


class Layers(NamedTuple):
    """What shows at each pixel of one frame. All are [height, width]."""

    depth: NDArray[np.float32]
    classes: NDArray[np.uint8]
    """Indices into `Annotations.classes`."""
    instances: NDArray[np.int32]
    """An entity's id, an id of the engine's for anything else that can be counted, or -1."""


@runtime_checkable
class LayerCamera(Protocol):
    def layers(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[Layers]: ...


@dataclass(frozen=True)
class Annotations:
    keys: Mapping[str, Key] | None = None
    """By default there is a key for each name, other than `none`, of each enumeration in `actions`."""
    outcomes: Callable[[Callable[[str], Rows], int, range], Outcomes] | None = None
    """Given a table's rows by its name, a player, and those rows' ticks. By default, a table `rewards` has them."""
    caption: Callable[[View], Caption] | None = None
    classes: tuple[str, ...] = ()
    """For an engine whose camera is a `LayerCamera`. The first stands for nothing."""
    slots: Mapping[str, int] = field(default_factory=dict)
    """The size of each state table whose column `slot` gives a row its place."""
    has_camera: bool = True
    """Whether `Frame.camera` means anything."""
    controls: tuple[str, ...] | None = None
    """The columns of `actions` that a player sets; by default, all."""
    shared_view: bool = False
    """Whether all players see the same frames, so that one's stored frames serve for the others."""


def annotations_of(engine: Engine) -> Annotations:
    declared = getattr(engine, "annotations", None) or Annotations()
    if not isinstance(declared, Annotations):
        raise InputError(f"The `annotations` of the engine {engine.spec.name} must be an Annotations.")
    return declared

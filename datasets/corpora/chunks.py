"""What a tokenizer takes and gives: a few episodes in, one self-contained run of rows out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...engine_bridge.records import EpisodeRecord
from .layout import Arrays


class View(NamedTuple):
    """A segment, as far as a tokenizer cares."""

    segment_id: int
    player: int
    start_tick: int
    ticks: int
    first_frame: int | None = None
    """Where its frames begin in the shard's frame file, if they are stored."""


class Take(NamedTuple):
    episode_id: int
    record: EpisodeRecord
    views: Sequence[View]


@dataclass(frozen=True)
class Chunk:
    tables: Mapping[str, Arrays]
    """Columns by table."""
    steps: int
    samples: int
    short_windows: int
    overflow: Mapping[str, int] = field(default_factory=dict)

"""What is handed to the shard writer: an episode's record, identity, moments and segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...engine_bridge.records import EpisodeRecord


@dataclass(frozen=True)
class EpisodeInfo:
    """Which episode this is. The `episodes` table says what each field means."""

    episode_id: int
    entry: str
    scenario: str
    stratum: str
    seed: int
    split: str
    index: int
    attempt: int = 0
    parent_id: int | None = None
    fork_tick: int | None = None


@dataclass(frozen=True)
class Moment:
    """A span of ticks from a cause to its outcome."""

    moment_id: int
    start_tick: int
    ticks: int
    subjects: Sequence[int] = ()
    witnesses: Sequence[int] = ()
    label: str = ""
    measurements: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Cut:
    """Where a segment lies in its episode."""

    segment_id: int
    player: int
    start_tick: int
    ticks: int
    group_id: int
    moment_id: int | None = None


@dataclass(frozen=True, eq=False)
class EpisodeData:
    info: EpisodeInfo
    record: EpisodeRecord
    moments: Sequence[Moment] = ()
    segments: Sequence[Cut] = ()

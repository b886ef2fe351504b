"""What is handed to the shard writer: an episode's record, identity, moments and segments."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...engine_bridge.records import EpisodeRecord
from ...scenarios.episodes import Cut, RecordedMoment

__all__ = ["Cut", "EpisodeData", "EpisodeInfo", "RecordedMoment"]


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


@dataclass(frozen=True, eq=False)
class EpisodeData:
    info: EpisodeInfo
    record: EpisodeRecord
    moments: Sequence[RecordedMoment] = ()
    segments: Sequence[Cut] = ()

"""What a dataset was meant to hold. The audit compares the recorded rows with it, and counts nothing from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class PlannedEntry:
    name: str
    asked_name: str
    """What the recipe calls it, which differs for one that continues a closed entry."""
    is_open: bool
    strata: Mapping[str, int]
    """Planned segments, `extra` included, for each of its strata."""
    fixed_map_split: str
    segments_per_episode: int
    dealt_split: Callable[[int], str | None]
    """The split that the episode of an index was dealt; None for an index of which that is not known."""


@dataclass(frozen=True)
class PlannedScenario:
    """What the recipe asks of one value of the `scenario` column."""

    name: str
    entries: tuple[PlannedEntry, ...]
    """The largest first."""
    strata: Mapping[str, int]
    """Planned segments for every value of the `stratum` column, zeros included, in the scenario's own order."""
    axes: Mapping[str, tuple[str, ...]]
    """Each stratum axis and its values, as they are written in a stratum's name."""

    @property
    def segments(self) -> int:
        return sum(self.strata.values())


@dataclass(frozen=True)
class AuditPlan:
    scenarios: tuple[PlannedScenario, ...]
    splits: tuple[str, ...]
    """Those that the recipe gives a share."""
    command: str | None
    """Records the same dataset again, if any command can."""
    missing_shards: Mapping[str, str] = field(default_factory=dict)
    """Planned shards that have no commit (the first 1,000), each with its error if it was set aside, else ''."""
    missing_shard_count: int = 0

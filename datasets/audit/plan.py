"""What a dataset was meant to hold. The audit compares the recorded rows with it, and counts nothing from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class PlannedScenario:
    """What the recipe asks of one value of the `scenario` column."""

    name: str
    strata: Mapping[str, int]
    """Planned segments for every value of the `stratum` column, zeros included, in the scenario's own order."""
    axes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each stratum axis and its values, as they are written in a stratum's name."""
    shares_maps: bool = False
    """The recipe declares that the maps which the scenario draws may be in every split."""

    @property
    def segments(self) -> int:
        return sum(self.strata.values())


@dataclass(frozen=True)
class AuditPlan:
    scenarios: tuple[PlannedScenario, ...] = ()
    missing_shards: Mapping[str, str] = field(default_factory=dict)
    """Planned shards that have no commit (the first 1,000), each with its error if it was set aside, else ''."""
    missing_shard_count: int = 0

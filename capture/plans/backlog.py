"""Compares a plan with the shards that are committed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...datasets.storage.commits import ShardSummary
from .entry_plan import PlannedShard
from .plan import Plan


@dataclass(frozen=True)
class Backlog:
    plan: Plan
    committed: Mapping[str, ShardSummary]

    def is_done(self, shard: PlannedShard) -> bool:
        summary = self.committed.get(shard.name)
        return summary is not None and (summary.frames > 0 or self.plan.entry(shard.entry).frames != "stored")

    def missing(self, part: tuple[int, int] | None = None) -> Iterator[PlannedShard]:
        """The shards that are not committed, or lack the frames that the plan wants stored."""
        return (shard for shard in self.plan.shards(part) if not self.is_done(shard))

    def leftovers(self) -> set[str]:
        """The committed shards that the plan does not have.

        One that a larger quota has outgrown is spared until its successor is committed, so that growing never leaves a
        dataset with less.
        """
        unplanned = set(self.committed)
        unplanned.difference_update(shard.name for shard in self.plan.shards())
        by_range = {PlannedShard.name_without_size(name): name for name in unplanned}
        for shard in self.plan.shards():
            earlier = by_range.get(shard.name_without_size(shard.name))
            if earlier and shard.name not in self.committed and self.committed[earlier].segments < shard.segments:
                unplanned.remove(earlier)
        return unplanned

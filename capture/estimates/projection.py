"""Projects what a run will take, from samples of its scenarios."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from ...datasets.storage.files.store import Store
from ...datasets.storage.manifest import holds_dataset
from ..driver import Capture
from ..plans.entry_plan import EntryPlan
from ..plans.plan import Plan
from ..pool import open_pool
from .sampling import AUDIT, FRAMES, REPORT, STATE, Cost, Rate, open_sampler


class Amount(NamedTuple):
    shards: int
    segments: int


@dataclass(frozen=True)
class EntryEstimate:
    entry: EntryPlan
    wanted: Amount
    unrecorded: Amount
    """The rest of what is wanted lacks only its frames."""
    follows_recipe: bool
    """It sets no frame mode of its own."""
    rates: Mapping[str, Rate]

    def costs(self, derived: bool, frames: str | None) -> dict[str, Cost]:
        costs = {STATE: self.rates[STATE].cost(*self.unrecorded)}
        if ((self.follows_recipe and frames) or self.entry.frames) == "stored":
            costs[FRAMES] = self.rates[FRAMES].cost(*self.wanted)
        for part in (*self.entry.corpora, AUDIT) if derived else ():
            if part in self.rates:
                costs[part] = self.rates[part].cost(*self.unrecorded)
        return costs


@dataclass(frozen=True)
class Estimate:
    """Of the work that is left: what the dataset already holds is not in it."""

    entries: tuple[EntryEstimate, ...]
    assets: Mapping[str, Cost]
    """By part, what belongs to no shard."""
    report: Cost | None = None
    """The audit's page and the preview clip."""

    def parts(self, derived: bool = True, frames: str | None = None) -> dict[str, Cost]:
        """By part of the dataset. `derived` adds corpora and the audit; `frames` stands for the recipe's frame mode."""
        parts = {STATE: Cost(), FRAMES: Cost()}
        for entry in self.entries:
            for part, cost in entry.costs(derived, frames).items():
                parts[part] = parts.get(part, Cost()).plus(cost)
        parts = {part: cost.plus(self.assets.get(part, Cost())) for part, cost in parts.items()}
        return parts | {REPORT: self.report} if derived and self.report else parts

    def total(self, derived: bool = True, frames: str | None = None) -> Cost:
        return total_of(self.parts(derived, frames).values())


def total_of(costs: Iterable[Cost]) -> Cost:
    return reduce(Cost.plus, costs, Cost())


def estimate_run(
    capture: Capture,
    on_entry: Callable[[], object] = lambda: None,
    skip_failing: bool = False,
    report_cost: Callable[[Plan, Store], Cost] | None = None,
) -> Estimate:
    """Writes only to a temporary folder. A scenario that fails or hangs raises, or with `skip_failing` is left out.

    `report_cost` is given the sampled dataset.
    """
    wanted, unrecorded = _amounts(capture)
    if not wanted:
        return Estimate((), {})
    plan, estimates = capture.plan, []
    unset = {asked.name for asked in plan.recipe.mix if asked.frames is None}
    following = {entry.name for entry in plan.entries if entry.asked_name in unset}
    with open_sampler(plan) as sampler, open_pool(0) as pool:
        for outcome in pool.run(sampler.rates, (entry for entry in plan.entries if entry.name in wanted)):
            name = outcome.task.name
            if not (outcome.failure and skip_failing):
                estimates.append(
                    EntryEstimate(outcome.task, wanted[name], unrecorded[name], name in following, outcome.value)
                )
            on_entry()
        assets = {} if holds_dataset(capture.store) else sampler.assets
        return Estimate(tuple(estimates), assets, report_cost(plan, sampler.store) if report_cost else None)


def _amounts(capture: Capture) -> tuple[dict[str, Amount], dict[str, Amount]]:
    """By entry: the shards to work on, and those of them that are not committed yet."""
    shards: Counter[tuple[str, bool]] = Counter()
    segments: Counter[tuple[str, bool]] = Counter()
    for shard in capture.wanted():
        key = shard.entry, not capture.lacks_only_frames(shard)
        shards[key] += 1
        segments[key] += shard.segments
    names = {name for name, _ in shards}
    return (
        {n: Amount(shards[n, True] + shards[n, False], segments[n, True] + segments[n, False]) for n in names},
        {n: Amount(shards[n, True], segments[n, True]) for n in names},
    )

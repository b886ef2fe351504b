"""The plan: every shard of a dataset, listed lazily, and those still to record. The manifest keeps it as plain data."""

import heapq
import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...datasets.storage.commits import ShardSummary
from ...datasets.storage.manifest import Manifest, PlannedEntry
from ...engine_bridge.added_rows import added_rows, continued_rules
from ...engine_bridge.protocol import EngineOptions, Imported
from ...engine_bridge.seeds import stable_id
from ...scenarios.definition import Scenario
from ...scenarios.episodes import EpisodeRequest
from ...scenarios.finding import load_scenario
from ...scenarios.sources import SourceBundle
from ..recipe import Recipe, validate_recipe
from ..trust import engine_code, require_trust
from .entry_plan import EntryPlan, PlannedShard


@dataclass(frozen=True, eq=False)
class Plan:
    """Picklable, with its scenarios' code. Only `scenario` runs that code."""

    recipe: Recipe
    entries: tuple[EntryPlan, ...]
    sources: Mapping[str, SourceBundle]
    """By entry name."""
    imported: Imported | None = None
    """The content of the recipe's `maps` and `art`, so that no worker needs their files."""
    trusted: bool = True
    """False for one that was read from a dataset, whose code may be anybody's."""

    @cached_property
    def engine_options(self) -> EngineOptions:
        return replace(self.recipe.engine_options, imported=self.imported)

    @property
    def code(self) -> list[SourceBundle]:
        """All that recording runs."""
        return [*self.sources.values(), *engine_code(self.recipe.engine, self.engine_options)]

    @property
    def segments(self) -> int:
        return sum(entry.total_segments for entry in self.entries)

    @property
    def digest(self) -> str:
        """Equal for plans with the same shards in the same order."""
        entries = [entry.model_dump(mode="json") for entry in self.entries]
        apart = {"mix", "audit", "splits", "corpora", "models", "maps", "art"}
        shared = self.recipe.model_dump(mode="json", exclude=apart)
        return f"{stable_id(shared, entries, self.imported and self.imported.parts):016x}"

    def entry(self, name: str) -> EntryPlan:
        return self._by_name[name]

    def asked(self) -> "Plan":
        """With one entry for each of the recipe's: closed entries are counted in with those that continue them."""
        entries: dict[str, EntryPlan] = {}
        for entry in self.entries:
            before = entries.get(entry.asked_name)
            entries[entry.asked_name] = entry.changed(
                name=entry.asked_name,
                continues=None,
                kept=None,
                segments=entry.segments + (before.segments if before else 0),
                extra=[
                    item.of(item.segments + (before.extra_segments(place, item) if before else 0))
                    for place, item in enumerate(entry.extra)
                ],
            )
        sources = {entry.asked_name: self.sources[entry.name] for entry in self.entries}
        return replace(self, entries=tuple(entries.values()), sources=sources)

    def only(self, names: Collection[str]) -> "Plan":
        """Just these entries of a recipe's plan."""
        recipe = self.recipe.model_copy(update={"mix": tuple(one for one in self.recipe.mix if one.name in names)})
        entries = tuple(entry for entry in self.entries if entry.name in names)
        return replace(self, recipe=recipe, entries=entries, sources={name: self.sources[name] for name in names})

    def after(self, old: "Plan") -> "Plan":
        """With the rows that the dataset's rules have added, under the codes that they have there."""
        rules = continued_rules(old.recipe.rules, self.recipe.rules)
        return replace(self, recipe=self.recipe.model_copy(update={"rules": rules})) if added_rows(rules) else self

    def to_run(self, where: str, trust_code: bool) -> "Plan":
        """The plan of the dataset at `where`, if the user trusts its code."""
        if not trust_code:
            require_trust(where, self.code)
        return replace(self, trusted=True)

    def scenario(self, entry: EntryPlan) -> Scenario:
        if not self.trusted:
            require_trust("the dataset", [self.sources[entry.name]])
        return load_scenario(self.sources[entry.name], entry.scenario)

    def request(self, entry: EntryPlan, index: int) -> EpisodeRequest:
        stratum, split, seed, _ = entry.place(index)
        return EpisodeRequest(
            seed,
            {axis: value for axis, value in stratum.items() if axis not in entry.query_axes},
            entry.parameters,
            split,
            entry.segment_ticks,
            entry.forks,
            entry.fixed_map_split,
            self.engine_options,
            entry.name,
            index,
            clip_ticks=entry.clip_ticks,
            min_visible=entry.min_visible,
        )

    def shards(self, part: tuple[int, int] | None = None) -> Iterator[PlannedShard]:
        """Entries advance together, so that an unfinished dataset has the mix of the finished one.

        With `part`, as (index from 0, count), only that share of them.
        """
        shards = (shard for _, shard in heapq.merge(*map(_with_progress, self.entries), key=lambda pair: pair[0]))
        return itertools.islice(shards, part[0], None, part[1]) if part else shards

    def manifest_fields(self, replacing: Collection[str] = ()) -> dict[str, Any]:
        """`replacing` marks the entries that the run which writes this has replaced, so that it resumes after them."""
        recipe = self.recipe.model_dump(mode="json", exclude={"extends", "audit"})
        return {
            "frames": self.recipe.frames,
            "segment_ticks": self.recipe.segment_ticks,
            "recipe": recipe | {"audit": self.recipe.audit.model_dump(mode="json", exclude_unset=True)},
            "entries": tuple(self._stored_entry(entry, entry.name in replacing) for entry in self.entries),
            "sources": {name: dict(sorted(source.files.items())) for name, source in self.sources.items()},
        }

    @classmethod
    def from_manifest(cls, manifest: Manifest) -> "Plan | None":
        """None for a dataset that no recipe made."""
        if not manifest.recipe or not manifest.entries or not all("plan" in each.details for each in manifest.entries):
            return None
        entries = tuple(EntryPlan.model_validate(entry.details["plan"]) for entry in manifest.entries)
        sources = {
            entry.name: SourceBundle(entry.details["main"], manifest.sources[entry.name], entry.details["module"])
            for entry in manifest.entries
        }
        # An entry from before that key kept hidden subjects, and recording it again must give the same.
        mix = [{"min_visible": 0, **entry} for entry in manifest.recipe.get("mix", ())]
        recipe = validate_recipe({**manifest.recipe, "mix": mix}, "the dataset's manifest")
        return cls(recipe, entries, sources, manifest.engine_options.imported, trusted=False)

    def _stored_entry(self, entry: EntryPlan, replacing: bool) -> PlannedEntry:
        source = self.sources[entry.name]
        return PlannedEntry(
            name=entry.name,
            scenario=entry.scenario,
            segments=entry.total_segments,
            segment_ticks=entry.segment_ticks,
            frames=entry.frames,
            corpora=entry.corpora,
            strata=entry.planned_segments(),
            axes={axis.name: list(axis.values) for axis in entry.axes},
            shards=sum(1 for _ in entry.shards()),
            details={
                "plan": entry.model_dump(mode="json"),
                "main": source.main,
                "module": source.module,
                "replacing": replacing,
            },
        )

    @cached_property
    def _by_name(self) -> dict[str, EntryPlan]:
        return {entry.name: entry for entry in self.entries}


def _with_progress(entry: EntryPlan) -> Iterator[tuple[float, PlannedShard]]:
    done, total = 0, entry.total_segments
    for shard in entry.shards():
        yield done / total, shard
        done += shard.segments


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

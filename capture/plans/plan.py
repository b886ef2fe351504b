"""The plan: every shard of a dataset, listed lazily. It is plain data, and is kept in the manifest."""

import heapq
import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...datasets.storage.manifest import Manifest, PlannedEntry
from ...engine_bridge.protocol import EngineOptions, Imported
from ...engine_bridge.seeds import stable_id
from ...scenarios.definition import Scenario
from ...scenarios.episodes import EpisodeRequest
from ...scenarios.loading.finding import load_scenario
from ...scenarios.loading.sources import SourceBundle
from ..recipes.model import Recipe
from ..recipes.validation import validate_recipe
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

    @cached_property
    def engine_options(self) -> EngineOptions:
        return replace(self.recipe.engine_options, imported=self.imported)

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

    def scenario(self, entry: EntryPlan) -> Scenario:
        return load_scenario(self.sources[entry.name], entry.scenario)

    def request(self, entry: EntryPlan, index: int) -> EpisodeRequest:
        stratum, split, seed = entry.place(index)
        options = self.engine_options
        return EpisodeRequest(
            seed, stratum, entry.parameters, split, entry.segment_ticks, entry.forks, entry.fixed_map_split, options
        )

    def shards(self, part: tuple[int, int] | None = None) -> Iterator[PlannedShard]:
        """Entries advance together, so that an unfinished dataset has the mix of the finished one.

        With `part`, as (index from 0, count), only that share of them.
        """
        shards = (shard for _, shard in heapq.merge(*map(_with_progress, self.entries), key=lambda pair: pair[0]))
        return itertools.islice(shards, part[0], None, part[1]) if part else shards

    def manifest_fields(self, replacing: Collection[str] = ()) -> dict[str, Any]:
        """`replacing` marks the entries whose earlier shards have been dropped by the run that writes this."""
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
        recipe = validate_recipe(manifest.recipe, "the dataset's manifest")
        return cls(recipe, entries, sources, manifest.engine_options.imported)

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

"""The plan that a recipe starts from when it extends a subset or a merge: the same world and entries, with no quotas.

Such a recipe is recorded into a new dataset, which is then merged in. It keeps the seed, and so the maps and their
splits. Its entries have new names, and so new episodes.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...datasets.audit.sources import free_name
from ...datasets.storage.manifest import Manifest, untagged
from ...engine_bridge.seeds import stable_id
from ...scenarios.sources import SourceBundle
from ..recipe import validate_recipe
from .entry_plan import EntryPlan
from .plan import Plan

_FROM_RECIPE = ("segment_ticks", "clip_ticks", "frames", "fixed_map_split")
"""What an entry may have taken from a recipe that is not the first input's."""


class CopyPlan(Plan):
    """Its entries are as they were recorded, and each is continued under a new name. It has no shards of its own."""

    def asked(self) -> Plan:
        asked = super().asked()
        return replace(asked, entries=tuple(entry.changed(segments=0, extra=()) for entry in asked.entries))


def plan_to_extend(manifest: Manifest) -> Plan | None:
    """None if no recipe made any of the dataset."""
    if not manifest.copy:
        return Plan.from_manifest(manifest)
    settings, tag = manifest.copy.get("settings") or {}, manifest.copy["digest"][:6]
    names, mix, entries, sources = dict[int, str](), {}, {}, {}
    for held in (held for held in manifest.entries if settings and held.scenario):
        # Only an episode of this seed can be played again, to be branched.
        for origin in sorted(held.origins, key=lambda origin: origin["plan"]["seed"] != settings["seed"]):
            keys = _entry_keys(origin, settings)
            source = SourceBundle(origin["main"], manifest.sources[origin["source"]], origin["module"])
            plain = free_name(untagged(held.name)[:85], names.values())
            asked = f"{names.setdefault(stable_id(keys, origin['source']), plain)}@{tag}"
            if held.name not in entries or asked not in mix:
                name = asked if held.name in entries else held.name
                entries[name] = EntryPlan.model_validate(origin["plan"]).changed(name=name, continues=asked)
                mix[asked], sources[name] = {**keys, "name": asked, "segments": 0}, source
    if not entries:
        return None
    recipe = validate_recipe({**settings, "mix": list(mix.values())}, "the dataset's manifest")
    return CopyPlan(recipe, tuple(entries.values()), sources, manifest.engine_options.imported, trusted=False)


def _entry_keys(origin: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    plan = EntryPlan.model_validate(origin["plan"])
    keys = {key: value for key, value in origin["written"].items() if key not in ("name", "segments", "extra")}
    keys |= {key: getattr(plan, key) for key in _FROM_RECIPE if getattr(plan, key) != settings.get(key, 0)}
    keys["min_visible"] = plan.min_visible
    return keys | {"corpora": list(plan.corpora)} if set(plan.corpora) != set(settings["corpora"]) else keys

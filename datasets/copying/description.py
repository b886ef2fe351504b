"""What a copy will be: its shards' names, its assets, and a manifest that says where each entry came from.

It has no plan, so nothing can record into it. It keeps how each entry was recorded, for a recipe that extends it.
"""

import re
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...engine_bridge.records import MapRecord
from ...engine_bridge.seeds import stable_id
from ...scenarios.episodes import parse_stratum_label
from ..corpora.spec import DEFAULT_HISTORY
from ..reading.dataset import Dataset
from ..storage.checksums import read_checked, record_bytes
from ..storage.commits import ShardLabel
from ..storage.creation import MAP_POOL, installed_versions
from ..storage.faults import redact
from ..storage.fingerprint import add_digests, map_digest
from ..storage.manifest import Manifest, PlannedEntry
from ..storage.parquet import MAPS_IN_A_GROUP, parquet_bytes
from ..storage.schemas import maps_to_arrow
from .pieces import Contents, Inputs


class CopiedShard(NamedTuple):
    label: ShardLabel
    contents: Contents


class Copy(NamedTuple):
    manifest: Manifest
    assets: dict[str, bytes]
    shards: list[CopiedShard]


def describe(
    inputs: Inputs,
    surveyed: Iterable[Contents],
    modes: Mapping[str, str],
    pools: Sequence[list[MapRecord]],
    filters: Mapping[str, Any],
    command: str,
) -> Copy:
    datasets, shards = inputs.datasets, list(_labelled(inputs, surveyed))
    manifest, assets = _with_assets(datasets[0], pools)
    by_entry = defaultdict(list)
    for shard in shards:
        by_entry[shard.label.entry].append(shard.contents)
    names = dict.fromkeys([*(entry.name for each in datasets for entry in each.manifest.entries), *by_entry])
    sources: dict[str, Mapping[str, str]] = {}
    entries = [_entry(name, by_entry[name], inputs, modes, sources) for name in names if name in by_entry]
    content = [(shard.label.name, shard.contents.digest) for shard in shards], dict(modes), manifest.resolution
    copy = {
        "digest": f"{stable_id(content, manifest.art_digest, manifest.maps_digest):016x}",
        "of": [{"dataset": each.store.uri, "fingerprint": each.fingerprint} for each in datasets],
        "filters": dict(filters),
        "settings": next(filter(None, (_settings(each.manifest) for each in datasets)), None),
    }
    manifest = replace(
        manifest,
        complete=False,
        command=redact(command),
        recipe={"copy": copy, "audit": _thresholds(datasets, is_subset=inputs.selection is not None)},
        entries=tuple(entries),
        sources=sources,
        # Messages about drawing name the isoloom whose pictures these are.
        versions=installed_versions() | {key: text for key, text in manifest.versions.items() if key == "isoloom"},
    )
    return Copy(manifest, assets, shards)


def _labelled(inputs: Inputs, surveyed: Iterable[Contents]) -> Iterator[CopiedShard]:
    """Episodes are counted afresh in each entry, since of two shards that begin alike only the longer is read."""
    held = [(inputs.shard(each.piece.shard).summary, each) for each in surveyed if each.episodes]
    firsts: Counter[str] = Counter()
    names: set[str] = set()
    for summary, contents in sorted(held, key=lambda pair: (pair[0].entry, pair[0].first, pair[1].digest)):
        name, first = summary.name, firsts[summary.entry]
        if not contents.is_whole or name in names or "+" in name:
            slug = re.sub(r"[^a-z0-9_]+", "_", name.partition("-")[0])[:40]
            name = f"{slug}-{contents.digest % 16**10:010x}-{first:08d}-{contents.strata.total()}"
        names.add(name)
        firsts[summary.entry] += contents.episodes
        yield CopiedShard(ShardLabel(name, summary.entry, first, firsts[summary.entry]), contents)


def _with_assets(first: Dataset, pools: Sequence[list[MapRecord]]) -> tuple[Manifest, dict[str, bytes]]:
    """Those of the first input, but with every input's pooled maps."""
    manifest = first.manifest
    assets = {file.key: bytes(read_checked(first.store, file)) for file in manifest.assets}
    maps = list({level.map_id: level for pool in pools for level in pool}.values())
    if pools and len(maps) > len(pools[0]):
        assets[MAP_POOL] = parquet_bytes(maps_to_arrow(maps, manifest.spec), MAPS_IN_A_GROUP)
        manifest = replace(manifest, maps_digest=add_digests(map(map_digest, maps)))
    return replace(manifest, assets=tuple(record_bytes(key, data) for key, data in assets.items())), assets


def _entry(
    name: str,
    held: Sequence[Contents],
    inputs: Inputs,
    modes: Mapping[str, str],
    sources: dict[str, Mapping[str, str]],
) -> PlannedEntry:
    """What it holds, where an ordinary entry says what it should. It adds its scenarios' files to `sources`."""
    datasets, counts, strata = inputs.datasets, Counter[tuple[str, str]](), Counter[str]()
    corpora: set[str] = set()
    origins = []
    for number in sorted({shard.dataset for each in held for shard in (each.piece.shard, *each.piece.overlapping)}):
        manifest = datasets[number].manifest
        entry = manifest.entry(name)
        corpora.update(entry.corpora if entry else DEFAULT_HISTORY)
        if entry and not inputs.selection and any(entry.strata.values()):
            strata.update(dict.fromkeys(entry.strata, 0))  # One that every input lacks is still a hole.
        for origin in entry.origins if entry else ():
            files = manifest.sources[origin["source"]]
            sources[key := f"{origin['plan']['scenario']}-{stable_id(dict(files)):016x}"] = files
            if (kept := {"written": _written(manifest, origin["plan"]), **origin, "source": key}) not in origins:
                origins.append(kept)
    for contents in held:
        counts.update(contents.strata)
    for (_, stratum), count in sorted(counts.items()):
        strata[stratum] += count
    axes: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for axis, value in (pair for stratum in strata for pair in parse_stratum_label(stratum).items()):
        axes[axis][value] = None
    scenarios, lengths = {scenario for scenario, _ in counts}, set[int]().union(*(each.lengths for each in held))
    return PlannedEntry(
        name=name,
        scenario=min(scenarios) if len(scenarios) == 1 else "",
        segments=counts.total(),
        segment_ticks=min(lengths) if len(lengths) == 1 else 0,
        frames=modes.get(name, datasets[0].manifest.frames),
        corpora=tuple(sorted(corpora)),
        strata=dict(strata),
        axes={axis: list(values) for axis, values in axes.items()},
        shards=len(held),
        details={"origins": origins},
    )


def _settings(manifest: Manifest) -> Mapping[str, Any] | None:
    """A recipe's keys, but for its entries and thresholds."""
    own = {key: value for key, value in (manifest.recipe or {}).items() if key not in ("mix", "audit")}
    return manifest.copy.get("settings") if manifest.copy else own


def _written(manifest: Manifest, plan: Mapping[str, Any]) -> Mapping[str, Any]:
    """The recipe's entry for this plan, without the keys that it left out."""
    mix, name = (manifest.recipe or {}).get("mix", ()), plan.get("continues") or plan["name"]
    entry: Mapping[str, Any] = next((each for each in mix if each["name"] == name), {})
    return {key: value for key, value in entry.items() if value not in (None, {})}


def _thresholds(datasets: Sequence[Dataset], is_subset: bool) -> dict[str, Any]:
    """Every input's; where they differ, the first's. A subset is not asked for as much as the whole was."""
    tables = [(each.manifest.recipe or {}).get("audit", {}) for each in datasets]
    limits = dict(ChainMap(*tables))
    if situations := dict(ChainMap(*(each.get("situations", {}) for each in tables))):
        limits["situations"] = situations
    return {name: limits[name] for name in limits if not is_subset or name.startswith("max_") or name == "min_yield"}

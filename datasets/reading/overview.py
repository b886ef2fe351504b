"""The facts that `isoloom info` shows. They come from the manifest and the index, so no table is read."""

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any

from ..storage.failures import failures
from ..storage.manifest import FORMAT_VERSION
from ..storage.outputs import stages
from .dataset import Dataset

_COUNTS = ("episodes", "ticks", "segments", "frames", "bytes")


def overview(dataset: Dataset) -> dict[str, Any]:
    manifest, spec = dataset.manifest, dataset.spec
    splits: Counter[str] = Counter()
    for shard in dataset.shards:
        splits.update(shard.summary.splits)
    return {
        "dataset": dataset.store.uri,
        **asdict(dataset.totals()),
        "fingerprint": dataset.fingerprint,
        "rows_digest": dataset.rows_digest,
        "complete": dataset.complete,
        "engine": spec.name,
        "learned": dict(manifest.engine_options.learned),
        "credits": [asdict(credit) for credit in manifest.credits],
        "format_version": FORMAT_VERSION,
        "rules_version": spec.rules_version,
        "picture_version": spec.picture_version,
        "versions": dict(manifest.versions),
        "seed": manifest.engine_options.seed,
        "tick_rate": spec.tick_rate,
        "resolution": list(manifest.resolution),
        "splits": dict(splits),
        "entries": _entries(dataset),
        "corpora": [stage.partition("/")[2] for stage in stages(dataset.store) if stage.startswith("corpora/")],
        "failures": [asdict(failure) for failure in failures(dataset.store)],
    }


def _entries(dataset: Dataset) -> list[dict[str, Any]]:
    manifest = dataset.manifest
    totals = defaultdict[str, Counter[str]](Counter, {entry.name: Counter() for entry in manifest.entries})
    for shard in dataset.shards:
        totals[shard.summary.entry].update({name: getattr(shard.summary, name) for name in _COUNTS})

    def row(name: str) -> dict[str, Any]:
        entry = manifest.entry(name)
        planned = {"planned": entry.segments if entry else None, "frame_mode": (entry or manifest).frames}
        return {"name": name, **planned, **{count: totals[name][count] for count in _COUNTS}}

    return list(map(row, totals))

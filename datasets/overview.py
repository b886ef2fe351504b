"""The facts that `isoloom info` shows. No table is read for them."""

import json
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from .corpora.corpus import member_shards, outputs_of, stored_specs
from .reading.dataset import Dataset
from .storage.commits import failures
from .storage.faults import DamagedFileError
from .storage.ledger import REPLACEMENT
from .storage.manifest import FORMAT_VERSION, MANIFEST
from .storage.outputs import Outputs

_COUNTS = ("episodes", "ticks", "segments", "frames", "bytes")


def overview(dataset: Dataset) -> dict[str, Any]:
    manifest, spec = dataset.manifest, dataset.spec
    corpora = _lacking_shards(dataset)
    splits: Counter[str] = Counter()
    for shard in dataset.shards:
        splits.update(shard.summary.splits)
    return {
        "dataset": dataset.store.uri,
        **asdict(dataset.totals()),
        "fingerprint": dataset.fingerprint,
        "rows_digest": dataset.rows_digest,
        "complete": dataset.complete,
        "starting": not manifest.assets,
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
        "corpora": [name for name, lacking in corpora.items() if not lacking],
        "behind": list(_behind(dataset, corpora)),
        "failures": [asdict(failure) for failure in failures(dataset.store)],
    }


def behind(dataset: Dataset) -> list[str]:
    """A sentence for each thing in the dataset's folder that does not match its rows, with the way to mend it."""
    return list(_behind(dataset, _lacking_shards(dataset)))


def _lacking_shards(dataset: Dataset) -> dict[str, int]:
    """By corpus."""
    lacking = {}
    for spec in stored_specs(dataset):
        members = set(member_shards(dataset, spec.kind))
        lacking[spec.name] = sum(one.name in members for one in outputs_of(dataset, spec).missing(dataset.shards))
    return lacking


def _behind(dataset: Dataset, corpora: dict[str, int]) -> Iterator[str]:
    data = shlex.quote(dataset.store.uri)
    for name, lacking in corpora.items():
        if lacking:
            yield f"The corpus {name} lacks {lacking:,} shard(s). Bring it up to date: isoloom tokenize {data}"
    if _is_audit_old(dataset):
        yield f"The audit is of earlier data. Bring it up to date: isoloom audit {data}"
    if dataset.store.exists(f"{REPLACEMENT}/{MANIFEST}"):
        yield "A --replace is unfinished. Run that command again to finish it."
        if dataset.complete:
            yield f"To keep the old rows instead, delete {dataset.store.location(REPLACEMENT)}"


def _is_audit_old(dataset: Dataset) -> bool:
    try:
        report = json.loads(Outputs(dataset.store, "audit").open(None).read("report.json"))
    except DamagedFileError:  # There is none, or `verify` names it.
        return False
    audited = report["dataset"]["fingerprint"], report["totals"]["stored_frames"]
    return audited != (dataset.fingerprint, dataset.totals().frames)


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

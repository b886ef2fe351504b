"""The subset and merge stages: survey the inputs, refuse what is wrong, then copy on the pool."""

import contextlib
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from ...capture.lease import hold_lease
from ...capture.pool import Pool, open_pool
from ...datasets.copying.agreement import frame_modes, in_one_world, pooled_maps, require_no_leak
from ...datasets.copying.description import Copy, describe
from ...datasets.copying.pieces import Inputs, divide
from ...datasets.copying.writing import begin, check_out, write_shard
from ...datasets.corpora.build import copy_parts
from ...datasets.corpora.corpus import stored_specs
from ...datasets.reader import Dataset, open_dataset
from ...datasets.reading.selection import Selection
from ...datasets.situations.query import read_situation
from ...datasets.storage.faults import redact
from ...datasets.storage.ledger import finish
from ...datasets.storage.manifest import Manifest
from ...datasets.storage.store import Store
from ...engine_bridge.errors import InputError
from ..console import note, progress_bar
from .tokenize import run_tokenize
from .writing import current_progress

_IN_PROCESS_BYTES = 2 << 30
"""Copying less than this takes about as long as starting workers would."""


def copy_datasets(
    data: Sequence[str],
    out: str,
    filters: Mapping[str, Any] | None,
    allow_incomplete: bool,
    workers: int | None,
    address: str | None,
) -> dict[str, Any]:
    """A subset of one dataset, by the `filters` of a `Selection`; or with None, the merge of them all."""
    datasets, store = [_open_input(each, allow_incomplete) for each in data], Store(out)
    check_out(store, datasets)
    datasets = in_one_world(datasets)
    specs = {spec.name: spec for dataset in reversed(datasets) for spec in stored_specs(dataset)}
    if workers is None and address is None and sum(each.totals().bytes for each in datasets) < _IN_PROCESS_BYTES:
        workers = 0
    # The folder is not touched until all is checked, and the workers end before the lease is given up.
    with contextlib.ExitStack() as held, open_pool(workers, address, notify=note) as pool:
        copy = _surveyed(datasets, filters, pool)
        check_out(store, datasets, copy)
        lease = held.enter_context(hold_lease(store, notify=note, progress=current_progress))
        pool.require_shared(store)
        missing = begin(store, datasets, copy)
        with progress_bar("Copying", len(copy.shards), done=len(copy.shards) - len(missing)) as advance:
            for _ in pool.map(partial(write_shard, Inputs(datasets), store, copy.manifest), missing):
                lease.check()
                advance(1)
        finish(store, complete=True)
        made = open_dataset(store)
        for spec in specs.values():
            copy_parts(datasets, made, spec)
        run_tokenize(made, list(specs.values()), pool, lease)
    return {
        "dataset": store.uri,
        **asdict(made.totals()),
        "fingerprint": made.fingerprint,
        "corpora": sorted(specs),
        "inputs": [{"dataset": each.store.uri, **asdict(each.totals())} for each in datasets],
    }


def _open_input(data: str, allow_incomplete: bool) -> Dataset:
    dataset = open_dataset(data)
    if not dataset.manifest.assets or not (dataset.complete or allow_incomplete):
        other_way = ", or add --allow-incomplete to take what it holds now" * bool(dataset.shards)
        raise InputError(f"{dataset.store.uri} is incomplete. Finish it with the command that began it{other_way}.")
    return dataset


def _surveyed(datasets: Sequence[Dataset], filters: Mapping[str, Any] | None, pool: Pool) -> Copy:
    inputs, given = Inputs(datasets), {name: value for name, value in (filters or {}).items() if value}
    if filters is not None:
        where = read_situation(filters["where"]) if filters["where"] is not None else None
        names = (given.get(name) for name in ("scenario", "stratum", "split", "event"))
        inputs = Inputs(datasets, Selection(datasets[0].manifest, datasets[0].shards, *names, where=where))
        given |= {"where": where.sql} if where else {}
    modes, pools = frame_modes(datasets), pooled_maps(datasets) if filters is None else []
    for dataset in datasets:
        pool.require_shared(dataset.store)
    pieces, surveyed = divide(datasets, inputs.selection), []
    with progress_bar("Comparing" if filters is None else "Selecting", len(pieces)) as advance:
        for contents in pool.map(inputs.survey, pieces):
            surveyed.append(contents)
            advance(1)
    if not any(contents.episodes for contents in surveyed):
        raise InputError("They hold no episodes." if filters is None else "No segment matches. Check the filters.")
    require_no_leak(datasets, pools, (use for contents in surveyed for use in contents.map_uses))
    copy = describe(inputs, surveyed, modes, pools, given, shlex.join(["isoloom", *map(redact, sys.argv[1:])]))
    _note_mixed_entries(copy.manifest)
    return copy


def _note_mixed_entries(manifest: Manifest) -> None:
    for entry in manifest.entries:
        keys = ("scenario", "source_digest", "parameters", "where", "segment_ticks")
        if differing := [key for key in keys if any(one.get(key) != entry.plans[0].get(key) for one in entry.plans)]:
            note(f"The entries named {entry.name!r} differ in `{differing[0]}`. All are kept, under that one name.")

"""Brings a dataset up to its plan: hands out the shards that it lacks, and sets aside those that fail."""

import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from ..datasets.storage.commits import ShardSummary
from ..datasets.storage.creation import create_dataset, read_art
from ..datasets.storage.failures import Failure, clear_failure, failures, set_aside
from ..datasets.storage.files.store import Store
from ..datasets.storage.ledger import committed_shards, finish, remove_shards, require_whole_files, write_index
from ..datasets.storage.manifest import Manifest, check_destination, holds_dataset, read_manifest, write_manifest
from ..engine_bridge.errors import InputError
from ..engine_bridge.registry import load_engine
from .lease import Lease
from .plans.backlog import Backlog
from .plans.changes import check_changes, replaced_entries
from .plans.entry_plan import PlannedShard
from .plans.plan import Plan
from .pool import Pool, TaskFailure
from .recording import Recorder, draw_samples

HOPELESS_FAILURES = 20
"""An entry with this many failed shards and no good one is broken, and the rest of it is not tried."""
_INDEX_SECONDS = 300


@dataclass(frozen=True)
class CaptureOptions:
    replace: tuple[str, ...] = ()
    """Entries to drop and record again."""
    part: tuple[int, int] | None = None
    """Record only this share, as (index from 0, count), beside other processes that record the others."""
    shards: tuple[str, ...] = ()
    """Record only these."""
    command: str = ""

    def __post_init__(self) -> None:
        if self.replace and (self.part or self.shards):
            raise InputError(
                "--replace drops a whole entry, so it cannot go with --part or --shard. Run it once alone; "
                "you may stop it as soon as it starts recording, and go on without --replace."
            )


@dataclass
class CaptureResult:
    """The counts are of this process's share of the plan."""

    kept_shards: int = 0
    kept_segments: int = 0
    wanted_shards: int = 0
    wanted_segments: int = 0
    recorded_shards: int = 0
    recorded_segments: int = 0
    failures: list[Failure] = field(default_factory=list)
    complete: bool = False
    """Whether the whole dataset now is."""


class _Task(NamedTuple):
    shard: PlannedShard
    frames_only: bool


class Capture:
    """Making one reads the dataset and refuses a plan that does not fit it. Nothing is written before `prepare`."""

    def __init__(self, store: Store, plan: Plan, options: CaptureOptions) -> None:
        self.store, self.plan, self.options = store, plan, options
        self._engine = load_engine(plan.recipe.engine, plan.engine_options)
        check_destination(store)
        self._manifest = read_manifest(store) if holds_dataset(store) else None
        self._committed = committed_shards(store) if self._manifest else {}
        if self._manifest:
            self._replaced = check_changes(store.uri, self._manifest, plan, self._engine.spec, options.replace)
        else:
            self._replaced = replaced_entries(options.replace, plan)
        dropped = self._replaced - self._half_replaced()
        self._backlog = Backlog(plan, {name: one for name, one in self._committed.items() if one.entry not in dropped})
        self._failed: Counter[str] = Counter()
        self._working = {summary.entry for summary in self._backlog.committed.values()}
        self.result = self._count()

    def wanted(self) -> Iterator[PlannedShard]:
        """The shards that this run has to record."""
        return (shard for shard in self._share() if not self._backlog.is_done(shard))

    def check_kept(self) -> None:
        """Refuse to count as done a shard that has lost a file, or part of one, as a power cut can leave it."""
        if self._manifest and not (self.options.part or self.options.shards):
            leftovers = self._backlog.leftovers()
            kept = {name: summary for name, summary in self._backlog.committed.items() if name not in leftovers}
            require_whole_files(self.store, self._manifest, kept)

    def prepare(self) -> Manifest:
        """Begin the dataset, or make its manifest follow the plan and drop what the plan no longer has."""
        if not self.options.part:
            dropped = self._committed.keys() - self._backlog.committed.keys()
            remove_shards(self.store, dropped | self._backlog.leftovers())
        if self._manifest and self._manifest.assets:
            return self._updated(self._manifest)
        return self._created()

    def record(
        self,
        manifest: Manifest,
        pool: Pool,
        lease: Lease,
        on_progress: Callable[[int], object] | None = None,
        on_failure: Callable[[Failure], object] = lambda failure: None,
    ) -> CaptureResult:
        recorder = Recorder(self.store, manifest, self.plan)
        tasks = (
            _Task(shard, shard.name in self._backlog.committed) for shard in self.wanted() if self._has_hope(shard)
        )
        failed_before, indexed_at = {failure.shard for failure in failures(self.store)}, time.monotonic()
        for outcome in pool.run(partial(_work, recorder), tasks, on_progress=on_progress, warm_up=recorder.warm_up):
            lease.check()
            if outcome.failure:
                on_failure(self._set_aside(outcome.task.shard, outcome.failure))
            else:
                self._accept(outcome.task.shard, failed_before)
            if not self.options.part and time.monotonic() - indexed_at > _INDEX_SECONDS:
                write_index(self.store)
                indexed_at = time.monotonic()
        lease.check()
        if self.options.part:
            self.result.complete = manifest.complete
        else:
            self._finish()
        return self.result

    def _half_replaced(self) -> set[str]:
        """The entries that an interrupted run began to record again, as this plan has them. They are resumed."""
        if not self._replaced or not self._manifest or self._manifest.complete:
            return set()
        planned = self.plan.manifest_fields(self._replaced)["entries"]
        unchanged = {entry.name for entry in planned if entry == self._manifest.entry(entry.name)}
        return unchanged - {failure.entry for failure in failures(self.store)}

    def _share(self) -> Iterator[PlannedShard]:
        only = self.options.shards
        return (shard for shard in self.plan.shards(self.options.part) if not only or shard.name in only)

    def _count(self) -> CaptureResult:
        result, unknown = CaptureResult(), set(self.options.shards)
        for shard in self._share():
            unknown.discard(shard.name)
            if self._backlog.is_done(shard):
                result.kept_shards += 1
                result.kept_segments += shard.segments
            else:
                result.wanted_shards += 1
                result.wanted_segments += shard.segments
        if unknown:
            raise InputError(f"The plan has no shard {min(unknown)!r}. `isoloom info` names those that failed.")
        return result

    def _created(self) -> Manifest:
        recipe = self.plan.recipe
        fields = self.plan.manifest_fields(self._replaced) | {"command": self.options.command}
        return create_dataset(self.store, self._engine, self.plan.engine_options, recipe.resolution, **fields)

    def _updated(self, old: Manifest) -> Manifest:
        manifest = replace(
            old, complete=old.complete and not self.result.wanted_shards, **self.plan.manifest_fields(self._replaced)
        )
        if manifest.entries != old.entries:
            manifest = replace(manifest, complete=False)
        if (size := self.plan.recipe.resolution) != old.resolution:
            samples = old.sample_frames and draw_samples(
                self.store, old, self._engine.camera(read_art(self.store, old), size)
            )
            manifest = replace(manifest, resolution=size, sample_frames=samples)
        if manifest != old:
            write_manifest(self.store, manifest)
        return manifest

    def _has_hope(self, shard: PlannedShard) -> bool:
        return shard.entry in self._working or self._failed[shard.entry] < HOPELESS_FAILURES

    def _accept(self, shard: PlannedShard, failed_before: set[str]) -> None:
        self.result.recorded_shards += 1
        self.result.recorded_segments += shard.segments
        self._working.add(shard.entry)
        if shard.name in failed_before:
            clear_failure(self.store, shard.name)

    def _set_aside(self, shard: PlannedShard, fault: TaskFailure) -> Failure:
        where = self.store.uri
        command = shlex.join(["isoloom", "capture", where, "--out", where, "--shard", shard.name, "--workers", "0"])
        # With named shards, someone is reproducing a failure and wants to see where it is.
        error = f"{fault.error}\n{fault.details}" if self.options.shards else str(fault.error)
        failure = Failure(shard.name, shard.entry, error.rstrip(), command, fault.attempts)
        set_aside(self.store, failure)
        self.result.failures.append(failure)
        self._failed[shard.entry] += 1
        return failure

    def _finish(self) -> None:
        """Go by what the store holds now: a worker that was given up on may have written since."""
        backlog = Backlog(self.plan, committed_shards(self.store))
        remove_shards(self.store, backlog.leftovers())
        failed = {failure.shard for failure in failures(self.store)}
        still_failed = {shard.name for shard in backlog.missing() if shard.name in failed}
        clear_failure(self.store, *(failed - still_failed))
        self.result.failures = [failure for failure in self.result.failures if failure.shard in still_failed]
        self.result.complete = next(backlog.missing(), None) is None
        manifest = finish(self.store, self.result.complete)
        if self._replaced:  # It was not interrupted, so the next --replace starts over, even if other entries failed.
            write_manifest(self.store, replace(manifest, **self.plan.manifest_fields()))


def _work(recorder: Recorder, task: _Task) -> ShardSummary:
    return recorder.add_frames(task.shard) if task.frames_only else recorder.record(task.shard)

"""Brings a dataset up to its plan: hands out the shards that it lacks, and sets aside those that fail."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from ..datasets.reader import open_unlisted
from ..datasets.storage.commits import (
    Failure,
    ShardSummary,
    clear_failure,
    commit_key,
    failures,
    read_commit,
    reproducing_command,
    set_aside,
)
from ..datasets.storage.creation import create_dataset, read_art, remake_assets, take_added_rows
from ..datasets.storage.ledger import (
    REPLACEMENT,
    committed_shards,
    finish,
    read_ledger,
    remove_shards,
    shards_cut_short,
    write_index,
)
from ..datasets.storage.manifest import (
    Manifest,
    check_destination,
    holds_dataset,
    read_manifest,
    refuse_copy,
    write_manifest,
)
from ..datasets.storage.store import Store
from ..engine_bridge.errors import InputError
from ..engine_bridge.registry import load_engine
from .lease import Lease
from .plans.changes import check_changes, entry_changes, replaced_entries, require_unused
from .plans.continuing import continued
from .plans.entry_plan import PlannedShard
from .plans.plan import Backlog, Plan
from .pool import Pool, TaskFailure
from .proof import Proof
from .recording import Recorder, draw_samples
from .trust import remember_trust

HOPELESS_FAILURES = 20
"""An entry with this many failed shards and no good one is broken, and the rest of it is not tried."""
_INDEX_SECONDS = 300


@dataclass(frozen=True)
class CaptureOptions:
    replace: tuple[str, ...] = ()
    """Entries to record anew."""
    part: tuple[int, int] | None = None
    """Record only this share, as (index from 0, count), beside other processes that record the others."""
    shards: tuple[str, ...] = ()
    """Record only these."""
    command: str = ""
    damaged: frozenset[str] = frozenset()
    """Committed shards to record again."""
    closing: frozenset[str] = frozenset()
    """Entries that no longer play as they did."""

    def __post_init__(self) -> None:
        if self.replace and (self.part or self.shards):
            raise InputError(
                "--replace swaps a whole entry at once, so it cannot go with --part or --shard. Run it once alone, and "
                f"stop it when it starts recording. Then give the parts DATA/{REPLACEMENT} as both recipe and --out, "
                "and end with the first command again."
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

    def __init__(self, store: Store, asked: Plan, options: CaptureOptions) -> None:
        check_destination(store)
        stored = read_manifest(store) if holds_dataset(store) else None
        # One whose creation was cut short holds nothing, so it binds nobody to its recipe.
        self._manifest = stored if stored and stored.assets else None
        self._old = _stored_plan(store, self._manifest) if self._manifest else None
        asked = asked.after(self._old) if self._old else asked
        self.store, self.asked, self.options = store, asked, options
        self._engine = load_engine(asked.recipe.engine, asked.engine_options)
        self.replaced = replaced_entries(options.replace, *filter(None, (self._old, asked)))
        self._held, unreadable = _held_shards(store) if self._manifest else ({}, set())
        self.plan, self._dropped, self._restarted = asked, set[str](), set[str]()
        if self._manifest and self._old:
            check_changes(store.uri, self._old, asked, (self._manifest.spec, self._engine.spec), self.replaced)
            self._restarted = self.replaced - self._already_replaced(self._manifest, self._old)
            gone = {entry.name for entry in self._old.entries if entry.asked_name in self._restarted}
            self._dropped = {name for name, summary in self._held.items() if summary.entry in gone}
            self._held = {name: summary for name, summary in self._held.items() if name not in self._dropped}
            self.plan = continued(self._old, asked, self._held, self._restarted, options.closing)
            # A shard that comes back under its name may keep what was derived from it.
            returning = (one.name for one in self.plan.shards() if one.name in self._dropped)
            staying = itertools.chain(sorted(self._held.keys() - unreadable), returning)
            require_unused(open_unlisted(store), self._old, asked, staying)
        self.damaged = (unreadable | options.damaged | self._cut_short(unreadable)) & self._held.keys()
        whole = {name: summary for name, summary in self._held.items() if name not in self.damaged}
        self._backlog = Backlog(self.plan, whole)
        self._failed: Counter[str] = Counter()
        self._working = {summary.entry for summary in whole.values()}
        self.result = self._count()

    def wanted(self) -> Iterator[PlannedShard]:
        """The shards that this run has to record."""
        return (shard for shard in self._share() if not self._backlog.is_done(shard))

    def lacks_only_frames(self, shard: PlannedShard) -> bool:
        return shard.name in self._backlog.committed

    def new_entries(self) -> dict[str, str]:
        """The entries that this run begins in order to continue another, with the name of that other."""
        old = {entry.name for entry in self._old.entries} if self._old else set()
        return {one.name: one.continues for one in self.plan.entries if one.continues and one.name not in old}

    def proof(self, also: Collection[str] = ()) -> Proof | None:
        """What must be played again before anything is added. Entries in `also` are covered even if whole."""
        if not (self._manifest and self._old):
            return None
        unplayed = [shard for shard in self.wanted() if not self.lacks_only_frames(shard)]
        # An entry that an interrupted run has replaced stands only if it still plays the same.
        whole = (entry for entry in self.plan.entries if entry.name in {*also, *self.replaced})
        unplayed += [shard for entry in whole for shard in itertools.islice(entry.shards(), 1)]
        recorder = Recorder(self.store, self._manifest, self.plan)
        return Proof(recorder, self._old, self._held, self.damaged, unplayed, bool(self.options.part))

    def replacement(self) -> Plan | None:
        """What must be recorded aside, in full, before the rows that it replaces may go."""
        # A swap that was interrupted may have dropped the old rows already.
        if not self._old or not (self._dropped or (self._restarted and holds_dataset(self.store.within(REPLACEMENT)))):
            return None
        old, new = ({entry.asked_name for entry in plan.entries} for plan in (self._old, self.asked))
        # Where an entry has left the recipe, a new one may be the same under another name.
        names = (self._restarted & new) | (new - old if old - new else set())
        return self.asked.only(names) if any(self.asked.entry(name).total_segments for name in names) else None

    def prepare(self, replacement: "Capture | None" = None) -> Manifest:
        """Begin the dataset, or make it follow the plan: drop what that no longer has, and take the replacement."""
        remember_trust(self.plan.code)
        if not self._manifest:
            return self._created()
        if not self.options.part:
            remove_shards(self.store, self._dropped | self._backlog.leftovers())
        remove_shards(self.store, self.damaged.intersection(shard.name for shard in self.wanted()))
        manifest = read_manifest(self.store)
        if self.plan.engine_options.rules != manifest.engine_options.rules:
            # The recipe's rules go in with them, since the next run takes the codes from there.
            manifest = replace(manifest, recipe={**(manifest.recipe or {}), "rules": self.plan.recipe.rules})
        manifest = take_added_rows(self.store, self._engine, self.plan.engine_options, manifest)
        manifest = self._updated(self._with_whole_assets(manifest))
        if replacement:
            self._take(replacement.store)
        if self.replaced:
            write_manifest(self.store, manifest := replace(manifest, **self.plan.manifest_fields(self.replaced)))
        return manifest

    def record(
        self,
        manifest: Manifest,
        pool: Pool,
        lease: Lease,
        on_progress: Callable[[int], object] | None = None,
        on_failure: Callable[[Failure], object] = lambda failure: None,
    ) -> CaptureResult:
        recorder = Recorder(self.store, manifest, self.plan)
        tasks = (_Task(shard, self.lacks_only_frames(shard)) for shard in self.wanted() if self._has_hope(shard))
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

    def _already_replaced(self, manifest: Manifest, old: Plan) -> set[str]:
        """The entries that an interrupted run has replaced, as this plan has them. They are not recorded once more."""
        marked = {entry.name for entry in manifest.entries if entry.details.get("replacing")}
        if not marked:
            return marked
        failed = (failure.entry for failure in failures(self.store))
        return marked.difference(entry_changes(old, self.asked, self._engine.spec), self.options.closing, failed)

    def _cut_short(self, unreadable: Collection[str]) -> set[str]:
        """The shards that have lost a file or a part of one, as a copy that was interrupted leaves them."""
        if not self._manifest or self.options.part or self.options.shards:
            return set()
        readable = {name: summary for name, summary in self._held.items() if name not in unreadable}
        return shards_cut_short(self.store, self._manifest, readable)

    def _with_whole_assets(self, manifest: Manifest) -> Manifest:
        if lost := [file.key for file in manifest.assets if self.store.size(file.key) != file.size]:
            with_content = replace(manifest, engine_options=self.plan.engine_options)
            return remake_assets(self.store, self._engine, with_content, lost)
        return manifest

    def _take(self, replacement: Store) -> None:
        def take(name: str) -> ShardSummary:
            commit = read_commit(replacement, name)
            self.store.take(REPLACEMENT, [*(file.key for file in commit.files.values()), commit_key(name)])
            return commit.summary

        taken = {summary.name: summary for summary in self.store.each(take, committed_shards(replacement))}
        self._backlog = Backlog(self.plan, {**self._backlog.committed, **taken})
        self.result.recorded_shards += len(taken)
        self.result.recorded_segments += sum(summary.segments for summary in taken.values())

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
        fields = self.plan.manifest_fields(self.replaced) | {"command": self.options.command}
        return create_dataset(self.store, self._engine, self.plan.engine_options, recipe.resolution, **fields)

    def _updated(self, old: Manifest) -> Manifest:
        manifest = replace(old, complete=old.complete and not self.result.wanted_shards, **self.plan.manifest_fields())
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
        # A search fails only after much play, so once is enough.
        most = 1 if self.plan.entry(shard.entry).where else HOPELESS_FAILURES
        return shard.entry in self._working or self._failed[shard.entry] < most

    def _accept(self, shard: PlannedShard, failed_before: set[str]) -> None:
        self.result.recorded_shards += 1
        self.result.recorded_segments += shard.segments
        self._working.add(shard.entry)
        if shard.name in failed_before:
            clear_failure(self.store, shard.name)

    def _set_aside(self, shard: PlannedShard, fault: TaskFailure) -> Failure:
        command = reproducing_command(self.store, shard.name)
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
        if self.replaced:  # It was not interrupted, so the next --replace starts over, even if other entries failed.
            write_manifest(self.store, replace(manifest, **self.plan.manifest_fields()))
            self.store.delete_folder(REPLACEMENT)


def _stored_plan(store: Store, manifest: Manifest) -> Plan:
    refuse_copy(store, manifest)
    if (plan := Plan.from_manifest(manifest)) is None:
        raise InputError(f"{store.uri} holds a dataset that no recipe made. Choose another folder with --out.")
    return plan


def _held_shards(store: Store) -> tuple[dict[str, ShardSummary], set[str]]:
    """Every shard that was committed; and those of them that only the index tells of, since their record is damaged."""
    ledger = read_ledger(store)
    unreadable = {name: ledger.remembered[name] for name in ledger.damaged.keys() & ledger.remembered.keys()}
    return {name: shard.summary for name, shard in (ledger.shards | unreadable).items()}, set(unreadable)


def _work(recorder: Recorder, task: _Task) -> ShardSummary:
    return recorder.add_frames(task.shard) if task.frames_only else recorder.record(task.shard)

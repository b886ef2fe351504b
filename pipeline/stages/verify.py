"""The verify stage: checks every file of a dataset on the pool, and mends it if asked to.

A repair runs again only the work that the damaged files came from. A plain check is spared those stages' imports.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from ...capture.lease import Lease
from ...capture.plans.plan import Backlog, Plan
from ...capture.pool import Pool, open_pool
from ...capture.trust import engine_code, require_trust
from ...datasets.overview import behind
from ...datasets.reader import open_dataset
from ...datasets.storage.commits import commit_key, shard_of
from ...datasets.storage.faults import redact
from ...datasets.storage.ledger import finish, remove_shards, rewriting
from ...datasets.storage.manifest import Manifest
from ...datasets.storage.outputs import stage_of
from ...datasets.storage.store import Store
from ...datasets.storage.strays import evict
from ...datasets.verification.shard_check import ShardCheck, require_replayable
from ...datasets.verification.survey import AUDIT_FOLDERS, Problem, Survey, mend_foundation, redraw_frames, survey
from ...engine_bridge.errors import IsoloomError, one_line
from ...engine_bridge.learned import identify
from ...engine_bridge.registry import load_engine
from ..console import note, progress_bar, warn
from .writing import writing

_IN_PROCESS_BYTES = 2 << 30
"""Checking less than this takes about as long as starting workers would."""


@dataclass(frozen=True)
class Verdict:
    manifest: Manifest
    shards: int
    problems: list[Problem]
    repaired: list[Problem] = field(default_factory=list)
    behind: list[str] = field(default_factory=list)


def verify_dataset(
    data: str, replay: bool, repair: bool, discard: bool, trust_code: bool, workers: int | None, address: str | None
) -> Verdict:
    store = Store(data)
    found = survey(store)
    if replay:
        manifest = found.manifest
        if not trust_code:
            require_trust(store.uri, engine_code(manifest.spec.name, manifest.engine_options))
        require_replayable(manifest.spec, load_engine(manifest.spec.name, manifest.engine_options).spec)
        # Other weights would replay differently, and sound shards would be taken for damaged.
        identify(manifest.engine_options.models, manifest.engine_options.learned)
    is_small = sum(task.shard.summary.bytes for task in found.tasks) < _IN_PROCESS_BYTES
    if workers is None and address is None and is_small and not replay:
        workers = 0
    if repair or discard:
        with writing(store, workers, address) as (pool, lease):
            verdict = repair_dataset(store, pool, lease, replay, discard, trust_code)
    else:
        with open_pool(workers, address, notify=note) as pool:
            pool.require_shared(store)
            verdict = check_shards(store, found, pool, replay)
    return verdict if verdict.problems else replace(verdict, behind=behind(open_dataset(store)))


def check_shards(store: Store, found: Survey, pool: Pool, replay: bool, only: Collection[str] | None = None) -> Verdict:
    damaged_assets = frozenset(problem.file for problem in found.problems if problem.kind == "asset")
    tasks = [task for task in found.tasks if only is None or task.shard.summary.name in only]
    problems = [*found.problems, *_lost_shards(found)]
    with progress_bar("Verifying", len(tasks)) as advance:
        for each in pool.map(ShardCheck(store, found.manifest, replay, damaged_assets), tasks):
            problems += each
            advance(1)
    return Verdict(found.manifest, len(found.tasks), sorted(set(problems)))


def _lost_shards(found: Survey) -> list[Problem]:
    """Planned shards of a complete dataset that have left no trace, not even in the index."""
    plan = Plan.from_manifest(found.manifest) if found.manifest.complete else None
    committed = {name: shard.summary for name, shard in found.ledger.shards.items()}
    names = [shard.name for shard in Backlog(plan, committed).missing()] if plan else []
    return [Problem(commit_key(name), "is missing", "rows", name) for name in names if name not in found.ledger.damaged]


def repair_dataset(store: Store, pool: Pool, lease: Lease, replay: bool, discard: bool, trust_code: bool) -> Verdict:
    """Mend from the bottom up: the manifest and assets, then shards, then what was derived from them."""
    first = survey(store)
    if first.problems and not first.ledger.shards and not first.ledger.damaged and first.manifest.complete:
        raise IsoloomError(
            f"{store.uri} has no commit records at all, so none of its files can be trusted or told from strays. "
            "If it is a copy, copy its _meta folder too. Nothing was changed."
        )
    mend_foundation(store, first.manifest, first.problems)
    found = survey(store) if first.problems else first
    before = check_shards(store, found, pool, replay)
    damage = sorted({*first.problems, *before.problems})
    if not before.problems:
        return replace(before, repaired=damage)
    lease.check()
    _mend_shards(store, found, before.problems, pool, lease, discard, trust_code)
    if not (mended := survey(store)).ledger.damaged:
        _mend_outputs(store, before.problems, pool, lease)
        mended = survey(store)
    touched = {problem.shard or shard_of(problem.file) for problem in damage}
    after = check_shards(store, mended, pool, replay, only=touched)
    lost = {problem.shard for problem in damage if problem.shard} - mended.ledger.shards.keys()
    # A dataset that is complete without them never needed them.
    is_loss = not (discard or mended.manifest.complete)
    unmended = {*after.problems, *(problem for problem in damage if problem.shard in lost and is_loss)}
    _warn_of_changes(found, mended)
    return replace(after, problems=sorted(unmended), repaired=[each for each in damage if each not in unmended])


def _mend_shards(
    store: Store, found: Survey, problems: list[Problem], pool: Pool, lease: Lease, discard: bool, trust_code: bool
) -> None:
    """Frames are drawn again from the rows; a shard with damaged rows is recorded again."""
    from ...capture.driver import Capture, CaptureOptions
    from .capture import run_capture

    can_draw = found.manifest.spec.abilities.draw_from_state
    broken = {each.shard for each in problems if each.kind == "rows" or (each.kind == "frames" and not can_draw)}
    if to_draw := sorted({each.shard for each in problems if each.shard} - broken):
        with rewriting(store, to_draw):  # Another version's codec gives the same pixels in other bytes.
            for _ in pool.map(partial(redraw_frames, store), to_draw):
                lease.check()
    if not broken:
        return
    plan = Plan.from_manifest(found.manifest)
    if discard:
        remove_shards(store, broken)
        finish(store, complete=plan is None and found.manifest.complete)
    elif found.manifest.copy:
        warn(
            "A subset or a merge cannot record its damaged shards again. Remove them with --discard, then copy them "
            f"again with the command that made it: {one_line(found.manifest.command)}"
        )
    elif plan is None:
        warn("The dataset has no recipe to record its damaged shards from. --discard removes them and keeps the rest.")
    else:
        planned = [shard for shard in plan.shards() if shard.name in broken]
        plan = plan.to_run(store.uri, trust_code) if planned else plan
        options = CaptureOptions(shards=tuple(shard.name for shard in planned), damaged=frozenset(broken))
        remove_shards(store, broken.difference(options.shards))
        if not planned:
            finish(store, found.manifest.complete)
            return
        for failure in run_capture(Capture(store, plan.asked(), options), pool, lease).failures:
            warn(f"Shard {failure.shard} could not be recorded again:", redact(failure.error))


def _mend_outputs(store: Store, problems: list[Problem], pool: Pool, lease: Lease) -> None:
    """Run again only the stages whose files are damaged."""
    from ...datasets.corpora.corpus import stored_specs
    from ...datasets.corpora.spec import DEFAULT_HISTORY, corpus_spec
    from .audit import run_audit
    from .derived import write_preview_clip
    from .tokenize import run_tokenize

    damaged = [problem for problem in problems if problem.kind == "output"]
    paths = tuple(f"{stage_of(problem.record)}/" if problem.record else problem.file for problem in damaged)

    def is_damaged(*folders: str) -> bool:
        return any(path.startswith(tuple(f"{folder}/" for folder in folders)) for path in paths)

    dataset = open_dataset(store)
    specs = {spec.name: spec for spec in (*map(corpus_spec, DEFAULT_HISTORY), *stored_specs(dataset))}
    store.delete(*(problem.record for problem in damaged if problem.record))
    if corpora := [spec for name, spec in specs.items() if is_damaged(f"corpora/{name}")]:
        run_tokenize(dataset, corpora, pool, lease)
    if is_damaged(*AUDIT_FOLDERS):
        run_audit(dataset, pool)
    if is_damaged("preview"):
        write_preview_clip(dataset)
    evict(store, [each.file for each in survey(store).problems if each.kind == "output" and not each.record])


def _warn_of_changes(before: Survey, after: Survey) -> None:
    for name, shard in after.ledger.shards.items():
        earlier = before.ledger.shards.get(name) or before.ledger.remembered.get(name)
        if earlier and earlier.summary.digest != shard.summary.digest:
            warn(f"Shard {name} came out with other rows than it had, so the fingerprint has changed.")

"""The verify stage: checks every file of a dataset, shard by shard on the pool."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ...capture.plans.backlog import Backlog
from ...capture.plans.plan import Plan
from ...capture.pool import Pool, open_pool
from ...datasets.overview import behind
from ...datasets.reader import open_dataset
from ...datasets.storage.commits import commit_key
from ...datasets.storage.files.store import Store
from ...datasets.storage.manifest import Manifest
from ...datasets.verification.problems import Problem
from ...datasets.verification.replay import require_replayable
from ...datasets.verification.shard_check import ShardCheck
from ...datasets.verification.survey import Survey, survey
from ...engine_bridge.learned import identify
from ...engine_bridge.registry import load_engine
from ..terminal.output import note
from ..terminal.progress import progress_bar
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
        require_replayable(manifest.spec, load_engine(manifest.spec.name, manifest.engine_options).spec)
        # Other weights would replay differently, and sound shards would be taken for damaged.
        identify(manifest.engine_options.models, manifest.engine_options.learned)
    is_small = sum(task.shard.summary.bytes for task in found.tasks) < _IN_PROCESS_BYTES
    if workers is None and address is None and is_small and not replay:
        workers = 0
    if repair or discard:
        from .repair import repair_dataset  # It brings in every other stage.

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

"""Mends the damage that needs no episode to be played again."""

from collections.abc import Sequence

from ...engine_bridge.registry import load_engine
from ..frames.backfill import store_frames
from ..reader import open_unlisted
from ..storage.creation import remake_assets
from ..storage.files.store import Store
from ..storage.ledger import read_ledger, write_index
from ..storage.manifest import Manifest, write_manifest
from ..storage.strays import evict
from .problems import Problem


def mend_foundation(store: Store, manifest: Manifest, problems: Sequence[Problem]) -> None:
    """Restore the manifest from its twin and the assets from the engine, and clear out what does not belong."""
    kinds = {problem.kind for problem in problems}
    if "manifest" in kinds:
        write_manifest(store, manifest)
    if "asset" in kinds:
        keys = {problem.file for problem in problems if problem.kind == "asset"}
        remake_assets(store, load_engine(manifest.spec.name, manifest.engine_options), manifest, keys)
    if "bookkeeping" in kinds:
        store.delete(*(problem.file for problem in problems if problem.kind == "bookkeeping"))
        write_index(store, read_ledger(store, trust_index=False))
    evict(store, [problem.file for problem in problems if problem.kind == "stray"])


def redraw_frames(store: Store, shard: str) -> None:
    store_frames(open_unlisted(store).shard(shard), again=True)

"""Mends the damage that needs no episode to be played again."""

from collections.abc import Sequence
from dataclasses import replace

from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.registry import load_engine
from ..frames.backfill import store_frames
from ..reader import open_unlisted
from ..storage.creation import make_assets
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
        _remake_assets(store, manifest, {problem.file for problem in problems if problem.kind == "asset"})
    if "bookkeeping" in kinds:
        store.delete(*(problem.file for problem in problems if problem.kind == "bookkeeping"))
        write_index(store, read_ledger(store, trust_index=False))
    evict(store, [problem.file for problem in problems if problem.kind == "stray"])


def redraw_frames(store: Store, shard: str) -> None:
    store_frames(open_unlisted(store).shard(shard), again=True)


def _remake_assets(store: Store, manifest: Manifest, keys: set[str]) -> None:
    remade, files = make_assets(load_engine(manifest.spec.name, manifest.engine_options), manifest)
    for what in ("art_digest", "maps_digest", "sample_frames"):
        if getattr(remade, what) != getattr(manifest, what):
            raise IsoloomError(
                f"This isoloom does not generate the art and maps that {store.uri} was made with, so it cannot restore "
                f"{', '.join(sorted(keys))}. Use isoloom {manifest.versions.get('isoloom')}, or restore from a backup."
            )
    for key in keys:
        store.write(key, files[key])
    # The content is the same, but another pyarrow may have laid it out in other bytes.
    assets = tuple(remade.asset(file.key) if file.key in keys else file for file in manifest.assets)
    write_manifest(store, replace(manifest, assets=assets))

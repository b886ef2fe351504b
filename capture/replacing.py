"""Records a replacement aside, as a dataset of its own, so that the old rows stay until all the new ones are there."""

from dataclasses import replace

from ..datasets.storage.checksums import read_checked
from ..datasets.storage.ledger import REPLACEMENT
from ..datasets.storage.manifest import MANIFEST, read_manifest, write_manifest
from ..datasets.storage.store import Store
from ..engine_bridge.errors import InputError
from .driver import Capture, CaptureOptions
from .plans.plan import Plan
from .pool import Pool


def open_replacement(store: Store, plan: Plan, pool: Pool) -> Capture:
    """It keeps what an earlier try recorded, for each entry that is still the same and still plays the same."""
    aside, manifest = store.within(REPLACEMENT), read_manifest(store)
    earlier = Plan.from_manifest(read_manifest(aside)) if aside.exists(MANIFEST) else None
    if earlier:
        asked = [entry.model_dump() for entry in plan.entries]
        stale = {old.name for old in earlier.entries if old.model_dump() not in asked}
        try:
            proof = Capture(aside, plan, CaptureOptions(tuple(stale))).proof(also=plan.sources)
            differing = frozenset(proof.differences(pool, lambda _: None) if proof else ())
            return Capture(aside, plan, CaptureOptions((*stale, *differing), closing=differing))
        except InputError:  # Its resolution is another.
            pass
    store.delete_folder(REPLACEMENT)
    aside.write_all({file.key: read_checked(store, file) for file in manifest.assets})
    write_manifest(aside, replace(manifest, complete=False, **plan.manifest_fields()))
    return Capture(aside, plan, CaptureOptions())

"""The export stage: runs an export's shards on the pool."""

from functools import partial

from ...capture.pool import open_pool, report_progress
from ...datasets.exports.export import Export, ExportSummary
from ...datasets.exports.items import ExportOptions
from ...datasets.reader import open_dataset
from ...datasets.storage.store import Store
from ..console import note, progress_bar, warn


def export_dataset(
    data: str, out: str, options: ExportOptions, workers: int | None, address: str | None
) -> tuple[str, ExportSummary]:
    """Returns where the export is, with no credentials, and what it holds."""
    dataset, store = open_dataset(data), Store(out)
    export = Export(dataset, store, options)
    if not dataset.complete:
        warn("The dataset is incomplete, so its export will be too.")
    with open_pool(workers, address) as pool:
        to_do = export.prepare(warn)
        if kept := export.shards - len(to_do):
            note(f"Keeping {kept:,} of {export.shards:,} shards that are already exported.")
        if to_do:
            pool.require_shared(dataset.store)
            pool.require_shared(store)
            with progress_bar("Exporting", export.shards, done=kept) as advance:
                write = partial(export.write_shard, heartbeat=partial(report_progress, 0))
                for _ in pool.map(write, to_do, warm_up=export.warm_up):
                    advance(1)
    return store.uri, export.finish()

"""Runs the stages in order on one pool: capture, then tokenize, audit and a clip to watch."""

from ...capture.lease import Lease
from ...capture.pool import Pool
from ...datasets.reader import open_dataset
from ...datasets.storage.store import Store
from ..console import note
from ..stages.capture import CaptureRequest, check_request, recorded
from .run_summary import Derived, report_run


def carry_out(request: CaptureRequest, dry_run: bool, as_json: bool) -> None:
    """Do what `run` or `capture` was asked, and report it."""
    if dry_run:
        from .dry_run import report_estimate

        return report_estimate(check_request(request), as_json, request.derived)
    with recorded(request) as (capture, pool, lease):
        derived = _derive(capture.store, pool, lease) if request.derived else None
    return report_run(capture, derived, as_json)


def _derive(store: Store, pool: Pool, lease: Lease) -> Derived:
    """Bring all that follows from the shards up to date. A bare capture is spared these imports."""
    from ...datasets.corpora.corpus import corpus_kinds
    from ..stages.audit import run_audit
    from ..stages.preview import write_preview_clip
    from ..stages.tokenize import run_tokenize, usual_corpora

    dataset = open_dataset(store)
    wanted = usual_corpora(dataset)
    if not corpus_kinds(dataset) and any(entry.corpora for entry in dataset.manifest.entries):
        note(f"Tokenizing is skipped: the engine {dataset.spec.name} has no tokenizer.")
    corpora = run_tokenize(dataset, wanted, pool, lease)
    audit = run_audit(dataset, pool)
    lease.check()
    return Derived(corpora, audit, write_preview_clip(dataset, pool))

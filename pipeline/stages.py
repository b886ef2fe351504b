"""Runs the stages in order on one pool: capture, then tokenize, audit and a clip to watch."""

from ..capture.lease import Lease
from ..capture.pool import Pool
from ..datasets.corpora.build import can_tokenize
from ..datasets.reader import open_dataset
from ..datasets.storage.store import Store
from .audit_stage import run_audit
from .output import note
from .run_summary import Derived
from .showreel import write_showreel
from .tokenize_stage import run_tokenize, usual_corpora


def derive(store: Store, pool: Pool, lease: Lease) -> Derived:
    """Bring all that follows from the shards up to date."""
    dataset = open_dataset(store)
    wanted = usual_corpora(dataset)
    if wanted and not can_tokenize(dataset):
        note(f"Tokenizing is skipped: the engine {dataset.spec.name} has no tokenizer.")
        wanted = []
    corpora = run_tokenize(dataset, wanted, pool, lease)
    audit = run_audit(dataset, pool)
    lease.check()
    return Derived(corpora, audit, write_showreel(dataset))

"""Audits one unit. The result is kept in the dataset, and reused for as long as the unit's files stay as they were."""

import contextlib
from collections.abc import Iterable

from ...engine_bridge.audit_profile import AuditProfile
from ...engine_bridge.seeds import stable_id
from ..reader import Dataset
from ..storage.faults import AccessError, DamagedFileError
from ..storage.ledger import read_ledger
from ..storage.outputs import Outputs
from .combinations import count_combinations
from .counting import (
    count_idle_segments,
    count_key_holds,
    count_labels,
    count_mix,
    count_prefix_omissions,
    count_rejections,
    count_timing,
    list_content,
    list_map_uses,
    list_maps,
    list_samples,
)
from .frame_counting import count_frames
from .totals import Partial
from .units import Unit, UnitFiles, UnitRows, profile_of

PARTIALS = "_meta/audit"
_COUNTING_VERSION = "11"
"""Raise it whenever the same files would give another partial. A change of labels or traits is noticed."""


def prune_partials(dataset: Dataset, units: Iterable[Unit]) -> None:
    with contextlib.suppress(AccessError):
        kept_partials(dataset).prune(units)


def kept_partials(dataset: Dataset) -> Outputs:
    game = profile_of(dataset)
    labels = [(label.key, label.names) for label in game.labels()], game.crossing().axes
    return Outputs(dataset.store, PARTIALS, f"{_COUNTING_VERSION}-{stable_id(labels):x}")


def summarize_unit(dataset: Dataset, unit: Unit) -> Partial:
    kept, key = kept_partials(dataset), f"{unit.name}.zst"
    if not unit.committed:
        return _summarize(dataset, unit)
    with contextlib.suppress(DamagedFileError):
        return Partial.from_bytes(kept.open(unit).read(key))
    partial = _summarize(dataset, unit)
    with contextlib.suppress(AccessError):  # Someone else's dataset can be audited too.
        kept.write(unit, {key: partial.to_bytes()})
    return partial


def damaged_commits(dataset: Dataset) -> Partial:
    """A shard that has lost its commit may have no files left either, and so be in no unit."""
    partial = Partial()
    partial.listings["damage"] += [(error.key, error.problem) for error in read_ledger(dataset.store).damaged.values()]
    return partial


def _summarize(dataset: Dataset, unit: Unit) -> Partial:
    game, files, partial = profile_of(dataset), UnitFiles(dataset, unit), Partial()
    for batch in files.batches():
        _count_batch(UnitRows(files, batch), game, partial)
    count_rejections(files, partial)
    list_maps(files, game, partial)
    partial.listings["damage"] += files.damage.items()
    return partial


def _count_batch(rows: UnitRows, game: AuditProfile, partial: Partial) -> None:
    if not rows.episodes:
        return
    count_mix(rows, partial)
    list_samples(rows, partial)
    list_map_uses(rows, game, partial)
    list_content(rows, game, partial)
    count_labels(rows, game, partial)
    count_combinations(rows, game.crossing(), partial)
    count_key_holds(rows, game, partial)
    count_timing(rows, game, partial)
    count_idle_segments(rows, game, partial)
    count_prefix_omissions(rows, game, partial)
    count_frames(rows, game, partial)
    rows.broken["rows that repeat an entity's tick"] += rows.entities.repeated_keys + rows.actions.repeated_keys
    partial.tallies["broken_rows"].update({(problem,): count for problem, count in rows.broken.items() if count})

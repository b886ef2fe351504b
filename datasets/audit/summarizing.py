"""Audits one unit. The result is kept in the dataset, and reused for as long as the unit's files stay as they were."""

import contextlib
from collections.abc import Iterable

from ..reader import Dataset
from ..storage.faults import AccessError, DamagedFileError
from ..storage.ledger import read_ledger
from ..storage.outputs import Outputs
from .counting.content import count_idle_segments, count_prefix_omissions, list_content
from .counting.frames import count_frames
from .counting.inputs import count_key_holds, count_timing
from .counting.labels import count_labels
from .counting.mix import count_mix, count_rejections, list_map_uses, list_maps, list_samples
from .games import game_of
from .games.declared import DeclaredGame
from .partials import Partial
from .unit_files import UnitFiles
from .unit_rows import UnitRows
from .units import Unit

PARTIALS = "_meta/audit"
_COUNTING_VERSION = "6"
"""Raise it whenever the same files would give another partial."""


def prune_partials(dataset: Dataset, units: Iterable[Unit]) -> None:
    with contextlib.suppress(AccessError):
        kept_partials(dataset).prune(units)


def kept_partials(dataset: Dataset) -> Outputs:
    return Outputs(dataset.store, PARTIALS, _COUNTING_VERSION)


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
    game, files, partial = game_of(dataset.manifest), UnitFiles(dataset, unit), Partial()
    for batch in files.batches():
        _count_batch(UnitRows(files, batch), game, partial)
    count_rejections(files, partial)
    list_maps(files, game, partial)
    partial.listings["damage"] += files.damage.items()
    return partial


def _count_batch(rows: UnitRows, game: DeclaredGame, partial: Partial) -> None:
    if not rows.episodes:
        return
    count_mix(rows, partial)
    list_samples(rows, partial)
    list_map_uses(rows, game, partial)
    list_content(rows, game, partial)
    count_labels(rows, game, partial)
    count_key_holds(rows, game, partial)
    count_timing(rows, game, partial)
    count_idle_segments(rows, game, partial)
    count_prefix_omissions(rows, game, partial)
    count_frames(rows, game, partial)
    rows.broken["rows that repeat an entity's tick"] += rows.entities.repeated_keys + rows.actions.repeated_keys
    partial.tallies["broken_rows"].update({(problem,): count for problem, count in rows.broken.items() if count})

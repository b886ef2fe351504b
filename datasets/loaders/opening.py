"""Opens the one or several datasets that a loader draws on, and checks that they go together."""

import os
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.protocol import Size
from ..reader import Dataset, open_dataset
from ..reading.episode import true_or_false
from ..reading.game import differences, game_of, maps_of
from ..reading.selection import Names, name_list

Location: TypeAlias = str | os.PathLike[str] | Dataset
Data: TypeAlias = Location | Iterable[Location]


def open_all(data: Data, allow_mismatch: bool) -> list[Dataset]:
    true_or_false("allow_mismatch", allow_mismatch)
    locations = list(data) if isinstance(data, Iterable) and not isinstance(data, str | bytes) else [data]
    if not locations:
        raise InputError("Give at least one dataset.")
    datasets = [each if isinstance(each, Dataset) else open_dataset(each) for each in locations]
    first = datasets[0]
    for other in datasets[1:]:
        if _meaning(other) != _meaning(first):
            raise InputError(
                f"{first.store.uri} and {other.store.uri} have different tables or vocabularies, so one code would "
                "mean two things. Load them apart."
            )
        if not allow_mismatch and (found := differences(_game(first), _game(other))):
            raise InputError(
                f"{first.store.uri} and {other.store.uri} have different rules, art or maps ({found}). Load them "
                "apart, or pass allow_mismatch=True and tell their samples apart by `dataset`."
            )
    return datasets


def with_scenarios(datasets: Sequence[Dataset], scenario: Names) -> list[tuple[int, list[str] | None]]:
    """The number of each dataset that has any of these scenarios or entries, and which. Only one need have each."""
    wanted = name_list("scenario", scenario)
    if wanted is None:
        return [(number, None) for number in range(len(datasets))]
    known = [
        {name for shard in each.shards for name in (shard.summary.entry, shard.summary.scenario)} for each in datasets
    ]
    # A shard of several scenarios names none of them, so its dataset may have any.
    found = [[name for name in wanted if name in names or "" in names] for names in known]
    for name in sorted(set(wanted).difference(*found)):
        raise unknown_name("scenario", name, set[str]().union(*known))
    return [(number, names) for number, names in enumerate(found) if names]


def common_size(datasets: Sequence[Dataset], size: Size | None) -> Size:
    sizes = {dataset.frame_size(size) for dataset in datasets}
    if len(sizes) > 1:
        raise InputError(f"These datasets have the resolutions {sorted(sizes)}. Give one `size` for them all.")
    return sizes.pop()


def _game(dataset: Dataset) -> dict[str, object]:
    manifest = dataset.manifest
    played_by = {"engine": manifest.spec.name, "learned": manifest.engine_options.learned}
    return played_by | game_of(manifest) | maps_of(manifest)


def _meaning(dataset: Dataset) -> object:
    return [table.dtype for table in dataset.spec.tables], dataset.spec.vocabulary

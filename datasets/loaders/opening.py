"""Opens the one or several datasets that a loader draws on, and checks that they go together."""

import os
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.protocol import Size
from ..reader import Dataset, open_dataset
from ..reading.selection import Names

Location: TypeAlias = str | os.PathLike[str] | Dataset
Data: TypeAlias = Location | Iterable[Location]


def open_all(data: Data) -> list[Dataset]:
    locations = [data] if isinstance(data, str | os.PathLike | Dataset) else list(data)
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
    return datasets


def name_list(names: Names) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)


def with_scenarios(datasets: Sequence[Dataset], scenario: Names) -> list[tuple[int, list[str] | None]]:
    """The number of each dataset that has any of these scenarios or entries, and which. Only one need have each."""
    wanted = name_list(scenario)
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


def _meaning(dataset: Dataset) -> object:
    return [table.dtype for table in dataset.spec.tables], dataset.spec.vocabulary

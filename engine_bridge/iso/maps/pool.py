"""A dataset's bounded pools of generated maps, one for each split."""

import functools
from collections.abc import Iterator

from ...errors import InputError, unknown_name
from ...protocol import EngineOptions
from ...records import SPLITS, MapRecord
from ...seeds import stable_id
from ..looks import ENVIRONMENTS
from .generate import generate_cells

LARGEST_POOL = 4096
MAPS_KEPT_IN_MEMORY = 2048

Place = tuple[str, str, int]
"""A split, an environment, and a number within them."""


class MapPool:
    """Maps are made when first asked for. A portal leads to the next environment, within the same split."""

    def __init__(self, options: EngineOptions) -> None:
        if options.holdout_environment not in (None, *ENVIRONMENTS):
            raise unknown_name("environment", options.holdout_environment, ENVIRONMENTS)
        if not 1 <= options.map_pool <= LARGEST_POOL:
            raise InputError(f"map_pool is {options.map_pool}; give a number from 1 to {LARGEST_POOL}.")
        self._options = options
        self._map_at = functools.lru_cache(MAPS_KEPT_IN_MEMORY)(self._generate)

    def environments(self, split: str) -> tuple[str, ...]:
        """The test split has them all; the others lack the one that is held out."""
        if split not in SPLITS:
            raise unknown_name("split", split, SPLITS)
        return tuple(name for name in ENVIRONMENTS if split == "test" or name != self._options.holdout_environment)

    def pick(self, split: str, environment: str, pick: int) -> MapRecord:
        if environment not in self.environments(split):
            raise unknown_name(f"environment for the {split} split", environment, self.environments(split))
        return self._map_at((split, environment, int(pick) % self._size(split)))

    def find(self, map_id: int) -> MapRecord:
        if map_id not in self._places:
            raise InputError(f"Map {map_id} is not in this engine's pool. Build the engine with the dataset's options.")
        return self._map_at(self._places[map_id])

    def __iter__(self) -> Iterator[MapRecord]:
        return map(self._map_at, self._places.values())

    @functools.cached_property
    def _places(self) -> dict[int, Place]:
        return {
            self._id_of(place): place
            for split in SPLITS
            for environment in self.environments(split)
            for place in ((split, environment, number) for number in range(self._size(split)))
        }

    def _size(self, split: str) -> int:
        return self._options.map_pool if split == "train" else max(self._options.map_pool // 8, 1)

    def _id_of(self, place: Place) -> int:
        return stable_id(self._options.seed, "map", *place)

    def _generate(self, place: Place) -> MapRecord:
        split, environment, number = place
        environments = self.environments(split)
        onward = environments[(environments.index(environment) + 1) % len(environments)]
        next_map_id = self._id_of((split, onward, (number + 1) % self._size(split)))
        map_id = self._id_of(place)
        return MapRecord(map_id, environment, split, generate_cells(environment, map_id), next_map_id)

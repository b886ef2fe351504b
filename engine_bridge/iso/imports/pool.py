"""Imported maps, as a pool like that of the generated ones."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...errors import InputError, unknown_name
from ...protocol import EngineOptions
from ...records import SPLITS, MapRecord
from ...seeds import stable_id
from ...tiled.settings import MapFacts
from ..looks import ENVIRONMENTS
from .content import open_content

if TYPE_CHECKING:
    from ..maps import MapPool


class ImportedPool:
    """Each map is here once for each environment, which chooses only its boss, and for each split that it is in.

    A portal leads to the split's next map and the next environment.
    """

    def __init__(self, options: EngineOptions, generated: "MapPool | None" = None) -> None:
        """It also finds and lists the `generated` maps, but never picks one."""
        self._generated = generated
        maps = open_content(options.imported).maps
        self.shared: set[int] = set()
        """The ids of the maps that the recipe declares to be in every split."""
        self.facts: dict[str, tuple[MapFacts, ...]] = {}
        """By split."""
        self._maps: dict[tuple[str, str], list[MapRecord]] = {}
        for split in SPLITS:
            own = [level for level in maps if (level.split or options.fixed_map_split) in (split, "shared")]
            self.facts[split] = tuple(
                MapFacts(number, level.name, bool(level.credit), level.cut_off)
                for number, level in enumerate(maps)
                if any(level is one for one in own)
            )
            for turn, environment in enumerate(ENVIRONMENTS if own else ()):
                here, onward = (
                    [stable_id("imported map", level.digest, number, split, name) for number, level in enumerate(own)]
                    for name in (environment, ENVIRONMENTS[(turn + 1) % len(ENVIRONMENTS)])
                )
                self._maps[split, environment] = [
                    MapRecord(map_id, environment, split, level.cells, next_map_id)
                    for level, map_id, next_map_id in zip(own, here, onward[1:] + onward[:1], strict=True)
                ]
                for level, map_id in zip(own, here, strict=True):
                    if (level.split or options.fixed_map_split) != split:
                        self.shared.add(map_id)
        self.by_id = {level.map_id: level for levels in self._maps.values() for level in levels}

    def home(self, split: str) -> str:
        """Where an episode that was dealt this split goes: there if it has a map, else to the first split that has."""
        if split not in SPLITS:
            raise unknown_name("split", split, SPLITS)
        return next(name for name in (split, *SPLITS) if (name, ENVIRONMENTS[0]) in self._maps)

    def environments(self, split: str) -> tuple[str, ...]:
        return ENVIRONMENTS

    def maps(self, split: str, environment: str = ENVIRONMENTS[0]) -> list[MapRecord]:
        if environment not in ENVIRONMENTS:
            raise unknown_name("environment", environment, ENVIRONMENTS)
        return self._maps[self.home(split), environment]

    def pick(self, split: str, environment: str, pick: int) -> MapRecord:
        maps = self.maps(split, environment)
        return maps[int(pick) % len(maps)]

    def find(self, map_id: int) -> MapRecord:
        if map_id in self.by_id:
            return self.by_id[map_id]
        if self._generated is None:
            raise InputError(
                f"Map {map_id} is none of this engine's maps. Build the engine with the dataset's options."
            )
        return self._generated.find(map_id)

    def __iter__(self) -> Iterator[MapRecord]:
        yield from self.by_id.values()
        yield from self._generated or ()

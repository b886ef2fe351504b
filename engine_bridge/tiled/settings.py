"""What a recipe can say about one Tiled map, and what an engine offers if it takes such maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ..protocol import Imported

NAMES: Mapping[str, tuple[str, ...]] = {
    "collision": ("collision",),
    "height": ("height",),
    "ground": ("ground",),
    "start": ("start", "hero"),
    "monster": ("monster", "enemy", "enemygroup"),
    "boss": ("boss",),
    "door": ("door",),
}
"""For each meaning, the layers, classes and properties that have it unless a recipe names others."""


@dataclass(frozen=True)
class MapSettings:
    path: Path
    split: str | None = None
    """`"train"`, `"val"`, `"test"` or `"shared"`. By default it is the recipe's `fixed_map_split`."""
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Your own names in place of the usual ones, for each meaning: one name, a list, or `[]` for none."""
    open: bool = False
    """Whether the map may have no collision data."""
    walls: Sequence[str] = ()
    """What stops everything: layers, groups, tilesets, classes, a tile as `"TILESET:ID"`, or a bare id for that tile
    of every tileset."""
    water: Sequence[str] = ()
    """The same, for what stops walkers but not shots."""
    authors: str = ""
    """For the map's credit. By default it is the map's property `authors` or `author`."""
    licence: str = ""
    """Likewise, `licence` or `license`. A map with no credit, such as Flare's, gets a warning."""
    source: str = ""
    """Likewise, `source`."""

    def spellings(self, meaning: str) -> Sequence[str]:
        return self.names.get(meaning, NAMES[meaning])

    def means(self, meaning: str, *names: str) -> bool:
        """Whether any of these names has this meaning."""
        return not {*map(folded, names)}.isdisjoint(map(folded, self.spellings(meaning)))

    def value(self, meaning: str, properties: Mapping[str, Any]) -> Any:
        """The property with this meaning, or None."""
        return next((value for name, value in properties.items() if self.means(meaning, name)), None)


class MapFacts(NamedTuple):
    number: int
    """Its place among the recipe's maps, whose names may repeat."""
    name: str
    has_credit: bool
    cut_off: int
    """How many of its cells cannot be reached."""


@runtime_checkable
class ImportsMaps(Protocol):
    def import_content(
        self, maps: Sequence[MapSettings] | None, art: Path | None, base: Imported | None
    ) -> Imported | None:
        """For `EngineOptions.imported`. Maps or art that are None stay as `base` has them."""

    def imported_maps(self, split: str) -> tuple[str, tuple[MapFacts, ...]]:
        """Where an episode that was dealt this split goes, and the imported maps that it may be played on."""


def folded(name: object) -> str:
    """Names match whatever their case."""
    return str(name).strip().casefold()


def is_yes(value: object) -> bool:
    """Old maps hold every property as text."""
    return folded(value) in ("true", "yes", "1")

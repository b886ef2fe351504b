"""Reads the maps and the art that a recipe file names."""

from dataclasses import replace
from pathlib import Path

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Imported
from ...engine_bridge.registry import load_engine
from ...engine_bridge.tiled.settings import ImportsMaps, MapSettings
from .files import locate
from .model import Recipe


def import_named(layer: Recipe, engine: str, path: Path, base: Imported | None) -> Imported | None:
    """What the file at `path` leaves out stays as in the recipe that it extends, whose files need not exist."""
    has_maps = "maps" in layer.model_fields_set
    if not (layer.maps or layer.art or (has_maps and base)):
        return base
    importer = load_engine(engine)
    if not isinstance(importer, ImportsMaps):
        raise InputError(f"In {path}: `maps` and `art` are for the built-in game, not the engine {engine}.")
    maps = [
        MapSettings(locate(name, path.parent), **table.model_dump(exclude={"path"}, exclude_none=True))
        for table in layer.maps
        for name in table.path
    ]
    imported = importer.import_content(
        maps if has_maps else None, locate(layer.art, path.parent) if layer.art else None, base
    )
    return imported and replace(imported, origin=str(path))

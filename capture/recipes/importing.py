"""Reads the maps and the art that a recipe file names."""

from dataclasses import replace
from pathlib import Path

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.imports.settings import MapSettings
from ...engine_bridge.protocol import Imported
from ...engine_bridge.registry import DEFAULT_ENGINE
from .files import locate
from .model import Recipe


def import_named(layer: Recipe, engine: str, path: Path, base: Imported | None) -> Imported | None:
    """What the file at `path` leaves out stays as in the recipe that it extends, whose files need not exist."""
    if engine != DEFAULT_ENGINE and (layer.maps or layer.art):
        raise InputError(f"In {path}: `maps` and `art` are for the built-in game, not the engine {engine}.")
    has_maps = "maps" in layer.model_fields_set
    if not has_maps and not layer.art:
        return base
    from ...engine_bridge.iso.imports.importing import import_content

    maps = [
        MapSettings(locate(name, path.parent), **table.model_dump(exclude={"path"}, exclude_none=True))
        for table in layer.maps
        for name in table.path
    ]
    imported = import_content(maps if has_maps else None, layer.art and locate(layer.art, path.parent), base)
    return imported and replace(imported, origin=str(path))

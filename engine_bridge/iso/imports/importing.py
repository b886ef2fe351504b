"""Reads Tiled maps and an art pack's folder into the content that an engine is built with."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...credits import Credit
from ...errors import InputError, unknown_name
from ...protocol import Imported
from ...tiled.model import TiledMap
from ...tiled.reading import read_map
from ...tiled.settings import MapSettings, folded
from ..art.folder import load_pack
from ..art.sheets import read_pack
from ..looks import LOOKS
from ..state import CELLS
from .cells import add_heights, add_spawns, find_blocks
from .content import MOST_LOOKS, Content, ImportedMap, Look, open_content, seal_content
from .layers import Layout, check_shapes, objects_of
from .looks import add_looks, drawn_cells


def import_content(
    maps: Sequence[str | Path | MapSettings] | None = None, art: str | Path | None = None, base: Imported | None = None
) -> Imported | None:
    """For `EngineOptions.imported`. Maps or art that are None stay as `base` has them."""
    content = open_content(base)
    if maps is not None:
        settings = [each if isinstance(each, MapSettings) else MapSettings(Path(each)) for each in maps]
        content = _with_maps(content, [_import_map(each) for each in settings])
    if art is not None:
        pack = load_pack(Path(art))
        only_adds = pack.added and len(read_pack(pack.added)) == len(pack.replaced)
        content = replace(
            content, pack=b"" if only_adds else pack.art, added_sheets=pack.added, pack_credits=tuple(pack.credits)
        )
    return seal_content(content)


def _import_map(settings: MapSettings) -> tuple[ImportedMap, list[Look]]:
    """The map, whose cells count from 1 through its own looks."""
    tiled = read_map(settings.path)
    try:
        _check_names(tiled, settings)
        check_shapes(tiled)
        cells = np.zeros((tiled.height, tiled.width), CELLS.dtype)
        layout = Layout(tiled, settings)
        if not layout.layers:
            raise InputError("It draws nothing. Make a layer of tiles visible.")
        drawn = drawn_cells(layout, cells.shape)
        cells["block"], cells["light"] = find_blocks(tiled, settings, layout, drawn), 255
        lifted = add_heights(cells, tiled, settings)
        cut_off = add_spawns(cells, tiled, settings, drawn)
        looks = add_looks(cells, layout, lifted)
        credit = _credit(tiled, settings)
    except InputError as error:
        raise InputError(f"The map {str(settings.path)!r} cannot be used. {error}") from None
    digest = hashlib.sha256(repr((cells.shape, [look.name for look in looks])).encode() + cells.tobytes()).hexdigest()
    return ImportedMap(settings.path.name, digest[:16], settings.split, cells, cut_off, credit), looks


def _with_maps(content: Content, imported: Sequence[tuple[ImportedMap, list[Look]]]) -> Content:
    """Give all the maps' looks one numbering."""
    looks = {look.name: look for _, own in imported for look in own}
    if len(looks) > MOST_LOOKS:
        raise InputError(f"The maps' cells look {len(looks):,} different ways; the limit is {MOST_LOOKS:,}. Use fewer.")
    codes = {name: code for code, name in enumerate(sorted(looks), start=len(LOOKS))}
    for level, own in imported:
        shared = np.array([0, *(codes[look.name] for look in own)])
        for name in ("ground", "prop"):
            level.cells[name] = shared[level.cells[name]]
    return replace(content, maps=tuple(level for level, _ in imported), looks=tuple(looks[name] for name in codes))


def _check_names(tiled: TiledMap, settings: MapSettings) -> None:
    """A name that the recipe gives and the map lacks is a slip, which would otherwise pass unseen."""
    known = {
        name for layer in tiled.layers for name in (layer.name, layer.class_name, *layer.groups, *layer.properties)
    }
    known |= {name for tile in tiled.tiles.values() for name in (tile.class_name, *tile.properties)}
    known |= {name for thing in objects_of(tiled) for name in (thing.name, thing.class_name, *thing.properties)}
    for meaning, names in settings.names.items():
        if names and not settings.means(meaning, *known):
            raise InputError(f"names.{meaning}: {unknown_name('layer, class or property', names[0], known - {''})}")


def _credit(tiled: TiledMap, settings: MapSettings) -> Credit | None:
    own = {folded(name): str(value) for name, value in tiled.properties.items()}
    authors = settings.authors or own.get("authors") or own.get("author")
    licence = settings.licence or own.get("licence") or own.get("license")
    source = settings.source or own.get("source", "")
    if not (authors or licence or settings.source):
        return None
    work = f"The map {own.get('title') or settings.path.stem} and its tiles"
    return Credit(work, authors or "unnamed authors", licence or "no licence stated", source)

"""Finds the tile behind a gid, and reads objects with what their templates and tiles hand down.

A tileset or image is read only once a tile of it is used.
"""

import bisect
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..user_files import ImageFile, find_file
from .files import MapFiles
from .grids import Grid
from .model import GID_MASK, Colour, MapObject, Point, Shape, Tile
from .schema import LONGEST_TILE_SIDE, ObjectDocument, TemplateDocument, TileDocument, TilesetDocument

MOST_TILES = 1 << 16


class _Source(NamedTuple):
    image: ImageFile
    region: tuple[int, int, int, int]
    transparent: Colour | None


class _Tileset:
    def __init__(self, document: TilesetDocument, folder: Path, files: MapFiles) -> None:
        self.document, self.folder, self.files = document, folder, files
        self.described = {tile.id: tile for tile in document.tiles}

    def tile(self, number: int, usual_alignment: str) -> Tile:
        tileset, own = self.document, self.described.get(number) or TileDocument(id=number)
        shown = own.animation[0].tileid if own.animation else number
        source = self._in_sheet(shown) if tileset.image or tileset.imagedata else self._in_collection(shown)
        if max(source.region[2:]) > LONGEST_TILE_SIDE:
            raise InputError(f"The tileset {tileset.name!r} has a tile of over {LONGEST_TILE_SIDE} pixels. Shrink it.")
        return Tile(
            tileset=tileset.name,
            id=number,
            class_name=own.class_name,
            # Before version 1.1, the layer of a tile's collision shapes could have properties. Tiled moves them here.
            properties=own.objectgroup.properties | own.properties,
            has_collision_shapes=bool(own.objectgroup.objects),
            offset=(tileset.tileoffset.x, tileset.tileoffset.y),
            fills_cell=tileset.tilerendersize == "grid",
            keeps_aspect=tileset.fillmode == "preserve-aspect-fit",
            alignment=_alignment(
                usual_alignment if tileset.objectalignment == "unspecified" else tileset.objectalignment
            ),
            **source._asdict(),
        )

    def _in_sheet(self, number: int) -> _Source:
        tileset = self.document
        image, width, height = self.files.image(tileset, self.folder), tileset.tilewidth, tileset.tileheight
        if not (width and height):
            raise InputError(f"The tileset {tileset.name!r} gives no tile size. Save it again in Tiled.")
        step_x, step_y = width + tileset.spacing, height + tileset.spacing
        columns = max(image.size[0] - tileset.margin + tileset.spacing, 0) // step_x
        rows = max(image.size[1] - tileset.margin + tileset.spacing, 0) // step_y
        if number >= columns * rows:
            raise self._lacks(number, f"its image {image.name!r} holds only {columns * rows}")
        left, top = tileset.margin + number % columns * step_x, tileset.margin + number // columns * step_y
        return _Source(image, (left, top, width, height), tileset.transparentcolor)

    def _in_collection(self, number: int) -> _Source:
        tile = self.described.get(number)
        if tile is None or not (tile.image or tile.imagedata):
            raise self._lacks(number, "that tile has no image")
        image = self.files.image(tile, self.folder)
        width, height = tile.width or image.size[0] - tile.x, tile.height or image.size[1] - tile.y
        if not (0 <= tile.x < tile.x + width <= image.size[0] and 0 <= tile.y < tile.y + height <= image.size[1]):
            raise self._lacks(number, f"that tile lies outside its image {image.name!r}")
        return _Source(image, (tile.x, tile.y, width, height), tile.transparentcolor)

    def _lacks(self, number: int, reason: str) -> InputError:
        return InputError(
            f"It uses tile {number} of the tileset {self.document.name!r}, but {reason}. Mend the tileset in Tiled."
        )


def _alignment(name: str) -> Point:
    across = 0.0 if name.endswith("left") else 1.0 if name.endswith("right") else 0.5
    return across, 0.0 if name.startswith("top") else 0.5 if name in ("left", "center", "right") else 1.0


class Tilesets:
    def __init__(self, listed: list[TilesetDocument], folder: Path, files: MapFiles, alignment: str) -> None:
        self._listed = sorted(listed, key=lambda tileset: tileset.firstgid)
        self._folder, self._files, self._alignment = folder, files, alignment
        self._external: dict[Path, _Tileset] = {}
        self._by_first_gid: dict[int, _Tileset] = {}
        self._spare_gid = GID_MASK
        self.used: dict[int, Tile] = {}

    def use(self, gid: int) -> Tile:
        gid &= GID_MASK
        if gid not in self.used:
            place = bisect.bisect_right(self._listed, gid, key=lambda tileset: tileset.firstgid)
            if not place:
                raise InputError(f"It uses tile {gid}, which is in none of its tilesets. Save it again in Tiled.")
            entry = self._listed[place - 1]
            if entry.firstgid not in self._by_first_gid:
                self._by_first_gid[entry.firstgid] = self._open(entry, self._folder)
            self._keep(gid, self._by_first_gid[entry.firstgid].tile(gid - entry.firstgid, self._alignment))
        return self.used[gid]

    def adopt(self, gid: int, entry: TilesetDocument, folder: Path) -> int:
        """A gid on this map for a template's tile, which is numbered in the template's own tileset."""
        tile = self._open(entry, folder).tile(max((gid & GID_MASK) - entry.firstgid, 0), self._alignment)
        while self._spare_gid in self.used:
            self._spare_gid -= 1
        self._keep(self._spare_gid, tile)
        return gid & ~GID_MASK | self._spare_gid

    def _keep(self, gid: int, tile: Tile) -> None:
        if len(self.used) >= MOST_TILES:
            raise InputError(f"It uses more than {MOST_TILES:,} different tiles. Use fewer.")
        self.used[gid] = tile

    def _open(self, entry: TilesetDocument, folder: Path) -> _Tileset:
        if not entry.source:
            return _Tileset(entry, folder, self._files)
        path = find_file(folder, entry.source)
        if path not in self._external:
            document = self._files.document(path, "tileset", TilesetDocument)
            self._external[path] = _Tileset(document, path.parent, self._files)
        return self._external[path]


class ObjectReader:
    def __init__(self, grid: Grid, folder: Path, files: MapFiles, tilesets: Tilesets) -> None:
        self._grid, self._folder, self._files, self._tilesets = grid, folder, files, tilesets
        self._templates: dict[str, ObjectDocument] = {}

    def read(self, own: ObjectDocument) -> MapObject:
        if own.template:
            own = self._with_template(own)
        tile = self._tilesets.use(own.gid) if own.gid & GID_MASK else None
        width, height = own.width, own.height
        if tile:
            width, height = width or tile.region[2], height or tile.region[3]
            if not (0 < width <= LONGEST_TILE_SIDE and 0 < height <= LONGEST_TILE_SIDE):
                raise InputError(
                    f"A tile object is {width:g}×{height:g} pixels, and the limit is {LONGEST_TILE_SIDE}. Resize it."
                )
        cell_width, cell_height = self._grid.tile_size
        return MapObject(
            name=own.name,
            class_name=own.class_name or (tile.class_name if tile else ""),
            width=width / cell_height,
            height=height / cell_height,
            visible=own.visible,
            gid=own.gid if tile else 0,
            properties={**(tile.properties if tile else {}), **own.properties},
            cell_aspect=cell_width / cell_height,
            **self._grid.geometry(own, "tile" if tile else _shape(own), (width, height), tile)._asdict(),
        )

    def _with_template(self, own: ObjectDocument) -> ObjectDocument:
        if own.template not in self._templates:
            path = find_file(self._folder, own.template)
            template = self._files.document(path, "template", TemplateDocument)
            if template.tileset and template.object.gid:
                template.object.gid = self._tilesets.adopt(template.object.gid, template.tileset, path.parent)
            self._templates[own.template] = template.object
        base = self._templates[own.template]
        changed = {name: getattr(own, name) for name in own.model_fields_set}
        inherited = {"class_name": own.class_name or base.class_name, "properties": base.properties | own.properties}
        return base.model_copy(update=changed | inherited)


def _shape(own: ObjectDocument) -> Shape:
    marks: dict[Shape, object] = {
        "polygon": own.polygon,
        "polyline": own.polyline,
        "ellipse": own.ellipse,
        "point": own.point,
        "text": own.text,
    }
    return next((shape for shape, mark in marks.items() if mark), "rectangle")

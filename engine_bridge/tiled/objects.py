"""Puts objects in cell coordinates, with what their templates and tiles hand down."""

from pathlib import Path

from ..errors import InputError
from ..user_files import find_file
from .files import MapFiles
from .model import GID_MASK, MapObject, Shape
from .schema import LONGEST_TILE_SIDE, MapDocument, ObjectDocument, TemplateDocument
from .tilesets import Tilesets


class ObjectReader:
    def __init__(
        self, document: MapDocument, origin: tuple[int, int], folder: Path, files: MapFiles, tilesets: Tilesets
    ) -> None:
        self._map, self._origin, self._folder, self._files, self._tilesets = document, origin, folder, files, tilesets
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
        cell = self._map.tileheight  # On an isometric map, both axes are measured in the tile's height.
        return MapObject(
            name=own.name,
            class_name=own.class_name or (tile.class_name if tile else ""),
            shape="tile" if tile else _shape(own),
            x=own.x / cell - self._origin[0],
            y=own.y / cell - self._origin[1],
            width=width / cell,
            height=height / cell,
            rotation=own.rotation,
            visible=own.visible,
            gid=own.gid if tile else 0,
            points=tuple((corner.x / cell, corner.y / cell) for corner in own.polygon or own.polyline or ()),
            properties={**(tile.properties if tile else {}), **own.properties},
            cell_aspect=self._map.tilewidth / cell,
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

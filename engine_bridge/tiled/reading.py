"""Reads a TMX or TMJ file, and whatever it refers to, as a `TiledMap`."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import InputError
from .cells import Extent, read_cells
from .files import MapFiles
from .model import GID_MASK, ImageLayer, Layer, ObjectLayer, Point, TiledMap, TileLayer
from .objects import ObjectReader
from .schema import LayerDocument, MapDocument
from .tilesets import Tilesets


def read_map(path: Path) -> TiledMap:
    """Whatever is wrong with the files, the error is an `InputError` that names the map."""
    if os.path.isdir(path) or ("*" in path.name and not os.path.exists(path)):
        raise InputError(f"The map {str(path)!r} is not a file. Name each .tmx or .tmj file by itself.")
    files = MapFiles()
    document = files.document(path, "map", MapDocument)
    if document.orientation != "isometric":
        raise InputError(
            f"The map {str(path)!r} has the orientation {document.orientation[:40]!r}, which is not supported. "
            "Only 'isometric' maps, Tiled's diamond grid, can be used: paint it again on one, with the same tilesets."
        )
    try:
        return _build(document, path, files)
    except InputError as error:
        raise InputError(f"The map {str(path)!r} cannot be used. {error}") from error


def _build(document: MapDocument, path: Path, files: MapFiles) -> TiledMap:
    flat = list(_flatten(document.layers, Layer(), ()))
    extent, grids = read_cells(document, [own for own, _ in flat if own.type == "tilelayer"])
    tilesets = Tilesets(document.tilesets, path.parent, files)
    for gids in grids:
        gids[gids & GID_MASK == 0] = 0
        for gid in np.unique(gids[gids != 0] & GID_MASK).tolist():
            tilesets.use(gid)
    objects, next_grids = ObjectReader(document, (extent.x, extent.y), path.parent, files, tilesets), iter(grids)

    def with_content(own: LayerDocument, layer: Layer) -> Layer:
        if own.type == "tilelayer":
            return TileLayer(**vars(layer), gids=next(next_grids))
        if own.type == "objectgroup":
            return ObjectLayer(**vars(layer), objects=tuple(map(objects.read, own.objects)))
        return ImageLayer(
            **vars(layer),
            image=files.image(own, path.parent) if layer.visible and (own.image or own.imagedata) else None,
            transparent=own.transparentcolor,
            corner=_image_corner(document, extent),
            repeat=(own.repeatx, own.repeaty),
        )

    layers = tuple(with_content(own, layer) for own, layer in flat)
    return TiledMap(
        path=path,
        width=extent.width,
        height=extent.height,
        origin=(extent.x, extent.y),
        tile_size=(document.tilewidth, document.tileheight),
        properties=document.properties,
        layers=layers,
        tiles=tilesets.used,
    )


def _flatten(
    layers: list[LayerDocument], parent: Layer, groups: tuple[str, ...]
) -> Iterator[tuple[LayerDocument, Layer]]:
    for own in layers:
        tint = own.tintcolor or (255, 255, 255, 255)
        layer = Layer(
            name=own.name,
            groups=groups,
            class_name=own.class_name,
            properties={**parent.properties, **own.properties},
            visible=parent.visible and own.visible,
            opacity=parent.opacity * own.opacity,
            tint=tuple(outer * inner / 255 for outer, inner in zip(parent.tint, tint, strict=True)),
            offset=(parent.offset[0] + own.offsetx, parent.offset[1] + own.offsety),
        )
        if own.type == "group":
            yield from _flatten(own.layers, layer, (*groups, own.name))
        else:
            yield own, layer


def _image_corner(document: MapDocument, extent: Extent) -> Point:
    """Tiled measures image layers from the corner of the box around the map's declared size."""
    return (
        -(document.height + extent.x - extent.y) * document.tilewidth / 2,
        -(extent.x + extent.y) * document.tileheight / 2,
    )

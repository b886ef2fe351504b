"""Reads a TMX or TMJ file, and whatever it refers to, as a `TiledMap` with all its tile layers on one grid."""

import base64
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from ..errors import InputError
from .files import MapFiles
from .grids import GRIDS, Extent, Grid
from .model import GID_MASK, ImageLayer, Layer, ObjectLayer, TiledMap, TileLayer
from .schema import Chunk, LayerDocument, MapDocument
from .tilesets import ObjectReader, Tilesets


def read_map(path: Path) -> TiledMap:
    """Whatever is wrong with the files, the error is an `InputError` that names the map."""
    if os.path.isdir(path) or ("*" in path.name and not os.path.exists(path)):
        raise InputError(f"The map {str(path)!r} is not a file. Name each .tmx or .tmj file by itself.")
    files = MapFiles()
    document = files.document(path, "map", MapDocument)
    if document.orientation not in GRIDS:
        raise InputError(
            f"The map {str(path)!r} has the orientation {document.orientation[:40]!r}, which is not supported. "
            "Only 'isometric' and 'staggered' maps, whose cells are diamonds, can be used: paint it again on one."
        )
    try:
        return _build(document, path, files)
    except InputError as error:
        raise InputError(f"The map {str(path)!r} cannot be used. {error}") from error


def _build(document: MapDocument, path: Path, files: MapFiles) -> TiledMap:
    flat = list(_flatten(document.layers, Layer(), ()))
    grid, cells = read_cells(document, [own for own, _ in flat if own.type == "tilelayer"])
    tilesets = Tilesets(document.tilesets, path.parent, files, grid.alignment)
    for gids in cells:
        gids[gids & GID_MASK == 0] = 0
        for gid in np.unique(gids[gids != 0] & GID_MASK).tolist():
            tilesets.use(gid)
    objects, next_cells = ObjectReader(grid, path.parent, files, tilesets), iter(cells)

    def with_content(own: LayerDocument, layer: Layer) -> Layer:
        if own.type == "tilelayer":
            return TileLayer(**vars(layer), gids=next(next_cells))
        if own.type == "objectgroup":
            return ObjectLayer(**vars(layer), objects=tuple(map(objects.read, own.objects)))
        return ImageLayer(
            **vars(layer),
            image=files.image(own, path.parent) if layer.visible and (own.image or own.imagedata) else None,
            transparent=own.transparentcolor,
            corner=grid.image_corner,
            repeat=(own.repeatx, own.repeaty),
        )

    layers = tuple(with_content(own, layer) for own, layer in flat)
    return TiledMap(
        path=path,
        width=grid.outside.shape[1],
        height=grid.outside.shape[0],
        coordinates=np.dstack([grid.columns, grid.rows]),
        outside=grid.outside,
        tile_size=grid.tile_size,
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


_MOST_CELLS = 1 << 25
_NOT_CSV = re.compile(r"[^0-9,\s]", re.ASCII)


class _Patch(NamedTuple):
    x: int
    y: int
    gids: NDArray[np.uint32]


def read_cells(document: MapDocument, layers: Sequence[LayerDocument]) -> tuple[Grid, list[NDArray[np.uint32]]]:
    """The grid that the map takes, and each of these tile layers' gids on it."""
    extent = Extent(0, 0, document.width, document.height)
    grid = None if document.infinite else _grid(document, extent, len(layers))
    chunks = [_chunks(layer, document) for layer in layers]
    _check_total(sum(chunk.width * chunk.height for own in chunks for chunk in own))
    patches = [
        [_Patch(chunk.x, chunk.y, _decode(chunk, layer)) for chunk in own]
        for layer, own in zip(layers, chunks, strict=True)
    ]
    if grid is None:
        extent = _extent_of([patch for own in patches for patch in own])
        grid = _grid(document, extent, len(layers))
    return grid, [grid.cells(_lay_out(own, extent)) for own in patches]


def _grid(document: MapDocument, extent: Extent, layers: int) -> Grid:
    grid = GRIDS[document.orientation](document, extent)
    _check_total(grid.outside.size * layers)
    return grid


def _chunks(layer: LayerDocument, document: MapDocument) -> list[Chunk]:
    if layer.chunks is not None:
        return layer.chunks
    if document.infinite and not str(layer.data or "").strip():
        return []
    width, height = layer.width or document.width, layer.height or document.height
    return [Chunk(x=layer.x, y=layer.y, width=width, height=height, data=layer.data)]


def _check_total(cells: int) -> None:
    if cells > _MOST_CELLS:
        raise InputError(
            f"Its layers have {cells:,} cells in all, and the limit is {_MOST_CELLS:,}. Merge or crop them."
        )


def _extent_of(patches: Sequence[_Patch]) -> Extent:
    xs: list[int] = []
    ys: list[int] = []
    for patch in patches:
        if patch.gids.any():
            xs += (patch.x + np.flatnonzero(patch.gids.any(0))[[0, -1]]).tolist()
            ys += (patch.y + np.flatnonzero(patch.gids.any(1))[[0, -1]]).tolist()
    if not xs:
        raise InputError("It is an infinite map with no tiles. Paint some.")
    return Extent(min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1)


def _lay_out(patches: Sequence[_Patch], extent: Extent) -> NDArray[np.uint32]:
    grid = np.zeros((extent.height, extent.width), np.uint32)
    for patch in patches:
        left, top = patch.x - extent.x, patch.y - extent.y
        part = patch.gids[max(-top, 0) : max(extent.height - top, 0), max(-left, 0) : max(extent.width - left, 0)]
        grid[max(top, 0) :, max(left, 0) :][: part.shape[0], : part.shape[1]] = part
    return grid


def _decode(chunk: Chunk, layer: LayerDocument) -> NDArray[np.uint32]:
    count = chunk.width * chunk.height
    try:
        if isinstance(chunk.data, str) and layer.encoding == "base64":
            gids = _from_base64(chunk.data, layer.compression, count)
        else:
            gids = _from_numbers(chunk.data, count)
    except ValueError as error:
        raise InputError(f"The layer {layer.name!r} cannot be read: {error}. Save the map again in Tiled.") from error
    return gids.reshape(chunk.height, chunk.width)


def _from_numbers(data: object, count: int) -> NDArray[np.uint32]:
    if isinstance(data, str):
        if stray := _NOT_CSV.search(data):
            raise ValueError(f"it has {stray[0]!r} among its tile numbers")
        text = data.strip().removesuffix(",")
        _check_count(text.count(",") + bool(text), count)
        data = [int(number) if number.strip().isdigit() else None for number in text.split(",") if text]
    if not isinstance(data, list):
        raise ValueError("it has no data")
    _check_count(len(data), count)
    if not all(type(number) is int and 0 <= number < 1 << 32 for number in data):
        raise ValueError("one of its cells is not a tile number")
    return np.array(data, np.uint32)


def _from_base64(text: str, compression: str, count: int) -> NDArray[np.uint32]:
    try:
        data = base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise ValueError("its base64 is cut short or damaged") from None
    if compression:
        data = _decompress(data, compression, 4 * count)
    _check_count(len(data) // 4, count)
    return np.frombuffer(data, "<u4", count).astype(np.uint32)


def _decompress(data: bytes, compression: str, size: int) -> bytes:
    """Never unpacks more than a byte beyond the expected size."""
    try:
        if compression == "zstd":
            unpacked = zstandard.ZstdDecompressor().stream_reader(data).read(size + 1)
            is_whole = len(unpacked) >= size
        else:
            stream = zlib.decompressobj(32 + zlib.MAX_WBITS)  # Takes a gzip or a zlib header.
            unpacked, is_whole = stream.decompress(data, size + 1), stream.eof
    except (zlib.error, zstandard.ZstdError):
        unpacked, is_whole = b"", False
    if len(unpacked) > size:
        raise ValueError(f"its {compression} data unpacks to more than its {size // 4:,} cells")
    if not is_whole:
        raise ValueError(f"its {compression} data is cut short or damaged")
    return unpacked


def _check_count(found: int, count: int) -> None:
    if found != count:
        raise ValueError(f"it has {found:,} cells where its size calls for {count:,}")

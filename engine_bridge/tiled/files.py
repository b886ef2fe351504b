"""The files that one map is made of."""

import base64
import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ..errors import InputError
from ..user_files import ImageFile, find_file, read_file
from .schema import Part, Pictured
from .xml_form import MOST_ELEMENTS, xml_document

_MOST_BYTES = 256 << 20
_MOST_PIXELS = 1 << 27
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"

Document = TypeVar("Document", bound=Part)


class MapFiles:
    """Reads each image once, and bounds the total."""

    def __init__(self) -> None:
        self._images: dict[Path | str, ImageFile] = {}
        self._bytes = self._pixels = 0

    def document(self, path: Path, kind: str, schema: type[Document]) -> Document:
        """`kind` is Tiled's word for the file: map, tileset or template."""
        data = self._read(path, f"The {kind}")
        try:
            content = _parse(data)
            if content.get("type", kind) == kind:
                return schema.model_validate(content)
        except ValueError as error:
            problem = _first_fault(error) if isinstance(error, ValidationError) else error
            raise InputError(f"The {kind} {str(path)!r} cannot be read: {problem}. Save it again in Tiled.") from error
        raise InputError(f"{str(path)!r} holds a {str(content['type'])[:40]!r}, not a {kind}. Name the {kind}'s file.")

    def image(self, owner: Pictured, folder: Path) -> ImageFile:
        key = find_file(folder, owner.image) if owner.image else owner.imagedata
        if key not in self._images:
            image = ImageFile.of(self._read(key, "The image"), str(key)) if isinstance(key, Path) else _embedded(key)
            self._pixels += image.size[0] * image.size[1]
            if self._pixels > _MOST_PIXELS:
                raise InputError(f"Its images have more than {_MOST_PIXELS:,} pixels in all. Use fewer or smaller.")
            self._images[key] = image
        return self._images[key]

    def _read(self, path: Path, what: str) -> bytes:
        data = read_file(path, what)
        self._bytes += len(data)
        if self._bytes > _MOST_BYTES:
            raise InputError(f"Its files take more than {_MOST_BYTES >> 20} MB in all. Use fewer or smaller.")
        return data


def _embedded(text: str) -> ImageFile:
    try:
        data = base64.b64decode(text)
    except ValueError:
        data = b""
    return ImageFile.of(data, "embedded in the file")


def _parse(data: bytes) -> dict[str, Any]:
    first = data.lstrip(_BEFORE_TEXT)[:1]
    if first == b"<":
        return xml_document(data)
    if first != b"{":
        raise ValueError("it is neither XML nor JSON" if first else "it is empty")
    if data.count(b"{") + data.count(b"[") > MOST_ELEMENTS:
        raise ValueError("it has too many JSON objects")
    try:
        return dict(json.loads(data))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"it is cut short or damaged ({error})") from error


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))[:120]
    if fault["type"] == "missing":
        return f"{place!r} is missing"
    if fault["type"] == "recursion_loop":
        return "it is nested too deeply"
    return f"{place!r} is {fault['input']!r:.60} ({fault['msg'].removeprefix('Value error, ')})"

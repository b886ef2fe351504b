"""Reads the files that one map is made of. XML is first turned into what the JSON form would hold."""

import base64
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from xml.parsers import expat

from pydantic import ValidationError

from ..errors import InputError
from ..user_files import ImageFile, find_file, read_file
from .schema import Part, Pictured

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


MOST_ELEMENTS = 500_000
_MOST_CELL_ELEMENTS = 1 << 21
_DEEPEST = 64
_LAYER_TYPES = {"layer": "tilelayer", "objectgroup": "objectgroup", "imagelayer": "imagelayer", "group": "group"}
_LISTS = {"map": {"tileset": "tilesets"}, "tileset": {"tile": "tiles"}, "objectgroup": {"object": "objects"}}


@dataclass(slots=True)
class _Element:
    tag: str
    attributes: dict[str, str]
    children: list["_Element"] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    gids: list[str] = field(default_factory=list)
    """Of the `<tile>` elements of a layer, which are too many to keep whole."""


def xml_document(data: bytes) -> dict[str, Any]:
    root = _Parser().parse(data)
    return _document(root) | {"type": root.tag}


class _Parser:
    def __init__(self) -> None:
        self.open = [_Element("", {})]
        self.elements = self.cells = 0

    def parse(self, data: bytes) -> _Element:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = lambda _: self.open.pop()
        parser.CharacterDataHandler = lambda text: self.open[-1].text.append(text)
        parser.EntityDeclHandler = parser.AttlistDeclHandler = _refuse_declaration
        try:
            parser.Parse(data, True)
        except (expat.ExpatError, LookupError) as error:
            raise ValueError(f"it is cut short or damaged ({error})") from error
        return self.open[0].children[0]

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        parent = self.open[-1]
        if tag == "tile" and parent.tag in ("data", "chunk"):
            parent.gids.append(attributes.get("gid", "0"))
            self.open.append(parent)
            self.cells += 1
        else:
            parent.children.append(_Element(tag, attributes))
            self.open.append(parent.children[-1])
            self.elements += 1
        if self.elements > MOST_ELEMENTS or self.cells > _MOST_CELL_ELEMENTS:
            raise ValueError("it has too many XML elements (a layer takes far fewer as CSV)")
        if len(self.open) > _DEEPEST:
            raise ValueError("it is nested too deeply")


def _refuse_declaration(*_: object) -> NoReturn:
    raise ValueError("it declares XML entities or defaults, which Tiled never does")


def _document(element: _Element) -> dict[str, Any]:
    document: dict[str, Any] = dict(element.attributes)
    lists: dict[str, list[dict[str, Any]]] = {}
    for child in element.children:
        if child.tag in _LAYER_TYPES and element.tag in ("map", "group"):
            lists.setdefault("layers", []).append(_document(child) | {"type": _LAYER_TYPES[child.tag]})
        elif key := _LISTS.get(element.tag, {}).get(child.tag):
            lists.setdefault(key, []).append(_document(child))
        else:
            document |= _fields(child)
    return document | lists


def _fields(child: _Element) -> dict[str, Any]:
    """What an element adds to its parent."""
    match child.tag:
        case "properties":
            return {"properties": _properties(child)}
        case "data":
            chunks = [each.attributes | {"data": _cells(each)} for each in child.children if each.tag == "chunk"]
            return child.attributes | ({"chunks": chunks} if chunks else {"data": _cells(child)})
        case "image":
            return {
                "image": child.attributes.get("source", ""),
                "transparentcolor": child.attributes.get("trans"),
                "imagedata": "".join(text for each in child.children for text in each.text),
            }
        case "polygon" | "polyline":
            corners = (pair.partition(",") for pair in child.attributes.get("points", "").split())
            return {child.tag: [{"x": x, "y": y} for x, _, y in corners]}
        case "point" | "ellipse" | "text":
            return {child.tag: True}
        case "animation":
            return {"animation": [frame.attributes for frame in child.children]}
        case "tileoffset" | "objectgroup" | "object" | "tileset":
            return {child.tag: _document(child)}
    return {}


def _cells(element: _Element) -> str:
    return ",".join(element.gids) or "".join(element.text)


def _properties(element: _Element) -> dict[str, Any]:
    return {each.attributes.get("name", ""): _value(each) for each in element.children}


def _value(element: _Element) -> Any:
    text, kind = element.attributes.get("value", "".join(element.text)), element.attributes.get("type")
    if kind == "class":
        return _properties(element.children[0]) if element.children else {}
    if kind == "bool":
        return text in ("true", "1")
    try:
        return int(text) if kind in ("int", "object") else float(text) if kind == "float" else text
    except ValueError:
        raise ValueError(f"the {kind} property {element.attributes.get('name')!r} holds {text[:40]!r}") from None

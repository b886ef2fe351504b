"""The parts of Tiled's JSON formats that are read, with their bounds. XML is put in the same shape first."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    SkipValidation,
    model_validator,
)

from .model import Colour

LONGEST_SIDE = 500
"""Of a map, in cells: the most that the game can play on."""
LONGEST_TILE_SIDE = 4096


def _colour(text: object) -> Colour | None:
    if not text:
        return None
    digits = re.fullmatch(r"#?([0-9a-fA-F]{2})?([0-9a-fA-F]{6})", str(text))
    if not digits:
        raise ValueError("a colour is #RRGGBB or #AARRGGBB")
    red, green, blue = bytes.fromhex(digits[2])
    return red, green, blue, int(digits[1] or "ff", 16)


def _by_name(listed: object) -> object:
    """Tiled lists properties; before version 1.2 it wrote the mapping itself."""
    if not isinstance(listed, list):
        return listed
    if not all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in listed):
        raise ValueError("every property needs a name")
    return {each["name"]: each.get("value", "") for each in listed}


MaybeColour = Annotated[Colour | None, BeforeValidator(_colour)]
Place = Annotated[float, Field(ge=-1e9, le=1e9)]
WholePlace = Annotated[int, Field(ge=-(10**9), le=10**9)]
Count = Annotated[int, Field(ge=0, le=10**9)]
Gid = Annotated[int, Field(ge=0, lt=1 << 32)]
TileSide = Annotated[int, Field(ge=1, le=LONGEST_TILE_SIDE)]


class Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class Described(Part):
    name: str = ""
    class_name: str = Field(default="", alias="class")
    properties: Annotated[dict[str, JsonValue], BeforeValidator(_by_name)] = {}


class Pictured(Part):
    image: str = ""
    imagedata: str = ""
    """Base64 of an image that is kept inside an XML file."""
    transparentcolor: MaybeColour = None


class Corner(Part):
    x: Place = 0
    y: Place = 0


class ObjectDocument(Described, Corner):
    class_name: str = Field(default="", validation_alias=AliasChoices("class", "type"))
    width: Place = 0
    height: Place = 0
    rotation: Place = 0
    visible: bool = True
    gid: Gid = 0
    template: str = ""
    point: bool = False
    ellipse: bool = False
    polygon: list[Corner] | None = None
    polyline: list[Corner] | None = None
    text: Any = None


class Chunk(Part):
    x: WholePlace = 0
    y: WholePlace = 0
    width: Count = 0
    height: Count = 0
    data: SkipValidation[Any] = None


class LayerDocument(Described, Pictured, Chunk):
    type: Literal["tilelayer", "objectgroup", "imagelayer", "group"]
    visible: bool = True
    opacity: float = Field(default=1, ge=0, le=1)
    tintcolor: MaybeColour = None
    offsetx: Place = 0
    offsety: Place = 0
    encoding: Literal["csv", "base64"] = "csv"
    compression: Literal["", "gzip", "zlib", "zstd"] = ""
    chunks: list[Chunk] | None = None
    objects: list[ObjectDocument] = []
    layers: list["LayerDocument"] = []
    repeatx: bool = False
    repeaty: bool = False

    @model_validator(mode="after")
    def _with_old_offset(self) -> Self:
        """Before version 0.15, an image layer's offset was its `x` and `y`."""
        if self.type == "imagelayer" and self.model_fields_set.isdisjoint(("offsetx", "offsety")):
            self.offsetx, self.offsety = self.x, self.y
        return self


class AnimationFrame(Part):
    tileid: Count


class Shapes(Described):
    objects: list[Any] = []


class TileDocument(Described, Pictured, Chunk):
    id: Count
    class_name: str = Field(default="", validation_alias=AliasChoices("class", "type"))
    animation: list[AnimationFrame] = []
    objectgroup: Shapes = Field(default_factory=Shapes)


class TileOffset(Part):
    x: int = Field(default=0, ge=-LONGEST_TILE_SIDE, le=LONGEST_TILE_SIDE)
    y: int = Field(default=0, ge=-LONGEST_TILE_SIDE, le=LONGEST_TILE_SIDE)


class TilesetDocument(Described, Pictured):
    firstgid: Gid = 1
    source: str = ""
    tilewidth: Count = 0
    tileheight: Count = 0
    margin: Count = 0
    spacing: Count = 0
    tileoffset: TileOffset = Field(default_factory=TileOffset)
    tilerendersize: Literal["tile", "grid"] = "tile"
    fillmode: Literal["stretch", "preserve-aspect-fit"] = "stretch"
    objectalignment: str = "unspecified"
    tiles: list[TileDocument] = []

    @model_validator(mode="before")
    @classmethod
    def _with_listed_tiles(cls, given: object) -> object:
        """Before version 1.2, JSON had the tiles in one mapping by id, and their properties in another."""
        if not isinstance(given, dict):
            return given
        tiles, properties = given.get("tiles", {}), given.get("tileproperties", {})
        if not isinstance(tiles, dict):
            return given
        if not isinstance(properties, dict) or not all(isinstance(tile, dict) for tile in tiles.values()):
            raise ValueError("a tileset's `tiles` and `tileproperties` map each tile's id to an object")
        listed = [
            {**tiles.get(key, {}), "id": key, "properties": properties.get(key, {})} for key in tiles | properties
        ]
        return given | {"tiles": listed}


class TemplateDocument(Part):
    object: ObjectDocument
    tileset: TilesetDocument | None = None


class MapDocument(Described):
    orientation: str
    width: Count
    height: Count
    tilewidth: TileSide
    tileheight: TileSide
    staggeraxis: str = "y"
    staggerindex: str = "odd"
    infinite: bool = False
    tilesets: list[TilesetDocument] = []
    layers: list[LayerDocument] = []

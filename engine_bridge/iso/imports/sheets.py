"""The art pack that draws imported content: the chosen pack, with a sheet for each imported look."""

import functools

from ..art.pack import default_art
from ..art.packfile import read_pack, write_pack
from ..art.sheets import Sheet, Sprite, make_sheet
from .content import Content, Look

_PIXELS_FOR_EACH_COLOUR = 48
_FEWEST_COLOURS, _MOST_COLOURS = 48, 256
_PARTS = {"floor": "shadow", "patch": "shadow", "slope": "ground", "prop": "prop", "decal": "prop"}
"""Flat ground is drawn as shadows are: whole, over the terrain and under every prop."""


@functools.lru_cache(maxsize=2)
def art_for(content: Content) -> bytes:
    pack = content.pack or default_art()
    if not content.looks:
        return pack
    return write_pack(read_pack(pack) | {f"{_PARTS[look.role]}/{look.name}": _sheet(look) for look in content.looks})


def _sheet(look: Look) -> Sheet:
    piece, (red, green, blue) = look.piece, look.colour
    colours = min(max(piece.area // _PIXELS_FOR_EACH_COLOUR, _FEWEST_COLOURS), _MOST_COLOURS)
    return make_sheet(
        [Sprite(piece.pixels, (0, 0) if look.role == "slope" else (-piece.left, -piece.top))],
        colours=colours,
        colour=red | green << 8 | blue << 16,
        flat=int(look.role == "decal"),
        fills=int(look.role == "floor"),
    )

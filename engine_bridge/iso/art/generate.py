"""Makes every sheet of the default pack, and draws its signs: health bars, the player's ring, stun and slow."""

from collections.abc import Iterator

import numpy as np

from .effects import effect_sheets
from .figures import figure_sheets
from .glows import Glows, around
from .needs import Needs
from .scenery import scenery_sheets
from .sheets import Sheet, Sprite, make_sheet, write_pack


def make_pack(needs: Needs) -> bytes:
    return write_pack(dict([*scenery_sheets(), *figure_sheets(needs), *effect_sheets(needs), *sign_sheets()]))


_BARS = {
    "own": (30, 3, 0xFFD838),
    "hero": (30, 3, 0x50E060),
    "ally": (20, 2, 0x60C8F0),
    "enemy": (24, 2, 0xF03830),
    "boss": (60, 4, 0xFF8020),
}
"""Width, height and colour."""


def sign_sheets() -> Iterator[tuple[str, Sheet]]:
    for name, (width, height, colour) in _BARS.items():
        yield f"bar/{name}", make_sheet([_bar(width, height, colour, filled + 1) for filled in range(width)])
    yield "mark/own", make_sheet([Glows(26).ring(23, 2.4, 0xFFD838).sprite()], colours=4)
    yield "mark/stun", make_sheet([_stars(10 * frame) for frame in range(12)], colours=16)
    frost = Glows(24, 4).ring(16, 2, 0x90D8FF)
    for turn in range(0, 360, 45):
        frost.streak(around(turn, 16), around(turn, 20, 6), 2, 0.4, 0xE0F8FF)
    yield "mark/slow", make_sheet([frost.sprite()], colours=8)


def _bar(width: int, height: int, colour: int, filled: int) -> Sprite:
    pixels = np.full((height + 2, width + 2, 4), (16, 12, 20, 255), np.uint8)
    pixels[1:-1, 1:-1, :3] = (60, 48, 56)
    pixels[1:-1, 1 : filled + 1, :3] = list(colour.to_bytes(3, "big"))
    pixels[-2, 1 : filled + 1, :3] = pixels[-2, 1, :3] // 4 * 3
    return Sprite(pixels, (width // 2 + 1, height + 1))


def _stars(degrees: float) -> Sprite:
    glows = Glows(20, 4)
    for turn in (0, 120, 240):
        x, y, z = around(turn + degrees, 14)
        for dx, dz in ((5, 0), (-5, 0), (0, 6), (0, -6)):
            glows.streak((x, y, z), (x + dx, y, z + dz), 1.8, 0.3, 0xFFF060)
    return glows.sprite()

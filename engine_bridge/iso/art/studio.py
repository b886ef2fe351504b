"""Makes every sheet of the default pack."""

import cv2
import numpy as np

from ..looks import THEMES
from .needs import Needs
from .packfile import write_pack
from .sheets import Sprite, make_sheet


def make_pack(needs: Needs) -> bytes:
    random = np.random.default_rng(0)

    def colour() -> tuple[int, ...]:
        return (*random.integers(60, 250, 3).tolist(), 255)

    def oval(width: int, height: int, lift: int, fill: tuple[int, ...], turn: int = 0, line: int = -1) -> Sprite:
        pixels = np.zeros((160, 240, 4), np.uint8)
        cv2.ellipse(pixels, (120, 100 - lift), (width, height), 0, turn, turn + (300 if turn else 360), fill, line)
        return Sprite(pixels, (120, 100))

    def texture(rows: int, base: tuple[int, int, int]) -> Sprite:
        pixels = np.array((*base, 255)) + random.integers(0, 4, (rows, 64, 1)) * (8, 8, 8, 0)
        return Sprite(pixels.astype(np.uint8), (0, 0))

    sheets = {
        "cliff/rock": make_sheet([texture(64, (90, 80, 70))]),
        "mark/own": make_sheet([oval(20, 10, 0, colour(), 0, 1)]),
    }
    for name, boss in needs.kinds.items():
        fill = colour()
        sprites = [
            oval(12 + step, 24 - 6 * step, 24 - 6 * step, fill, 45 * way - 59) for way in range(8) for step in range(4)
        ]
        animations = {
            mode: [3 if mode == "death" else phase // 4 % 2 for phase in range(count)]
            for mode, count in needs.phases.items()
        }
        sheets[f"kind/{name}"] = make_sheet(sprites, 8, animations, height=48, boss=int(boss))
    for name, radius in {"portal": 50, **{name: shape.radius for name, shape in needs.skills.items()}}.items():
        ring = oval(radius * 7 // 10 + 2, radius * 7 // 20 + 2, 4, colour(), 0, 2)
        sheets[f"effect/{name}"] = make_sheet([ring], 1, {"loop": [0], "fade": [0]})
    for (environment, theme), base in zip(THEMES.items(), ((60, 110, 50), (80, 80, 100), (90, 60, 50)), strict=True):
        for look in (*theme.grounds, *theme.paths, theme.liquid, theme.ramp):
            own = base if look in theme.grounds else (40, 80, 160) if look == theme.liquid else (130, 110, 80)
            sheets[f"ground/{environment}/{look}"] = make_sheet([texture(32, own)], layer=1, cliff="cliff/rock")
        for look in (*theme.walls, *theme.solids):
            sheets[f"prop/{environment}/{look}"] = make_sheet([oval(26, 26, 14, (110, 104, 100, 255))])
    return write_pack(sheets)

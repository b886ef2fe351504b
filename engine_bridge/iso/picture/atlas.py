"""An art pack laid out for drawing: its sprites in flat arrays, found by the game's codes instead of by name."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...records import Rows
from ..art.sheets import Sheet, read_pack
from ..codes import Anim
from ..geometry import CELL_HEIGHT, CELL_WIDTH, FLOOR_PIXELS, STEP_X, STEP_Y
from ..imports.content import IMPORTED
from ..looks import LOOKS
from ..rulebook import KINDS, SKILLS
from .canvas import Reach
from .lanes import WIDTH
from .sprites import RUN, SPRITE, Animations, Indices, Sprites, pack_animations
from .terrain import CLIFF_ROWS, HALF_HEIGHT, HALF_WIDTH, LOOK, LOOK_CODES, TOP_FLOOR, Textures

_CLIFF_SHADES = np.tile(np.repeat(np.array([13, 9], np.uint32), HALF_WIDTH), (CLIFF_ROWS, 1))
"""In sixteenths: the face on the left is the brighter."""


class Atlas:
    def __init__(self, sheets: dict[str, Sheet]) -> None:
        self._sheets = sheets
        firsts = np.cumsum([1] + [len(sheet.run_counts) for sheet in sheets.values()])
        self.first = dict(zip(sheets, firsts.tolist(), strict=False))
        """The number of each sheet's first sprite."""
        imported = {name.partition("/")[2] for name in sheets if name.partition("/")[2].startswith(IMPORTED)}
        self._looks = (*LOOKS, *sorted(imported))
        self.kinds, self.skills = (*KINDS, *self._added("kind")), (*SKILLS, *self._added("effect", "decal"))
        self.sprites = _flatten(list(sheets.values()))
        self.textures = self._textures()
        self.reach = self._reach()

        self.figures = self._animations([(f"kind/{kind}", mode) for kind in self.kinds for mode in Anim.names()])
        """Animation `kind * len(Anim) + anim_mode`."""
        self.shadows = self._animations([(f"shadow/{kind}", "") for kind in self.kinds])
        self.statures = np.array([self._number(f"kind/{kind}", "height") for kind in self.kinds])
        self.barriers = np.array([self._number(f"kind/{kind}", "barrier") > 0 for kind in self.kinds])
        self.bosses = np.array([self._number(f"kind/{kind}", "boss") > 0 for kind in self.kinds])
        self.marks = self._animations([(f"mark/{mark}", "") for mark in ("own", "stun", "slow")])
        self.bars = self._animations([(f"bar/{bar}", "") for bar in ("own", "hero", "ally", "enemy", "boss")])
        self.turning = np.array(
            [f"effect/{skill}" in sheets and sheets[f"effect/{skill}"].facings > 1 for skill in self.skills]
        )
        stages = ("start", "loop", "fade")
        self.decals = self._animations([(f"decal/{skill}", stage) for skill in self.skills for stage in stages])
        self.effects = self._animations([(f"effect/{skill}", stage) for skill in self.skills for stage in stages])
        """Animation `skill * 3`, and the next two for its loop and its fade."""

    def _added(self, *families: str) -> list[str]:
        """The rows that rules added, whose sheets carry their codes."""
        coded = (name for name, sheet in self._sheets.items() if "code" in sheet.properties)
        names = {self._number(name, "code"): name.partition("/")[2] for name in coded if name.startswith(families)}
        return [names[code] for code in sorted(names)]

    def _animations(self, names: Sequence[tuple[str, str]]) -> Animations:
        """Each is a sheet's name and an animation's; an animation with no name is all the sheet's frames."""
        return pack_animations([self.timeline(*each) for each in names])

    def timeline(self, name: str, animation: str) -> Indices:
        """[8 facings, ticks] of sprites."""
        sheet = self._sheets.get(name)
        if sheet is None:
            return np.zeros((8, 0), np.int64)
        frames = np.array(sheet.animations.get(animation, ()) if animation else range(sheet.frames), np.int64)
        timeline: Indices = self.first[name] + (np.arange(8) % sheet.facings * sheet.frames)[:, None] + frames
        return timeline

    def _number(self, name: str, key: str) -> int:
        value = self._sheets[name].properties.get(key, 0) if name in self._sheets else 0
        return min(max(value, 0), 255) if isinstance(value, int) else 0

    def _span(self, name: str) -> tuple[int, int]:
        """A sheet's first sprite and its frame count."""
        return (self.first[name], self._sheets[name].frames) if name in self._sheets else (0, 1)

    def _textures(self) -> Textures:
        looks = np.zeros(LOOK_CODES, LOOK)
        looks["tile_frames"] = looks["tile_facings"] = looks["cliff_frames"] = 1
        looks["prop_frames"] = looks["shadow_frames"] = 1
        tiles = [np.zeros((CELL_HEIGHT, CELL_WIDTH), np.uint32)]
        cliffs = [np.zeros((CLIFF_ROWS, CELL_WIDTH), np.uint32)]
        cliff_places: dict[str, int] = {}
        for look, name in zip(looks, self._looks, strict=False):
            look["prop"], look["prop_frames"] = self._span(f"prop/{name}")
            look["shadow"], look["shadow_frames"] = self._span(f"shadow/{name}")
            look["flat"], look["encloses"] = (self._number(f"prop/{name}", key) for key in ("flat", "encloses"))
            if (ground := self._sheets.get(f"ground/{name}")) is None:
                continue
            look["tile"], look["tile_frames"], look["tile_facings"] = len(tiles), ground.frames, ground.facings
            look["layer"] = self._number(f"ground/{name}", "layer")
            tiles += list(_unrolled(ground, CELL_HEIGHT))
            if (cliff := str(ground.properties.get("cliff"))) in self._sheets:
                if cliff not in cliff_places:
                    cliff_places[cliff] = len(cliffs)
                    cliffs += list(_unrolled(self._sheets[cliff], CLIFF_ROWS))
                look["cliff"], look["cliff_frames"] = cliff_places[cliff], self._sheets[cliff].frames
        self._add_earth(looks, tiles, cliffs)
        fringe = np.full((9, CELL_HEIGHT, CELL_WIDTH), 64, np.uint8)
        if "mark/fringe" in self._sheets:
            fringe[:] = np.resize(_unrolled(self._sheets["mark/fringe"], CELL_HEIGHT) & 0xFF, fringe.shape)
        return Textures(looks, np.stack(tiles), np.stack(cliffs), _nearness(), fringe)

    def _add_earth(self, looks: Rows, tiles: list[NDArray[np.uint32]], cliffs: list[NDArray[np.uint32]]) -> None:
        """Imported ground lies on earth of its own mean colour, which fills seams and makes its cliffs."""
        places: dict[int, tuple[int, int]] = {}
        for look, name in zip(looks[len(LOOKS) :], self._looks[len(LOOKS) :], strict=False):
            look["imported"] = 1
            if (sheet := self._sheets.get(f"shadow/{name}") or self._sheets.get(f"ground/{name}")) is None:
                continue
            colour = int(sheet.properties["colour"]) & 0xF0F0F0
            if colour not in places:
                places[colour] = len(tiles), len(cliffs)
                tiles.append(np.full((CELL_HEIGHT, CELL_WIDTH), colour + 0x080808, np.uint32))
                cliffs.append(np.uint32(colour >> 4) * _CLIFF_SHADES)
            look["cliff"] = places[colour][1]
            if sheet.properties["fills"]:
                look["tile"] = places[colour][0]

    def _reach(self) -> Reach:
        names = [f"{part}/{look}" for look in self._looks for part in ("prop", "shadow")]
        boxes = self.sprites.table[[first + frame for first, count in map(self._span, names) for frame in range(count)]]
        side = max(HALF_WIDTH, -boxes["left"].min(), boxes["right"].max())
        up = TOP_FLOOR * FLOOR_PIXELS + max(CELL_HEIGHT, -boxes["top"].min())
        return Reach(int(side), int(up), int(max(HALF_HEIGHT, boxes["bottom"].max())))


@functools.lru_cache(maxsize=2)
def load_atlas(art: bytes) -> Atlas:
    return Atlas(read_pack(art))


def _flatten(sheets: list[Sheet]) -> Sprites:
    counts = np.concatenate([[0], *(sheet.run_counts for sheet in sheets)])
    spans = np.concatenate([sheet.runs for sheet in sheets]).astype(np.int32)
    runs = np.zeros(len(spans), RUN)
    runs["row"], runs["column"], runs["length"] = spans.T
    runs["start"] = np.cumsum(runs["length"]) - runs["length"]
    table = np.zeros(len(counts), SPRITE)
    table["end_run"] = np.cumsum(counts)
    table["first_run"] = table["end_run"] - counts
    table["palette"][1:] = np.repeat(256 * np.arange(len(sheets)), [len(sheet.run_counts) for sheet in sheets])
    drawn = counts > 0
    for side, extreme, values in (
        ("left", np.minimum, spans[:, 1]),
        ("top", np.minimum, spans[:, 0]),
        ("right", np.maximum, spans[:, 1] + spans[:, 2]),
        ("bottom", np.maximum, spans[:, 0] + 1),
    ):
        table[side][drawn] = extreme.reduceat(values, table["first_run"][drawn])
    palettes = np.stack([sheet.palette for sheet in sheets]).view("<u4").ravel()
    pixels = np.concatenate([*(sheet.pixels for sheet in sheets), np.zeros(WIDTH, np.uint8)])
    return Sprites(table, runs, pixels, palettes)


def _unrolled(sheet: Sheet, rows: int) -> NDArray[np.uint32]:
    """A sheet of textures, each anchored at its top left, as [sprite, row, column] of 0xBBGGRR."""
    run_rows, run_columns, lengths = sheet.runs.astype(np.int64).T
    sprite = np.repeat(np.repeat(np.arange(len(sheet.run_counts)), sheet.run_counts), lengths)
    row = np.repeat(run_rows, lengths)
    column = np.repeat(run_columns - (np.cumsum(lengths) - lengths), lengths) + np.arange(len(row))
    textures = np.zeros((len(sheet.run_counts), rows, CELL_WIDTH), np.uint32)
    textures[sprite, row % rows, column % CELL_WIDTH] = sheet.palette.view("<u4")[sheet.pixels, 0] & 0xFFFFFF
    return textures


def _nearness() -> NDArray[np.uint8]:
    """Each set of neighbours, blurred by a tent that is a cell wide, at each pixel of a tile."""
    down, across = np.mgrid[:CELL_HEIGHT, :CELL_WIDTH]
    across, down = 2 * across + 1 - CELL_WIDTH, 4 * down + 2 - 2 * CELL_HEIGHT
    x, y = np.clip(down + across, -64, 64), np.clip(down - across, -64, 64)

    def share(offset: Indices, step: int) -> Indices:
        beyond: Indices = np.maximum(offset * step, 0) ** 2 if step else 8192 - offset**2
        return beyond

    total = np.zeros((1, CELL_HEIGHT, CELL_WIDTH), np.int64)
    for step_x, step_y in zip(STEP_X, STEP_Y, strict=True):
        total = np.concatenate([total, total + share(x, step_x) * share(y, step_y)])
    return (total >> 18).astype(np.uint8)

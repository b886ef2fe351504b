"""The textures of ground and cliffs that are being learned, and how grounds meet.

The compositor's own terrain painter says which texel lands on each pixel, and in what light: it is run on textures
whose colours are the texels' numbers, and on white ones.
"""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from .....engine_bridge.iso.art.sheets import Sheet, Sprite, make_sheet
from .....engine_bridge.iso.geometry import CELL_HEIGHT, CELL_WIDTH
from .....engine_bridge.iso.looks import LOOKS, THEMES
from .....engine_bridge.iso.picture.atlas import Atlas
from .....engine_bridge.iso.picture.blit import Corner
from .....engine_bridge.iso.picture.compositor import Compositor
from .....engine_bridge.iso.picture.terrain import CLIFF_ROWS, TILE_SIZE, Site
from .....engine_bridge.protocol import Pixels
from .fitting import Floats
from .sheets import PLACES, with_properties
from .sprites import rounded

_FRINGES = np.arange(4, 132, 8, dtype=np.uint8)
"""The values that are tried for each pixel of the noise that roughens edges."""
_LAYERS = range(5)
_LARGEST_ERROR = 3 * 40.0**2
_WHITE = 0xFFFFFF


class Traced(NamedTuple):
    numbers: NDArray[np.int32]
    """[row, column]: the texel, or 0 where there is none."""
    lights: Floats
    heights: NDArray[np.uint8]


class Terrain:
    def __init__(self, blank: Atlas, looks: tuple[str, ...]) -> None:
        self._blank, self._looks, textures = blank, looks, blank.textures
        self.texels = np.zeros((textures.tiles.size + textures.cliffs.size, 4), np.float32)
        """Those of the tiles, then those of the cliffs: RGB, and how much of each was seen."""
        self.layers = textures.looks["layer"][: len(LOOKS)].copy()
        self.fringe = np.full(PLACES * TILE_SIZE, _FRINGES[len(_FRINGES) // 2])
        self.fringe_errors = np.zeros((len(_FRINGES), len(self.fringe)), np.float32)
        self.layer_errors = np.zeros((len(LOOKS), len(_LAYERS)), np.float32)
        self._changes = 0
        self._table = textures.looks.copy()
        for part in ("prop", "shadow"):
            self._table[part], self._table[f"{part}_frames"] = 0, 1
        numbers = np.arange(len(self.texels), dtype=np.uint32)
        # The cliffs of imported ground are not learned: they follow from its colour.
        cliffs = numbers[textures.tiles.size :].reshape(textures.cliffs.shape)
        numbers[:TILE_SIZE] = cliffs[0] = cliffs[textures.looks["cliff"][len(LOOKS) : len(looks)]] = 0
        self._numbering = self._painter(numbers, is_lit=False)
        self._lighting = self._painter(np.where(numbers > 0, np.uint32(_WHITE), np.uint32(0)))

    def state(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in ("texels", "layers", "fringe", "fringe_errors", "layer_errors")}

    def trace(self, site: Site, corner: Corner) -> Traced:
        colours, heights = self._paint(self._numbering, site, corner, self.layers, self.fringe)
        white, _ = self._paint(self._lighting, site, corner, self.layers, self.fringe)
        return Traced(_packed(colours), white[..., 0] * np.float32(1 / 255), heights)

    def try_layers(self, site: Site, corner: Corner, truth: Pixels, showing: Floats, choice: int) -> None:
        """Tries one ground of this view in each layer. It keeps its own unless another has done plainly better."""
        grounds = [code for code in np.unique(site.cells["ground"]).tolist() if code < len(LOOKS)]
        if grounds := [code for code in grounds if self._table["tile_frames"][code] == PLACES]:
            ground, painter, layers = grounds[choice % len(grounds)], self._learned_painter(), self.layers.copy()
            for layers[ground] in _LAYERS:
                drawn, _ = self._paint(painter, site, corner, layers, self.fringe)
                self.layer_errors[ground, layers[ground]] += _errors(drawn, truth, showing).sum()
            errors, first = self.layer_errors[ground], self._blank.textures.looks["layer"][ground]
            self.layers[ground] = errors.argmin() if errors.min() < 0.95 * errors[first] else first

    def try_fringes(self, site: Site, corner: Corner, truth: Pixels, showing: Floats) -> None:
        """Adds up, for each pixel of the noise, how wrong each value makes the pixels that it decides."""
        plain, _ = self._paint(self._numbering, site, corner, 0 * self.layers, self.fringe)
        # Ramps and cliffs have no fringe, so it does not matter where their equal errors go.
        places, painter = self._fringe_places()[_packed(plain)].ravel(), self._learned_painter()
        for errors, value in zip(self.fringe_errors, _FRINGES, strict=True):
            drawn, _ = self._paint(painter, site, corner, self.layers, np.full_like(self.fringe, value))
            errors += np.bincount(places, _errors(drawn, truth, showing).ravel(), len(errors))
        # Many values often do as well as the best, and the middle one is the safest.
        good = self.fringe_errors <= self.fringe_errors.min(0) + _LARGEST_ERROR / 8
        self.fringe[:] = _FRINGES @ good.astype(np.int64) // good.sum(0)

    def sheets(self, blank: Mapping[str, Sheet]) -> dict[str, Sheet]:
        textures, colours = self._blank.textures, rounded(self._colours()[:, None])[:, 0]
        tiles = colours[: textures.tiles.size].reshape(-1, CELL_HEIGHT, CELL_WIDTH, 4)
        cliffs = colours[textures.tiles.size :].reshape(-1, CLIFF_ROWS, CELL_WIDTH, 4)
        fringe = np.repeat(self.fringe, 4).reshape(PLACES, CELL_HEIGHT, CELL_WIDTH, 4) | np.array(
            [0, 0, 0, 255], np.uint8
        )
        sheets = {"mark/fringe": _textures(fringe, blank["mark/fringe"])}
        for code, (look, row) in enumerate(zip(self._looks, textures.looks, strict=False)):
            if sheet := blank.get(name := f"ground/{look}"):
                own = tiles[row["tile"] :][: len(sheet.run_counts)]
                mean = int.from_bytes(own[..., :3].mean((0, 1, 2)).astype(np.uint8).tobytes(), "little")
                found = {"layer": int(self.layers[code])} if code < len(LOOKS) else {"colour": mean}
                sheets[name] = _textures(own, with_properties(sheet, **found))
        for environment, theme in THEMES.items():
            row, name = textures.looks[LOOKS.index(f"{environment}/{theme.ramp}")], f"cliff/{environment}"
            sheets[name] = _textures(cliffs[row["cliff"] :][: row["cliff_frames"]], blank[name])
        return sheets

    def _fringe_places(self) -> NDArray[np.int64]:
        places = np.zeros(len(self.texels), np.int64)
        for look in self._table[: len(LOOKS)]:
            if look["tile_frames"] == PLACES:
                places[look["tile"] * TILE_SIZE :][: len(self.fringe)] = np.arange(len(self.fringe))
        return places

    def _colours(self) -> NDArray[np.uint8]:
        """RGBA. A texel that was never seen takes the mean of its tile's that were."""
        texels = self.texels.reshape(-1, TILE_SIZE, 4)
        seen = texels[..., 3:] > 0
        means = (texels * seen).sum(1, keepdims=True) / np.maximum(seen.sum(1, keepdims=True), 1)
        colours = np.where(seen, texels, means).round().clip(0, 255).astype(np.uint8).reshape(-1, 4)
        colours[:, 3] = 255
        return colours

    def _learned_painter(self) -> Compositor:
        return self._painter(self._colours().view("<u4").ravel() & _WHITE)

    def _painter(self, colours: NDArray[np.uint32], is_lit: bool = True) -> Compositor:
        atlas, textures = copy.copy(self._blank), self._blank.textures
        tiles, cliffs = np.split(colours, [textures.tiles.size])
        atlas.textures = textures._replace(
            looks=self._table,
            tiles=tiles.reshape(textures.tiles.shape),
            cliffs=cliffs.reshape(textures.cliffs.shape),
            is_lit=is_lit,
        )
        return Compositor(atlas)

    def _paint(
        self, painter: Compositor, site: Site, corner: Corner, layers: NDArray[Any], fringe: NDArray[np.uint8]
    ) -> tuple[Pixels, NDArray[np.uint8]]:
        """All painters share their table of looks and their fringe. A new key makes one forget what it has painted."""
        self._table["layer"][: len(layers)], self._blank.textures.fringe.ravel()[:] = layers, fringe
        self._changes += 1
        return painter.scenery(site._replace(key=self._changes), corner)


def _packed(colours: Pixels) -> NDArray[np.int32]:
    return np.asarray(cv2.cvtColor(colours, cv2.COLOR_RGB2RGBA).view("<i4")[..., 0] & _WHITE)


def _errors(drawn: Pixels, truth: Pixels, showing: Floats) -> Floats:
    difference = cv2.absdiff(drawn, truth).astype(np.float32)
    return np.asarray(np.minimum(cv2.transform(difference * difference, np.ones((1, 3))), _LARGEST_ERROR) * showing)


def _textures(pictures: NDArray[np.uint8], blank: Sheet) -> Sheet:
    return make_sheet([Sprite(each, (0, 0)) for each in pictures], blank.facings, None, 256, **blank.properties)

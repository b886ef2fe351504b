"""All that the sprite renderer learns, and what it takes from one frame and that frame's tokens."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .....engine_bridge.iso.art.sheets import Sheet, write_pack
from .....engine_bridge.iso.codes import Team
from .....engine_bridge.iso.geometry import FLOOR_PIXELS, VIEW_HEIGHT, VIEW_WIDTH
from .....engine_bridge.iso.imports.content import IMPORTED
from .....engine_bridge.iso.picture.arranging import arrange_view
from .....engine_bridge.iso.picture.atlas import Atlas
from .....engine_bridge.iso.picture.blit import FIGURE, FLAT, OVERLAY
from .....engine_bridge.iso.picture.compositor import Compositor, site_of
from .....engine_bridge.iso.picture.sprites import GROUND_SLACK
from .....engine_bridge.iso.picture.terrain import HALF_HEIGHT, HALF_WIDTH, LIGHT_STEPS, TOP_FLOOR, exposure
from .....engine_bridge.iso.picture.window import BLOCK_CELLS, SPRITE_DOWN, SPRITE_SIDE, SPRITE_UP, screen_position
from .....engine_bridge.iso.prefix.drawing import Shown
from .....engine_bridge.protocol import Pixels
from .....engine_bridge.records import Rows
from .fitting import PLACED, Picture, correct_texels, draw_scenery, draw_texels
from .sheets import blank_sheets, with_properties
from .sprites import Sprites
from .terrain import Terrain

_VIEW = VIEW_HEIGHT, VIEW_WIDTH
_NO_FOOT = -1000
_EXPOSURES = np.array([inspect.unwrap(exposure)(floor) for floor in range(TOP_FLOOR + 1)])
_AROUND_FIGURES, _AROUND_EFFECTS = (48, 100, 24), (100, 80, 48)
"""Sideways, up and down: what is left out while scenery is learned."""
_BAR_SEARCH, _BAR_COLUMNS = 120, 4
_BAR_TOP = 10
"""How far above a kind's `height` the top of its bar is taken to be. The bar's own sprite makes up any difference."""
_USUAL_HEIGHT = 50


class SpriteModel:
    def __init__(self, rules: Mapping[str, Any], looks: Sequence[str]) -> None:
        self._sheets = blank_sheets(rules, looks)
        self._atlas = Atlas(self._sheets)
        self.terrain, self.sprites = Terrain(self._atlas, tuple(looks)), Sprites(self._sheets, self._atlas.first)
        kinds = len(self._atlas.kinds)
        self._last_strips = np.zeros((kinds, _BAR_SEARCH, 2 * _BAR_COLUMNS, 3), np.uint8)
        self._same_rows = np.zeros((kinds, _BAR_SEARCH + 1), np.int32)
        """How often each row above a kind's feet was as at the sighting before, and lastly how often it was seen."""
        self._scenery: Compositor | None = None
        planes, errors = np.zeros((*_VIEW, 5), np.float32), np.zeros(_VIEW, np.float32)
        self._picture = Picture(planes, np.zeros(_VIEW, np.uint8), errors, np.zeros((0, 0, 0, 0), np.float32))

    def state(self) -> dict[str, NDArray[Any]]:
        own: dict[str, NDArray[Any]] = {"last_strips": self._last_strips, "same_rows": self._same_rows}
        return self.terrain.state() | self.sprites.state() | own

    def load_state(self, state: Mapping[str, NDArray[Any]]) -> None:
        self.sprites.load_state(state)
        for name, array in self.state().items():
            array[:] = state[name]

    def art(self) -> bytes:
        sheets = self._learned_sheets()
        for kind, height in list(zip(self._atlas.kinds, self._heights().tolist(), strict=True))[1:]:
            sheets[f"kind/{kind}"] = with_properties(sheets[f"kind/{kind}"], height=height)
        return write_pack(sheets)

    def learn_scenery(self, shown: Shown, truth: Pixels, with_props: bool) -> float:
        """Returns the squared error, as the other ways of learning do."""
        self._find_bars(shown, truth)
        traced, texels = self.terrain.trace(site_of(shown.cells), shown.corner), self.terrain.texels
        picture, counts = self._picture._replace(heights=traced.heights), _away_from_figures(shown)
        draw_texels(picture, texels, traced.numbers, traced.lights)
        self.sprites.learn(picture, self._props(shown, with_props), truth, counts, grows=with_props)
        correct_texels(picture, texels, texels.copy(), traced.numbers, traced.lights)
        return float(picture.errors.sum() / max(np.count_nonzero(counts), 1) / 3)

    def bare_ground(self) -> NDArray[np.float32]:
        """Where nothing covered the terrain of the last frame that scenery was learned from."""
        return (self._picture.planes[..., 4] > 0.9).astype(np.float32)

    def rarity(self, shown: Shown) -> float:
        return self.sprites.rarity(self._figures(shown))

    def learn_figures(self, shown: Shown, truth: Pixels, grows: bool) -> float:
        """Scenery is by now drawn as it will be, which is quick."""
        if self._scenery is None:
            self._scenery = Compositor(Atlas(self._learned_sheets()))
        self._find_bars(shown, truth)
        colours, heights = self._scenery.scenery(site_of(shown.cells), shown.corner)
        picture = self._picture._replace(heights=heights)
        draw_scenery(picture, colours)
        self.sprites.learn(picture, self._figures(shown), truth, np.ones(_VIEW, np.bool_), grows)
        return float(picture.errors.mean() / 3)

    def _learned_sheets(self) -> dict[str, Sheet]:
        sheets = self._sheets | self.terrain.sheets(self._sheets) | self.sprites.sheets()
        for name in (name for name in sheets if name.startswith(f"shadow/{IMPORTED}")):
            sheets[name] = replace(sheets[name], properties=sheets[name.replace("shadow", "ground", 1)].properties)
        return sheets

    def _figures(self, shown: Shown) -> Rows:
        """With their shadows and signs, and the effects, as the compositor would place them."""
        self._atlas.statures = self._heights()
        stamps = arrange_view(self._atlas, shown.entities, shown.effects, shown.player, shown.corner)
        placed, stance, level = np.zeros(len(stamps), PLACED), stamps["stance"], stamps["z"] + GROUND_SLACK
        placed["sprite"], placed["x"], placed["y"] = stamps["sprite"], stamps["x"], stamps["y"]
        placed["lowest"] = np.where(stance == FLAT, stamps["z"] - GROUND_SLACK, 0)
        placed["level"] = np.where(stance == OVERLAY, 255, level)
        placed["foot"], placed["through"] = np.where(stance == FLAT, _NO_FOOT, level), 3 / 8 * (stance == FIGURE)
        *tint, share = np.ascontiguousarray(stamps["tint"]).view(np.uint8).reshape(-1, 4).T
        placed["light"] = 1 - share / 256
        placed["red"], placed["green"], placed["blue"] = tint * (share / 256)
        return placed

    def _props(self, shown: Shown, with_props: bool) -> Rows:
        """Likewise for the cells: imported ground and shadows from far to near, and then props."""
        y, x = np.indices(shown.cells.shape).reshape(2, -1)
        cells, looks = shown.cells.ravel(), self._atlas.textures.looks
        z = cells["floor"].astype(np.int64) * FLOOR_PIXELS
        across, down = (x - y) * HALF_WIDTH - shown.corner[0], (x + y + 1) * HALF_HEIGHT - z - shown.corner[1]
        near = (abs(2 * across - VIEW_WIDTH) < VIEW_WIDTH + 2 * SPRITE_SIDE) & (down > -SPRITE_DOWN)
        order = np.lexsort((x - y, x + y))
        order = order[(near & (down < VIEW_HEIGHT + SPRITE_UP))[order]]
        cells, z, place = cells[order], z[order], (x % BLOCK_CELLS + y % BLOCK_CELLS * BLOCK_CELLS)[order]
        ground, prop = looks[cells["ground"]], looks[cells["prop"]]
        placed = np.zeros((3, len(cells)), PLACED)
        placed["x"], placed["y"], placed["light"], placed["foot"] = across[order], down[order], 1, _NO_FOOT
        under, shadows, props = placed
        under["sprite"], under["level"] = ground["shadow"] * ground["imported"], z + FLOOR_PIXELS * (cells["ramp"] > 0)
        shadows["sprite"] = prop["shadow"] + place % prop["shadow_frames"]
        shadows["lowest"], shadows["level"] = z - GROUND_SLACK, z + GROUND_SLACK
        props["sprite"], props["raises"] = prop["prop"] + place % prop["prop_frames"], prop["flat"] == 0
        props["level"], props["foot"] = z + GROUND_SLACK + 1, z
        light = _EXPOSURES.take(cells["floor"], mode="clip") * (cells["light"].astype(np.int64) + 1) >> 8 & LIGHT_STEPS
        props["light"] = np.where(prop["imported"], 1, np.maximum(light, 8) / 256)
        if not with_props:
            shadows["sprite"], props["sprite"] = 0, props["sprite"] * prop["imported"]
        ordered = np.concatenate([placed[:2].T.ravel(), props])
        return ordered[ordered["sprite"] > 0]

    def _find_bars(self, shown: Shown, truth: Pixels) -> None:
        """A bar's outline is the highest row above a kind's feet that is the same whatever lies behind it."""
        rows = shown.entities
        has_bar = (rows["hp"] > 0) & ((rows["team"] != Team.OBJECTS) | (rows["hp"] < rows["max_hp"]))
        xs, ys = screen_position(rows, *shown.corner)
        fits = (xs >= _BAR_COLUMNS) & (xs <= VIEW_WIDTH - _BAR_COLUMNS) & (ys >= _BAR_SEARCH) & (ys <= VIEW_HEIGHT)
        for kind, x, y in zip(*(each[has_bar & fits].tolist() for each in (rows["kind"], xs, ys)), strict=True):
            strip = truth[y - _BAR_SEARCH : y, x - _BAR_COLUMNS : x + _BAR_COLUMNS]
            self._same_rows[kind] += np.append((strip == self._last_strips[kind]).all((1, 2)), True)
            self._last_strips[kind] = strip

    def _heights(self) -> NDArray[np.int64]:
        steady = 2 * self._same_rows[:, :-1] > self._same_rows[:, -1:]
        return np.where(steady.any(1), np.maximum(_BAR_SEARCH - steady.argmax(1) - _BAR_TOP, 0), _USUAL_HEIGHT)


def _away_from_figures(shown: Shown) -> NDArray[np.bool_]:
    counts = np.ones(_VIEW, np.bool_)
    for rows, (side, up, down) in ((shown.entities, _AROUND_FIGURES), (shown.effects, _AROUND_EFFECTS)):
        for x, y in zip(*(each.tolist() for each in screen_position(rows, *shown.corner)), strict=True):
            counts[max(y - up, 0) : max(y + down, 0), max(x - side, 0) : max(x + side, 0)] = False
    return counts

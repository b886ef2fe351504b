"""The sprites that are being learned: where they have blocks, which of them are one, and the sheets that they make."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from .....engine_bridge.iso.art.sheets import Sheet, Sprite, make_sheet
from .....engine_bridge.iso.imports.content import IMPORTED
from .....engine_bridge.iso.picture.blit import Box
from .....engine_bridge.iso.picture.sprites import Indices
from .....engine_bridge.iso.picture.window import SPRITE_DOWN, SPRITE_SIDE, SPRITE_UP, on_screen
from .....engine_bridge.protocol import Pixels
from .....engine_bridge.records import Rows
from .fitting import SIDE, VISIT, Blocks, Floats, Picture, compare, correct_blocks, draw_blocks

_REACH = (-SPRITE_SIDE, -SPRITE_UP, SPRITE_SIDE, SPRITE_DOWN)
_LEFTS, _TOPS = np.arange(_REACH[0], _REACH[2], SIDE), np.arange(_REACH[1], _REACH[3], SIDE)
_NOWHERE = (0, 0, 0, 0)

_UNEXPLAINED = 3 * SIDE**2 * 6.0**2
"""A block's worth of squared error that something must be missing from."""
_DOUBTS_TO_GROW, _DOUBTS_TO_PART = 3, 6
_WRONG_POSE = 3 * 20.0**2
_KNOWN = 5
"""Sightings after which a sprite or a block is believed."""
_FAINT, _HAZE, _STRONG = 8, 300, 48


class _Role(NamedTuple):
    box: Box
    """Where its pixels may be, from its anchor."""
    core: Box
    """Where it has blocks from the start."""
    uncertainty: float = 1.0
    """Lower for a layer that should leave the error to one above it, if both can explain it."""
    solid: float = 0.0


def _role_of(name: str) -> _Role | None:
    """None for a sheet of textures."""
    part, _, thing = name.partition("/")
    if part in ("ground", "cliff") or name == "mark/fringe":
        return None
    if thing.startswith(IMPORTED):
        return (
            _Role(_REACH, (-32, -64, 32, 16), solid=1) if part == "prop" else _Role((-64, -48, 64, 48), _NOWHERE, 0.1)
        )
    if part == "shadow":
        box = (-64, -24, 64, 24) if "/" in thing else (-48, -16, 48, 16)
        return _Role(box, box, 0.1)
    return {
        "prop": _Role((-64, -80, 64, 24), (-32, -32, 32, 16), solid=1),
        "kind": _Role(_REACH, (-16, -48, 16, 0), solid=1),
        "bar": _Role((-48, -8, 48, 4), (-48, -8, 48, 4), 0.5, solid=1),
        "mark": _Role((-32, -18, 32, 16), (-32, -18, 32, 16), 0.2),
        "decal": _Role(_REACH, _NOWHERE, 0.5),
        "effect": _Role(_REACH, _NOWHERE),
    }[part]


def _slots_in(box: Box) -> NDArray[np.bool_]:
    """[row, column]: the places for a block that this box touches."""
    left, top, right, bottom = box
    return ((top < _TOPS + SIDE) & (bottom > _TOPS))[:, None] & ((left < _LEFTS + SIDE) & (right > _LEFTS))


class Sprites:
    """They are numbered as in the atlas of the blank sheets."""

    def __init__(self, sheets: Mapping[str, Sheet], first: Mapping[str, int]) -> None:
        self._sheets, self._first = sheets, first
        count = 1 + sum(len(sheet.run_counts) for sheet in sheets.values())
        self._boxes, self._priors = np.zeros((count, 4), np.int32), np.zeros((count, 2), np.float32)
        self.blocks = Blocks(np.zeros((1, SIDE, SIDE, 4), np.uint8), np.zeros(1, np.float32), np.zeros((1, 3), "f4"))
        """The first stands for none, and one with negative sightings is free."""
        self.slots = np.zeros((count, len(_TOPS), len(_LEFTS)), np.int32)
        self.doubts = np.zeros(self.slots.shape, np.int8)
        """For a slot without a block: rises when the frame is wrong there, and falls when it is right."""
        self.same_as = np.arange(count)
        """Two ticks of an animation share a sprite, and so their sightings, until it proves wrong for the second."""
        self._first_facing = np.arange(count)
        self.wrong_poses, self.sightings = np.zeros(count, np.int8), np.zeros(count, np.int32)
        for name, sheet in sheets.items():
            if role := _role_of(name):
                own = slice(first[name], first[name] + len(sheet.run_counts))
                self._boxes[own], self._priors[own] = role.box, role[2:]
                self.doubts[own] = _DOUBTS_TO_GROW * _slots_in(role.core)
                seconds = [frame for frames in sheet.animations.values() for frame in frames[1::2]]
                self.same_as[own].reshape(sheet.facings, -1)[:, seconds] -= 1
                self._first_facing[own] = np.tile(self._first_facing[own][: sheet.frames], sheet.facings)

    def state(self) -> dict[str, NDArray[Any]]:
        names = ("slots", "doubts", "same_as", "wrong_poses", "sightings")
        blocks = {f"block_{name}": array for name, array in self.blocks._asdict().items()}
        return {name: getattr(self, name) for name in names} | blocks

    def load_state(self, state: Mapping[str, NDArray[Any]]) -> None:
        self.blocks = Blocks(*(state[f"block_{name}"] for name in Blocks._fields))
        for name, array in self.state().items():
            array[:] = state[name]

    def rarity(self, placed: Rows) -> float:
        """How much there is still to learn from a frame with these sprites."""
        return float(np.sum((_KNOWN + self.sightings[self.same_as[placed["sprite"][_in_view(placed)]]]) ** -2.0))

    def learn(self, picture: Picture, placed: Rows, truth: Pixels, counts: NDArray[np.bool_], grows: bool) -> None:
        """Draws these over the picture, and corrects them by the pixels that count. It leaves the picture's error."""
        poses = placed["sprite"]
        sprites = self.same_as[poses]
        self._add_blocks(np.unique(sprites))
        placed["uncertainty"], placed["solid"] = self._priors[sprites].T
        slots, areas = self.slots[sprites], self._areas(placed, truth.shape)
        is_seen = (areas[0] < areas[2])[:, None] & (areas[1] < areas[3])[:, :, None]
        index, row, column = np.nonzero(is_seen & (slots > 0))
        _, copy_of = np.unique(sprites, return_inverse=True)
        placed["share"] = 1 / np.maximum(np.bincount(copy_of, _in_view(placed)), 1)[copy_of]
        visits = np.empty(len(index), VISIT)
        visits["placed"], visits["block"] = index, slots[index, row, column]
        visits["x"], visits["y"] = placed["x"][index] + _LEFTS[column], placed["y"][index] + _TOPS[row]
        for side, ends, along in zip(("left", "top", "right", "bottom"), areas, (column, row) * 2, strict=True):
            visits[side] = ends[index, along]
        picture = picture._replace(behind=np.empty((len(visits), SIDE, SIDE, 4), np.float32))
        misfits = np.zeros((len(placed), 2), np.float32)
        draw_blocks(picture, self.blocks, placed, visits)
        compare(picture, truth, counts)
        correct_blocks(picture, self.blocks, placed, visits, misfits)
        self.sightings[sprites[_in_view(placed)]] += 1
        self._free_blocks(sprites[index], row, column)
        if grows:
            self._doubt(sprites, is_seen & (slots == 0), _sums(picture.errors, areas) > _UNEXPLAINED)
            self._part_poses(poses, misfits)

    def _areas(self, placed: Rows, shape: tuple[int, ...]) -> list[Indices]:
        """On the screen, the left, top, right and bottom of each sprite's columns and rows of slots."""
        boxes, sides = self._boxes[placed["sprite"]], []
        for end in (0, SIDE):
            for axis, (name, starts) in enumerate((("x", _LEFTS), ("y", _TOPS))):
                within = np.clip(starts + end, boxes[:, axis, None], boxes[:, axis + 2, None])
                sides.append(np.clip(placed[name][:, None] + within, 0, shape[1 - axis]))
        return sides

    def _doubt(self, sprites: Indices, is_open: NDArray[np.bool_], is_wrong: NDArray[np.bool_]) -> None:
        """Passers-by also leave errors, so one sighting without outweighs several with."""
        distinct, copy_of = np.unique(sprites, return_inverse=True)
        change = np.zeros((len(distinct), *is_open.shape[1:]), np.int64)
        np.add.at(change, copy_of, np.where(is_wrong, 1, -3) * is_open)
        doubts = self.doubts[distinct] + change.clip(-3, 1)
        self.doubts[distinct] = doubts.clip(-_DOUBTS_TO_GROW, _DOUBTS_TO_GROW)

    def _add_blocks(self, sprites: Indices) -> None:
        index, row, column = np.nonzero(self.doubts[sprites] >= _DOUBTS_TO_GROW)
        if len(index):
            self.slots[sprites[index], row, column] = self._new_blocks(len(index))
            self.doubts[sprites[index], row, column] = 0

    def _new_blocks(self, count: int) -> Indices:
        if len(free := np.flatnonzero(self.blocks.sightings < 0)) < count:
            had, more = len(self.blocks.sightings), max(count, len(self.blocks.sightings) // 8)
            grown: list[Any] = [np.pad(old, [(0, more)] + [(0, 0)] * (old.ndim - 1)) for old in self.blocks]
            self.blocks = Blocks(*grown)
            self.blocks.sightings[had:] = -1
            return self._new_blocks(count)
        for array in self.blocks:
            array[free[:count]] = 0
        return free[:count]

    def _free_blocks(self, sprites: Indices, row: Indices, column: Indices) -> None:
        blocks = self.slots[sprites, row, column]
        empty = (self.blocks.sightings[blocks] >= _KNOWN) & (
            self.blocks.pixels[blocks].max((1, 2, 3), initial=0) < 2 * _FAINT
        )
        self.blocks.sightings[blocks[empty]] = -1
        self.slots[sprites[empty], row[empty], column[empty]] = 0

    def _part_poses(self, poses: Indices, misfits: Floats) -> None:
        """All facings have one timing, so they pool their evidence."""
        shared, timing = self.same_as[poses], self._first_facing[poses]
        tried = (shared != poses) & (self.sightings[shared] >= 2 * _KNOWN) & (misfits[:, 0] > SIDE)
        change = np.where(misfits[:, 1] > _WRONG_POSE * misfits[:, 0], 1, -2)[tried]
        self.wrong_poses[timing[tried]] = np.clip(self.wrong_poses[timing[tried]] + change, 0, 2 * _DOUBTS_TO_PART)
        for pose in np.unique(poses[tried & (self.wrong_poses[timing] >= _DOUBTS_TO_PART)]).tolist():
            slots = self.slots[self.same_as[pose]]
            old = slots[slots > 0]
            self.slots[pose][slots > 0] = new = self._new_blocks(len(old))
            self.blocks.sightings[old] = _KNOWN
            for array in self.blocks:
                array[new] = array[old]
            self.same_as[pose], self.sightings[pose], self.doubts[pose] = pose, _KNOWN, 0

    def sheets(self) -> dict[str, Sheet]:
        return {name: self._sheet(name, sheet) for name, sheet in self._sheets.items() if _role_of(name)}

    def _sheet(self, name: str, blank: Sheet) -> Sheet:
        """A pose that was seen too seldom is drawn as the nearest one that was not."""
        sprites = self.same_as[self._first[name] :][: len(blank.run_counts)].reshape(blank.facings, -1)
        frames = np.arange(blank.frames)
        animation = np.searchsorted([each[0] for each in blank.animations.values() if each], frames, "right")
        distances = abs(frames[:, None] - frames) + np.where(animation[:, None] == animation, 0, 2 * len(frames))
        seen = self.sightings[sprites]
        doubt = len(frames) * np.where(seen > 0, np.maximum(_KNOWN - seen, 0), 2 * _KNOWN)
        chosen = np.take_along_axis(sprites, (distances + doubt[:, None]).argmin(2), 1)
        # Frames that are the same in every facing are stored once.
        distinct, frame_of = np.unique(chosen, axis=1, return_inverse=True) if blank.animations else (chosen, frames)
        animations = {key: frame_of.ravel()[list(each)].tolist() for key, each in blank.animations.items()}
        pictures = [self._picture(sprite) for sprite in distinct.ravel().tolist()]
        return make_sheet(pictures, blank.facings, animations, 256, **blank.properties)

    def _picture(self, sprite: int) -> Sprite:
        rows, columns = np.nonzero(self.slots[sprite])
        if not len(rows):
            return Sprite(np.zeros((1, 1, 4), np.uint8), (0, 0))
        slots = self.slots[sprite, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        pixels = self.blocks.pixels[slots].swapaxes(1, 2).reshape(SIDE * len(slots), -1, 4)
        strengths = functools.reduce(np.maximum, cv2.split(pixels))
        # What passers-by left in a young block is a haze with nothing strong near it.
        least = (_FAINT + _HAZE / (1 + self.blocks.sightings[slots])).repeat(SIDE, 0).repeat(SIDE, 1)
        pixels = rounded(pixels)
        pixels[(strengths < _FAINT) | (cv2.blur(strengths, (3, 3)) < np.minimum(least, _STRONG))] = 0
        return Sprite(pixels, (-_LEFTS[columns.min()], -_TOPS[rows.min()]))


def rounded(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A sheet's palette drops the lowest bits of each channel, so half of what they can hold is added first."""
    return np.asarray(cv2.add(pixels, (2, 2, 2, 2)), np.uint8)


def _in_view(placed: Rows) -> NDArray[np.bool_]:
    return on_screen(placed["x"], placed["y"])


def _sums(errors: Floats, areas: list[Indices]) -> Floats:
    """[sprite, row, column] of slots."""
    totals = cv2.integral(errors, sdepth=cv2.CV_64F)
    left, top, right, bottom = areas[0][:, None], areas[1][:, :, None], areas[2][:, None], areas[3][:, :, None]
    return np.asarray(totals[bottom, right] - totals[top, right] - totals[bottom, left] + totals[top, left])

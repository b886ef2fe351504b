"""Composes 640×480 frames: chooses the sprites for entity and effect rows, and draws them over the scenery."""

import hashlib
import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import Record, kernel, subkernel
from ...protocol import Pixels
from ...records import Rows
from ..codes import Anim, Team
from ..geometry import DIRECTIONS, STEP_X, STEP_Y, VIEW_HEIGHT, VIEW_WIDTH
from ..state import HERO_SLOTS
from .atlas import Atlas
from .blit import FIGURE, FLAT, OVERLAY, STAMP, UPRIGHT, Corner, mark_written, stamp_sprites, wipe
from .canvas import CANVAS_HEIGHT, CANVAS_WIDTH, blank_canvas, paint_missing
from .lanes import WIDTH
from .sprites import Animations, Indices, held, looped
from .terrain import LOOK_CODES, SITE_CELL, TOP_FLOOR, Site
from .window import may_touch_view, screen_position

_DECALS, LAYER_SHADOWS, _RINGS, _CORPSES, _STANDING, _SIGNS = range(6)
"""Layers, in drawing order."""
_OWN_MARK, _STUN_MARK, _SLOW_MARK = range(3)
_OWN_BAR, _HERO_BAR, _ALLY_BAR, _ENEMY_BAR, _BOSS_BAR = range(5)
_FLASH, _HURT, _CHILL = 0x78B8F0FF, 0x583040FF, 0x2CFFA840
_MODES = len(Anim)
_STAMPS_OF_A_BODY, _STAMPS_OF_A_SPELL = 6, 2
_FALLING_PHASES = 12
"""A dying figure stands among the living this long; after that they walk over it."""


class FrameRows(NamedTuple):
    """Rows of `entities` or `effects`, and the frame that each is in."""

    rows: Rows
    frame: Indices


class _Placed(NamedTuple):
    """The rows that may show, and where."""

    rows: Rows
    frame: Indices
    label: Indices
    x: Indices
    y: Indices


class _List(NamedTuple):
    """Stamps in the order in which they were chosen, with the keys that put them in drawing order."""

    stamps: Rows
    keys: Indices
    used: Indices


def arrange(
    atlas: Atlas, entities: FrameRows, effects: FrameRows, player: int, corner_x: Indices, corner_y: Indices
) -> tuple[Rows, list[int]]:
    """All the frames' stamps, and where each frame's begin and end."""
    bodies = _place(entities, len(atlas.kinds), corner_x, corner_y)
    spells = _place(effects, len(atlas.skills), corner_x, corner_y)
    room = _STAMPS_OF_A_BODY * len(bodies.rows) + _STAMPS_OF_A_SPELL * len(spells.rows)
    chosen = _List(np.empty(room, STAMP), np.empty(room, np.int64), np.zeros(1, np.int64))
    _add_figures(chosen, bodies, atlas.figures, atlas.shadows)
    _add_signs(chosen, bodies, int(player), atlas.marks, atlas.bars, atlas.statures, atlas.bosses)
    _add_effects(chosen, spells, atlas.decals, atlas.effects, atlas.turning)
    order = np.argsort(chosen.keys[: chosen.used[0]], kind="stable")
    bounds = np.searchsorted(chosen.keys[order], np.arange(len(corner_x) + 1) << 32)
    return chosen.stamps.take(order), bounds.tolist()


def shows_figure(stamps: Rows) -> NDArray[np.bool_]:
    return np.asarray(stamps["stance"] == FIGURE)


def shows_effect(stamps: Rows) -> NDArray[np.bool_]:
    return np.asarray((stamps["stance"] == UPRIGHT) | (stamps["layer"] == _DECALS))


def _place(given: FrameRows, kinds: int, corner_x: Indices, corner_y: Indices) -> _Placed:
    left, top = corner_x[given.frame], corner_y[given.frame]
    kind = given.rows["kind"]
    index = np.flatnonzero(may_touch_view(given.rows, left, top) & (kind > 0) & (kind < kinds))
    rows = given.rows.take(index)
    return _Placed(rows, given.frame[index], index, *screen_position(rows, left[index], top[index]))


@kernel
def _add_figures(chosen: _List, bodies: _Placed, figures: Animations, shadows: Animations) -> None:
    for index in range(len(bodies.rows)):
        body = bodies.rows[index]
        sprite, layer = figure_of(body, figures)
        if layer == _STANDING:
            _add(chosen, bodies, index, held(shadows, body.kind, 0, 0), LAYER_SHADOWS, FLAT, 0, 0, 0)
        tint = 0
        if body.damage > 0:
            tint = _FLASH
        elif body.anim_mode == Anim.HIT and body.anim_phase < 3:
            tint = _HURT
        elif body.slow > 0 and body.hp > 0:
            tint = _CHILL
        _add(chosen, bodies, index, sprite, layer, FIGURE, tint, 0, 0)


@subkernel
def figure_of(body: Record, figures: Animations) -> tuple[int, int]:
    """Its sprite and its layer."""
    mode = min(np.int64(body.anim_mode), _MODES - 1)
    animation, fallen = body.kind * _MODES + mode, mode == Anim.DEATH and body.anim_phase >= _FALLING_PHASES
    sprite = held(figures, animation, body.facing % 8, body.anim_phase) if animation < len(figures.lengths) else 0
    return sprite, _CORPSES if fallen else _STANDING


@kernel
def _add_signs(
    chosen: _List, bodies: _Placed, player: int, marks: Animations, bars: Animations, statures: Indices, bosses: Indices
) -> None:
    """The ring under the player's own hero, the signs of stun and slow, and health bars.

    Where two are equally far, they are drawn in that order.
    """
    for index in range(len(bodies.rows)):
        body = bodies.rows[index]
        if body.slot == player:
            _add(chosen, bodies, index, held(marks, _OWN_MARK, 0, 0), _RINGS, FLAT, 0, 0, 0)
        if body.hp > 0 and body.stun > 0:
            stars = looped(marks, _STUN_MARK, 0, body.stun)
            _add(chosen, bodies, index, stars, _SIGNS, OVERLAY, 0, statures[body.kind] - 4, 0)
    for index in range(len(bodies.rows)):
        body = bodies.rows[index]
        if body.hp <= 0:
            continue
        if body.slow > 0:
            _add(chosen, bodies, index, held(marks, _SLOW_MARK, 0, 0), _RINGS, FLAT, 0, 0, 0)
        if body.team == Team.OBJECTS and body.hp == body.max_hp:
            continue
        if body.team == Team.HEROES:
            bar = _OWN_BAR if body.slot == player else _HERO_BAR if body.slot < HERO_SLOTS else _ALLY_BAR
        else:
            bar = _BOSS_BAR if bosses[body.kind] else _ENEMY_BAR
        filled = (body.hp * bars.lengths[bar] - 1) // max(body.max_hp, 1)
        _add(chosen, bodies, index, held(bars, bar, 0, filled), _SIGNS, OVERLAY, 0, statures[body.kind] + 6, 0)


@kernel
def _add_effects(chosen: _List, spells: _Placed, decals: Animations, effects: Animations, turning: Indices) -> None:
    for index in range(len(spells.rows)):
        spell = spells.rows[index]
        # A swing begins where its user stands, and shows before or behind the user by the way it points.
        ahead = (STEP_X[spell.facing % 8] + STEP_Y[spell.facing % 8]) * turning[spell.kind]
        _add(chosen, spells, index, _effect_sprite(decals, spell), _DECALS, FLAT, 0, 0, 0)
        _add(chosen, spells, index, _effect_sprite(effects, spell), _STANDING, UPRIGHT, 0, 0, ahead)


@subkernel
def _effect_sprite(animations: Animations, spell: Record) -> int:
    """An effect plays its `start` and then its `loop` by age, or its `fade` once it is stopped."""
    start, facing = 3 * spell.kind, spell.facing % 8
    if spell.fade > 0:
        return held(animations, start + 2, facing, spell.fade - 1)
    if spell.age < animations.lengths[start]:
        return held(animations, start, facing, spell.age)
    return looped(animations, start + 1, facing, spell.age - animations.lengths[start])


@subkernel
def _add(
    chosen: _List, placed: _Placed, index: int, sprite: int, layer: int, stance: int, tint: int, lift: int, nearer: int
) -> None:
    if sprite == 0:
        return
    stamp, z = chosen.stamps[chosen.used[0]], placed.rows[index].z
    stamp.sprite, stamp.x, stamp.y, stamp.z = sprite, placed.x[index], placed.y[index] - lift, z
    stamp.stance, stamp.tint, stamp.label = stance, tint, placed.label[index]
    stamp.layer, stamp.lift = layer, lift
    chosen.keys[chosen.used[0]] = (placed.frame[index] << 32) + (layer << 16) + placed.y[index] + z + nearer + (1 << 10)
    chosen.used[0] += 1


_FRAME_BYTES = 3 * VIEW_WIDTH * VIEW_HEIGHT
_NO_STAMPS = np.zeros(0, STAMP)


def site_of(cells: Rows, origin: tuple[int, int] = (0, 0)) -> Site:
    """Cells made safe to index with, given the map's cell at `cells[0, 0]`. Codes that name nothing count as `none`."""
    bordered = np.zeros((cells.shape[0] + 2, cells.shape[1] + 2), SITE_CELL)
    inside = bordered[1:-1, 1:-1]
    for name, codes in (("ground", LOOK_CODES), ("prop", LOOK_CODES), ("ramp", len(DIRECTIONS) + 1)):
        inside[name] = np.where(cells[name] < codes, cells[name], 0)
    inside["floor"], inside["light"] = np.minimum(cells["floor"], TOP_FLOOR), cells["light"]
    first_x, first_y = int(origin[0]) - 1, int(origin[1]) - 1
    digest = hashlib.sha256(repr((bordered.shape, first_x, first_y)).encode() + bordered.tobytes()).digest()
    return Site(bordered, first_x, first_y, int.from_bytes(digest[:8], "little") >> 1)


class Screen:
    """Holds one frame after another, as a window that slides along a flat buffer as the camera moves.

    Scenery that stays in view is then already in place, and only the new edges and the old sprites are wiped.
    """

    def __init__(self) -> None:
        self.stamps = _NO_STAMPS
        self.last_change: tuple[Corner, Rows, Rows, Rows]
        """What made this frame of the one before: the move, the sprites' table, and the stamps wiped and drawn."""
        self._buffer = np.empty(3 * _FRAME_BYTES + 3 * WIDTH, np.uint8)
        self._start = _FRAME_BYTES
        self._corner, self._key = (0, 0), -1

    def slide(self, key: int, corner: Corner) -> tuple[Pixels, Corner]:
        """The flat window for this view, and how far it has moved: by its whole height if nothing can be kept."""
        right, down = corner[0] - self._corner[0], corner[1] - self._corner[1]
        self._start += 3 * (down * VIEW_WIDTH + right)
        if key != self._key or not 0 <= self._start <= 2 * _FRAME_BYTES:
            self._start, self.stamps, (right, down) = _FRAME_BYTES, _NO_STAMPS, (0, VIEW_HEIGHT)
        self._corner, self._key = corner, key
        return self._buffer[self._start :], (right, down)

    def mark_touched(self, blocks: NDArray[np.uint8]) -> None:
        mark_written(blocks, *self.last_change)


class Compositor:
    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        self._canvas = blank_canvas()
        self._lock = threading.Lock()

    def compose(self, screen: Screen, site: Site, corner: Corner, stamps: Rows) -> Pixels:
        """The frame, which is read-only because the screen's next one is made from it."""
        atlas, canvas = self._atlas, self._canvas
        frame, moved = screen.slide(site.key, corner)
        with self._lock:
            paint_missing(canvas, corner, site, atlas.textures, atlas.sprites, atlas.reach)
            wipe(frame, canvas.colours, corner, moved, atlas.sprites.table, screen.stamps)
            stamp_sprites(frame, canvas.heights, corner, atlas.sprites, stamps)
        screen.last_change = moved, atlas.sprites.table, screen.stamps, stamps
        screen.stamps = stamps
        pixels = frame[:_FRAME_BYTES].reshape(VIEW_HEIGHT, VIEW_WIDTH, 3)
        pixels.flags.writeable = False
        return pixels

    def scenery(self, site: Site, corner: Corner) -> tuple[Pixels, NDArray[np.uint8]]:
        """A view with nobody in it, and the height of each of its pixels."""
        pixels = self.compose(Screen(), site, corner, _NO_STAMPS)
        rows = (corner[1] + np.arange(VIEW_HEIGHT)) % CANVAS_HEIGHT
        first, heights = corner[0] % CANVAS_WIDTH, self._canvas.heights.reshape(CANVAS_HEIGHT, -1)[:, :CANVAS_WIDTH]
        wrapped = max(first + VIEW_WIDTH - CANVAS_WIDTH, 0)
        return pixels, np.hstack([heights[rows, first : first + VIEW_WIDTH], heights[rows, :wrapped]])

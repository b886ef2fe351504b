"""Turns the entity and effect rows of some frames into the sprites to stamp on each, from back to front."""

from typing import NamedTuple

import numpy as np

from ...compilation import Record, kernel, subkernel
from ...records import Rows
from ..codes import Anim, Team
from ..geometry import STEP_X, STEP_Y
from ..rulebook import KINDS, SKILLS
from ..state import HERO_SLOTS
from .atlas import Atlas
from .blit import FIGURE, FLAT, OVERLAY, STAMP, UPRIGHT
from .reels import Indices, Reel, held, looped
from .window import may_touch_view, screen_position

_DECALS, _SHADOWS, _RINGS, _CORPSES, _STANDING, _SIGNS = range(6)
"""Layers, in drawing order."""
_OWN_MARK, _STUN_MARK, _SLOW_MARK = range(3)
_OWN_BAR, _HERO_BAR, _ALLY_BAR, _ENEMY_BAR, _BOSS_BAR = range(5)
_FLASH, _HURT, _CHILL = 0x78B8F0FF, 0x583040FF, 0x2CFFA840
_MODES = len(Anim)
_STAMPS_OF_A_BODY, _STAMPS_OF_A_SPELL = 6, 2
_FALLING_PHASES = 12
"""A dying figure stands among the living this long; after that they walk over it."""


class Cast(NamedTuple):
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
    atlas: Atlas, entities: Cast, effects: Cast, player: int, corner_x: Indices, corner_y: Indices
) -> tuple[Rows, list[int]]:
    """All the frames' stamps, and where each frame's begin and end. A figure's label is its index in `entities`."""
    bodies = _place(entities, len(KINDS), corner_x, corner_y)
    spells = _place(effects, len(SKILLS), corner_x, corner_y)
    room = _STAMPS_OF_A_BODY * len(bodies.rows) + _STAMPS_OF_A_SPELL * len(spells.rows)
    chosen = _List(np.empty(room, STAMP), np.empty(room, np.int64), np.zeros(1, np.int64))
    _add_figures(chosen, bodies, atlas.figures, atlas.shadows)
    _add_signs(chosen, bodies, int(player), atlas.marks, atlas.bars, atlas.statures, atlas.bosses)
    _add_effects(chosen, spells, atlas.decals, atlas.effects, atlas.turning)
    order = np.argsort(chosen.keys[: chosen.used[0]], kind="stable")
    bounds = np.searchsorted(chosen.keys[order], np.arange(len(corner_x) + 1) << 32)
    return chosen.stamps.take(order), bounds.tolist()


def _place(cast: Cast, kinds: int, corner_x: Indices, corner_y: Indices) -> _Placed:
    left, top = corner_x[cast.frame], corner_y[cast.frame]
    kind = cast.rows["kind"]
    index = np.flatnonzero(may_touch_view(cast.rows, left, top) & (kind > 0) & (kind < kinds))
    rows = cast.rows.take(index)
    return _Placed(rows, cast.frame[index], index, *screen_position(rows, left[index], top[index]))


@kernel
def _add_figures(chosen: _List, bodies: _Placed, figures: Reel, shadows: Reel) -> None:
    for index in range(len(bodies.rows)):
        body = bodies.rows[index]
        mode = min(np.int64(body.anim_mode), _MODES - 1)
        fallen = mode == Anim.DEATH and body.anim_phase >= _FALLING_PHASES
        if not fallen:
            _add(chosen, bodies, index, held(shadows, body.kind, 0, 0), _SHADOWS, FLAT, 0, 0, 0)
        tint = 0
        if body.damage > 0:
            tint = _FLASH
        elif mode == Anim.HIT and body.anim_phase < 3:
            tint = _HURT
        elif body.slow > 0 and body.hp > 0:
            tint = _CHILL
        sprite = held(figures, body.kind * _MODES + mode, body.facing % 8, body.anim_phase)
        _add(chosen, bodies, index, sprite, _CORPSES if fallen else _STANDING, FIGURE, tint, 0, 0)


@kernel
def _add_signs(
    chosen: _List, bodies: _Placed, player: int, marks: Reel, bars: Reel, statures: Indices, bosses: Indices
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
        if body.team == Team.HEROES:
            bar = _OWN_BAR if body.slot == player else _HERO_BAR if body.slot < HERO_SLOTS else _ALLY_BAR
        else:
            bar = _BOSS_BAR if bosses[body.kind] else _ENEMY_BAR
        filled = (body.hp * bars.lengths[bar] - 1) // max(body.max_hp, 1)
        _add(chosen, bodies, index, held(bars, bar, 0, filled), _SIGNS, OVERLAY, 0, statures[body.kind] + 6, 0)


@kernel
def _add_effects(chosen: _List, spells: _Placed, decals: Reel, effects: Reel, turning: Indices) -> None:
    for index in range(len(spells.rows)):
        spell = spells.rows[index]
        # A swing begins where its user stands, and shows before or behind the user by the way it points.
        ahead = (STEP_X[spell.facing % 8] + STEP_Y[spell.facing % 8]) * turning[spell.kind]
        _add(chosen, spells, index, _effect_sprite(decals, spell), _DECALS, FLAT, 0, 0, 0)
        _add(chosen, spells, index, _effect_sprite(effects, spell), _STANDING, UPRIGHT, 0, 0, ahead)


@subkernel
def _effect_sprite(reel: Reel, spell: Record) -> int:
    """An effect plays its `start` and then its `loop` by age, or its `fade` once it is stopped."""
    start, facing = 3 * spell.kind, spell.facing % 8
    if spell.fade > 0:
        return held(reel, start + 2, facing, spell.fade - 1)
    if spell.age < reel.lengths[start]:
        return held(reel, start, facing, spell.age)
    return looped(reel, start + 1, facing, spell.age - reel.lengths[start])


@subkernel
def _add(
    chosen: _List, placed: _Placed, index: int, sprite: int, layer: int, stance: int, tint: int, lift: int, nearer: int
) -> None:
    if sprite == 0:
        return
    stamp, z = chosen.stamps[chosen.used[0]], placed.rows[index].z
    stamp.sprite, stamp.x, stamp.y, stamp.z = sprite, placed.x[index], placed.y[index] - lift, z
    stamp.stance, stamp.tint, stamp.label = stance, tint, placed.label[index]
    chosen.keys[chosen.used[0]] = (placed.frame[index] << 32) + (layer << 16) + placed.y[index] + z + nearer + (1 << 10)
    chosen.used[0] += 1

"""Turns the entity and effect rows of some frames into the sprites to stamp on each, from back to front."""

from typing import Any, NamedTuple

import numpy as np

from ...records import Rows
from ..codes import Anim, Team
from ..geometry import STEP_X, STEP_Y
from ..rulebook import KINDS, SKILLS
from ..state import HERO_SLOTS
from .atlas import Atlas, Indices, Reel
from .blit import FIGURE, FLAT, OVERLAY, STAMP, UPRIGHT
from .window import may_touch_view, screen_position

_DECALS, _SHADOWS, _RINGS, _CORPSES, _STANDING, _SIGNS = range(6)
"""Layers, in drawing order."""
_OWN_MARK, _STUN_MARK, _SLOW_MARK = range(3)
_OWN_BAR, _HERO_BAR, _ALLY_BAR, _ENEMY_BAR, _BOSS_BAR = range(5)
_FLASH, _HURT, _CHILL = 0x78B8F0FF, 0x583040FF, 0x2CFFA840
_TOWARD_VIEWER = np.add(STEP_X, STEP_Y)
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
    kind: Indices
    facing: Indices


def arrange(
    atlas: Atlas, entities: Cast, effects: Cast, player: int, corner_x: Indices, corner_y: Indices
) -> tuple[Rows, list[int]]:
    """All the frames' stamps, and where each frame's begin and end. A figure's label is its index in `entities`."""
    bodies = _place(entities, len(KINDS), corner_x, corner_y)
    spells = _place(effects, len(SKILLS), corner_x, corner_y)
    # A swing begins where its user stands, and shows before or behind the user by the way it points.
    ahead = _TOWARD_VIEWER[spells.facing] * atlas.turning[spells.kind]
    groups = [
        *_figure_stamps(atlas, bodies),
        *_sign_stamps(atlas, bodies, player),
        _stamps(spells, _effect_sprites(atlas.decals, spells), _DECALS, FLAT),
        _stamps(spells, _effect_sprites(atlas.effects, spells), _STANDING, UPRIGHT, nearer=ahead),
    ]
    table = np.concatenate(groups, axis=1)
    table = table[:, table[1] > 0]
    table = table[:, np.argsort(table[0], kind="stable")]
    bounds = np.searchsorted(table[0], np.arange(len(corner_x) + 1) << 32)
    return np.ascontiguousarray(table[1:].T, np.int32).view(STAMP)[:, 0], bounds.tolist()


def _place(cast: Cast, kinds: int, corner_x: Indices, corner_y: Indices) -> _Placed:
    left, top = corner_x[cast.frame], corner_y[cast.frame]
    kind = cast.rows["kind"]
    index = np.flatnonzero(may_touch_view(cast.rows, left, top) & (kind > 0) & (kind < kinds))
    rows = cast.rows.take(index)
    x, y = screen_position(rows, left[index], top[index])
    return _Placed(rows, cast.frame[index], index, x, y, rows["kind"].astype(np.int64), rows["facing"] % np.int64(8))


def _stamps(
    placed: _Placed, sprite: Any, layer: Any, stance: int, tint: Any = 0, lift: Any = 0, nearer: Any = 0
) -> Indices:
    """A column for each row: its sort key, then the fields of `STAMP`."""
    z = placed.rows["z"]
    fields = (sprite, placed.x, placed.y - lift, z, stance, tint, placed.label)
    table = np.empty((1 + len(fields), len(z)), np.int64)
    table[0] = (placed.frame << 32) + (layer << 16) + (placed.y + z + nearer + (1 << 10))
    for row, value in enumerate(fields, 1):
        table[row] = value
    return table


def _figure_stamps(atlas: Atlas, bodies: _Placed) -> list[Indices]:
    rows = bodies.rows
    mode, phase = np.minimum(rows["anim_mode"], len(Anim) - 1), rows["anim_phase"].astype(np.int64)
    sprite = atlas.figures.held(bodies.kind * len(Anim) + mode, bodies.facing, phase)
    fallen = (mode == Anim.DEATH) & (phase >= _FALLING_PHASES)
    tint = np.where((rows["slow"] > 0) & (rows["hp"] > 0), _CHILL, 0)
    tint[(mode == Anim.HIT) & (phase < 3)] = _HURT
    tint[rows["damage"] > 0] = _FLASH
    return [
        _stamps(bodies, atlas.shadows.held(bodies.kind, 0, 0) * ~fallen, _SHADOWS, FLAT),
        _stamps(bodies, sprite, np.where(fallen, _CORPSES, _STANDING), FIGURE, tint),
    ]


def _sign_stamps(atlas: Atlas, bodies: _Placed, player: int) -> list[Indices]:
    """Health bars, the ring under the player's own hero, and the signs of stun and slow."""
    rows = bodies.rows
    hp, full = rows["hp"].astype(np.int64), np.maximum(rows["max_hp"], 1)
    alive, own, stature = hp > 0, rows["slot"] == player, atlas.statures[bodies.kind]
    friend = np.where(own, _OWN_BAR, np.where(rows["slot"] < HERO_SLOTS, _HERO_BAR, _ALLY_BAR))
    bar = np.where(rows["team"] == Team.HEROES, friend, np.where(atlas.bosses[bodies.kind], _BOSS_BAR, _ENEMY_BAR))
    filled = (hp * atlas.bars.lengths[bar] - 1) // full
    stun = atlas.marks.looped(_STUN_MARK, 0, rows["stun"]) * (alive & (rows["stun"] > 0))
    slow = atlas.marks.held(_SLOW_MARK, 0, 0) * (alive & (rows["slow"] > 0))
    return [
        _stamps(bodies, atlas.marks.held(_OWN_MARK, 0, 0) * own, _RINGS, FLAT),
        _stamps(bodies, slow, _RINGS, FLAT),
        _stamps(bodies, stun, _SIGNS, OVERLAY, lift=stature - 4),
        _stamps(bodies, atlas.bars.held(bar, 0, filled) * alive, _SIGNS, OVERLAY, lift=stature + 6),
    ]


def _effect_sprites(reel: Reel, spells: _Placed) -> Indices:
    """An effect plays its `start` and then its `loop` by age, or its `fade` once it is stopped."""
    start, age, fade = 3 * spells.kind, spells.rows["age"].astype(np.int64), spells.rows["fade"].astype(np.int64)
    since_start = age - reel.lengths[start]
    live = np.where(
        since_start < 0, reel.held(start, spells.facing, age), reel.looped(start + 1, spells.facing, since_start)
    )
    return np.where(fade > 0, reel.held(start + 2, spells.facing, fade - 1), live)

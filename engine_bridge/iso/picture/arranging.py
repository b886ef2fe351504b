"""Chooses the sprites that show entity and effect rows in a view, and puts them in drawing order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compilation import Record, kernel, subkernel
from ...records import EpisodeRecord, Rows
from ..codes import Anim, Team
from ..geometry import FOCUS_X, FOCUS_Y, STEP_X, STEP_Y, to_plane
from ..state import HERO_SLOTS
from .atlas import Atlas
from .blit import FIGURE, FLAT, OVERLAY, STAMP, UPRIGHT, VIEW, Corner
from .sprites import Animations, Indices, held, looped
from .window import is_near_view

_DECALS, LAYER_SHADOWS, _RINGS, _CORPSES, _STANDING, _SIGNS = range(6)
"""Layers, in drawing order."""
_OWN_MARK, _STUN_MARK, _SLOW_MARK = range(3)
_OWN_BAR, _HERO_BAR, _ALLY_BAR, _ENEMY_BAR, _BOSS_BAR = range(5)
_FLASH, _HURT, _CHILL = 0x78B8F0FF, 0x583040FF, 0x2CFFA840
_MODES = len(Anim)
_STAMPS_OF_A_BODY, _STAMPS_OF_A_SPELL = 6, 2
_FALLING_PHASES = 12
"""A dying figure stands among the living this long; after that they walk over it."""

_to_plane, _is_near_view = subkernel(to_plane), subkernel(is_near_view)


class _Spot(NamedTuple):
    """Where a row stands in a frame, which is a `VIEW` of these stamps."""

    stamps: Rows
    frame: Record
    label: int
    x: int
    y: int
    z: np.int64


def arrange(atlas: Atlas, record: EpisodeRecord, player: int, ticks: Indices) -> tuple[Rows, Rows]:
    """A player's view at each tick, and all their stamps, whose labels index the record's tables."""
    entities, effects = _for_kernels(record.tables["entities"]), _for_kernels(record.tables["effects"])
    views, spans = np.empty(len(ticks), VIEW), np.empty((len(ticks), 4), np.int64)
    room = _find_views(views, spans, entities, effects, int(player), ticks)
    return views, _stamps(atlas, room, views, spans, entities, effects, player)


def arrange_view(atlas: Atlas, entities: Rows, effects: Rows, player: int, corner: Corner) -> Rows:
    """The stamps for one tick's rows, in the view with this corner."""
    views, spans = np.array([(*corner, 0, 0)], VIEW), np.array([(0, len(entities), 0, len(effects))], np.int64)
    room = _STAMPS_OF_A_BODY * len(entities) + _STAMPS_OF_A_SPELL * len(effects)
    return _stamps(atlas, room, views, spans, _for_kernels(entities), _for_kernels(effects), player)


def shows_figure(stamps: Rows) -> NDArray[np.bool_]:
    return np.asarray(stamps["stance"] == FIGURE)


def shows_effect(stamps: Rows) -> NDArray[np.bool_]:
    return np.asarray((stamps["stance"] == UPRIGHT) | (stamps["layer"] == _DECALS))


def _for_kernels(rows: Rows) -> Rows:
    """Contiguous and read-only, since a kernel is compiled again for each kind of array."""
    rows = np.ascontiguousarray(rows).view()
    rows.setflags(write=False)
    return rows


def _stamps(atlas: Atlas, room: int, views: Rows, spans: Indices, entities: Rows, effects: Rows, player: int) -> Rows:
    stamps = np.empty(room, STAMP)
    bodies = atlas.figures, atlas.shadows, atlas.marks, atlas.bars, atlas.statures, atlas.bosses
    spells = atlas.decals, atlas.effects, atlas.turning
    return stamps[: _choose(stamps, views, spans, entities, effects, int(player), *bodies, *spells)]


@kernel
def _find_views(views: Rows, spans: Indices, entities: Rows, effects: Rows, player: int, ticks: Indices) -> int:
    """The corners that `camera_corners` gives, and each tick's span of both tables. Returns the room for stamps."""
    room = 0
    for number in range(len(ticks)):
        view, span, tick = views[number], spans[number], ticks[number]
        span[0], span[1] = _first_from(entities, tick), _first_from(entities, tick + 1)
        span[2], span[3] = _first_from(effects, tick), _first_from(effects, tick + 1)
        room += _STAMPS_OF_A_BODY * (span[1] - span[0]) + _STAMPS_OF_A_SPELL * (span[3] - span[2])
        across = down = 0
        for index in range(span[0], span[1]):
            if entities[index].entity_id == player:
                across, down = _to_plane(entities[index].x, entities[index].y)
                break
        view.left, view.top = across - FOCUS_X, down - FOCUS_Y
    return room


@subkernel
def _first_from(rows: Rows, tick: int) -> int:
    first, end = 0, len(rows)
    while first < end:
        middle = first + end >> 1
        first, end = (middle + 1, end) if rows[middle].tick < tick else (first, middle)
    return first


@kernel
def _choose(
    stamps: Rows,
    views: Rows,
    spans: Indices,
    entities: Rows,
    effects: Rows,
    player: int,
    figures: Animations,
    shadows: Animations,
    marks: Animations,
    bars: Animations,
    statures: Indices,
    bosses: Indices,
    decals: Animations,
    spells: Animations,
    turning: Indices,
) -> int:
    used = 0
    for number in range(len(views)):
        view = views[number]
        view.first_stamp = view.end_stamp = used
        for index in range(spans[number, 0], spans[number, 1]):
            body = entities[index]
            x, y, may_show = _place(view, body.x, body.y, body.z)
            if may_show and 0 < body.kind < len(statures):
                spot = _Spot(stamps, view, index, x, y, np.int64(body.z))
                _add_figure(spot, body, figures, shadows)
                _add_signs(spot, body, player, marks, bars, statures[body.kind], bosses[body.kind])
        for index in range(spans[number, 2], spans[number, 3]):
            spell = effects[index]
            x, y, may_show = _place(view, spell.x, spell.y, spell.z)
            if may_show and 0 < spell.kind < len(turning):
                spot = _Spot(stamps, view, index, x, y, np.int64(spell.z))
                # A swing begins where its user stands, and shows before or behind the user by the way it points.
                ahead = (STEP_X[spell.facing % 8] + STEP_Y[spell.facing % 8]) * turning[spell.kind]
                _add(spot, _effect_sprite(decals, spell), _DECALS, FLAT, 0, 0, 0)
                _add(spot, _effect_sprite(spells, spell), _STANDING, UPRIGHT, 0, 0, 2 * ahead)
        used = view.end_stamp
    return used


@subkernel
def _place(view: Record, x: int, y: int, z: int) -> tuple[int, int, bool]:
    across, down = _to_plane(x, y)
    across, down = across - view.left, down - z - view.top
    return across, down, _is_near_view(across, down)


@subkernel
def _add_figure(spot: _Spot, body: Record, figures: Animations, shadows: Animations) -> None:
    sprite, layer = figure_of(body, figures)
    if layer == _STANDING:
        _add(spot, held(shadows, body.kind, 0, 0), LAYER_SHADOWS, FLAT, 0, 0, 0)
    tint = 0
    if body.damage > 0:
        tint = _FLASH
    elif body.anim_mode == Anim.HIT and body.anim_phase < 3:
        tint = _HURT
    elif body.slow > 0 and body.hp > 0:
        tint = _CHILL
    _add(spot, sprite, layer, FIGURE, tint, 0, 0)


@subkernel
def figure_of(body: Record, figures: Animations) -> tuple[int, int]:
    """Its sprite and its layer."""
    mode = min(np.int64(body.anim_mode), _MODES - 1)
    animation, fallen = body.kind * _MODES + mode, mode == Anim.DEATH and body.anim_phase >= _FALLING_PHASES
    sprite = held(figures, animation, body.facing % 8, body.anim_phase) if animation < len(figures.lengths) else 0
    return sprite, _CORPSES if fallen else _STANDING


@subkernel
def _add_signs(
    spot: _Spot, body: Record, player: int, marks: Animations, bars: Animations, stature: int, is_boss: bool
) -> None:
    """The ring under the player's own hero, the signs of stun and slow, and health bars.

    Where two are equally far, they are drawn in that order.
    """
    if body.slot == player:
        _add(spot, held(marks, _OWN_MARK, 0, 0), _RINGS, FLAT, 0, 0, 0)
    if body.hp <= 0:
        return
    if body.stun > 0:
        _add(spot, looped(marks, _STUN_MARK, 0, body.stun), _SIGNS, OVERLAY, 0, stature - 4, 0)
    if body.slow > 0:
        _add(spot, held(marks, _SLOW_MARK, 0, 0), _RINGS, FLAT, 0, 0, 1)
    if body.team == Team.OBJECTS and body.hp == body.max_hp:
        return
    if body.team == Team.HEROES:
        bar = _OWN_BAR if body.slot == player else _HERO_BAR if body.slot < HERO_SLOTS else _ALLY_BAR
    else:
        bar = _BOSS_BAR if is_boss else _ENEMY_BAR
    filled = (body.hp * bars.lengths[bar] - 1) // max(body.max_hp, 1)
    _add(spot, held(bars, bar, 0, filled), _SIGNS, OVERLAY, 0, stature + 6, 1)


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
def _add(spot: _Spot, sprite: int, layer: int, stance: int, tint: int, lift: int, nearer: int) -> None:
    """Insert a stamp after all that are as far or farther. `nearer` is in halves of a pixel."""
    if sprite == 0:
        return
    stamps, at, order = spot.stamps, spot.frame.end_stamp, (layer << 16) + 2 * (spot.y + spot.z) + nearer
    spot.frame.end_stamp = at + 1
    while at > spot.frame.first_stamp and stamps[at - 1].order > order:
        stamps[at] = stamps[at - 1]
        at -= 1
    stamp = stamps[at]
    stamp.sprite, stamp.x, stamp.y, stamp.z = sprite, spot.x, spot.y - lift, spot.z
    stamp.stance, stamp.tint, stamp.label = stance, tint, spot.label
    stamp.layer, stamp.lift, stamp.order = layer, lift, order

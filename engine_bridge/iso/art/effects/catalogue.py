"""Gives each skill its design, and films the design at the skill's size and length."""

import math
from collections.abc import Iterator

from ..needs import Needs, SkillShape
from ..sheets import Sheet, make_sheet
from ..solids import Paint
from . import areas, shots, swings
from .takes import Design, Painter, Take

DESIGNS = {
    "arrow": shots.arrow(0xF05040, 0xFFF4D8),
    "skewer": shots.lance(0xFFC838, 0xFFFFF0, coils=False),
    "arrow_fan": shots.arrow(0x20D8C0, 0x60FFE0),
    "tumble": swings.charge(0x90F8E8, 0xD8D0B8, wedge=0),
    "wisp_bolt": shots.orb(0x50F0A0, 0xF0FFF0, 0xA0FFD0, drop=-12),
    "call_wolf": areas.summoning(0x90C8FF),
    "bramble_patch": areas.brambles(),
    "mending_ring": areas.blessing(0x58F078, 0xD0FFC8),
    "chop": swings.arc(0xFFA040, 13),
    "ground_slam": areas.slam(0xE8A050),
    "bull_rush": swings.charge(0xFF7038, 0xC8A880, wedge=2),
    "wide_sweep": swings.arc(0xFF5028, 12, backhand=True, blades=2),
    "slash": swings.arc(0x80B8FF, 11),
    "shield_stun": swings.shock(0xA8D0FF, 0xFFF060),
    "rally": areas.aura(0xFFD060),
    "lance_rush": swings.charge(0xB8D8FF, 0xE0E8F0, wedge=24),
    "spark": shots.lightning(0x50A8FF),
    "flame_fan": swings.breath(0xD83818, 0xFF9820, 0xFFF0A0),
    "rime_burst": areas.spikes(Paint(0xA8E4FF, gloss=1, glow=0.5), 0xC8F0FF, curl=0),
    "ember_field": areas.fire_patch(),
    "bite": swings.jaws(0xFFD0C8),
    "rusty_cut": swings.arc(0xB85838, 7, backhand=True),
    "acid_spit": shots.orb(0xA8D810, 0xF0FF70, 0x78B010, drop=22),
    "club_smash": swings.quake(0xC8B090),
    "hex_orb": shots.orb(0xD838E0, 0x300848, 0x8838C8, moons=3),
    "root_lash": swings.roots(0xB88C54),
    "thorn_ring": areas.spikes(Paint(0xB04030, glow=0.3), 0xB8D838, curl=3),
    "reap": swings.arc(0x28C8B8, 20),
    "soul_lance": shots.lance(0x7058F0, 0xA0FFF8, coils=True),
    "magma_ball": shots.orb(0xFF5814, 0xFFE070, 0x584448, drop=-10),
    "lava_pool": areas.molten_patch(),
    "jab": swings.stab(0xFFF0A0),
    "sling_stone": shots.stone(),
    "maul": swings.arc(0xC0E0FF, 4.5, blades=3),
}
_PIXELS_A_UNIT = math.sqrt(0.5)
_PORTAL_RADIUS = 56
_OPENING_TICKS = 6
_COLOURS = 32


def effect_sheets(needs: Needs) -> Iterator[tuple[str, Sheet]]:
    opening, looping = needs.portal_ticks
    yield from _sheets("portal", areas.portal(), _PORTAL_RADIUS, {"start": (opening, 3), "loop": (looping // 2, 3)})
    for skill, shape in needs.skills.items():
        yield from _sheets(skill, DESIGNS[skill], shape.radius, _timing(DESIGNS[skill], shape, needs.fade_ticks))


def _timing(design: Design, shape: SkillShape, fade_ticks: int) -> dict[str, tuple[int, int]]:
    """For each animation, its ticks and the ticks that a frame is held."""
    return {
        "start": (_OPENING_TICKS if design.loop else shape.lifetime, 2),
        "loop": (design.loop_frames * design.ticks_a_frame, design.ticks_a_frame),
        "fade": (fade_ticks, 2),
    }


def _sheets(skill: str, design: Design, radius: int, timing: dict[str, tuple[int, int]]) -> Iterator[tuple[str, Sheet]]:
    frames: list[tuple[Painter, float]] = []
    animations = {}
    for name, (ticks, held) in timing.items():
        if painter := getattr(design, name):
            animations[name] = [len(frames) + tick // held for tick in range(ticks)]
            frames += [(painter, tick / ticks) for tick in range(0, ticks, held)]
    # An effect that a recipe makes last longer stays in sight.
    animations.setdefault("loop", animations.get("start", [])[-1:])
    facings = range(8) if design.turns else (None,)
    layers = []
    for facing in facings:
        for painter, time in frames:
            take = Take((radius + design.overreach) * _PIXELS_A_UNIT, facing, time)
            painter(take)
            layers.append(take.developed())
    for part, sprites in zip(("decal", "effect"), zip(*layers, strict=True), strict=True):
        yield f"{part}/{skill}", make_sheet(sprites, len(facings), animations, _COLOURS)

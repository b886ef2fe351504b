"""What each skill looks like: shots, swings, and the table that gives every skill its design and its sheets."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from . import area_effects
from .glows import Design, EffectFrame, Painter, around
from .models import Paint
from .needs import Needs, SkillShape
from .sheets import Sheet, make_sheet

_FLIGHT = 28
"""How high shots fly."""


def _shot(flight: Painter, colour: int, size: float) -> Design:
    def loop(frame: EffectFrame) -> None:
        frame.floor.disc(min(frame.radius * 0.8, 9), 0, 0.3, soft=2)
        flight(frame)

    def burst(frame: EffectFrame) -> None:
        reach = size * (0.45 + 0.75 * frame.time)
        frame.air.spark((0, 0, _FLIGHT), size * 0.6 * (1 - frame.time), colour, 0.9)
        frame.air.spark((0, 0, _FLIGHT), size * 0.35 * (1 - frame.time), 0xFFFFFF)
        for number, (length, rise, _) in enumerate(frame.draws(10)):
            far, up = reach * (0.6 + 0.5 * length), reach * (1.6 * rise - 0.7)
            inner, outer = around(36 * number, far * 0.6, _FLIGHT + up * 0.6), around(36 * number, far, _FLIGHT + up)
            frame.air.streak(inner, outer, 0.6, 2.2 - 1.4 * frame.time, colour)

    return Design(loop=loop, fade=burst, turns=True, loop_frames=3, ticks_a_frame=2)


def arrow(fletching: int, trail: int) -> Design:
    def flight(frame: EffectFrame) -> None:
        frame.air.streak((-12, 0, _FLIGHT), (-34 - 8 * frame.time, 0, _FLIGHT), 2, 0.4, trail, 0.7)
        shaft = frame.model.moved(z=_FLIGHT).rod(Paint(0xF0D8A0, glow=0.5), (-16, 0, 0), (6, 0, 0), 0.9)
        shaft.cone(Paint(0xFFFFFF, glow=0.6), (5, 0, 0), (13, 0, 0), 2.6)
        shaft.cone(Paint(fletching, glow=0.6), (-17, 0, 0), (-9, 0, 0), 3, 0.8)

    return _shot(flight, trail, 13)


def lance(colour: int, core: int, coils: bool) -> Design:
    """A long piercing bolt, wound with sparks or flanked by chevrons."""

    def flight(frame: EffectFrame) -> None:
        frame.air.streak((10, 0, _FLIGHT), (-50, 0, _FLIGHT), frame.radius * 0.6, 1, colour, 0.85)
        frame.air.streak((8, 0, _FLIGHT), (22, 0, _FLIGHT), 4.5, 0.3, core)
        frame.air.streak((8, 0, _FLIGHT), (-34, 0, _FLIGHT), 2.6, 0.4, core)
        for number in range(8 if coils else 3):
            if coils:
                _, side, _ = around(number * 80 + 360 * frame.time, frame.radius)
                frame.air.spark((6 - 7 * number, side, _FLIGHT + side / 2), 3 - number / 4, core)
                continue
            back = 4 - 14 * (number + frame.time)
            for side in (-1, 1):
                frame.air.streak((back, 0, _FLIGHT), (back - 10, side * frame.radius, _FLIGHT), 1.6, 0.5, core)

    return _shot(flight, colour, 22)


def orb(colour: int, core: int, tail: int, drop: float = 0, moons: int = 0) -> Design:
    """A ball with a tail of motes that rise or `drop`, and perhaps some that circle it."""

    def flight(frame: EffectFrame) -> None:
        size = frame.radius
        for number, (side, up, _) in enumerate(frame.draws(7)):
            age = (number + frame.time) / 7
            place = (-size - 30 * age, (side - 0.5) * 14 * age, _FLIGHT + (up - 0.5) * 10 * age - drop * age * age)
            frame.air.spark(place, size * 0.7 * (1 - age) + 0.8, tail, 0.9)
        frame.air.streak((0, 0, _FLIGHT), (-1.8 * size, 0, _FLIGHT), size, size * 0.4, colour)
        frame.air.spark((1, 0, _FLIGHT), size * 0.6, core)
        for moon in range(moons):
            frame.air.spark(around((moon + frame.time) * 360 / moons, size * 1.6, _FLIGHT), 2.2, core)

    return _shot(flight, colour, 20)


def lightning(colour: int) -> Design:
    def flight(frame: EffectFrame) -> None:
        frame.air.spark((0, 0, _FLIGHT), frame.radius + 1, colour, 0.8)
        for branch in range(2):
            draws = frame.draws(5, 2 * round(3 * frame.time) + branch)
            points = [
                (4 - 8.0 * step, (y - 0.5) * 4 * step, _FLIGHT + (z - 0.5) * 4 * step)
                for step, (y, z, _) in enumerate(draws)
            ]
            for start, end in pairwise(points):
                frame.air.streak(start, end, 2.2, 2, colour, 0.8).streak(start, end, 0.9, 0.7, 0xFFFFFF)
        frame.air.spark((0, 0, _FLIGHT), frame.radius * 0.6, 0xFFFFFF)

    return _shot(flight, colour, 18)


def stone() -> Design:
    def flight(frame: EffectFrame) -> None:
        frame.air.streak((-3, 0, _FLIGHT), (-20, 0, _FLIGHT), 2.6, 0.5, 0xE8E8E0, 0.6)
        tumbling = frame.model.moved(z=_FLIGHT).pitched(-180 * frame.time)
        tumbling.ball(Paint(0xC8C4BC), (4.4, 3.4, 3 + 0.4 * math.cos(frame.time * math.tau)))

    return _shot(flight, 0xC8BCA0, 11)


_HALF_CONE = 60
_WAIST = 20


def _ahead(start: Painter) -> Design:
    return Design(start, turns=True, overreach=14)


def arc(colour: int, width: float, backhand: bool = False, blades: int = 1) -> Design:
    """A crescent that sweeps across the cone, with its bright edge at the skill's reach."""

    def start(frame: EffectFrame) -> None:
        forward, left = frame.air.ground(_WAIST)
        distance = np.sqrt(forward**2 + left**2) + 1e-6
        # The sine of the angle from straight ahead runs from -0.87 to 0.87 over the cone.
        swept = (left / distance * (-1 if backhand else 1) / 0.87 + 1) / 2
        head, tail = min(0.6 + 1.3 * frame.time, 1), max(1.25 * frame.time - 0.25, 0)
        along = np.clip((swept - tail) / (head - tail), 0, 1) * (forward > 0)
        thickness = width * (1 - 0.5 * frame.time) * 2.6 * along * (1 - along * along)
        for blade in range(blades):
            depth = frame.radius - blade * width * 1.15 - distance
            inside = np.clip(np.minimum(depth + 0.5, thickness - depth), 0, 1) * (thickness > 0.3)
            frame.air.wash(inside * np.clip(1.3 - depth / width, 0, 0.9), colour)
            frame.air.wash(inside * np.clip(2.6 - depth, 0, 1), 0xFFFFFF)

    return _ahead(start)


def stab(colour: int) -> Design:
    def start(frame: EffectFrame) -> None:
        for turn, share in ((0, 1), (-28, 0.8), (28, 0.8)):
            tip = frame.radius * share * min(0.75 + frame.time, 1.1)
            root = around(turn, tip * (0.4 + 0.5 * frame.time), _WAIST + 6)
            frame.air.streak(root, around(turn, tip, _WAIST + 6), 3.4 * share * share, 0.3, colour)

    return _ahead(start)


def jaws(colour: int) -> Design:
    """Two rows of teeth that close."""

    def start(frame: EffectFrame) -> None:
        gape = 13 * max(1 - 2 * frame.time, 0) + 4
        for number in range(5):
            for side in (-1, 1):
                x, y, _ = around(-36 + 18 * number + 4 * side, frame.radius)
                frame.air.streak(
                    (x, y, 18 + side * gape), (x, y, 18 + side * (gape - 8)), 2.4 - frame.time, 0.3, colour
                )

    return _ahead(start)


def shock(colour: int, stars: int) -> Design:
    """Wave fronts that leave a shield."""

    def start(frame: EffectFrame) -> None:
        forward, left = frame.air.ground(_WAIST)
        distance = np.sqrt(forward**2 + left**2) + 1e-6
        in_cone = np.clip((forward / distance - 0.5) * 6, 0, 1)
        for lag in (0, 0.26, 0.52):
            front = frame.radius * (min(0.6 + 0.7 * frame.time, 1) - lag * (1 - frame.time * 0.6))
            frame.air.wash(in_cone * np.clip(2.8 - 1.6 * frame.time - np.abs(distance - front), 0, 1), colour)
        for number, (far, up, _) in enumerate(frame.draws(5)):
            x, y, z = around(-50 + 25 * number, frame.radius * (0.6 + 0.4 * far), 26 + 24 * up * frame.time)
            frame.air.streak((x, y, z - 5), (x, y, z + 5), 1, 1, stars).spark((x, y, z), 3, stars)

    return _ahead(start)


def quake(dust: int) -> Design:
    """Cracks and flying stones where a heavy blow lands."""

    def start(frame: EffectFrame) -> None:
        for number, (bend, far, size) in enumerate(frame.draws(7)):
            turn, reach = -_HALF_CONE + 20 * number, frame.radius * (0.8 + 0.2 * far)
            elbow = around(turn * 0.7 + 20 * bend - 10, reach * 0.7)
            frame.floor.streak((frame.radius * 0.45, 0, 0), elbow, 2, 1.4, 0x201410)
            frame.floor.streak(elbow, around(turn, reach), 1.4, 0.4, 0x201410)
            flown = reach * (0.65 + 0.35 * frame.time)
            frame.air.spark(around(turn, flown, 4 + 8 * frame.time), 4 + 5 * frame.time, dust, 0.8 - 0.6 * frame.time)
            height = 4 + (50 + 60 * size) * frame.time * (1 - frame.time)
            frame.model.moved(*around(turn, flown, height)).pitched(300 * bend).box(
                Paint(dust).shaded(0.7), (2.4, 2, 2)
            )

    return _ahead(start)


def roots(colour: int) -> Design:
    def start(frame: EffectFrame) -> None:
        grown = min(0.5 + 2 * frame.time, 2.6 - 2.4 * frame.time, 1)
        for number, (far, bend, tall) in enumerate(frame.draws(12)):
            turn, distance = -54 + 108 * number / 11, frame.radius * (0.45 + 0.22 * (number % 3) + 0.08 * far)
            frame.floor.spark(around(turn, distance), 4.5, 0x281C10, 0.7)
            root = (
                frame.model.moved(*around(turn, distance))
                .yawed(turn + 60 * bend - 30)
                .scaled(grown * (0.8 + 0.4 * tall))
            )
            root.limb(Paint(colour), [(0, 0, 0), (-2, 0, 12), (3, 0, 23), (11, 0, 28)], 4, 0.4)
            root.ball(Paint(0xA0E040, glow=0.5), (2.6, 2.6, 1.2), (-4, 2, 14))

    return _ahead(start)


def breath(smoke: int, flame: int, heart: int) -> Design:
    def start(frame: EffectFrame) -> None:
        head, tail = min(0.5 + 1.7 * frame.time, 1), max(1.7 * frame.time - 0.7, 0.16)
        for colour, size in ((smoke, 1.0), (flame, 0.72), (heart, 0.38)):
            for number, (wander, pace, up) in enumerate(frame.draws(18)):
                turn = (_HALF_CONE - 8) * (number / 8.5 - 1) + 6 * wander - 3
                share = tail + (head - tail) * (0.3 + 0.7 * ((pace + frame.time * 1.5) % 1))
                tip = around(turn, frame.radius * share * 0.95, 22 - 10 * share + 10 * up * share)
                root = around(turn, frame.radius * max(share - 0.3 * size, tail), 22 - 8 * share)
                frame.air.streak(root, tip, 1, size * (3 + 5.5 * share) * min(2.2 - 2 * frame.time, 1), colour)

    return _ahead(start)


def charge(colour: int, dust: int, wedge: float) -> Design:
    """Speed lines and dust behind a dashing body, and a bow wave of this length ahead of it."""

    def start(frame: EffectFrame) -> None:
        for number, (length, _, _) in enumerate(frame.draws(5, round(frame.time * 5))):
            side, height = (number - 2) * 6.0, 12.0 + 9 * (number * 2 % 5)
            frame.air.streak((-16, side, height), (-36 - 22 * length, side, height), 1.7, 0.3, colour, 0.85)
        for number, (side, size, _) in enumerate(frame.draws(4)):
            frame.air.spark(
                (-14 - 9 * number - 8 * frame.time, 20 * side - 10, 4), 3 + 4 * size, dust, 0.6 - 0.1 * number
            )
        for side in (-1, 1) if wedge else ():
            for back, size in ((0, 3.2), (9, 2)):
                wing = (14.0 - back, side * frame.radius * 0.8, 22.0)
                frame.air.streak((frame.radius + wedge - back, 0, 22), wing, size, 0.4, colour)

    return _ahead(start)


DESIGNS = {
    "arrow": arrow(0xF05040, 0xFFF4D8),
    "skewer": lance(0xFFC838, 0xFFFFF0, coils=False),
    "arrow_fan": arrow(0x20D8C0, 0x60FFE0),
    "tumble": charge(0x90F8E8, 0xD8D0B8, wedge=0),
    "wisp_bolt": orb(0x50F0A0, 0xF0FFF0, 0xA0FFD0, drop=-12),
    "call_wolf": area_effects.summoning(0x90C8FF),
    "bramble_patch": area_effects.brambles(),
    "mending_ring": area_effects.blessing(0x58F078, 0xD0FFC8),
    "chop": arc(0xFFA040, 13),
    "ground_slam": area_effects.slam(0xE8A050),
    "bull_rush": charge(0xFF7038, 0xC8A880, wedge=2),
    "wide_sweep": arc(0xFF5028, 12, backhand=True, blades=2),
    "slash": arc(0x80B8FF, 11),
    "shield_stun": shock(0xA8D0FF, 0xFFF060),
    "rally": area_effects.aura(0xFFD060),
    "lance_rush": charge(0xB8D8FF, 0xE0E8F0, wedge=24),
    "spark": lightning(0x50A8FF),
    "flame_fan": breath(0xD83818, 0xFF9820, 0xFFF0A0),
    "rime_burst": area_effects.spikes(Paint(0xA8E4FF, gloss=1, glow=0.5), 0xC8F0FF, curl=0),
    "ember_field": area_effects.fire_patch(),
    "bite": jaws(0xFFD0C8),
    "rusty_cut": arc(0xB85838, 7, backhand=True),
    "acid_spit": orb(0xA8D810, 0xF0FF70, 0x78B010, drop=22),
    "club_smash": quake(0xC8B090),
    "hex_orb": orb(0xD838E0, 0x300848, 0x8838C8, moons=3),
    "root_lash": roots(0xB88C54),
    "thorn_ring": area_effects.spikes(Paint(0xB04030, glow=0.3), 0xB8D838, curl=3),
    "reap": arc(0x28C8B8, 20),
    "soul_lance": lance(0x7058F0, 0xA0FFF8, coils=True),
    "magma_ball": orb(0xFF5814, 0xFFE070, 0x584448, drop=-10),
    "lava_pool": area_effects.molten_patch(),
    "jab": stab(0xFFF0A0),
    "sling_stone": stone(),
    "maul": arc(0xC0E0FF, 4.5, blades=3),
}
_PIXELS_A_UNIT = math.sqrt(0.5)
_PORTAL_RADIUS = 56
_OPENING_TICKS = 6
_COLOURS = 32


def effect_sheets(needs: Needs) -> Iterator[tuple[str, Sheet]]:
    opening, looping = needs.portal_ticks
    yield from _sheets(
        "portal", area_effects.portal(), _PORTAL_RADIUS, {"start": (opening, 3), "loop": (looping // 2, 3)}
    )
    for skill, shape in needs.skills.items():
        yield from skill_sheets(skill, DESIGNS[skill], shape, needs.fade_ticks)


def skill_sheets(skill: str, design: Design, shape: SkillShape, fade_ticks: int) -> Iterator[tuple[str, Sheet]]:
    return _sheets(skill, design, shape.radius, _timing(design, shape, fade_ticks))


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
            frame = EffectFrame((radius + design.overreach) * _PIXELS_A_UNIT, facing, time)
            painter(frame)
            layers.append(frame.sprites())
    for part, sprites in zip(("decal", "effect"), zip(*layers, strict=True), strict=True):
        yield f"{part}/{skill}", make_sheet(sprites, len(facings), animations, _COLOURS)

"""Things that fly, and their bursts."""

import math
from itertools import pairwise

from ..glows import around
from ..solids import Paint
from .takes import Design, Painter, Take

_FLIGHT = 28
"""How high shots fly."""


def _shot(flight: Painter, colour: int, size: float) -> Design:
    def loop(take: Take) -> None:
        take.floor.disc(min(take.radius * 0.8, 9), 0, 0.3, soft=2)
        flight(take)

    def burst(take: Take) -> None:
        reach = size * (0.45 + 0.75 * take.time)
        take.air.spark((0, 0, _FLIGHT), size * 0.6 * (1 - take.time), colour, 0.9)
        take.air.spark((0, 0, _FLIGHT), size * 0.35 * (1 - take.time), 0xFFFFFF)
        for number, (length, rise, _) in enumerate(take.draws(10)):
            far, up = reach * (0.6 + 0.5 * length), reach * (1.6 * rise - 0.7)
            inner, outer = around(36 * number, far * 0.6, _FLIGHT + up * 0.6), around(36 * number, far, _FLIGHT + up)
            take.air.streak(inner, outer, 0.6, 2.2 - 1.4 * take.time, colour)

    return Design(loop=loop, fade=burst, turns=True, loop_frames=3, ticks_a_frame=2)


def arrow(fletching: int, trail: int) -> Design:
    def flight(take: Take) -> None:
        take.air.streak((-12, 0, _FLIGHT), (-34 - 8 * take.time, 0, _FLIGHT), 2, 0.4, trail, 0.7)
        shaft = take.model.moved(z=_FLIGHT).rod(Paint(0xF0D8A0, glow=0.5), (-16, 0, 0), (6, 0, 0), 0.9)
        shaft.cone(Paint(0xFFFFFF, glow=0.6), (5, 0, 0), (13, 0, 0), 2.6)
        shaft.cone(Paint(fletching, glow=0.6), (-17, 0, 0), (-9, 0, 0), 3, 0.8)

    return _shot(flight, trail, 13)


def lance(colour: int, core: int, coils: bool) -> Design:
    """A long piercing bolt, wound with sparks or flanked by chevrons."""

    def flight(take: Take) -> None:
        take.air.streak((10, 0, _FLIGHT), (-50, 0, _FLIGHT), take.radius * 0.6, 1, colour, 0.85)
        take.air.streak((8, 0, _FLIGHT), (22, 0, _FLIGHT), 4.5, 0.3, core)
        take.air.streak((8, 0, _FLIGHT), (-34, 0, _FLIGHT), 2.6, 0.4, core)
        for number in range(8 if coils else 3):
            if coils:
                _, side, _ = around(number * 80 + 360 * take.time, take.radius)
                take.air.spark((6 - 7 * number, side, _FLIGHT + side / 2), 3 - number / 4, core)
                continue
            back = 4 - 14 * (number + take.time)
            for side in (-1, 1):
                take.air.streak((back, 0, _FLIGHT), (back - 10, side * take.radius, _FLIGHT), 1.6, 0.5, core)

    return _shot(flight, colour, 22)


def orb(colour: int, core: int, tail: int, drop: float = 0, moons: int = 0) -> Design:
    """A ball with a tail of motes that rise or `drop`, and perhaps some that circle it."""

    def flight(take: Take) -> None:
        size = take.radius
        for number, (side, up, _) in enumerate(take.draws(7)):
            age = (number + take.time) / 7
            place = (-size - 30 * age, (side - 0.5) * 14 * age, _FLIGHT + (up - 0.5) * 10 * age - drop * age * age)
            take.air.spark(place, size * 0.7 * (1 - age) + 0.8, tail, 0.9)
        take.air.streak((0, 0, _FLIGHT), (-1.8 * size, 0, _FLIGHT), size, size * 0.4, colour)
        take.air.spark((1, 0, _FLIGHT), size * 0.6, core)
        for moon in range(moons):
            take.air.spark(around((moon + take.time) * 360 / moons, size * 1.6, _FLIGHT), 2.2, core)

    return _shot(flight, colour, 20)


def lightning(colour: int) -> Design:
    def flight(take: Take) -> None:
        take.air.spark((0, 0, _FLIGHT), take.radius + 1, colour, 0.8)
        for branch in range(2):
            draws = take.draws(5, 2 * round(3 * take.time) + branch)
            points = [
                (4 - 8.0 * step, (y - 0.5) * 4 * step, _FLIGHT + (z - 0.5) * 4 * step)
                for step, (y, z, _) in enumerate(draws)
            ]
            for start, end in pairwise(points):
                take.air.streak(start, end, 2.2, 2, colour, 0.8).streak(start, end, 0.9, 0.7, 0xFFFFFF)
        take.air.spark((0, 0, _FLIGHT), take.radius * 0.6, 0xFFFFFF)

    return _shot(flight, colour, 18)


def stone() -> Design:
    def flight(take: Take) -> None:
        take.air.streak((-3, 0, _FLIGHT), (-20, 0, _FLIGHT), 2.6, 0.5, 0xE8E8E0, 0.6)
        tumbling = take.model.moved(z=_FLIGHT).pitched(-180 * take.time)
        tumbling.ball(Paint(0xC8C4BC), (4.4, 3.4, 3 + 0.4 * math.cos(take.time * math.tau)))

    return _shot(flight, 0xC8BCA0, 11)

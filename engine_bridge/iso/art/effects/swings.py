"""Effects that reach out in front of their user: cuts, bites, breaths and charges."""

import numpy as np

from ..glows import around
from ..solids import Paint
from .takes import Design, Painter, Take

_HALF_CONE = 60
_WAIST = 20


def _ahead(start: Painter) -> Design:
    return Design(start, turns=True, overreach=14)


def arc(colour: int, width: float, backhand: bool = False, blades: int = 1) -> Design:
    """A crescent that sweeps across the cone, with its bright edge at the skill's reach."""

    def start(take: Take) -> None:
        forward, left = take.air.ground(_WAIST)
        distance = np.sqrt(forward**2 + left**2) + 1e-6
        # The sine of the angle from straight ahead runs from -0.87 to 0.87 over the cone.
        swept = (left / distance * (-1 if backhand else 1) / 0.87 + 1) / 2
        head, tail = min(0.6 + 1.3 * take.time, 1), max(1.25 * take.time - 0.25, 0)
        along = np.clip((swept - tail) / (head - tail), 0, 1) * (forward > 0)
        thickness = width * (1 - 0.5 * take.time) * 2.6 * along * (1 - along * along)
        for blade in range(blades):
            depth = take.radius - blade * width * 1.15 - distance
            inside = np.clip(np.minimum(depth + 0.5, thickness - depth), 0, 1) * (thickness > 0.3)
            take.air.wash(inside * np.clip(1.3 - depth / width, 0, 0.9), colour)
            take.air.wash(inside * np.clip(2.6 - depth, 0, 1), 0xFFFFFF)

    return _ahead(start)


def stab(colour: int) -> Design:
    def start(take: Take) -> None:
        for turn, share in ((0, 1), (-28, 0.8), (28, 0.8)):
            tip = take.radius * share * min(0.75 + take.time, 1.1)
            root = around(turn, tip * (0.4 + 0.5 * take.time), _WAIST + 6)
            take.air.streak(root, around(turn, tip, _WAIST + 6), 3.4 * share * share, 0.3, colour)

    return _ahead(start)


def jaws(colour: int) -> Design:
    """Two rows of teeth that close."""

    def start(take: Take) -> None:
        gape = 13 * max(1 - 2 * take.time, 0) + 4
        for number in range(5):
            for side in (-1, 1):
                x, y, _ = around(-36 + 18 * number + 4 * side, take.radius)
                take.air.streak((x, y, 18 + side * gape), (x, y, 18 + side * (gape - 8)), 2.4 - take.time, 0.3, colour)

    return _ahead(start)


def shock(colour: int, stars: int) -> Design:
    """Wave fronts that leave a shield."""

    def start(take: Take) -> None:
        forward, left = take.air.ground(_WAIST)
        distance = np.sqrt(forward**2 + left**2) + 1e-6
        in_cone = np.clip((forward / distance - 0.5) * 6, 0, 1)
        for lag in (0, 0.26, 0.52):
            front = take.radius * (min(0.6 + 0.7 * take.time, 1) - lag * (1 - take.time * 0.6))
            take.air.wash(in_cone * np.clip(2.8 - 1.6 * take.time - np.abs(distance - front), 0, 1), colour)
        for number, (far, up, _) in enumerate(take.draws(5)):
            x, y, z = around(-50 + 25 * number, take.radius * (0.6 + 0.4 * far), 26 + 24 * up * take.time)
            take.air.streak((x, y, z - 5), (x, y, z + 5), 1, 1, stars).spark((x, y, z), 3, stars)

    return _ahead(start)


def quake(dust: int) -> Design:
    """Cracks and flying stones where a heavy blow lands."""

    def start(take: Take) -> None:
        for number, (bend, far, size) in enumerate(take.draws(7)):
            turn, reach = -_HALF_CONE + 20 * number, take.radius * (0.8 + 0.2 * far)
            elbow = around(turn * 0.7 + 20 * bend - 10, reach * 0.7)
            take.floor.streak((take.radius * 0.45, 0, 0), elbow, 2, 1.4, 0x201410)
            take.floor.streak(elbow, around(turn, reach), 1.4, 0.4, 0x201410)
            flown = reach * (0.65 + 0.35 * take.time)
            take.air.spark(around(turn, flown, 4 + 8 * take.time), 4 + 5 * take.time, dust, 0.8 - 0.6 * take.time)
            height = 4 + (50 + 60 * size) * take.time * (1 - take.time)
            take.model.moved(*around(turn, flown, height)).pitched(300 * bend).box(Paint(dust).shaded(0.7), (2.4, 2, 2))

    return _ahead(start)


def roots(colour: int) -> Design:
    def start(take: Take) -> None:
        grown = min(0.5 + 2 * take.time, 2.6 - 2.4 * take.time, 1)
        for number, (far, bend, tall) in enumerate(take.draws(12)):
            turn, distance = -54 + 108 * number / 11, take.radius * (0.45 + 0.22 * (number % 3) + 0.08 * far)
            take.floor.spark(around(turn, distance), 4.5, 0x281C10, 0.7)
            root = (
                take.model.moved(*around(turn, distance))
                .yawed(turn + 60 * bend - 30)
                .scaled(grown * (0.8 + 0.4 * tall))
            )
            root.limb(Paint(colour), [(0, 0, 0), (-2, 0, 12), (3, 0, 23), (11, 0, 28)], 4, 0.4)
            root.ball(Paint(0xA0E040, glow=0.5), (2.6, 2.6, 1.2), (-4, 2, 14))

    return _ahead(start)


def breath(smoke: int, flame: int, heart: int) -> Design:
    def start(take: Take) -> None:
        head, tail = min(0.5 + 1.7 * take.time, 1), max(1.7 * take.time - 0.7, 0.16)
        for colour, size in ((smoke, 1.0), (flame, 0.72), (heart, 0.38)):
            for number, (wander, pace, up) in enumerate(take.draws(18)):
                turn = (_HALF_CONE - 8) * (number / 8.5 - 1) + 6 * wander - 3
                share = tail + (head - tail) * (0.3 + 0.7 * ((pace + take.time * 1.5) % 1))
                tip = around(turn, take.radius * share * 0.95, 22 - 10 * share + 10 * up * share)
                root = around(turn, take.radius * max(share - 0.3 * size, tail), 22 - 8 * share)
                take.air.streak(root, tip, 1, size * (3 + 5.5 * share) * min(2.2 - 2 * take.time, 1), colour)

    return _ahead(start)


def charge(colour: int, dust: int, wedge: float) -> Design:
    """Speed lines and dust behind a dashing body, and a bow wave of this length ahead of it."""

    def start(take: Take) -> None:
        for number, (length, _, _) in enumerate(take.draws(5, round(take.time * 5))):
            side, height = (number - 2) * 6.0, 12.0 + 9 * (number * 2 % 5)
            take.air.streak((-16, side, height), (-36 - 22 * length, side, height), 1.7, 0.3, colour, 0.85)
        for number, (side, size, _) in enumerate(take.draws(4)):
            take.air.spark(
                (-14 - 9 * number - 8 * take.time, 20 * side - 10, 4), 3 + 4 * size, dust, 0.6 - 0.1 * number
            )
        for side in (-1, 1) if wedge else ():
            for back, size in ((0, 3.2), (9, 2)):
                wing = (14.0 - back, side * take.radius * 0.8, 22.0)
                take.air.streak((take.radius + wedge - back, 0, 22), wing, size, 0.4, colour)

    return _ahead(start)

"""Effects that are the same on every side: novas, lasting patches, auras, the summoning circle and the portal."""

import math

import numpy as np

from .glows import Design, EffectFrame, Glows, Painter, around
from .grounds import clouds, plates
from .models import Floats, Paint, Point


def _spread(frame: EffectFrame) -> float:
    """A nova's front rushes out and slows at the skill's reach."""
    return frame.radius * (1 - 0.7 * (1 - frame.time) ** 3)


def _within(frame: EffectFrame, count: int, seed: int = 0) -> list[tuple[Point, float]]:
    """Places spread evenly over the area, each with a number from 0 to 1."""
    return [
        (around(137.5 * number, frame.radius * 0.9 * math.sqrt((number + 0.6) / count)), draw)
        for number, (draw, _, _) in enumerate(frame.draws(count, seed))
    ]


def _cross(air: Glows, at: Point, size: float, colour: int) -> None:
    x, y, z = at
    air.streak((x - size, y, z), (x + size, y, z), 1.3, 1.3, colour)
    air.streak((x, y, z - size), (x, y, z + size), 1.3, 1.3, colour)


def slam(colour: int) -> Design:
    def start(frame: EffectFrame) -> None:
        front = _spread(frame)
        frame.floor.ring(front, 9 * (1 - frame.time) + 1, colour, 0.85).ring(front + 2, 2, 0xFFF4D8, 1 - frame.time)
        for number, (bend, far, size) in enumerate(frame.draws(11)):
            turn = number * 360 / 11
            elbow = around(turn + 24 * bend - 12, frame.radius * 0.4)
            frame.floor.streak(around(turn, 12), elbow, 2, 1.4, 0x241810)
            frame.floor.streak(elbow, around(turn, min(front, frame.radius * (0.6 + 0.3 * far))), 1.4, 0.4, 0x241810)
            stone = frame.model.moved(
                *around(turn + 15, front * 0.9, 3 + (50 + 60 * size) * frame.time * (1 - frame.time))
            )
            stone.pitched(300 * bend + 200 * frame.time).box(Paint(0xA08868), (3.2, 2.6, 2.2))

    return Design(start)


def explosion() -> Design:
    """A ball of fire that rises and turns to smoke, over a ring that runs out to the skill's reach."""

    def start(frame: EffectFrame) -> None:
        front, left = _spread(frame), 1 - frame.time
        frame.floor.disc(front * 0.6, 0x180C08, 0.6 * left).ring(front, 8 * left + 1, 0xFFB040, 0.9)
        for colour, share, ends in (
            (0x403434, 1.0, 1.15),
            (0xE84818, 0.85, 0.85),
            (0xFFA028, 0.62, 0.7),
            (0xFFF8C8, 0.36, 0.5),
        ):
            for number, (far, up, size) in enumerate(frame.draws(14)):
                place = around(137.5 * number, front * 0.6 * far * share, 14 + (10 + 44 * up) * frame.time**0.5)
                radius = (9 + frame.radius * 0.16 * size) * share * min(4 * (ends - frame.time), 1)
                if radius > 1:
                    frame.air.spark(place, radius, colour, 0.9)

    return Design(start)


def spikes(paint: Paint, ring: int, curl: float) -> Design:
    """A ring of shards or thorns that bursts outward."""

    def start(frame: EffectFrame) -> None:
        front, grown = _spread(frame), min(0.6 + 2 * frame.time, 3.1 - 3 * frame.time, 1)
        frame.floor.ring(front, 6 * (1 - frame.time) + 1.5, ring, 0.85).ring(front * 0.72, 1.2, ring, 0.7 - frame.time)
        for number, (size, lean, _) in enumerate(frame.draws(22)):
            spike = frame.model.yawed(number * 360 / 22).moved(front - 8).scaled(grown * (0.7 + 0.5 * size))
            spike.limb(paint, [(0, 0, 0), (4 + curl, 0, 10), (8 + 4 * lean - 2 * curl, 0, 22)], 3.4, 0.2)
            spike.cone(paint.shaded(0.85), (0, 3, 0), (7, 7, 9), 2)

    return Design(start)


def blessing(colour: int, motes: int) -> Design:
    def start(frame: EffectFrame) -> None:
        front = _spread(frame)
        frame.floor.ring(front, 5 * (1 - frame.time) + 1.5, colour, 0.9).ring(front - 9, 1.4, motes, 1 - frame.time)
        for (x, y, _), draw in _within(frame, 16):
            if math.hypot(x, y) < front:
                _cross(frame.air, (x, y, 6 + (24 + 26 * draw) * frame.time), 5 - 3 * frame.time, motes)

    return Design(start)


def aura(colour: int) -> Design:
    def loop(frame: EffectFrame) -> None:
        frame.floor.ring(frame.radius, 2, colour)
        for number, (phase, _, _) in enumerate(frame.draws(8)):
            turn = 45 * (number + frame.time)
            frame.floor.streak(around(turn, frame.radius - 2), around(turn, frame.radius - 13), 2.6, 0.3, colour)
            risen = (phase + frame.time) % 1
            x, y, _ = around(45 * number, frame.radius * 0.8)
            frame.air.streak((x, y, 26 * risen), (x, y, 26 * risen + 10), 0.4, 1.7 - risen, 0xFFF8D0)

    return Design(_opening(loop), loop, loop_frames=6)


def summoning(colour: int) -> Design:
    def start(frame: EffectFrame) -> None:
        size = frame.radius * 1.3
        frame.floor.ring(size, 2.2, colour)
        for number in range(7):
            turn = 360 / 7 * number + 60 * frame.time
            frame.floor.streak(around(turn, size), around(turn + 70, size * 0.3), 1.4, 0.4, colour)
            x, y, _ = around(turn, size * 0.8)
            frame.air.streak(
                (x, y, 50 * frame.time**2), (x, y, 24 + 36 * frame.time), 0.5, 3 - 2 * frame.time, 0xE0F8FF, 0.8
            )

    return Design(start)


def _opening(loop: Painter) -> Painter:
    """The loop's picture, growing from the middle."""

    def start(frame: EffectFrame) -> None:
        frame.radius *= 0.45 + 0.55 * frame.time
        loop(frame)

    return start


def _blot(frame: EffectFrame) -> tuple[Floats, Floats]:
    """How far inside a ragged disc each pixel of the floor is, and how far from a crack in it."""
    forward, left = frame.floor.ground()
    x, y = (np.floor(2 * axis + 0.37).astype(np.int64) for axis in (forward, left))
    return frame.radius + 2 - 7 * clouds(x, y, 24, 1) - np.sqrt(forward**2 + left**2), plates(x, y, 32, 2).gap


def _flame(air: Glows, at: Point, size: float, sway: float) -> None:
    x, y, _ = at
    for colour, share in ((0xE84818, 1.0), (0xFFA028, 0.72), (0xFFF0A0, 0.4)):
        air.streak((x, y, 3), (x + sway * share, y, 3 + 4.6 * size * share), size * share, 0.3, colour)


def fire_patch() -> Design:
    def loop(frame: EffectFrame) -> None:
        inside, crack = _blot(frame)
        frame.floor.wash(np.clip(inside / 4, 0, 0.72), 0x200C08).wash(
            np.clip(inside / 6, 0, 1) * (1.3 - crack / 3), 0xF06018
        )
        for (x, y, z), draw in _within(frame, 11):
            beat = math.tau * (frame.time + draw)
            _flame(frame.air, (x, y, z), 4.4 + 1.3 * math.sin(beat), 2.5 * math.cos(beat))

    return Design(_opening(loop), loop)


def molten_patch() -> Design:
    def loop(frame: EffectFrame) -> None:
        inside, crack = _blot(frame)
        frame.floor.wash(inside, 0x281418).wash(inside - 4, 0xF86414)
        frame.floor.wash(np.clip(inside - 6, 0, 1) * np.clip(1.2 - crack / 6, 0, 1), 0xFFDC60)
        for (x, y, _), draw in _within(frame, 6):
            risen = (draw + frame.time) % 1
            frame.air.spark((x, y, 70 * risen * (1 - risen)), 4 - 2 * risen, 0xFF9020)
            frame.air.spark((x, y, 70 * risen * (1 - risen) + 1), 1.8, 0xFFF0A0)

    return Design(_opening(loop), loop)


def brambles() -> Design:
    def loop(frame: EffectFrame) -> None:
        frame.floor.wash(np.clip(_blot(frame)[0] / 4, 0, 0.6), 0x202C14).ring(frame.radius, 1.5, 0x90E060)
        for number, (place, draw) in enumerate(_within(frame, 17)):
            vine = (
                frame.model.moved(*place)
                .yawed(360 * draw)
                .pitched(8 * math.sin(math.tau * frame.time) * (number % 3 == 0))
            )
            vine.limb(Paint(0x68A038), [(-7, 0, 0), (-5, 1, 9), (1, 0, 13), (6, -1, 9), (5, 0, 4)], 2.2, 0.7)
            vine.cone(Paint(0xF0E0B0), (-5, 1, 9), (-9, 1, 14), 1.2).ball(Paint(0xE04878, glow=0.4), 1.9, (2, 0, 14))

    return Design(_opening(loop), loop, ticks_a_frame=4)


def portal() -> Design:
    def gate(frame: EffectFrame, opened: float, turn: float) -> None:
        frame.floor.disc(34 * min(3 * opened, 1), 0x102858, 0.6).ring(34 * min(3 * opened, 1), 2.5, 0x60E8FF)
        for number in range(8):
            frame.floor.streak(around(45 * number, 37), around(45 * number, 37 + 6 * opened), 2, 0.5, 0xC0F8FF)
        forward, left = frame.air.ground()
        across, up = forward / (4 + 24 * opened**2), (left / 2 - 42) / (12 + 30 * opened)
        distance = np.sqrt(across**2 + up**2)
        whirl = np.round(np.sin(3 * np.arctan2(up, across) + 9 * distance + math.tau * turn), 3)
        inside = np.clip((1 - distance) * 24, 0, 1)
        frame.air.wash(inside, 0x182880).wash(inside * np.clip(0.3 + whirl, 0, 1) * (0.35 + 0.65 * distance), 0x38B8FF)
        frame.air.wash(1 - np.abs(distance - 1) * 6, 0x60E8FF).wash(1.2 - np.abs(distance - 0.98) * 22, 0xFFFFFF)
        frame.air.wash(1.1 - 4 * distance, 0xFFFFFF)
        for number, (phase, _, _) in enumerate(frame.draws(9)):
            risen = (phase + turn) % 1
            frame.air.spark(around(40 * number, 34, 70 * risen), 2.4 - 1.6 * risen, 0xC0F8FF)

    return Design(lambda frame: gate(frame, frame.time, 2 * frame.time), lambda frame: gate(frame, 1, frame.time))

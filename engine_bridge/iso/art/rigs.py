"""What all figures are made of: each animation's poses, skeletons for two and four legs, clothes and weapons."""

import math
from collections.abc import Callable
from typing import NamedTuple

from .models import Joint, Paint


class Pose(NamedTuple):
    """Angles are degrees. An arm's swing is 0 hanging and 90 ahead; a held thing's aim is 0 ahead and 90 up."""

    lean: float = 0
    twist: float = 0
    lunge: float = 0
    rise: float = 0
    right: float = 12
    right_elbow: float = 45
    right_aim: float = 50
    left: float = 8
    left_elbow: float = 45
    left_aim: float = 0
    spread: float = 14
    stride: float = 6
    """How far the left leg is ahead."""
    step: float = 0
    """Above 0 the left foot is off the ground, below 0 the right."""
    tension: float = 0
    """From 0 to 1: a bow is drawn, jaws are open."""
    power: float = 0
    """From 0 to 1: magic gathers."""
    fall: float = 0

    def toward(self, other: "Pose", share: float) -> "Pose":
        return Pose(*(start + (end - start) * share for start, end in zip(self, other, strict=True)))


class Move(NamedTuple):
    wound: Pose
    released: Pose


CUT = Move(
    Pose(lean=-10, twist=-35, lunge=-2, right=150, right_elbow=45, right_aim=165, left=35, spread=24, tension=1),
    Pose(lean=24, twist=30, lunge=7, rise=-2, right=72, right_elbow=8, right_aim=8, left=-20, stride=30),
)
SMASH = Move(
    Pose(lean=-16, rise=2, right=160, right_elbow=30, right_aim=170, left=160, left_elbow=30, spread=4, power=1),
    Pose(lean=32, lunge=6, rise=-4, right=78, right_elbow=5, right_aim=14, left=78, left_elbow=5, spread=-8, stride=32),
)
THRUST = Move(
    Pose(lean=-4, twist=-40, lunge=-3, right=-35, right_elbow=100, right_aim=5, left=40, tension=1),
    Pose(lean=18, twist=25, lunge=8, rise=-2, right=92, right_elbow=4, right_aim=16, left=-25, stride=32),
)
BASH = Move(
    Pose(lean=-6, twist=25, right=150, right_elbow=15, right_aim=95, left=0, left_elbow=90, power=1),
    Pose(lean=22, twist=-20, lunge=8, rise=-2, right=60, right_aim=22, left=75, left_elbow=30, stride=32, power=0.7),
)
SHOOT = Move(
    Pose(lean=-4, twist=-18, right=25, right_elbow=135, left=90, left_elbow=0, left_aim=-4, stride=20, tension=1),
    Pose(lean=-8, twist=-18, lunge=-2, right=-25, right_elbow=125, left=98, left_elbow=0, spread=18, stride=20),
)
VOLLEY = Move(
    SHOOT.wound._replace(rise=-5, stride=42, lean=6, left_aim=6, power=1),
    SHOOT.released._replace(rise=-5, stride=42, lean=14, left=108, left_aim=14, power=0.5),
)
POINT = Move(
    Pose(lean=-8, twist=-22, right=45, right_elbow=75, right_aim=112, left=40, power=0.6),
    Pose(lean=15, twist=18, lunge=4, right=80, right_elbow=10, right_aim=48, left=-20, stride=22, power=1),
)
INVOKE = Move(
    Pose(lean=-12, rise=2, right=135, right_elbow=20, right_aim=85, left=135, left_elbow=20, spread=32, power=1),
    Pose(
        lean=12, lunge=3, right=85, right_elbow=15, right_aim=88, left=95, left_elbow=5, spread=28, stride=20, power=1
    ),
)
POUNCE = Move(Pose(lean=-20, lunge=-5, tension=1), Pose(lean=10, lunge=10, rise=2, stride=38, tension=0.45))

_FLINCH = Pose(lean=-22, lunge=-3, right=35, left=45, spread=36, stride=-14, tension=0.7)
_SPRAWL = Pose(right=20, right_elbow=5, right_aim=-80, left=5, left_elbow=8, spread=62, stride=5, tension=0.4, fall=1)
_WALK_FRAMES = 8


def animations(rest: Pose, attack: Move, cast: Move) -> dict[str, list[Pose]]:
    """Each mode's poses, to be spread evenly over its phases."""
    breathed = rest._replace(rise=rest.rise - 0.9, lean=rest.lean + 2, right=rest.right + 3, left=rest.left + 3)
    between = rest.toward(breathed, 0.5)
    falling = [_FLINCH.toward(_SPRAWL, share) for share in (0, 0.15, 0.4, 0.7, 0.92, 1)]
    return {
        "idle": [rest, between, breathed, between],
        "walk": [_walking(rest, 2 * math.pi * frame / _WALK_FRAMES) for frame in range(_WALK_FRAMES)],
        "attack": _performing(rest, attack),
        "cast": _performing(rest, cast),
        "hit": [_FLINCH, _FLINCH.toward(rest, 0.4)],
        "death": falling + falling[-1:] * len(falling),
    }


def _walking(rest: Pose, angle: float) -> Pose:
    swing = math.sin(angle)
    return rest._replace(
        lean=rest.lean + 9,
        twist=-7 * swing,
        rise=rest.rise + 0.8 - 2.6 * swing * swing,
        right=rest.right + 24 * swing,
        left=rest.left - 24 * swing,
        right_aim=rest.right_aim + 7 * swing,
        stride=40 * swing,
        step=math.cos(angle),
    )


def _performing(rest: Pose, move: Move) -> list[Pose]:
    """Two poses for each of the wind-up, active and recovery clocks."""
    wound, released = move
    following = [released.toward(rest, share) for share in (0.3, 0.7)]
    return [rest.toward(wound, 0.55), wound, wound.toward(released, 0.8), released, *following]


SIDES = (1, -1)
"""Left, then right."""


class Figure(NamedTuple):
    build: Callable[[Joint, Pose], None]
    scale: float
    attack: Move
    cast: Move
    rest: Pose = Pose()
    girth: float = 15
    """The radius of its shadow, in pixels."""


class Build(NamedTuple):
    """A two-legged body's paints and proportions. One with no `legs` is left for a robe to cover."""

    chest: Paint
    sleeves: Paint
    hands: Paint
    legs: Paint | None
    boots: Paint
    shoulders: float = 7.5
    thickness: float = 2.7
    leg: float = 21
    arm: float = 17


class Body(NamedTuple):
    hips: Joint
    chest: Joint
    """At the height of the shoulders."""
    head: Joint
    left: Joint
    right: Joint
    """In a hand, x runs along what it holds."""


def biped(root: Joint, pose: Pose, build: Build) -> Body:
    toppled = root.moved(pose.lunge + pose.fall * build.leg * 1.15, 0, 3.5 * pose.fall).pitched(88 * pose.fall)
    hips = toppled.moved(z=build.leg + pose.rise)
    for side in SIDES:
        _leg(hips.moved(y=side * build.shoulders * 0.45).rolled(side * (4 + 14 * pose.fall)), pose, build, side)
    chest = hips.pitched(-pose.lean).yawed(pose.twist).moved(z=14)
    width = build.shoulders
    chest.ball(build.chest, (width * 0.68, width, 7.5), (0, 0, -3.5))
    chest.ball(build.chest, (width * 0.58, width * 0.78, 7), (0, 0, -10))
    left = _arm(chest.moved(y=width).yawed(-pose.twist), build, pose.spread, pose.left, pose.left_elbow, pose.left_aim)
    shoulder = chest.moved(y=-width).yawed(-pose.twist)
    right = _arm(shoulder, build, -pose.spread, pose.right, pose.right_elbow, pose.right_aim)
    head = chest.moved(0.6, 0, 7.5).yawed(-pose.twist * 0.8 + 35 * pose.fall).pitched(pose.lean * 0.5 + 6)
    return Body(hips, chest, head, left, right)


def _leg(hip: Joint, pose: Pose, build: Build, side: int) -> None:
    half, thick = build.leg / 2, build.thickness * 1.15
    lifted = max(side * pose.step, 0)
    crouch = max(-pose.rise - 1, 0) * 7
    thigh = hip.pitched(side * pose.stride + 24 * lifted + crouch / 2)
    shin = thigh.moved(z=-half).pitched(-4 - 70 * lifted - crouch - max(-side * pose.stride, 0) * 0.4)
    if build.legs:
        thigh.limb(build.legs, [(0, 0, 0), (0, 0, -half)], thick * 1.1, thick * 0.9)
        shin.limb(build.boots, [(0, 0, 0), (0, 0, 1 - half)], thick * 0.95, thick * 0.8)
    shin.ball(build.boots, (thick * 1.45, thick * 0.9, thick * 0.75), (1.5, 0, thick * 0.6 - half))


def _arm(shoulder: Joint, build: Build, spread: float, swing: float, elbow: float, aim: float) -> Joint:
    half, thick = build.arm / 2, build.thickness
    upper = shoulder.pitched(swing).rolled(spread)
    upper.limb(build.sleeves, [(0, 0, 0), (0, 0, -half)], thick * 1.2, thick * 0.95)
    lower = upper.moved(z=-half).pitched(elbow)
    lower.limb(build.sleeves, [(0, 0, 0), (0, 0, -half)], thick * 0.95, thick * 0.85)
    hand = lower.moved(z=-half).ball(build.hands, thick)
    return hand.pitched(-elbow).rolled(-spread).pitched(aim - swing)


def crouching(root: Joint, pose: Pose, height: float) -> Joint:
    """The middle of a beast's trunk. A dead one lies with its legs in the air."""
    lift = (height + pose.rise) * (1 - pose.fall) + 6 * pose.fall
    return root.moved(pose.lunge, 0, lift).rolled(135 * pose.fall).pitched(-pose.lean * 0.7 + 6 * abs(pose.step))


def four_legs(trunk: Joint, pose: Pose, fur: Paint, paws: Paint, reach: float, height: float) -> None:
    """They trot: opposite corners swing together."""
    for end in SIDES:
        for side in SIDES:
            lifted = max(end * side * pose.step, 0)
            upper = trunk.moved(end * reach, side * 4, -1).pitched(end * side * pose.stride + 20 * lifted - 10)
            upper.limb(fur, [(0, 0, 0), (0, 0, -height / 2)], 3.8, 2.1)
            lower = upper.moved(z=-height / 2).pitched(18 - 60 * lifted)
            lower.limb(fur, [(0, 0, 0), (0, 0, 2 - height / 2)], 2.1, 1.6)
            lower.ball(paws, (2.9, 2, 1.6), (1, 0, 2.4 - height / 2))


SKIN, TANNED = Paint(0xF0B890), Paint(0xDC9460, gloss=0.15)
STEEL, IRON, GOLD = Paint(0xC0CCDC, gloss=0.9), Paint(0x687080, gloss=0.5), Paint(0xF0BC40, gloss=0.7)
LEATHER, HIDE, WOOD = Paint(0x94582C), Paint(0x54341F), Paint(0x8C5C30)
BONE, INK = Paint(0xECE4C8), Paint(0x140E1A)


def light(colour: int, pose: Pose) -> Paint:
    """A glow that dies with its owner."""
    return Paint(colour, glow=1 - pose.fall).shaded(1 - 0.6 * pose.fall)


def eyes(head: Joint, paint: Paint, ahead: float = 5, apart: float = 2.2, size: float = 1, up: float = 0.4) -> None:
    for side in SIDES:
        head.ball(paint, size, (ahead, side * apart, up))


def face(head: Joint, skin: Paint = SKIN) -> None:
    head.ball(skin, (5.6, 5.4, 5.9))
    eyes(head, INK)


def hood(head: Joint, cloth: Paint) -> None:
    head.ball(cloth, (6.4, 6.7, 7), (-2, 0, 1)).cone(cloth, (-4, 0, 3), (-13, 0, 4), 4.4)
    head.cone(cloth, (-1, 0, -8.5), (-1, 0, -3), 9, 5)


def belt(body: Body, paint: Paint, radius: float = 6) -> None:
    body.hips.ball(paint, (radius * 0.9, radius * 1.1, 2.2), (0, 0, 2.5)).ball(GOLD, 1.6, (radius * 0.85, 0, 2.5))


def skirt(body: Body, pose: Pose, cloth: Paint, hem: Paint, length: float, width: float) -> None:
    """A robe's or a tunic's lower part, which trails as its wearer walks and flattens when it falls."""
    hung = body.hips.pitched(-pose.lean * 0.5).yawed(90 + pose.stride * 0.3)
    flat = 0.95 + abs(pose.stride) / 200 - 0.55 * pose.fall
    hung.cone(cloth, (0, 0, 4), (0, 0, -length), width * 0.55, width, flat)
    hung.cone(hem, (0, 0, 2 - length), (0, 0, -length - 0.2), width * 0.97 + 0.2, width + 0.4, flat)


def cape(body: Body, pose: Pose, cloth: Paint, length: float, width: float = 9) -> None:
    billow = (8 + abs(pose.stride) * 0.25 + abs(pose.step) * 12) * (1 - pose.fall)
    body.chest.moved(-4.5, 0, 1).pitched(-billow).yawed(90).cone(cloth, (0, 0, 0), (0, 0, -length), 6, width, 0.3)


def pauldrons(body: Body, paint: Paint, apart: float, size: float) -> None:
    for side in SIDES:
        body.chest.ball(paint, (size, size, size * 0.8), (0, side * apart, 1.2))


def sword(hand: Joint, blade: Paint, hilt: Paint, length: float) -> None:
    hand.rod(HIDE, (-4, 0, 0), (3, 0, 0), 1).ball(hilt, 1.6, (-4.5, 0, 0)).rod(hilt, (3, 0, -5), (3, 0, 5), 1.2)
    hand.cone(blade, (3, 0, 0), (length - 5, 0, 0), 2.3, 2, 0.55).cone(
        blade, (length - 5, 0, 0), (length, 0, 0), 2, 0, 0.55
    )


def shield(hand: Joint, field: Paint, rim: Paint, half_width: float, half_height: float) -> Joint:
    """Returns the middle of its face."""
    front = hand.yawed(28).moved(2.5, 0, 1)
    front.ball(rim, (1.6, half_width, half_height)).ball(field, (2, half_width - 1.4, half_height - 1.4), (0.7, 0, 0))
    return front.moved(2.4)


def staff(hand: Joint, pose: Pose, shaft: Paint, orb: int, length: float = 24) -> Joint:
    """Returns its head."""
    hand.rod(shaft, (-20, 0, 0), (length, 0, 0), 1.3)
    return hand.moved(length + 3).ball(light(orb, pose), 3.2 + 2.4 * pose.power)


def gathering(hand: Joint, pose: Pose, colour: int) -> None:
    if pose.power > 0.25:
        hand.ball(Paint(colour, glow=1), 2 + 2.6 * pose.power, (1.5, 0, 1))

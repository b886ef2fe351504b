"""Skeletons for two and four legs. They pose bare bodies, and hand back the joints to dress."""

from collections.abc import Callable
from typing import NamedTuple

from ..solids import Joint, Paint
from .poses import Move, Pose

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

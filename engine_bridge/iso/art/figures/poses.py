"""The poses of each animation. Every body, on two legs or more, reads the same few numbers."""

import math
from typing import NamedTuple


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

"""Figures that go on more than two legs."""

from ..solids import Joint, Paint, Point
from . import gear
from .gear import BONE, INK
from .poses import POUNCE, Move, Pose
from .rigs import SIDES, Figure, crouching, four_legs


def gnawer(root: Joint, pose: Pose) -> None:
    fur, pink = Paint(0x9C5450), Paint(0xF8A8A0)
    trunk = crouching(root, pose, 10).ball(fur, (11, 7.5, 8), (-3, 0, 2)).ball(fur, (8, 6, 6), (5, 0, 1))
    four_legs(trunk, pose, fur.shaded(0.8), pink, 6.5, 10)
    for along in (-10, -6, -2, 2, 6):
        trunk.cone(
            Paint(0x401C28), (along, 0, 8 - abs(along + 3) * 0.4), (along - 4, 0, 14.5 - abs(along + 3) * 0.5), 2.2
        )
    sway = pose.stride / 9
    trunk.limb(pink, [(-13, 0, 1), (-19, sway, -2), (-25, -sway, 0), (-29, 2, 5)], 1.9, 0.6)
    head = trunk.moved(12, 0, 2).pitched(18 * pose.tension - 6).ball(fur.shaded(1.15), (5.5, 4.8, 4.6))
    head.cone(fur.shaded(1.25), (2, 0, 0), (10, 0, -1), 3.8, 1.4).ball(pink, 1.7, (10, 0, -0.6))
    head.pitched(-14 - 32 * pose.tension).cone(pink.shaded(0.7), (1, 0, -1.5), (8, 0, -1.5), 2.6, 1)
    gear.eyes(head, gear.light(0xFFE030, pose), 3.8, 2.8, 1.3, 2.2)
    for side in SIDES:
        head.ball(pink, (1.2, 3, 3.4), (-1.5, side * 4.4, 5)).cone(BONE, (8.6, side, -1.5), (8.8, side, -6), 1)


def wolf(root: Joint, pose: Pose) -> None:
    fur, ruff = Paint(0x94B4D8), Paint(0xF0F8FF)
    trunk = crouching(root, pose, 17).ball(fur, (11, 5, 5.4), (-3, 0, 1)).ball(fur, (8, 6.4, 7.4), (6, 0, 1))
    trunk.ball(ruff, (5, 6, 7), (11, 0, 2)).ball(fur.shaded(0.6), (12, 3.4, 3), (1, 0, 5.4))
    four_legs(trunk, pose, fur, ruff, 8.5, 17)
    tail = trunk.moved(-13, 0, 3).yawed(pose.stride / 2).pitched(-20)
    tail.ball(fur, (7, 2.8, 3), (-5, 0, 0)).cone(ruff, (-9, 0, 0), (-16, 0, 0), 2.4)
    head = trunk.moved(15, 0, 7).pitched(20 * pose.tension - 8).ball(fur, (5.2, 4.8, 4.6))
    head.cone(ruff, (2, 0, -0.5), (10, 0, -1), 3, 1.8).ball(INK, 1.4, (10.2, 0, -0.3))
    head.pitched(-10 - 34 * pose.tension).cone(ruff.shaded(0.8), (1, 0, -2), (9, 0, -2), 2.2, 1.1)
    gear.eyes(head, gear.light(0x40FF90, pose), 3.8, 2.5, 1.1, 1.8)
    for side in SIDES:
        head.cone(fur.shaded(0.65), (-1, side * 2.8, 3), (-2, side * 3.8, 10), 2.4)


def spitter(root: Joint, pose: Pose) -> None:
    shell, sac = Paint(0x5C3C78, gloss=0.5), Paint(0xC4DC28, gloss=0.6, glow=0.3 * (1 - pose.fall))
    trunk = root.moved(pose.lunge * 0.6, 0, (12 + pose.rise) * (1 - 0.7 * pose.fall)).pitched(-pose.lean * 0.8)
    swell = 1 + 0.18 * pose.tension - 0.3 * pose.fall
    belly = trunk.moved(-8, 0, 7 * swell).scaled(swell).ball(sac, (11.5, 10, 10 - 4 * pose.fall))
    spots: list[Point] = [
        (0, 0, 9),
        (-6, 4, 6.5),
        (-6, -4, 6.5),
        (4, 6, 6),
        (4, -6, 6),
        (-10, 0, 2),
        (-2, 9, 1),
        (-2, -9, 1),
    ]
    for x, y, z in spots:
        belly.ball(Paint(0xF07020, gloss=0.4), 2.3, (x, y, z * (1 - 0.4 * pose.fall)))
    trunk.ball(shell, (7, 6.5, 5), (3, 0, 0)).ball(shell.shaded(1.25), 5, (10, 0, 2))
    trunk.cone(shell, (12, 0, 1), (18, 0, 2), 2.2, 2.8).ball(
        gear.light(0xD8FF40, pose), 2 + 1.6 * pose.tension, (18, 0, 2)
    )
    gear.eyes(trunk, gear.light(0xFF3828, pose), 13, 2.6, 1.4, 5.2)
    for side in SIDES:
        for number, angle in enumerate((42, 88, 132)):
            beat = side * (-1) ** number
            leg = trunk.moved(3).yawed(side * (angle - beat * pose.stride * 0.4))
            leg = leg.pitched(16 * max(beat * pose.step, 0) + 38 * pose.fall)
            leg.limb(shell, [(4, 0, 0), (13, 0, 6), (20 - 7 * pose.fall, 0, -12)], 2.3, 0.8)
            leg.ball(Paint(0xF07020), 1.9, (13, 0, 6))


_SPIT = Move(Pose(lean=-28, lunge=-4, tension=1), Pose(lean=10, lunge=6, stride=20))
BEASTS = {
    "gnawer": Figure(gnawer, 1.2, POUNCE, POUNCE),
    "wolf": Figure(wolf, 1.05, POUNCE, POUNCE, girth=16),
    "spitter": Figure(spitter, 1.1, _SPIT, _SPIT, girth=19),
}

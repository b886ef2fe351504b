"""A jointed model for each kind of entity, and its sheet from eight sides.

Heroes and companions are upright, in clear, bright colours. Monsters stoop, and have burning eyes.
"""

from collections.abc import Iterator

from . import rigs
from .glows import Glows
from .models import Joint, Model, Paint, Point
from .needs import Needs
from .rigs import (
    BASH,
    BONE,
    CUT,
    GOLD,
    HIDE,
    INK,
    INVOKE,
    IRON,
    LEATHER,
    POINT,
    POUNCE,
    SHOOT,
    SIDES,
    SKIN,
    SMASH,
    STEEL,
    TANNED,
    THRUST,
    VOLLEY,
    WOOD,
    Build,
    Figure,
    Move,
    Pose,
    animations,
    biped,
    crouching,
    four_legs,
)
from .sheets import Sheet, Sprite, make_sheet


def archer(root: Joint, pose: Pose) -> None:
    teal, linen = Paint(0x18A89C), Paint(0xE8D8A8)
    body = biped(root, pose, Build(Paint(0xB87434), linen, LEATHER, Paint(0x3C5C58), LEATHER, 6.8, 2.4, leg=22))
    rigs.face(body.head)
    rigs.hood(body.head, teal)
    rigs.skirt(body, pose, teal, linen, 5, 7.5)
    rigs.belt(body, HIDE, 5.4)
    rigs.cape(body, pose, teal.shaded(0.8), 20, 8)
    body.chest.rod(LEATHER, (-7, 3, -12), (-7.5, -4, 3), 2.5).cone(
        Paint(0xF05040), (-7.5, -4, 3), (-8, -6.5, 9), 1.6, 2.8
    )
    drawn: Point = (-4 - 11 * pose.tension, 0, 0)
    for side in SIDES:
        tip: Point = (-4 - 2 * pose.tension, 0, side * 19)
        body.left.limb(Paint(0xE0A048, gloss=0.3), [(2, 0, 0), (2.5, 0, side * 7), (0, 0, side * 14), tip], 1.8, 0.9)
        body.left.rod(BONE, tip, drawn, 0.3)
    if pose.tension > 0.5 and pose.left > 45 and not pose.fall:
        body.left.rod(BONE, drawn, (9, 0, 0), 0.7).cone(STEEL, (9, 0, 0), (14, 0, 0), 1.8)
    rigs.gathering(body.left.moved(9), pose, 0xA0FFF0)


def conjurer(root: Joint, pose: Pose) -> None:
    ivory, leaf = Paint(0xF0E8D0), Paint(0x48B040)
    body = biped(root, pose, Build(ivory, ivory, SKIN, None, LEATHER, 6.6, 2.6))
    rigs.face(body.head)
    body.head.ball(Paint(0xA84C20), (5.8, 6.3, 6.3), (-1.8, 0, 1.3)).ball(Paint(0xA84C20), (3, 5, 8), (-5, 0, -5))
    for side in SIDES:
        body.head.limb(BONE, [(0, side * 3, 4), (-1, side * 8, 8), (-1, side * 9, 15)], 1.4, 0.6)
        body.head.cone(BONE, (-1, side * 8, 8), (0, side * 14, 10), 1.1).cone(
            BONE, (0, side * 6, 6), (4, side * 5, 12), 1
        )
    rigs.skirt(body, pose, ivory, leaf, 18, 10)
    rigs.belt(body, leaf, 5.6)
    rigs.pauldrons(body, leaf, 6.5, 4.2)
    body.chest.box(leaf, (0.8, 1.8, 6), (4.3, 0, -5))
    crook = rigs.staff(body.right, pose, WOOD, 0x90FF90, 22)
    crook.limb(WOOD, [(-4, 0, 0), (-1, 0, -5), (4, 0, -4), (6, 0, 1)], 1.4, 0.8)
    rigs.gathering(body.left, pose, 0x90FF90)


def brawler(root: Joint, pose: Pose) -> None:
    ginger, fur = Paint(0xF06818), Paint(0xD8CCB4)
    body = biped(root, pose, Build(TANNED, TANNED, HIDE, Paint(0x7C2C24), fur, 9.4, 3.5, leg=20))
    rigs.face(body.head, TANNED)
    body.head.ball(ginger, (6.5, 1.8, 4.6), (-1, 0, 5)).cone(ginger, (3, 0, -2), (6.5, 0, -11), 4.2, 1)
    rigs.skirt(body, pose, HIDE, fur, 6, 9)
    rigs.belt(body, IRON, 7)
    body.chest.rolled(40).ball(HIDE, (6.9, 1.6, 10), (0, -2.5, -3.5))
    body.chest.ball(IRON, (5.2, 5.2, 4.2), (0, 9.6, 1.6)).cone(BONE, (0, 10.5, 4), (0, 14, 10), 1.8)
    body.right.rod(WOOD, (-8, 0, 0), (27, 0, 0), 1.4).ball(IRON, (3, 2, 3), (21, 0, 0))
    for side in SIDES:
        body.right.cone(STEEL, (21, 0, 0), (21, 0, side * 10), 2.4, 7.5, 0.22)
    rigs.gathering(body.right.moved(26), pose, 0xFFC060)


def knight(root: Joint, pose: Pose) -> None:
    blue = Paint(0x2858E0)
    body = biped(root, pose, Build(STEEL, STEEL.shaded(0.85), IRON, IRON, STEEL, 8, 2.9))
    body.head.ball(STEEL, (6, 5.8, 6.4)).rod(STEEL, (0, 0, -5), (0, 0, 0), 5.7).ball(
        INK, (3.6, 4.6, 0.9), (2.8, 0, 0.3)
    )
    body.head.limb(blue.shaded(1.25), [(0, 0, 7), (-4, 0, 9), (-9, 0, 6), (-11, 0, 0)], 2.6, 1)
    rigs.pauldrons(body, STEEL, 8.4, 4.8)
    body.chest.box(blue, (1, 3.4, 6.5), (4.8, 0, -6)).ball(GOLD, 1.6, (5.8, 0, -3))
    rigs.skirt(body, pose, blue, GOLD, 7, 8.5)
    rigs.belt(body, HIDE, 6.2)
    rigs.cape(body, pose, blue, 27, 10)
    rigs.sword(body.right, Paint(0xF0F4FF, gloss=1, glow=0.3), GOLD, 29)
    rigs.shield(body.left, blue, GOLD, 7.5, 10.5).box(BONE, (0.5, 1, 6.5)).box(BONE, (0.5, 4.5, 1), (0, 0, 1.5))
    rigs.gathering(body.right.moved(28), pose, 0xFFF0A0)


def mage(root: Joint, pose: Pose) -> None:
    crimson = Paint(0xD42838)
    body = biped(root, pose, Build(crimson, crimson, SKIN, None, HIDE, 6.6, 2.8))
    rigs.face(body.head)
    body.head.cone(Paint(0xF4F4F4), (3, 0, -2), (6.5, 0, -14), 3.8).ball(Paint(0xE0E0E8), (4, 5.6, 6), (-2.5, 0, -1))
    hat = body.head.moved(z=3.6).pitched(16).ball(crimson, (10, 10, 1.2)).cone(GOLD, (0, 0, 0), (0, 0, 2.6), 6, 5.4)
    hat.cone(crimson, (0, 0, 2), (-0.5, 0, 9), 5.4, 2.6).limb(crimson, [(-0.5, 0, 8.6), (-5, 0, 14)], 2.6, 0.4)
    rigs.skirt(body, pose, crimson, GOLD, 18, 10.5)
    rigs.belt(body, GOLD, 5.6)
    rigs.pauldrons(body, GOLD, 6.6, 3.6)
    rigs.staff(body.right, pose, HIDE, 0x70D8FF).cone(GOLD, (-7, 0, 0), (-2, 0, 0), 1.3, 3.2)
    rigs.gathering(body.left, pose, 0xFFB040)


def squire(root: Joint, pose: Pose) -> None:
    yellow = Paint(0xF0C830)
    body = biped(root, pose, Build(yellow, IRON, LEATHER, Paint(0x4C5478), LEATHER, 7, 2.5, leg=19))
    rigs.face(body.head)
    body.head.ball(STEEL, (5.8, 5.8, 4.6), (0, 0, 3)).pitched(12).ball(STEEL, (8.6, 8.6, 1), (0, 0, 2.8))
    rigs.skirt(body, pose, yellow, Paint(0x2858E0), 6, 7.5)
    rigs.belt(body, HIDE, 5.5)
    body.right.rod(WOOD, (-16, 0, 0), (26, 0, 0), 1.1).cone(STEEL, (25, 0, 0), (35, 0, 0), 2.6, 0, 0.6)
    rigs.shield(body.left, LEATHER, STEEL, 6, 6).ball(STEEL, 1.8)


def scout(root: Joint, pose: Pose) -> None:
    sky = Paint(0x68B4F0)
    body = biped(root, pose, Build(sky, SKIN, SKIN, Paint(0xD8C8A0), LEATHER, 6.2, 2.2, leg=20))
    rigs.face(body.head)
    body.head.ball(Paint(0xF4D060), (5.6, 6, 5.6), (-1.5, 0, 1.6)).limb(
        Paint(0xF4D060), [(-7, 0, 3), (-10, 0, -7)], 2.6, 1
    )
    body.chest.ball(Paint(0xF8F8F8), (5, 5.6, 2.2), (0, 0, 2.5)).box(LEATHER, (2.6, 4.2, 4.6), (-6, 0, -5))
    rigs.skirt(body, pose, sky, HIDE, 4, 6.6)
    rigs.belt(body, HIDE, 5)
    body.right.rod(HIDE, (0, 0, 0), (12, 0, 0), 0.6).ball(Paint(0xB0B0B0), 2.5, (13, 0, 0))


_STAFF_UP = Pose(right=14, right_elbow=62, right_aim=86, spread=20, left_elbow=25)
HEROES = {
    "archer": Figure(archer, 1.16, SHOOT, VOLLEY, Pose(left=20, left_elbow=40, left_aim=-22, right_elbow=25)),
    "conjurer": Figure(conjurer, 1.14, POINT, INVOKE, _STAFF_UP),
    "brawler": Figure(brawler, 1.18, CUT, SMASH, Pose(spread=22, lean=4, stride=12), girth=17),
    "knight": Figure(knight, 1.18, CUT, BASH, Pose(left_elbow=70), girth=16),
    "mage": Figure(mage, 1.14, POINT, INVOKE, _STAFF_UP),
    "squire": Figure(squire, 1.02, THRUST, THRUST, _STAFF_UP._replace(right_aim=70, left_elbow=65), girth=13),
    "scout": Figure(scout, 1.0, CUT, CUT, Pose(right_aim=-70), girth=12),
}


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
    rigs.eyes(head, rigs.light(0xFFE030, pose), 3.8, 2.8, 1.3, 2.2)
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
    rigs.eyes(head, rigs.light(0x40FF90, pose), 3.8, 2.5, 1.1, 1.8)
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
        rigs.light(0xD8FF40, pose), 2 + 1.6 * pose.tension, (18, 0, 2)
    )
    rigs.eyes(trunk, rigs.light(0xFF3828, pose), 13, 2.6, 1.4, 5.2)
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


def _skull(head: Joint, pose: Pose, glow: int) -> None:
    head.ball(BONE, (5.4, 5, 5)).box(BONE, (2.2, 2.8, 1.6), (2.4, 0, -4.6 - 1.5 * pose.tension))
    rigs.eyes(head, INK, 4, 2.2, 1.8, -0.3)
    rigs.eyes(head, rigs.light(glow, pose), 5.2, 2.3, 1, -0.2)


def bone_guard(root: Joint, pose: Pose) -> None:
    rust = Paint(0xB0602C, gloss=0.3)
    body = biped(root, pose, Build(Paint(0x302428), BONE, BONE, BONE, BONE, 6.4, 1.6, leg=22, arm=19))
    _skull(body.head, pose, 0xFF3020)
    body.head.ball(rust, (5.4, 5.4, 3.6), (-0.8, 0, 3.2)).cone(rust, (-1, 0, 6), (-1, 0, 11), 1.5)
    for drop, width in ((0.5, 6.8), (-2.8, 7.2), (-6, 6.6), (-9, 5.6)):
        body.chest.ball(BONE, (width * 0.76, width, 1), (0, 0, drop))
    body.hips.ball(BONE, (4, 5.6, 2.4), (0, 0, 1)).box(Paint(0x902028), (0.6, 2.8, 5.5), (3.8, 0, -4))
    rigs.sword(body.right, rust.shaded(1.2), IRON, 25)
    rigs.shield(body.left, Paint(0x702028), rust, 6.5, 6.5).cone(IRON, (-1, 0, 0), (4, 0, 0), 2)


def ogre(root: Joint, pose: Pose) -> None:
    hide = Paint(0xC8B068, gloss=0.15)
    body = biped(root, pose, Build(hide, hide, hide, hide, hide.shaded(0.8), 11.5, 4.2, leg=16, arm=21))
    body.chest.ball(Paint(0xE8D8A8), (8.5, 9.2, 8.5), (3, 0, -9)).ball(hide.shaded(0.85), (7, 9, 6), (-3, 0, 2))
    head = body.head.moved(4, 0, -1).ball(hide, (5.2, 5.2, 5.4)).ball(hide.shaded(0.85), (4.6, 5.4, 3), (2, 0, -3))
    rigs.eyes(head, rigs.light(0xFF3020, pose), 4.5, 2.2, 1.1, 1.4)
    for side in SIDES:
        head.cone(BONE, (5.5, side * 3, -3), (7, side * 4, 2), 1.2).cone(hide, (0, side * 4, 1), (-2, side * 10, 3), 2)
    head.limb(INK, [(-1, 0, 5.5), (-4, 0, 8)], 2, 0.6)
    rigs.skirt(body, pose, Paint(0x883028), HIDE, 6, 11.5)
    club = body.right.cone(WOOD, (-4, 0, 0), (22, 0, 0), 1.6, 4.6).ball(WOOD, 4.7, (22, 0, 0))
    for turn in range(0, 360, 60):
        club.rolled(turn).cone(STEEL, (18 + turn % 120 / 15, 0, 3), (19 + turn % 120 / 15, 0, 8), 1.3)


def hexer(root: Joint, pose: Pose) -> None:
    violet, pallor = Paint(0x7434B4), Paint(0xA8D0B0)
    body = biped(root, pose, Build(violet.shaded(0.7), violet, pallor, None, INK, 6.2, 2.5, leg=19))
    body.head.ball(INK, 5.2)
    rigs.hood(body.head, violet)
    rigs.eyes(body.head, rigs.light(0xFF70F0, pose), 4.7, 2.1, 1.3)
    for side in SIDES:
        body.head.limb(BONE, [(-1, side * 5, 4), (-1, side * 9, 6), (2, side * 9, 12)], 1.9, 0.3)
    rigs.skirt(body, pose, violet.shaded(0.65), Paint(0xE040C0), 17, 10)
    body.chest.ball(BONE, 2, (4.8, 0, -5))
    rigs.staff(body.right, pose, INK.shaded(3), 0xFF58E8, 19).ball(BONE, (2.8, 2.8, 3), (-5.5, 0, 0))
    rigs.gathering(body.left, pose, 0xFF58E8)


def elder_bark(root: Joint, pose: Pose) -> None:
    bark, autumn = Paint(0x80562F), Paint(0xE87420)
    body = biped(root, pose, Build(bark, bark.shaded(0.9), bark, bark, bark.shaded(0.75), 9.5, 3.7, leg=17, arm=25))
    body.head.cone(bark.shaded(1.15), (0, 0, -8), (0, 0, 6), 6.4, 5).ball(
        INK, (1.6, 2.8, 1 + pose.tension), (4.8, 0, -3.5)
    )
    rigs.eyes(body.head, rigs.light(0xE0FF40, pose), 4.9, 2.4, 1.3, 1)
    body.chest.ball(rigs.light(0xB0FF40, pose), (1.5, 2.2 + pose.power, 2.2 + pose.power), (5.6, 3.6, -1.5))
    for turn in range(0, 360, 45):
        bough = body.head.moved(-2).yawed(turn + 20).limb(bark, [(2, 0, 4), (6, 0, 8), (9.5, 0, 14)], 1.6, 0.4)
        bough.ball(autumn.shaded(0.85 + turn % 135 / 300), (4, 3.6, 2.8), (6, 0, 9 + turn % 90 / 25))
        body.chest.yawed(turn).rod(bark.shaded(0.65), (5.2, 0, -14), (7, 0, -4), 0.9)
    body.head.ball(Paint(0xF8B030), (4.6, 4.6, 3.4), (-2, 0, 12))
    rigs.pauldrons(body, Paint(0x5C9834), 9.6, 5)
    for hand in (body.left, body.right):
        for turn in (-40, 0, 40):
            hand.yawed(turn).limb(bark.shaded(1.2), [(1, 0, 0), (6, 0, 1), (11, 0, -2)], 1.8, 0.3)
        rigs.gathering(hand, pose, 0xB0FF40)


def grave_warden(root: Joint, pose: Pose) -> None:
    shroud, soul = Paint(0x303850), rigs.light(0x50F0E8, pose)
    body = biped(root, pose, Build(IRON, shroud, BONE, None, INK, 7.6, 2.5, leg=22, arm=19))
    _skull(body.head, pose, 0x50F0E8)
    for turn in range(0, 360, 60):
        body.head.yawed(turn).cone(GOLD, (3.8, 0, 2.5), (5, 0, 9.5), 1.8)
    rigs.skirt(body, pose, shroud, soul.shaded(0.8), 20, 11)
    rigs.cape(body, pose, Paint(0x781C38), 32, 13)
    rigs.belt(body, BONE, 6)
    rigs.pauldrons(body, IRON, 8.4, 4.6)
    for side in SIDES:
        body.chest.cone(BONE, (0, side * 9, 3), (-1, side * 14, 10), 1.7)
    body.chest.ball(soul, 2.2, (4.6, 0, -4))
    body.right.rod(HIDE, (-18, 0, 0), (24, 0, 0), 1.1).ball(BONE, 2, (24, 0, 0))
    edge: list[Point] = [(23, 0, 1), (24, 0, -7), (22, 0, -14), (16, 0, -21)]
    for number, (radius, tip) in enumerate(((2.2, 2.8), (2.8, 2.2), (2.2, 0))):
        body.right.cone(soul._replace(glow=0.6, gloss=1), edge[number], edge[number + 1], radius, tip, 0.35)
    rigs.gathering(body.left, pose, 0x50F0E8)


def cinder_colossus(root: Joint, pose: Pose) -> None:
    rock, magma = Paint(0x50444C, gloss=0.2), rigs.light(0xFF7818, pose)
    body = biped(root, pose, Build(magma, magma.shaded(0.9), rock, magma.shaded(0.85), rock, 11, 3.7, leg=18, arm=22))
    for side, hand in zip(SIDES, (body.left, body.right), strict=True):
        body.chest.moved(3.6, side * 5.2, -2).yawed(side * 24).rolled(side * 12).box(rock, (4, 4.4, 4))
        body.chest.moved(-4, side * 5, -3).yawed(-side * 20).box(rock.shaded(0.9), (4, 4.4, 6))
        body.hips.moved(0, side * 4.4, 2).rolled(side * 14).box(rock, (6.2, 3.8, 3.4))
        shoulder = body.chest.moved(0, side * 12, 2).rolled(-side * 28).box(rock.shaded(1.2), (5, 4.6, 4))
        shoulder.cone(rock, (0, 0, 3), (-1, 0, 12), 3).cone(magma, (-3, 0, 3), (-5, 0, 9), 1.8)
        hand.pitched(20).box(rock.shaded(1.15), (5.2, 4.6, 5))
        rigs.gathering(hand.moved(5), pose, 0xFFD040)
        body.head.limb(BONE.shaded(0.8), [(1, side * 4, 1), (2, side * 8, 4), (5, side * 7, 9)], 1.8, 0.3)
    body.chest.ball(rigs.light(0xFFE060, pose), 2.8 + pose.power, (6.4, 0, -8))
    body.head.box(rock, (4, 4, 3.8), (1.5, 0, -1)).cone(magma, (0, 0, 2), (-3, 0, 10 - 6 * pose.fall), 3.4)
    rigs.eyes(body.head, rigs.light(0xFFE060, pose), 5.4, 2, 1.2, 0)


_HULKING = Pose(lean=12, spread=24, right_elbow=30, left_elbow=30, right_aim=-35, left_aim=-35, stride=10)
_STOOPED_WITH_STAFF = Pose(lean=12, right=24, right_elbow=62, right_aim=94, spread=20, left=25)
_BECKON = INVOKE._replace(wound=INVOKE.wound._replace(right=70, rise=0))
MONSTERS = {
    "bone_guard": Figure(bone_guard, 1.08, CUT, CUT, Pose(lean=10, left_elbow=70, right_aim=40), girth=13),
    "ogre": Figure(ogre, 1.45, CUT, SMASH, _HULKING._replace(right_aim=42), girth=24),
    "hexer": Figure(hexer, 1.08, POINT, INVOKE, _STOOPED_WITH_STAFF, girth=14),
    "elder_bark": Figure(elder_bark, 1.9, CUT, SMASH, _HULKING, girth=30),
    "grave_warden": Figure(grave_warden, 1.64, CUT, _BECKON, _STOOPED_WITH_STAFF._replace(lean=5), girth=26),
    "cinder_colossus": Figure(cinder_colossus, 1.9, CUT, SMASH, _HULKING, girth=32),
}


FIGURES = HEROES | BEASTS | MONSTERS
_COLOURS = 56


def figure_sheets(needs: Needs) -> Iterator[tuple[str, Sheet]]:
    for kind, is_boss in needs.kinds.items():
        figure = FIGURES[kind]
        played = animations(figure.rest, figure.attack, figure.cast)
        poses = list(dict.fromkeys(pose for sequence in played.values() for pose in sequence))
        timelines = {
            mode: [poses.index(played[mode][phase * len(played[mode]) // count]) for phase in range(count)]
            for mode, count in needs.phases.items()
        }
        models = [_posed(figure, pose) for pose in poses]
        sprites = [model.render(facing) for facing in range(8) for model in models]
        height = _stature(sprites[4 * len(models)])
        yield f"kind/{kind}", make_sheet(sprites, 8, timelines, _COLOURS, height=height, boss=int(is_boss))
        yield f"shadow/{kind}", make_sheet([Glows(figure.girth + 6).disc(figure.girth, 0, 0.42, at=(2, 0)).sprite()])


def _posed(figure: Figure, pose: Pose) -> Model:
    root = Joint()
    figure.build(root.scaled(figure.scale), pose)
    if pose.fall > 0.9:
        # The dead are duller, so that the living stand out among them.
        root.solids[:] = [solid._replace(paint=solid.paint.shaded(0.72)) for solid in root.solids]
        stain, size = Paint(0x381820, glow=0.8), figure.girth * pose.fall
        root.ball(stain, (size, size * 0.8, 0.3), (-2, 1, 0)).ball(
            stain, (size * 0.5, size * 0.5, 0.3), (-size * 0.7, -7, 0)
        )
    return Model(root)


def _stature(sprite: Sprite) -> int:
    """How far above its feet the head ends, leaving out what is held to the side."""
    column, row = sprite.anchor
    return row - int(sprite.pixels[:, column - 4 : column + 5, 3].any(1).argmax())

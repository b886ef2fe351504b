"""The five heroes and their companions: upright, and in clear, bright colours."""

from ..solids import Joint, Paint, Point
from . import gear
from .gear import BONE, GOLD, HIDE, INK, IRON, LEATHER, SKIN, STEEL, TANNED, WOOD
from .poses import BASH, CUT, INVOKE, POINT, SHOOT, SMASH, THRUST, VOLLEY, Pose
from .rigs import SIDES, Build, Figure, biped


def archer(root: Joint, pose: Pose) -> None:
    teal, linen = Paint(0x18A89C), Paint(0xE8D8A8)
    body = biped(root, pose, Build(Paint(0xB87434), linen, LEATHER, Paint(0x3C5C58), LEATHER, 6.8, 2.4, leg=22))
    gear.face(body.head)
    gear.hood(body.head, teal)
    gear.skirt(body, pose, teal, linen, 5, 7.5)
    gear.belt(body, HIDE, 5.4)
    gear.cape(body, pose, teal.shaded(0.8), 20, 8)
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
    gear.gathering(body.left.moved(9), pose, 0xA0FFF0)


def conjurer(root: Joint, pose: Pose) -> None:
    ivory, leaf = Paint(0xF0E8D0), Paint(0x48B040)
    body = biped(root, pose, Build(ivory, ivory, SKIN, None, LEATHER, 6.6, 2.6))
    gear.face(body.head)
    body.head.ball(Paint(0xA84C20), (5.8, 6.3, 6.3), (-1.8, 0, 1.3)).ball(Paint(0xA84C20), (3, 5, 8), (-5, 0, -5))
    for side in SIDES:
        body.head.limb(BONE, [(0, side * 3, 4), (-1, side * 8, 8), (-1, side * 9, 15)], 1.4, 0.6)
        body.head.cone(BONE, (-1, side * 8, 8), (0, side * 14, 10), 1.1).cone(
            BONE, (0, side * 6, 6), (4, side * 5, 12), 1
        )
    gear.skirt(body, pose, ivory, leaf, 18, 10)
    gear.belt(body, leaf, 5.6)
    gear.pauldrons(body, leaf, 6.5, 4.2)
    body.chest.box(leaf, (0.8, 1.8, 6), (4.3, 0, -5))
    crook = gear.staff(body.right, pose, WOOD, 0x90FF90, 22)
    crook.limb(WOOD, [(-4, 0, 0), (-1, 0, -5), (4, 0, -4), (6, 0, 1)], 1.4, 0.8)
    gear.gathering(body.left, pose, 0x90FF90)


def brawler(root: Joint, pose: Pose) -> None:
    ginger, fur = Paint(0xF06818), Paint(0xD8CCB4)
    body = biped(root, pose, Build(TANNED, TANNED, HIDE, Paint(0x7C2C24), fur, 9.4, 3.5, leg=20))
    gear.face(body.head, TANNED)
    body.head.ball(ginger, (6.5, 1.8, 4.6), (-1, 0, 5)).cone(ginger, (3, 0, -2), (6.5, 0, -11), 4.2, 1)
    gear.skirt(body, pose, HIDE, fur, 6, 9)
    gear.belt(body, IRON, 7)
    body.chest.rolled(40).ball(HIDE, (6.9, 1.6, 10), (0, -2.5, -3.5))
    body.chest.ball(IRON, (5.2, 5.2, 4.2), (0, 9.6, 1.6)).cone(BONE, (0, 10.5, 4), (0, 14, 10), 1.8)
    body.right.rod(WOOD, (-8, 0, 0), (27, 0, 0), 1.4).ball(IRON, (3, 2, 3), (21, 0, 0))
    for side in SIDES:
        body.right.cone(STEEL, (21, 0, 0), (21, 0, side * 10), 2.4, 7.5, 0.22)
    gear.gathering(body.right.moved(26), pose, 0xFFC060)


def knight(root: Joint, pose: Pose) -> None:
    blue = Paint(0x2858E0)
    body = biped(root, pose, Build(STEEL, STEEL.shaded(0.85), IRON, IRON, STEEL, 8, 2.9))
    body.head.ball(STEEL, (6, 5.8, 6.4)).rod(STEEL, (0, 0, -5), (0, 0, 0), 5.7).ball(
        INK, (3.6, 4.6, 0.9), (2.8, 0, 0.3)
    )
    body.head.limb(blue.shaded(1.25), [(0, 0, 7), (-4, 0, 9), (-9, 0, 6), (-11, 0, 0)], 2.6, 1)
    gear.pauldrons(body, STEEL, 8.4, 4.8)
    body.chest.box(blue, (1, 3.4, 6.5), (4.8, 0, -6)).ball(GOLD, 1.6, (5.8, 0, -3))
    gear.skirt(body, pose, blue, GOLD, 7, 8.5)
    gear.belt(body, HIDE, 6.2)
    gear.cape(body, pose, blue, 27, 10)
    gear.sword(body.right, Paint(0xF0F4FF, gloss=1, glow=0.3), GOLD, 29)
    gear.shield(body.left, blue, GOLD, 7.5, 10.5).box(BONE, (0.5, 1, 6.5)).box(BONE, (0.5, 4.5, 1), (0, 0, 1.5))
    gear.gathering(body.right.moved(28), pose, 0xFFF0A0)


def mage(root: Joint, pose: Pose) -> None:
    crimson = Paint(0xD42838)
    body = biped(root, pose, Build(crimson, crimson, SKIN, None, HIDE, 6.6, 2.8))
    gear.face(body.head)
    body.head.cone(Paint(0xF4F4F4), (3, 0, -2), (6.5, 0, -14), 3.8).ball(Paint(0xE0E0E8), (4, 5.6, 6), (-2.5, 0, -1))
    hat = body.head.moved(z=3.6).pitched(16).ball(crimson, (10, 10, 1.2)).cone(GOLD, (0, 0, 0), (0, 0, 2.6), 6, 5.4)
    hat.cone(crimson, (0, 0, 2), (-0.5, 0, 9), 5.4, 2.6).limb(crimson, [(-0.5, 0, 8.6), (-5, 0, 14)], 2.6, 0.4)
    gear.skirt(body, pose, crimson, GOLD, 18, 10.5)
    gear.belt(body, GOLD, 5.6)
    gear.pauldrons(body, GOLD, 6.6, 3.6)
    gear.staff(body.right, pose, HIDE, 0x70D8FF).cone(GOLD, (-7, 0, 0), (-2, 0, 0), 1.3, 3.2)
    gear.gathering(body.left, pose, 0xFFB040)


def squire(root: Joint, pose: Pose) -> None:
    yellow = Paint(0xF0C830)
    body = biped(root, pose, Build(yellow, IRON, LEATHER, Paint(0x4C5478), LEATHER, 7, 2.5, leg=19))
    gear.face(body.head)
    body.head.ball(STEEL, (5.8, 5.8, 4.6), (0, 0, 3)).pitched(12).ball(STEEL, (8.6, 8.6, 1), (0, 0, 2.8))
    gear.skirt(body, pose, yellow, Paint(0x2858E0), 6, 7.5)
    gear.belt(body, HIDE, 5.5)
    body.right.rod(WOOD, (-16, 0, 0), (26, 0, 0), 1.1).cone(STEEL, (25, 0, 0), (35, 0, 0), 2.6, 0, 0.6)
    gear.shield(body.left, LEATHER, STEEL, 6, 6).ball(STEEL, 1.8)


def scout(root: Joint, pose: Pose) -> None:
    sky = Paint(0x68B4F0)
    body = biped(root, pose, Build(sky, SKIN, SKIN, Paint(0xD8C8A0), LEATHER, 6.2, 2.2, leg=20))
    gear.face(body.head)
    body.head.ball(Paint(0xF4D060), (5.6, 6, 5.6), (-1.5, 0, 1.6)).limb(
        Paint(0xF4D060), [(-7, 0, 3), (-10, 0, -7)], 2.6, 1
    )
    body.chest.ball(Paint(0xF8F8F8), (5, 5.6, 2.2), (0, 0, 2.5)).box(LEATHER, (2.6, 4.2, 4.6), (-6, 0, -5))
    gear.skirt(body, pose, sky, HIDE, 4, 6.6)
    gear.belt(body, HIDE, 5)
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

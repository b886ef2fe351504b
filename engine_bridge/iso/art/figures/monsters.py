"""The monsters and bosses that walk upright: stooped, with burning eyes."""

from ..solids import Joint, Paint, Point
from . import gear
from .gear import BONE, GOLD, HIDE, INK, IRON, STEEL, WOOD
from .poses import CUT, INVOKE, POINT, SMASH, Pose
from .rigs import SIDES, Build, Figure, biped


def _skull(head: Joint, pose: Pose, glow: int) -> None:
    head.ball(BONE, (5.4, 5, 5)).box(BONE, (2.2, 2.8, 1.6), (2.4, 0, -4.6 - 1.5 * pose.tension))
    gear.eyes(head, INK, 4, 2.2, 1.8, -0.3)
    gear.eyes(head, gear.light(glow, pose), 5.2, 2.3, 1, -0.2)


def bone_guard(root: Joint, pose: Pose) -> None:
    rust = Paint(0xB0602C, gloss=0.3)
    body = biped(root, pose, Build(Paint(0x302428), BONE, BONE, BONE, BONE, 6.4, 1.6, leg=22, arm=19))
    _skull(body.head, pose, 0xFF3020)
    body.head.ball(rust, (5.4, 5.4, 3.6), (-0.8, 0, 3.2)).cone(rust, (-1, 0, 6), (-1, 0, 11), 1.5)
    for drop, width in ((0.5, 6.8), (-2.8, 7.2), (-6, 6.6), (-9, 5.6)):
        body.chest.ball(BONE, (width * 0.76, width, 1), (0, 0, drop))
    body.hips.ball(BONE, (4, 5.6, 2.4), (0, 0, 1)).box(Paint(0x902028), (0.6, 2.8, 5.5), (3.8, 0, -4))
    gear.sword(body.right, rust.shaded(1.2), IRON, 25)
    gear.shield(body.left, Paint(0x702028), rust, 6.5, 6.5).cone(IRON, (-1, 0, 0), (4, 0, 0), 2)


def ogre(root: Joint, pose: Pose) -> None:
    hide = Paint(0xC8B068, gloss=0.15)
    body = biped(root, pose, Build(hide, hide, hide, hide, hide.shaded(0.8), 11.5, 4.2, leg=16, arm=21))
    body.chest.ball(Paint(0xE8D8A8), (8.5, 9.2, 8.5), (3, 0, -9)).ball(hide.shaded(0.85), (7, 9, 6), (-3, 0, 2))
    head = body.head.moved(4, 0, -1).ball(hide, (5.2, 5.2, 5.4)).ball(hide.shaded(0.85), (4.6, 5.4, 3), (2, 0, -3))
    gear.eyes(head, gear.light(0xFF3020, pose), 4.5, 2.2, 1.1, 1.4)
    for side in SIDES:
        head.cone(BONE, (5.5, side * 3, -3), (7, side * 4, 2), 1.2).cone(hide, (0, side * 4, 1), (-2, side * 10, 3), 2)
    head.limb(INK, [(-1, 0, 5.5), (-4, 0, 8)], 2, 0.6)
    gear.skirt(body, pose, Paint(0x883028), HIDE, 6, 11.5)
    club = body.right.cone(WOOD, (-4, 0, 0), (22, 0, 0), 1.6, 4.6).ball(WOOD, 4.7, (22, 0, 0))
    for turn in range(0, 360, 60):
        club.rolled(turn).cone(STEEL, (18 + turn % 120 / 15, 0, 3), (19 + turn % 120 / 15, 0, 8), 1.3)


def hexer(root: Joint, pose: Pose) -> None:
    violet, pallor = Paint(0x7434B4), Paint(0xA8D0B0)
    body = biped(root, pose, Build(violet.shaded(0.7), violet, pallor, None, INK, 6.2, 2.5, leg=19))
    body.head.ball(INK, 5.2)
    gear.hood(body.head, violet)
    gear.eyes(body.head, gear.light(0xFF70F0, pose), 4.7, 2.1, 1.3)
    for side in SIDES:
        body.head.limb(BONE, [(-1, side * 5, 4), (-1, side * 9, 6), (2, side * 9, 12)], 1.9, 0.3)
    gear.skirt(body, pose, violet.shaded(0.65), Paint(0xE040C0), 17, 10)
    body.chest.ball(BONE, 2, (4.8, 0, -5))
    gear.staff(body.right, pose, INK.shaded(3), 0xFF58E8, 19).ball(BONE, (2.8, 2.8, 3), (-5.5, 0, 0))
    gear.gathering(body.left, pose, 0xFF58E8)


def elder_bark(root: Joint, pose: Pose) -> None:
    bark, autumn = Paint(0x80562F), Paint(0xE87420)
    body = biped(root, pose, Build(bark, bark.shaded(0.9), bark, bark, bark.shaded(0.75), 9.5, 3.7, leg=17, arm=25))
    body.head.cone(bark.shaded(1.15), (0, 0, -8), (0, 0, 6), 6.4, 5).ball(
        INK, (1.6, 2.8, 1 + pose.tension), (4.8, 0, -3.5)
    )
    gear.eyes(body.head, gear.light(0xE0FF40, pose), 4.9, 2.4, 1.3, 1)
    body.chest.ball(gear.light(0xB0FF40, pose), (1.5, 2.2 + pose.power, 2.2 + pose.power), (5.6, 3.6, -1.5))
    for turn in range(0, 360, 45):
        bough = body.head.moved(-2).yawed(turn + 20).limb(bark, [(2, 0, 4), (6, 0, 8), (9.5, 0, 14)], 1.6, 0.4)
        bough.ball(autumn.shaded(0.85 + turn % 135 / 300), (4, 3.6, 2.8), (6, 0, 9 + turn % 90 / 25))
        body.chest.yawed(turn).rod(bark.shaded(0.65), (5.2, 0, -14), (7, 0, -4), 0.9)
    body.head.ball(Paint(0xF8B030), (4.6, 4.6, 3.4), (-2, 0, 12))
    gear.pauldrons(body, Paint(0x5C9834), 9.6, 5)
    for hand in (body.left, body.right):
        for turn in (-40, 0, 40):
            hand.yawed(turn).limb(bark.shaded(1.2), [(1, 0, 0), (6, 0, 1), (11, 0, -2)], 1.8, 0.3)
        gear.gathering(hand, pose, 0xB0FF40)


def grave_warden(root: Joint, pose: Pose) -> None:
    shroud, soul = Paint(0x303850), gear.light(0x50F0E8, pose)
    body = biped(root, pose, Build(IRON, shroud, BONE, None, INK, 7.6, 2.5, leg=22, arm=19))
    _skull(body.head, pose, 0x50F0E8)
    for turn in range(0, 360, 60):
        body.head.yawed(turn).cone(GOLD, (3.8, 0, 2.5), (5, 0, 9.5), 1.8)
    gear.skirt(body, pose, shroud, soul.shaded(0.8), 20, 11)
    gear.cape(body, pose, Paint(0x781C38), 32, 13)
    gear.belt(body, BONE, 6)
    gear.pauldrons(body, IRON, 8.4, 4.6)
    for side in SIDES:
        body.chest.cone(BONE, (0, side * 9, 3), (-1, side * 14, 10), 1.7)
    body.chest.ball(soul, 2.2, (4.6, 0, -4))
    body.right.rod(HIDE, (-18, 0, 0), (24, 0, 0), 1.1).ball(BONE, 2, (24, 0, 0))
    edge: list[Point] = [(23, 0, 1), (24, 0, -7), (22, 0, -14), (16, 0, -21)]
    for number, (radius, tip) in enumerate(((2.2, 2.8), (2.8, 2.2), (2.2, 0))):
        body.right.cone(soul._replace(glow=0.6, gloss=1), edge[number], edge[number + 1], radius, tip, 0.35)
    gear.gathering(body.left, pose, 0x50F0E8)


def cinder_colossus(root: Joint, pose: Pose) -> None:
    rock, magma = Paint(0x50444C, gloss=0.2), gear.light(0xFF7818, pose)
    body = biped(root, pose, Build(magma, magma.shaded(0.9), rock, magma.shaded(0.85), rock, 11, 3.7, leg=18, arm=22))
    for side, hand in zip(SIDES, (body.left, body.right), strict=True):
        body.chest.moved(3.6, side * 5.2, -2).yawed(side * 24).rolled(side * 12).box(rock, (4, 4.4, 4))
        body.chest.moved(-4, side * 5, -3).yawed(-side * 20).box(rock.shaded(0.9), (4, 4.4, 6))
        body.hips.moved(0, side * 4.4, 2).rolled(side * 14).box(rock, (6.2, 3.8, 3.4))
        shoulder = body.chest.moved(0, side * 12, 2).rolled(-side * 28).box(rock.shaded(1.2), (5, 4.6, 4))
        shoulder.cone(rock, (0, 0, 3), (-1, 0, 12), 3).cone(magma, (-3, 0, 3), (-5, 0, 9), 1.8)
        hand.pitched(20).box(rock.shaded(1.15), (5.2, 4.6, 5))
        gear.gathering(hand.moved(5), pose, 0xFFD040)
        body.head.limb(BONE.shaded(0.8), [(1, side * 4, 1), (2, side * 8, 4), (5, side * 7, 9)], 1.8, 0.3)
    body.chest.ball(gear.light(0xFFE060, pose), 2.8 + pose.power, (6.4, 0, -8))
    body.head.box(rock, (4, 4, 3.8), (1.5, 0, -1)).cone(magma, (0, 0, 2), (-3, 0, 10 - 6 * pose.fall), 3.4)
    gear.eyes(body.head, gear.light(0xFFE060, pose), 5.4, 2, 1.2, 0)


_HULKING = Pose(lean=12, spread=24, right_elbow=30, left_elbow=30, right_aim=-35, left_aim=-35, stride=10)
_STAFF_UP = Pose(lean=12, right=24, right_elbow=62, right_aim=94, spread=20, left=25)
_BECKON = INVOKE._replace(wound=INVOKE.wound._replace(right=70, rise=0))
MONSTERS = {
    "bone_guard": Figure(bone_guard, 1.08, CUT, CUT, Pose(lean=10, left_elbow=70, right_aim=40), girth=13),
    "ogre": Figure(ogre, 1.45, CUT, SMASH, _HULKING._replace(right_aim=42), girth=24),
    "hexer": Figure(hexer, 1.08, POINT, INVOKE, _STAFF_UP, girth=14),
    "elder_bark": Figure(elder_bark, 1.9, CUT, SMASH, _HULKING, girth=30),
    "grave_warden": Figure(grave_warden, 1.64, CUT, _BECKON, _STAFF_UP._replace(lean=5), girth=26),
    "cinder_colossus": Figure(cinder_colossus, 1.9, CUT, SMASH, _HULKING, girth=32),
}

"""Paints, faces, clothes and weapons that several figures share."""

from ..solids import Joint, Paint
from .poses import Pose
from .rigs import SIDES, Body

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

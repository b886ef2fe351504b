"""Passive objects: a barrel, a crate and an urn, each whole, struck, about to burst, and in pieces."""

from collections.abc import Callable, Iterator, Mapping

from .glows import Glows, around
from .models import Joint, Model, Paint
from .sheets import Sheet, make_sheet

_WOOD, _IRON, _CLAY = Paint(0xA87038, grain=0.1), Paint(0x50545C, gloss=0.6), Paint(0xC87848, gloss=0.3)
_RADIUS = 18
"""The body that the models are drawn for."""
_HEIGHT = 36
_FLIGHT = (0.2, 0.45, 0.7, 1.0)


def barrel(root: Joint, paint: Paint, heat: float) -> None:
    wood = _heated(_WOOD, heat)
    root.cone(wood, (0, 0, 0), (0, 0, 12), 12, 15).cone(wood, (0, 0, 24), (0, 0, 36), 15, 12)
    root.rod(_heated(paint, heat), (0, 0, 12), (0, 0, 24), 15).rod(wood.shaded(0.75), (0, 0, 35), (0, 0, 36.4), 10)
    for turn in range(0, 360, 30):
        for end, middle in ((1, 11), (35, 25)):
            root.rod(wood.shaded(0.6), around(turn, 12.1, end), around(turn, 14.6, middle), 0.5)
    for height, radius in ((3, 13.6), (10.5, 15.6), (23.5, 15.6), (31, 13.8)):
        root.rod(_IRON, (0, 0, height), (0, 0, height + 2), radius)


def crate(root: Joint, paint: Paint, heat: float) -> None:
    wood = _heated(_WOOD, heat)
    root.box(_heated(paint, heat), (11.6, 11.6, 13), (0, 0, 13))
    for turn in range(0, 360, 90):
        side = root.yawed(turn).box(wood, (1.8, 1.8, 13.5), (11, 11, 13.5))
        side.box(wood, (1.8, 12, 1.8), (11, 0, 2)).box(wood, (1.8, 12, 1.8), (11, 0, 25.4))
        side.moved(11.6, 0, 13.5).rolled(45).box(wood.shaded(0.9), (0.8, 14, 1.6))


def urn(root: Joint, paint: Paint, heat: float) -> None:
    clay = _heated(_CLAY, heat)
    root.cone(clay, (0, 0, 0), (0, 0, 10), 7, 11).ball(clay, (14, 14, 12), (0, 0, 17))
    root.rod(_heated(paint, heat), (0, 0, 14), (0, 0, 21), 14.1).cone(clay, (0, 0, 26), (0, 0, 35), 5, 8.5)
    root.rod(Paint(0x281810), (0, 0, 34), (0, 0, 35.3), 6.5)


OBJECTS: dict[str, tuple[Callable[[Joint, Paint, float], None], Paint]] = {
    "barrel": (barrel, _WOOD),
    "crate": (crate, _WOOD),
    "urn": (urn, _CLAY),
}
"""Each one's model, and what its pieces are made of."""


def object_sheets(shape: str, colour: int, radius: int, fuse: int, phases: Mapping[str, int]) -> tuple[Sheet, Sheet]:
    """Its figure and its shadow. For `fuse` ticks after it dies it swells and glows, and then it breaks."""
    sprites = [Model(root).render() for root in _poses(shape, Paint(colour), radius / _RADIUS)]
    dying = [2 + phase * 3 // fuse for phase in range(fuse)] + [5 + step // 2 for step in range(2 * len(_FLIGHT))]
    animations = {mode: [0] * count for mode, count in phases.items()}
    animations["hit"] = [1, 1, *animations["hit"][2:]]
    animations["death"] = (dying + dying[-1:] * phases["death"])[: phases["death"] - 1] + dying[-1:]
    girth = 16 * radius // _RADIUS
    return (
        make_sheet(sprites, 1, animations, 64, height=(_HEIGHT + 4) * radius // _RADIUS),
        make_sheet([Glows(girth + 6).disc(girth, 0, 0.42, at=(2, 0)).sprite()]),
    )


def _poses(shape: str, paint: Paint, size: float) -> Iterator[Joint]:
    build, material = OBJECTS[shape]
    for tilt, heat in ((0, 0), (9, 0), (-5, 0.35), (5, 0.65), (0, 0.9)):
        root = Joint()
        build(root.scaled(size * (1 + 0.14 * heat)).rolled(tilt), paint, heat)
        yield root
    for time in _FLIGHT:
        root = Joint()
        ground = root.scaled(size).rod(material.shaded(0.45), (0, 0, 0), (0, 0, 2), 10)
        for number in range(11):
            far, up = 10 + number * 7 % 17 * time, (18 + number * 11 % 30) * (1 - time) * (0.6 + 3 * time)
            piece = ground.moved(*around(number * 360 / 11, far, 2 + up)).yawed(77 * number).pitched(360 * (1 - time))
            piece.box((paint if number % 3 == 0 else material).shaded(0.8), (4 + number % 4, 2, 0.9))
        yield root


def _heated(paint: Paint, heat: float) -> Paint:
    pairs = zip(paint.colour.to_bytes(3, "big"), (255, 214, 96), strict=True)
    colour = bytes(round(cold + (hot - cold) * heat) for cold, hot in pairs)
    return paint._replace(colour=int.from_bytes(colour, "big"), glow=heat)

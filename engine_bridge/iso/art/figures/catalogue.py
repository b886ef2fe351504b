"""Poses and pictures every kind, from eight sides."""

from collections.abc import Iterator

from ..glows import Glows
from ..needs import Needs
from ..portraits import Model
from ..sheets import Sheet, Sprite, make_sheet
from ..solids import Joint, Paint
from .beasts import BEASTS
from .heroes import HEROES
from .monsters import MONSTERS
from .poses import Pose, animations
from .rigs import Figure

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
        sprites = [model.portrait(facing) for facing in range(8) for model in models]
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

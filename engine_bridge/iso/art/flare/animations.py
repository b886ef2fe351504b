"""Reads one of Flare's animation files, and cuts its frames out of the image."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ....errors import InputError
from ....user_files import ImageFile, read_file
from ..folder.alpha import premultiplied
from ..sheets import Sprite
from .mods import Line, Mods, unreadable, whole_numbers

_MOST_FRAMES = 64
_LARGEST_FRAME = 1024


class _Cut(NamedTuple):
    left: int
    top: int
    width: int
    height: int
    anchor_x: int
    anchor_y: int


@dataclass
class Animation:
    frames: int = 0
    milliseconds: float = 800
    back_and_forth: bool = False
    active_frame: int = 0
    """The frame on which a blow lands, or 0 if it is not given."""
    row_start: int = 0
    """Its first column, where the image is a plain grid."""
    cuts: dict[tuple[int, int], _Cut] = field(default_factory=dict)
    """By frame and direction, where the image is packed."""


class AnimationSet:
    """A creature, or one piece of a hero's gear."""

    def __init__(self, mods: Mods, name: str) -> None:
        self.name = name
        self.animations: defaultdict[str, Animation] = defaultdict(Animation)
        self._image = ""
        self._grid: dict[str, list[int]] = {}
        for line in mods.lines(name):
            self._take(line)
        if not self._image:
            raise InputError(f"{mods.file(name)} names no image. Install Flare again.")
        path = mods.file(self._image)
        self._pixels = ImageFile.of(read_file(path, "Flare's image"), str(path)).pixels()

    def first_of(self, *names: str) -> str:
        """The first of these animations that it has."""
        for name in names:
            if self.animations[name].frames:
                return name
        raise InputError(f"Flare's {self.name} has no animation {names[0]!r}. Choose another creature with --kind.")

    def sprite(self, animation: str, frame: int, direction: int) -> Sprite:
        cut = self.animations[animation].cuts.get((frame, direction)) or self._unlisted(animation, frame, direction)
        pixels = self._pixels[cut.top : cut.top + cut.height, cut.left : cut.left + cut.width]
        if min(cut[:4]) < 0 or pixels.shape[:2] != (cut.height, cut.width) or max(map(abs, cut[2:])) > _LARGEST_FRAME:
            raise InputError(f"Flare's {self.name} has a frame that does not fit {self._image}. Install Flare again.")
        return Sprite(premultiplied(pixels), (cut.anchor_x, cut.anchor_y))

    def _unlisted(self, animation: str, frame: int, direction: int) -> _Cut:
        if self.animations[animation].cuts:  # A packed image leaves out its empty frames.
            return _Cut(0, 0, 0, 0, 0, 0)
        if "render_size" not in self._grid:
            raise InputError(f"Flare's {self.name} has no frames for {animation!r}. Install Flare again.")
        width, height = self._grid["render_size"]
        left = (self.animations[animation].row_start + frame) * width
        return _Cut(left, direction * height, width, height, *self._grid.get("render_offset", (0, 0)))

    def _take(self, line: Line) -> None:
        animation = self.animations[line.section]
        match line.key:
            case "image":
                if self._image not in ("", line.value):
                    raise InputError(f"{line.place}: a second image is not supported. Use Flare 1.14's files.")
                self._image = line.value
            case "render_size" | "render_offset":
                self._grid[line.key] = whole_numbers(line, 2)
            case "frames":
                animation.frames = max(whole_numbers(line, 1, _MOST_FRAMES)[0], 0)
            case "position":
                (animation.row_start,) = whole_numbers(line, 1)
            case "duration":
                animation.milliseconds = _milliseconds(line)
            case "type":
                animation.back_and_forth = line.value == "back_forth"
            case "active_frame" if line.value != "all":
                (animation.active_frame,) = whole_numbers(line, 1)
            case "frame":
                frame, direction, *cut = whole_numbers(line, 8)
                animation.cuts[frame, direction] = _Cut(*cut)


def _milliseconds(line: Line) -> float:
    duration = re.fullmatch(r"([0-9]{1,6})\s*(ms|s)?", line.value)
    if not duration:
        raise unreadable(line, "a time such as 800ms or 1s")
    return int(duration[1]) * (1000 if duration[2] == "s" else 1)

"""Reads the game Flare's files: its mods, their `key=value` lines, and the frames of an animation file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from ...user_files import ImageFile, find_file, read_file
from .sheets import Sprite, premultiplied

CORE_MOD = "fantasycore"
_LATER_MODS = ("empyrean_campaign",)
_MOST_INCLUDES = 32


class Line(NamedTuple):
    section: str
    key: str
    value: str
    place: str
    """The file and line number, for messages."""


class Mods:
    """A later mod's file replaces an earlier one's, unless it begins with APPEND."""

    def __init__(self, folder: Path) -> None:
        """`folder` is Flare's own, its `mods`, or a mod inside that, which then comes last."""
        folder = folder.resolve()
        home = next((each for each in (folder / "mods", folder, folder.parent) if (each / CORE_MOD).is_dir()), None)
        if home is None:
            raise InputError(
                f"{folder} does not hold Flare: there is no mods/{CORE_MOD} in it. Debian's flare-game package "
                "installs it as /usr/share/games/flare."
            )
        named = [folder] if home == folder.parent else []
        mods = dict.fromkeys([home / CORE_MOD, *(home / name for name in _LATER_MODS), *named])
        self._mods = [mod for mod in mods if mod.is_dir()]

    def versions(self, name: str) -> list[Path]:
        """Each mod's file of this name, the earliest first."""
        return [path for mod in self._mods if (path := find_file(mod, name)).is_file()]

    def file(self, name: str) -> Path:
        """The one in force, or where the core mod should have had it."""
        return (self.versions(name) or [find_file(self._mods[0], name)])[-1]

    def names(self, folder: str) -> set[str]:
        """The text files in a folder, without their suffix."""
        return {path.stem for mod in self._mods for path in (mod / folder).glob("*.txt")}

    def lines(self, name: str) -> list[Line]:
        return list(self._lines(name, "", []))

    def _lines(self, name: str, section: str, included: list[str]) -> Iterator[Line]:
        included.append(name)
        if len(included) > _MOST_INCLUDES:
            raise InputError(f"Flare's {included[0]} includes files without end. Install Flare again.")
        for place, text in self._texts(name):
            if text.startswith("["):
                section = text.strip("[]")
            elif text.startswith("INCLUDE "):
                yield from self._lines(text.removeprefix("INCLUDE ").strip(), section, included)
            elif "=" in text:
                key, _, value = text.partition("=")
                yield Line(section, key.strip(), value.strip(), place)

    def _texts(self, name: str) -> list[tuple[str, str]]:
        texts: list[tuple[str, str]] = []
        for path in self.versions(name) or [self.file(name)]:
            own = [(f"{path}, line {number}", text) for number, text in text_lines(path)]
            texts = texts + own if own and own[0][1] == "APPEND" else own
        return texts


def text_lines(path: Path) -> list[tuple[int, str]]:
    """Numbered, and without blanks and comments."""
    lines = read_file(path, "Flare's file").decode("utf-8-sig", errors="replace").splitlines()
    return [(number, text) for number, line in enumerate(lines, 1) if (text := line.strip()) and text[0] != "#"]


def whole_numbers(line: Line, count: int, limit: int = 10_000) -> list[int]:
    """The first `count` of a value's comma-separated fields."""
    try:
        numbers = [int(field) for field in line.value.split(",")[:count]]
    except ValueError:
        numbers = []
    if len(numbers) < count or any(abs(number) > limit for number in numbers):
        raise unreadable(line, f"{count} whole number(s) up to {limit}")
    return numbers


def unreadable(line: Line, expected: str) -> InputError:
    return InputError(f"{line.place}: `{line.key}` is {line.value[:60]!r}, but should be {expected}.")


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

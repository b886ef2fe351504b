"""Finds Flare's files among its mods, and reads their `key=value` lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ....errors import InputError
from ....user_files import find_file, read_file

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

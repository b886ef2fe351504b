"""Reads a recipe file however an editor saved it, and finds the files that it names."""

import codecs
import os
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from ...datasets.storage.files.faults import redact
from ...engine_bridge.errors import InputError
from .spelling import WrittenFloat

MAX_RECIPE_BYTES = 4_000_000

_SYNTAX_HINTS = (
    (r"^```", "Remove the lines of backticks that came with the example."),
    (r"[“”‘’«»]", 'Use straight quotes ("), not curly ones.'),
    (r'"[^"]*\\', "Write paths with / instead of \\."),
    (r"=\s*\d+,\d+\s*(#|$)", "Write numbers without commas, as in 10_000 or 0.8."),
    (r"=\s*(True|False)\b", "Write true and false in lower case."),
    (r"^\s*[\w-]+\s*:", "A recipe is TOML: write `key = value`."),
    (r"=\s*0\d", "Write numbers without leading zeros."),
    (r"=\s*[^\s\"'\[{]*[A-Za-z%]", 'Put text in quotes, as in "wall_push" or "10k".'),
)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_RECIPE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the recipe {path}: {error.strerror}.") from None
    if len(content) > MAX_RECIPE_BYTES:
        raise InputError(f"{path} is over {MAX_RECIPE_BYTES:,} bytes, too large for a recipe.")
    text = re.sub(r"\r+\n|\r", "\n", _decode(content, path)).replace("\u00a0", " ").rstrip("\x1a")
    try:
        return tomllib.loads(text, parse_float=WrittenFloat)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_faulty_line(text, str(error))}") from None


def locate(name: str, folder: Path) -> Path:
    """The absolute path of `name` as seen from `folder`, whichever system it was typed on."""
    spellings = [name, *(unicodedata.normalize(form, name.strip().replace("\\", "/")) for form in ("NFC", "NFD"))]
    paths = [Path(os.path.realpath(folder / os.path.expanduser(spelling))) for spelling in spellings]
    return next((path for path in paths if os.path.exists(path)), paths[0])


def _decode(content: bytes, path: Path) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif b"\0" in content[:2]:
        encodings = ["utf-16-be" if content[0] == 0 else "utf-16-le"]
    else:
        encodings = ["utf-8", "cp1252"]
    for encoding in encodings:
        try:
            text = content.decode(encoding).lstrip("\ufeff")
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise InputError(f"{path} is not a text file. A recipe is TOML, saved as UTF-8.")


def _faulty_line(text: str, message: str) -> str:
    lines = text.split("\n")
    place = re.search(r"at line (\d+)", message)
    line = lines[int(place[1]) - 1 if place else -1].strip()
    hint = next((hint for pattern, hint in _SYNTAX_HINTS if re.search(pattern, line)), "")
    if "overwrite" in message or "twice" in message:
        hint = "Give each key once, and start each entry with [[mix]], in double brackets."
    return "".join(f"\n  {part[:200]}" for part in (redact(line), hint) if part)

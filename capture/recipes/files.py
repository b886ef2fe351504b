"""Reads a recipe file, and finds the files that it names."""

import os
import unicodedata
from pathlib import Path
from typing import Any

from ...engine_bridge.user_toml import read_toml


def read_recipe(path: Path) -> dict[str, Any]:
    return dict(_with_plain_spaces(read_toml(path, "a recipe")))


def _with_plain_spaces(value: Any) -> Any:
    """A recipe's text is names and paths, where a no-break space was meant as a space."""
    if isinstance(value, dict):
        return {_with_plain_spaces(key): _with_plain_spaces(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_plain_spaces(item) for item in value]
    return value.replace("\u00a0", " ") if isinstance(value, str) else value


def locate(name: str, folder: Path) -> Path:
    """The absolute path of `name` as seen from `folder`, whichever system it was typed on."""
    spellings = [name, *(unicodedata.normalize(form, name.strip().replace("\\", "/")) for form in ("NFC", "NFD"))]
    paths = [Path(os.path.realpath(folder / os.path.expanduser(spelling))) for spelling in spellings]
    return next((path for path in paths if os.path.exists(path)), paths[0])

"""Writes the file that a new scenario starts from."""

import keyword
import sys
from pathlib import Path
from string import Template

from ...engine_bridge.errors import InputError
from ..definition import plain_name
from ..finding import scenario_names

_TAKEN = ("scenario", "isoloom")


def write_starter(name: str, folder: Path) -> Path:
    """Write `NAME.py`, a working scenario with comments. An existing file is never replaced."""
    name = plain_name(name.removesuffix(".py"))
    if not name.isidentifier() or keyword.iskeyword(name) or name in _TAKEN or len(name) > 100:
        raise InputError(f"{name!r} cannot name a scenario. Use letters, digits and underscores, as in `ledge_fight`.")
    if name in scenario_names() or name in sys.stdlib_module_names:
        other = "a scenario" if name in scenario_names() else "a module of Python's"
        raise InputError(f"{name!r} is the name of {other}, and would be mistaken for it. Try `my_{name}`.")
    template = Template(Path(__file__).with_name("starter.py.template").read_text(encoding="utf-8"))
    path = folder / f"{name}.py"
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(template.substitute(name=name))
    except FileExistsError:
        raise InputError(f"{path} already exists. Choose another name, or move it away.") from None
    return path

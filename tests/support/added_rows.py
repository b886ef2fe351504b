"""The manual's barrel, for tests of kinds and skills that rules add."""

import functools
import re
from pathlib import Path

from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.engine_bridge.registry import load_engine

_PAGE = (Path(__file__).parents[2] / "docs/game.md").read_text(encoding="utf-8")
BARREL_FILE = re.search(r"```python\n# barrel.py\n(.*?)```", _PAGE, re.S)[1]
BARREL = {"like": "bone_guard", "passive": True, "hp": 10, "on_death": "blast"}
BLAST = {"like": "ground_slam", "damage": 40, "look": "explosion"}
RULES = {"kinds": {"barrel": BARREL}, "skills": {"blast": BLAST}}


def engine_with(kinds=None, skills=None):
    """The game with the barrel, and these rows too."""
    rules = {"kinds": RULES["kinds"] | (kinds or {}), "skills": RULES["skills"] | (skills or {})}
    return load_engine("iso", EngineOptions(map_pool=8, rules=rules))


barrel_engine = functools.cache(engine_with)

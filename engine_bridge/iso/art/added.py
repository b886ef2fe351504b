"""The art of the kinds and skills that rules add: a small pack for each, which follows the game's own.

It is an art pack's sheet of that name, or else the look of the row that it is like, in a colour of its own.
"""

import colorsys
import functools
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...seeds import stable_id
from ..imports.content import Content
from ..rulebook import COLOURS, EXPLOSION, KINDS, OBJECT_LOOKS, SKILLS, Table, read_tables
from ..state import FADE_TICKS
from .area_effects import explosion
from .barriers import barrier_sheets
from .drawings import PHASES
from .effects import DESIGNS, skill_sheets
from .needs import SkillShape
from .objects import object_sheets
from .pack import default_art
from .sheets import Sheet, read_pack, write_pack

_WIDEST, _WIDEST_SHOT, _LONGEST = 150, 60, 40
"""An effect is drawn no wider than the renderer's prefix covers. One that lasts longer stays on its last frame."""
_DYE = 0.8


def added_art(content: Content, rules: Mapping[str, Any]) -> dict[str, bytes]:
    return _added_art(content, json.dumps(rules))


@functools.lru_cache(maxsize=4)
def _added_art(content: Content, rules: str) -> dict[str, bytes]:
    tables, packs = read_tables(json.loads(rules)), {}
    given = read_pack(content.added_sheets) if content.added_sheets else {}
    game = read_pack(content.pack or default_art())
    for code, (name, row) in list(enumerate(tables["kinds"].items(), 1))[len(KINDS) - 1 :]:
        figure, shadow = _figure(name, row, tables["skills"], game)
        figure = _with(given.get(f"kind/{name}", figure), code=code, boss=int(row["role"] == "boss"))
        figure = _with(figure, barrier=1) if "barrier" in row else figure
        packs[f"kind-{name}"] = {f"kind/{name}": figure, f"shadow/{name}": given.get(f"shadow/{name}", shadow)}
    for code, (name, row) in list(enumerate(tables["skills"].items(), 2))[len(SKILLS) - 2 :]:
        own = {part: given[part] for part in (f"effect/{name}", f"decal/{name}") if part in given}
        packs[f"skill-{name}"] = {key: _with(one, code=code) for key, one in (own or _effect(name, row)).items()}
    return {name: write_pack(sheets) for name, sheets in packs.items()}


def _with(sheet: Sheet, **properties: int) -> Sheet:
    return replace(sheet, properties={**sheet.properties, **properties})


def _figure(name: str, row: Mapping[str, Any], skills: Table, game: Mapping[str, Sheet]) -> tuple[Sheet, Sheet]:
    if "model" in row and "look" not in row:
        figure, shadow = barrier_sheets(row["model"], PHASES)
        is_plain = name == row["model"] and "colour" not in row
        return figure if is_plain else _dyed(figure, _colour(name, row, _hue_of(figure))), shadow
    look = row.get("look", row["origin"])
    if row["role"] == "object" and "look" not in row:
        look = next((shape for shape in OBJECT_LOOKS if shape in name), OBJECT_LOOKS[0])
    if look in OBJECT_LOOKS:
        fuse = int(skills[row["on_death"]].get("windup", 1)) if "on_death" in row else 0
        return object_sheets(look, _colour(name, row, hue=0.08), int(row["radius"]), fuse, PHASES)
    figure = game[f"kind/{look}"]
    return _dyed(figure, _colour(name, row, _hue_of(figure))), game[f"shadow/{look}"]


def _effect(name: str, row: Mapping[str, Any]) -> dict[str, Sheet]:
    look = row.get("look", row["origin"])
    design = explosion() if look == EXPLOSION else DESIGNS[look]
    radius = min(max(int(row.get("radius", 0)), 8), _WIDEST_SHOT if design.fade else _WIDEST)
    shape = SkillShape(radius, min(int(row["lifetime"]), _LONGEST))
    sheets = dict(skill_sheets(name, design, shape, FADE_TICKS))
    if look == EXPLOSION and "colour" not in row:
        return sheets
    colour = _colour(name, row, _hue_of(max(sheets.values(), key=lambda sheet: len(sheet.pixels))))
    return {key: _dyed(sheet, colour) for key, sheet in sheets.items()}


def _colour(name: str, row: Mapping[str, Any], hue: float) -> int:
    """By default it follows from the name, at least a quarter of the colour wheel away from this hue."""
    if "colour" in row:
        return COLOURS[row["colour"]]
    shares = colorsys.hsv_to_rgb((hue + 0.25 + stable_id(name) % 128 / 256) % 1, 0.85, 0.95)
    return int.from_bytes(bytes(round(255 * share) for share in shares), "big")


def _hue_of(sheet: Sheet) -> float:
    totals = np.bincount(sheet.pixels, minlength=256) @ sheet.palette[:, :3].astype(np.int64)
    return round(colorsys.rgb_to_hsv(*totals.tolist())[0], 2)


def _dyed(sheet: Sheet, colour: int) -> Sheet:
    """Every shade keeps its brightness."""
    palette, dye = sheet.palette.astype(np.int64), np.array(list(colour.to_bytes(3, "big")))
    palette[:, :3] = _DYE * (palette[:, :3].max(1, keepdims=True) * dye // 255) + (1 - _DYE) * palette[:, :3]
    return replace(sheet, palette=palette.astype(np.uint8))

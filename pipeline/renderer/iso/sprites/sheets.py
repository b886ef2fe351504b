"""The sheets that are to be learned, all blank. They follow from the game's names and rules, never from its art."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .....engine_bridge.iso.art.sheets import Sheet
from .....engine_bridge.iso.codes import ANIM_PHASES, Anim
from .....engine_bridge.iso.imports.content import IMPORTED
from .....engine_bridge.iso.looks import THEMES
from .....engine_bridge.iso.picture.window import BLOCK_CELLS
from .....engine_bridge.iso.rulebook import KINDS, SKILLS, read_tables
from .....engine_bridge.iso.state import FADE_TICKS

PLACES = BLOCK_CELLS**2
"""A cell's picture depends on its place in a map token."""
_FACINGS = 8
_BAR_STEPS, _STUN_TICKS = 120, 72
_LONGEST_EFFECT, _LOOP = 120, 48
"""An effect that lasts longer is learned as a start and a loop, each of `_LOOP` ticks."""
_AIMED = ("speed", "cone", "dash")
"""A skill with none of these is taken to look the same in every facing."""


def blank_sheets(rules: Mapping[str, Any], looks: Sequence[str]) -> dict[str, Sheet]:
    """A sheet has a sprite for every pose that tokens can tell apart."""
    tables = read_tables(rules)
    signs = {f"bar/{name}": _blank(_BAR_STEPS) for name in ("own", "hero", "ally", "enemy", "boss")}
    signs |= {"mark/own": _blank(1), "mark/slow": _blank(1), "mark/stun": _blank(_STUN_TICKS)}
    return dict([*_scenery(), *_imported(looks), *_figures(tables["kinds"]), *_effects(tables["skills"])]) | signs


def coded_for(sheets: Mapping[str, Sheet], vocabulary: Mapping[str, Sequence[str]]) -> dict[str, Sheet]:
    """For a game that adds other kinds or skills than these sheets have. One that was not learned draws nothing."""
    coded = {name: sheet for name, sheet in sheets.items() if "code" not in sheet.properties}
    for enum, own, parts in (("kind", KINDS, ("kind",)), ("skill", SKILLS, ("decal", "effect"))):
        for code, word in list(enumerate(vocabulary[enum]))[len(own) :]:
            for name in (f"{part}/{word}" for part in parts):
                coded[name] = with_properties(sheets.get(name, _blank(1)), code=code)
    return coded


def with_properties(sheet: Sheet, **properties: int) -> Sheet:
    return replace(sheet, properties={**sheet.properties, **properties})


def _blank(frames: int | Mapping[str, int], facings: int = 1, **properties: int | str) -> Sheet:
    """`frames` is their number, or each animation's."""
    lengths = {} if isinstance(frames, int) else frames
    ends = np.cumsum([0, *lengths.values()]).tolist()
    animations = {name: range(start, end) for name, start, end in zip(lengths, ends, ends[1:], strict=False)}
    counts = np.zeros((frames if isinstance(frames, int) else ends[-1]) * facings, np.int32)
    nothing = np.zeros((0, 3), np.int16), np.zeros(0, np.uint8)
    return Sheet(np.zeros((256, 4), np.uint8), counts, *nothing, facings, animations, properties)


def _scenery() -> Iterator[tuple[str, Sheet]]:
    yield "mark/fringe", _blank(PLACES)
    for environment, theme in THEMES.items():
        yield (cliff := f"cliff/{environment}"), _blank(BLOCK_CELLS)
        yield f"ground/{environment}/{theme.ramp}", _blank(1, _FACINGS, cliff=cliff)
        # Which ground spills over which is a first guess, which training corrects.
        for layer, names in enumerate(((theme.liquid,), theme.paths, theme.grounds), 1):
            yield from ((f"ground/{environment}/{name}", _blank(PLACES, layer=layer, cliff=cliff)) for name in names)
        for name in (*theme.walls, *theme.solids, *theme.decorations):
            flat, encloses = int(name in theme.decorations), int(name in theme.walls)
            yield f"prop/{environment}/{name}", _blank(PLACES, flat=flat, encloses=encloses)
            yield f"shadow/{environment}/{name}", _blank(PLACES)


def _imported(looks: Sequence[str]) -> Iterator[tuple[str, Sheet]]:
    """An imported look's name begins with its role."""
    for look in (look for look in looks if look.startswith(IMPORTED)):
        role = look.removeprefix(IMPORTED).partition("_")[0]
        if role in ("prop", "decal"):
            yield f"prop/{look}", _blank(1, flat=int(role == "decal"))
        else:  # A texture for its cell, and a sprite for what reaches beyond.
            yield from ((f"{part}/{look}", _blank(1, colour=0, fills=0)) for part in ("ground", "shadow"))


def _figures(kinds: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, Sheet]]:
    phases = dict(zip(Anim.names(), ANIM_PHASES, strict=True))
    for code, (name, row) in enumerate(kinds.items(), 1):
        added = {} if name in KINDS else {"code": code}
        yield f"kind/{name}", _blank(phases, _FACINGS, boss=int(row["role"] == "boss"), **added)
        yield f"shadow/{name}", _blank(1)


def _effects(skills: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, Sheet]]:
    for code, (name, row) in enumerate({SKILLS[1]: {"lifetime": np.inf}, **skills}.items(), 1):
        lifetime, flies = row["lifetime"], row.get("speed", 0) > 0
        stages = {"start": lifetime, "loop": 1} if lifetime <= _LONGEST_EFFECT else {"start": _LOOP, "loop": _LOOP}
        facings = _FACINGS if any(map(row.get, _AIMED)) else 1
        added = {} if name in SKILLS else {"code": code}
        for part in ("decal", "effect"):
            yield f"{part}/{name}", _blank(stages | {"fade": FADE_TICKS * flies}, facings, **added)

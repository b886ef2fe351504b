"""The art pack that a dataset stores: the default one, generated once on each machine, with any imported sheets."""

import functools
import secrets
from pathlib import Path

from ...cache import cache_folder, cache_lock
from ...compilation import source_digest
from ...errors import InputError
from ...seeds import stable_id
from ..codes import ANIM_PHASES, Anim, Role
from ..imports.content import Content, Look
from ..rulebook import KINDS, SKILLS, build_rules
from ..state import FADE_TICKS, PORTAL_LOOP_TICKS, PORTAL_OPENING_TICKS
from .needs import Needs, SkillShape
from .sheets import Sheet, Sprite, make_sheet, read_pack, write_pack


@functools.cache
def default_art() -> bytes:
    """The pack for the default rules. Generating it again gives the same bytes."""
    needs = _needs()
    key = stable_id(source_digest(Path(__file__).with_name("generate.py")), needs)
    path = cache_folder() / f"art-{key:016x}.zip"
    if not _is_whole(path):
        with cache_lock("art"):
            if not _is_whole(path):
                from .generate import make_pack

                partial = path.with_suffix(f".{secrets.token_hex(8)}")
                partial.write_bytes(make_pack(needs))
                partial.replace(path)
    return path.read_bytes()


def _is_whole(path: Path) -> bool:
    """False for a file that is missing, damaged, or that a power cut left short."""
    try:
        return bool(read_pack(path.read_bytes()))
    except (OSError, InputError):
        return False


def _needs() -> Needs:
    rules = build_rules()
    return Needs(
        kinds={name: bool(row["role"] == Role.BOSS) for name, row in zip(KINDS[1:], rules.kinds[1:], strict=True)},
        skills={
            name: SkillShape(int(row["radius"]), int(row["lifetime"]))
            for name, row in zip(SKILLS[2:], rules.skills[2:], strict=True)
        },
        phases=dict(zip(Anim.names(), ANIM_PHASES, strict=True)),
        fade_ticks=FADE_TICKS,
        portal_ticks=(PORTAL_OPENING_TICKS, PORTAL_LOOP_TICKS),
    )


_PIXELS_FOR_EACH_COLOUR = 48
_FEWEST_COLOURS, _MOST_COLOURS = 48, 256
_PARTS = {"floor": "shadow", "patch": "shadow", "slope": "ground", "prop": "prop", "decal": "prop"}
"""Flat ground is drawn as shadows are: whole, over the terrain and under every prop."""


@functools.lru_cache(maxsize=2)
def art_for(content: Content) -> bytes:
    pack = content.pack or default_art()
    if not content.looks:
        return pack
    return write_pack(read_pack(pack) | {f"{_PARTS[look.role]}/{look.name}": _sheet(look) for look in content.looks})


def _sheet(look: Look) -> Sheet:
    piece, (red, green, blue) = look.piece, look.colour
    colours = min(max(piece.area // _PIXELS_FOR_EACH_COLOUR, _FEWEST_COLOURS), _MOST_COLOURS)
    return make_sheet(
        [Sprite(piece.pixels, (0, 0) if look.role == "slope" else (-piece.left, -piece.top))],
        colours=colours,
        colour=red | green << 8 | blue << 16,
        flat=int(look.role == "decal"),
        fills=int(look.role == "floor"),
    )

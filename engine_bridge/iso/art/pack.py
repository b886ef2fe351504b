"""The default art pack, generated once on each machine."""

import functools
import secrets
from pathlib import Path

from ...cache import cache_folder, cache_lock
from ...errors import InputError
from ...kernel_cache import source_digest
from ...seeds import stable_id
from ..codes import ANIM_PHASES, Anim, Role
from ..rulebook import KINDS, SKILLS, build_rules
from ..state import FADE_TICKS, PORTAL_LOOP_TICKS, PORTAL_OPENING_TICKS
from .needs import Needs, SkillShape
from .packfile import read_pack


@functools.cache
def default_art() -> bytes:
    """The pack for the default rules. Generating it again gives the same bytes."""
    needs = _needs()
    key = stable_id(source_digest(Path(__file__).with_name("studio.py")), needs)
    path = cache_folder() / f"art-{key:016x}.zip"
    if not _is_whole(path):
        with cache_lock("art"):
            if not _is_whole(path):
                from .studio import make_pack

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

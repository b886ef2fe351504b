"""What the art must know of the game. Art is generated again only when this, or the art's own code, changes."""

from typing import NamedTuple


class SkillShape(NamedTuple):
    radius: int
    """In world units."""
    lifetime: int


class Needs(NamedTuple):
    kinds: dict[str, bool]
    """Each kind, and whether it is a boss."""
    skills: dict[str, SkillShape]
    phases: dict[str, int]
    """How many phases each animation mode has."""
    fade_ticks: int
    portal_ticks: tuple[int, int]
    """How long a portal takes to open, and how long its loop is."""

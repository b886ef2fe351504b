"""The authoring API, and one short file for each built-in scenario."""

from typing import TYPE_CHECKING

from ..engine_bridge.iso.codes import HERO_STYLES
from ..engine_bridge.iso.geometry import CELL, DIRECTIONS
from ..engine_bridge.iso.looks import ENVIRONMENTS
from ..engine_bridge.iso.rulebook import BOSSES, COMPANIONS, HERO_CLASSES, MONSTERS
from ..engine_bridge.iso.rulebook import KINDS as _KIND_CODES
from .definition import scenario
from .iso.spots import AXIS_DIRECTIONS, CORNER_DIRECTIONS, Direction, Spot, turned
from .moments import Event, Moment, Moments
from .staging.base_stage import BaseStage

HeroClass = str
KINDS = _KIND_CODES[1:]
"""Everything that can be spawned."""

if TYPE_CHECKING:
    from .iso.actors import Actor
    from .iso.stage import Stage
else:

    def __getattr__(name: str) -> object:
        # These two bring in the compiler, which a reader of datasets does not need.
        if name not in ("Actor", "Stage"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .iso import stage

        return getattr(stage, name)


__all__ = [
    "AXIS_DIRECTIONS",
    "BOSSES",
    "CELL",
    "COMPANIONS",
    "CORNER_DIRECTIONS",
    "DIRECTIONS",
    "ENVIRONMENTS",
    "HERO_CLASSES",
    "HERO_STYLES",
    "KINDS",
    "MONSTERS",
    "Actor",
    "BaseStage",
    "Direction",
    "Event",
    "HeroClass",
    "Moment",
    "Moments",
    "Spot",
    "Stage",
    "scenario",
    "turned",
]

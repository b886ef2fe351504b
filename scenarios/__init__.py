"""The authoring API, and one short file for each built-in scenario."""

from .base_stage import BaseStage
from .definition import scenario
from .moments import Event, Moment, Moments

__all__ = ["BaseStage", "Event", "Moment", "Moments", "scenario"]

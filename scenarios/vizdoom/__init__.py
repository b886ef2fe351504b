"""The authoring API for ViZDoom."""

from .places import Place
from .stage import MONSTERS, WEAPONS, VizdoomStage

__all__ = ["MONSTERS", "WEAPONS", "Place", "VizdoomStage"]

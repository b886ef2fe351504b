"""The authoring API for Gymnasium and PettingZoo games, and ViZDoom's own scenarios."""

from .stage import GymStage

__all__ = ["GymStage"]

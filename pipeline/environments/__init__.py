"""The game and the learned world as places to train agents in: PettingZoo's for a party, Gymnasium's for one hero."""

# ruff: noqa: E402
from ...engine_bridge.extras import require_extra

require_extra("agents", __name__)

import gymnasium

from ...engine_bridge.iso.rewards import REWARDS
from ...engine_bridge.iso.rulebook import HERO_CLASSES
from .interfaces import HeroEnv, HeroVectorEnv, PartyEnv
from .party import ACTIONS
from .state_vector import STATE

__all__ = ["ACTIONS", "HERO_CLASSES", "REWARDS", "STATE", "HeroEnv", "HeroVectorEnv", "PartyEnv"]

gymnasium.register("isoloom/Hero-v0", f"{__name__}:HeroEnv", vector_entry_point=f"{__name__}:HeroVectorEnv")

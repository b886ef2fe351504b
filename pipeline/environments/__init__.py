"""The game and the learned world as places to train agents in: PettingZoo's for a party, Gymnasium's for one hero."""

from ...engine_bridge.extras import require_extra

require_extra("agents", "isoloom.pipeline.environments")

from ...engine_bridge.iso.rulebook import HERO_CLASSES  # noqa: E402
from .agents import ACTIONS, REWARDS, STATE  # noqa: E402
from .party import HeroEnv, PartyEnv  # noqa: E402

__all__ = ["ACTIONS", "HERO_CLASSES", "REWARDS", "STATE", "HeroEnv", "PartyEnv"]

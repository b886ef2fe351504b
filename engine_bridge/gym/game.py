"""One shape for a running game, whether it has one player, or several who move together or in turns."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Step(NamedTuple):
    """What a reset or a step gives, by agent. An agent that is left out stays as it was."""

    observations: Mapping[Any, Any]
    rewards: Mapping[Any, Any]
    terminated: Mapping[Any, Any]
    truncated: Mapping[Any, Any]
    infos: Mapping[Any, Any]
    to_move: tuple[Any, ...]
    """The agents whose actions the next step takes; none once the game is over."""


ONLY_AGENT = "player"


class Game:
    env: Any
    observation_spaces: Mapping[Any, Any]
    action_spaces: Mapping[Any, Any]
    """By agent, in the order of their ids."""
    tick_rate: float
    action_names: tuple[str, ...] = ()
    """What a discrete action's values mean, if the game says."""

    def reset(self, seed: int) -> Step:
        raise NotImplementedError

    def step(self, actions: Mapping[Any, Any]) -> Step:
        raise NotImplementedError

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()


def solo_step(
    observation: Any, reward: Any = 0, terminated: Any = False, truncated: Any = False, info: Any = None
) -> Step:
    seen, earned, ended, cut, told = ({ONLY_AGENT: each} for each in (observation, reward, terminated, truncated, info))
    return Step(seen, earned, ended, cut, told, () if terminated or truncated else (ONLY_AGENT,))

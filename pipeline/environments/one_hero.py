"""One hero of the game, as a Gymnasium environment."""

from typing import Any

import gymnasium
from gymnasium.utils import EzPickle
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Pixels
from .party import RENDER_MODES, PartyEnv

ENV_ID = "isoloom/Hero-v0"
_AGENT = "hero_0"


class HeroEnv(gymnasium.Env[NDArray[Any], int], EzPickle):
    """A `PartyEnv` with one agent, of the class `hero` or of one drawn anew for each episode."""

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(self, hero: str | None = None, render_mode: str | None = None, **settings: Any) -> None:
        EzPickle.__init__(self, hero, render_mode, **settings)
        if "heroes" in settings:
            raise InputError('HeroEnv has one agent, as in hero="mage". For `heroes`, use PartyEnv.')
        self._party = PartyEnv(1 if hero is None else [hero], render_mode, **settings)
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": self._party.metadata["render_fps"]}
        self.action_space = self._party.action_space(_AGENT)
        self.observation_space = self._party.observation_space(_AGENT)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        super().reset(seed=seed)
        observations, infos = self._party.reset(int(self.np_random.integers(2**62)))
        return observations[_AGENT], infos[_AGENT]

    def step(self, action: int) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        if not self._party.agents:
            raise InputError("No episode is running. Call reset() first.")
        observations, rewards, ended, cut_short, infos = self._party.step({_AGENT: action})
        return observations[_AGENT], rewards[_AGENT], ended[_AGENT], cut_short[_AGENT], infos[_AGENT]

    def render(self) -> Pixels | None:
        return self._party.render()

    def close(self) -> None:
        self._party.close()


gymnasium.register(ENV_ID, f"{__name__}:HeroEnv")

"""A party behind PettingZoo's interface, and one hero, or many in worlds of their own, behind Gymnasium's."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.typing import NDArray
from pettingzoo import ParallelEnv  # type: ignore[import-untyped,unused-ignore]

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.iso.geometry import TICK_RATE
from ...engine_bridge.iso.state import HERO_SLOTS
from ...engine_bridge.protocol import Pixels
from .party import ACTIONS, RENDER_MODES, Game, Party, Result
from .state_vector import LENGTH

MOST_WORLDS = 4_096

Observations = dict[str, NDArray[Any]]
Infos = dict[str, dict[str, int]]
_Step = tuple[NDArray[Any], float, bool, bool, dict[str, Any]]


class PartyEnv(ParallelEnv[str, NDArray[Any], int], EzPickle):  # type: ignore[misc,unused-ignore]
    """Agents `hero_0`, `hero_1`, ... fight to the boss and its portal. docs/environments.md lists the settings."""

    metadata: dict[str, Any] = {"name": "isoloom_party_v0", "render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(
        self, heroes: int | Sequence[str] = HERO_SLOTS, render_mode: str | None = None, **settings: Any
    ) -> None:
        """`heroes` is their classes, or how many to draw anew for each episode."""
        EzPickle.__init__(self, heroes, render_mode, **settings)
        game = Game(heroes, render_mode, settings)
        self._party, self.render_mode = Party(game), render_mode
        self.metadata = {**self.metadata, "render_fps": TICK_RATE / game.settings.ticks_per_step}
        self.agents: list[str] = []
        self.possible_agents = [f"hero_{number}" for number in range(len(game.classes))]
        self.action_spaces = {agent: spaces.Discrete(len(ACTIONS)) for agent in self.possible_agents}
        self.observation_spaces = {agent: _observation_space(game) for agent in self.possible_agents}
        self.state_space = spaces.Box(-1, 1, (len(game.classes) * LENGTH,), np.float32)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observations, Infos]:
        """A seed fixes this episode and those after it. There are no options."""
        observations, *_, infos = self._by_agent(self._party.reset(seed))
        return observations, infos

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Hold each action for `ticks_per_step`. An agent with no action stands still."""
        if not isinstance(actions, Mapping):
            raise InputError(f'Give the actions by agent, as in {{"hero_0": 3}}, not {actions!r}.')
        for stranger in actions.keys() - set(self.possible_agents):
            raise unknown_name("agent", stranger, self.possible_agents)
        if self._party.session and not self._party.playing:
            return {}, {}, {}, {}, {}
        Party.advance([(self._party, {self.possible_agents.index(agent): actions[agent] for agent in actions})])
        return self._by_agent(self._party.results())

    def state(self) -> NDArray[np.float32]:
        """Every agent's state vector, end to end, for a central critic."""
        return np.concatenate([self._party.vector(hero) for hero in range(len(self.possible_agents))])

    def render(self) -> Pixels | None:
        """The agents' 640×480 views, side by side."""
        return self._party.render()

    def close(self) -> None:
        self._party.close()
        self.agents = []

    def _by_agent(self, results: Mapping[int, Result]) -> tuple[Any, Any, Any, Any, Any]:
        self.agents = [self.possible_agents[hero] for hero in self._party.playing]
        agents = [self.possible_agents[hero] for hero in results]
        observations, rewards, ended, cut_short, infos = (
            dict(zip(agents, column, strict=True)) for column in zip(*results.values(), strict=True)
        )
        return observations, rewards, ended, cut_short, infos


class _Hero(gymnasium.Env[NDArray[Any], int]):
    """A party of one. Its owner advances it, so `step` only reports."""

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(self, game: Game) -> None:
        self._party, self.render_mode = Party(game), game.render_mode
        self.metadata = {**self.metadata, "render_fps": TICK_RATE / game.settings.ticks_per_step}
        self.action_space: spaces.Space[Any] = spaces.Discrete(len(ACTIONS))
        self.observation_space = _observation_space(game)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        super().reset(seed=seed)
        first = self._party.reset(int(self.np_random.integers(2**62)))[0]
        return first.observation, first.info

    def step(self, action: int) -> _Step:
        observation, reward, terminated, truncated, info = self._party.results()[0]
        return observation, reward, terminated, truncated, info

    def render(self) -> Pixels | None:
        return self._party.render()

    def close(self) -> None:
        self._party.close()


class HeroEnv(_Hero, EzPickle):
    """One agent, of the class `hero` or of one drawn anew for each episode."""

    def __init__(self, hero: str | None = None, render_mode: str | None = None, **settings: Any) -> None:
        EzPickle.__init__(self, hero, render_mode, **settings)
        super().__init__(_game_of_one(hero, render_mode, settings))

    def step(self, action: int) -> _Step:
        if not self._party.playing:
            raise InputError("No episode is running. Call reset() first.")
        Party.advance([(self._party, {0: action})])
        return super().step(action)


class HeroVectorEnv(SyncVectorEnv, EzPickle):  # type: ignore[type-arg,unused-ignore]
    """Plays as `num_envs` copies of `HeroEnv` do in a `SyncVectorEnv`, but calls each model for all of them at once."""

    def __init__(
        self,
        num_envs: int = 1,
        hero: str | None = None,
        render_mode: str | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        **settings: Any,
    ) -> None:
        if not isinstance(num_envs, Integral) or isinstance(num_envs, bool) or not 1 <= num_envs <= MOST_WORLDS:
            raise InputError(f"num_envs is {num_envs!r}; give a whole number from 1 to {MOST_WORLDS:,}.")
        modes = [mode.value for mode in AutoresetMode]
        if not isinstance(autoreset_mode, AutoresetMode) and autoreset_mode not in modes:
            raise unknown_name("autoreset mode", autoreset_mode, modes)
        game = _game_of_one(hero, render_mode, settings)
        super().__init__([lambda: _Hero(game)] * num_envs, autoreset_mode=autoreset_mode)
        EzPickle.__init__(self, num_envs, hero, render_mode, autoreset_mode, **settings)
        self._parties: list[Party] = [env._party for env in self.envs if isinstance(env, _Hero)]
        self._is_reset: bool = False

    def reset(self, **arguments: Any) -> Any:
        """World i gets the seed `seed + i`. `options={"reset_mask": flags}` resets only some."""
        first = super().reset(**arguments)
        self._is_reset = True
        return first

    def step(self, actions: Any) -> Any:
        numbers = actions.tolist() if hasattr(actions, "tolist") else actions
        if not isinstance(numbers, Sequence) or len(numbers) != self.num_envs:
            raise InputError(f"Give one action for each of the {self.num_envs} worlds, not {actions!r:.200}.")
        running = [(party, {0: action}) for party, action in zip(self._parties, numbers, strict=True) if party.playing]
        # Only in this mode does an ended world wait here for its reset.
        if not self._is_reset or (len(running) < self.num_envs and self.autoreset_mode != AutoresetMode.NEXT_STEP):
            raise InputError("A world has no episode running. Call reset() first.")
        Party.advance(running)
        return super().step(numbers)

    def close_extras(self, **arguments: Any) -> None:
        super().close_extras(**arguments)
        self._is_reset = False


def _game_of_one(hero: str | None, render_mode: str | None, settings: Mapping[str, Any]) -> Game:
    if "heroes" in settings:
        raise InputError('This environment has one agent, as in hero="mage". For `heroes`, use PartyEnv.')
    return Game(1 if hero is None else [hero], render_mode, settings)


def _observation_space(game: Game) -> spaces.Box:
    if game.settings.observation == "pixels":
        width, height = game.settings.size
        return spaces.Box(0, 255, (height, width, 3), np.uint8)
    return spaces.Box(-1, 1, (LENGTH,), np.float32)

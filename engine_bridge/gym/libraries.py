"""Opens the game that a name stands for, through Gymnasium, PettingZoo or ViZDoom."""

import contextlib
import enum
import importlib
import os
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from ..errors import InputError, IsoloomError, describe_exception, did_you_mean
from ..protocol import EngineOptions
from .game import ONLY_AGENT, Game, Step, solo_step
from .names import GYMNASIUM, VIZDOOM, arguments_of, split_name

_REGISTERING = ("minigrid", "ale_py")
"""Packages whose games are found by their id alone."""
_USUAL_TICK_RATE = 30
_ATARI_FRAME_RATE = 60
# No window, no sound, no greeting on standard output, and Ctrl-C and SIGTERM stay ours.
_PYGAME = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


def open_game(name: str, options: EngineOptions) -> Game:
    """This runs the game's code."""
    (family, game), arguments = split_name(name), arguments_of(options)
    if family == VIZDOOM:
        from ..vizdoom.config_game import ConfigGame

        return ConfigGame(game, options.imported, arguments)
    for variable, value in _PYGAME.items():
        os.environ.setdefault(variable, value)
    arguments["render_mode"] = "rgb_array"
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return _GymnasiumGame(game, arguments) if family == GYMNASIUM else _pettingzoo_game(game, arguments)
    except IsoloomError:
        raise
    except ImportError as error:
        raise InputError(
            f"The engine {name} needs a module that cannot be imported: {error}. Install it on every node, or put "
            "its folder in PYTHONPATH."
        ) from error
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The game of the engine {name} did not start: {describe_exception(error)}. Check its name, what it "
            "needs installed, and [rules.arguments]."
        ) from error


class _GymnasiumGame(Game):
    def __init__(self, game: str, arguments: dict[str, Any]) -> None:
        import gymnasium

        for package in _REGISTERING:
            if ":" not in game and game not in gymnasium.registry and find_spec(package):
                importlib.import_module(package)
        try:
            self.env = gymnasium.make(game, disable_env_checker=True, **arguments)
        except gymnasium.error.UnregisteredEnv:
            raise InputError(
                f"Gymnasium has no game {game!r}.{did_you_mean(game, gymnasium.registry)} Install the package that "
                f"has it. Unless that is minigrid or ale-py, also name its module, as in {GYMNASIUM}:MODULE:ID."
            ) from None
        self.observation_spaces = {ONLY_AGENT: self.env.observation_space}
        self.action_spaces = {ONLY_AGENT: self.env.action_space}
        self.tick_rate = self.env.metadata.get("render_fps") or _USUAL_TICK_RATE
        inner = self.env.unwrapped
        if hasattr(inner, "get_action_meanings"):
            self.action_names = tuple(name.lower() for name in inner.get_action_meanings())
        elif isinstance(getattr(inner, "actions", None), enum.EnumMeta):
            self.action_names = tuple(each.name for code, each in enumerate(inner.actions) if each.value == code)
        # Atari's `render_fps` takes no account of the frames that a step skips.
        if hasattr(inner, "ale") and isinstance(skip := inner.spec.kwargs.get("frameskip"), int):
            self.tick_rate = _ATARI_FRAME_RATE / skip

    def reset(self, seed: int) -> Step:
        observation, info = self.env.reset(seed=seed)
        return solo_step(observation, info=info)

    def step(self, actions: Mapping[Any, Any]) -> Step:
        return solo_step(*self.env.step(actions[ONLY_AGENT]))


def _pettingzoo_game(name: str, arguments: dict[str, Any]) -> Game:
    module = importlib.import_module(name)
    if hasattr(module, "parallel_env"):
        return _ParallelGame(module.parallel_env(**arguments))
    if callable(getattr(module, "env", None)):
        return _TurnGame(module.env(**arguments))
    raise InputError(
        f"The module {name} has no `parallel_env` and no `env`. Name a game's module, such as "
        "pettingzoo.classic.connect_four_v3."
    )


class _PettingZooGame(Game):
    def __init__(self, env: Any) -> None:
        self.env = env
        self.observation_spaces = {agent: env.observation_space(agent) for agent in env.possible_agents}
        self.action_spaces = {agent: env.action_space(agent) for agent in env.possible_agents}
        self.tick_rate = getattr(env, "metadata", {}).get("render_fps") or _USUAL_TICK_RATE


class _ParallelGame(_PettingZooGame):
    def reset(self, seed: int) -> Step:
        observations, infos = self.env.reset(seed=seed)
        return Step(observations, {}, {}, {}, infos, tuple(self.env.agents))

    def step(self, actions: Mapping[Any, Any]) -> Step:
        observations, rewards, terminated, truncated, infos = self.env.step(dict(actions))
        going_on = (agent for agent in self.env.agents if not (terminated.get(agent) or truncated.get(agent)))
        return Step(observations, rewards, terminated, truncated, infos, tuple(going_on))


class _TurnGame(_PettingZooGame):
    """A tick is one agent's move."""

    def reset(self, seed: int) -> Step:
        self.env.reset(seed=seed)
        return self._look()

    def step(self, actions: Mapping[Any, Any]) -> Step:
        self.env.step(actions[self.env.agent_selection])
        return self._look()

    def _look(self) -> Step:
        env = self.env
        observations = {agent: env.observe(agent) for agent in env.agents}
        rewards, terminated, truncated, infos = map(dict, (env.rewards, env.terminations, env.truncations, env.infos))
        going_on = [agent for agent in env.agents if not (terminated[agent] or truncated[agent])]
        while going_on and env.agent_selection not in going_on:
            env.step(None)  # An agent that is out takes one more, empty turn.
        return Step(observations, rewards, terminated, truncated, infos, (env.agent_selection,) if going_on else ())

"""Trains a hero with Stable-Baselines3's PPO in a batch of worlds, and scores any way of playing."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from isoloom.pipeline.console import progress_bar
from isoloom.pipeline.environments import ACTIONS, REWARDS, HeroVectorEnv

from .agent import BUTTONS, MOVES, Agent, Numbers, features, nearness
from .design import Design

Player = Callable[[Numbers, np.random.Generator], Numbers]
"""From state vectors to actions."""
_CURVE_POINTS = 8
_SEEDS_APART = 1_000_000
"""World i gets the seed plus i, so neighbouring seeds would share episodes."""


class Worlds(VecEnv):
    """Stable-Baselines3 has a vector interface of its own. Through this it sees features, and picks two keys."""

    def __init__(self, worlds: HeroVectorEnv, seed: int) -> None:
        self._worlds, self._first_seed, self._earned = worlds, seed, np.zeros(worlds.num_envs)
        self.returns: list[float] = []
        """Of the episodes so far."""
        shape = features(np.zeros((1, *worlds.single_observation_space.shape), np.float32)).shape[1:]
        super().__init__(worlds.num_envs, spaces.Box(0, 1, shape), spaces.MultiDiscrete([MOVES, BUTTONS]))

    def reset(self) -> Numbers:
        vectors = self._worlds.reset(seed=self._first_seed)[0]
        self._nearness = nearness(vectors)
        return features(vectors)

    def step_async(self, actions: Numbers) -> None:
        self._actions = actions @ (BUTTONS, 1)

    def step_wait(self) -> tuple[Numbers, Numbers, Numbers, list[dict[str, Any]]]:
        vectors, rewards, terminated, truncated, info = self._worlds.step(self._actions)
        ended, infos = terminated | truncated, [{"TimeLimit.truncated": flag} for flag in truncated]
        last = vectors.copy()
        for world in np.flatnonzero(ended):
            last[world] = info["final_obs"][world]
            infos[world]["terminal_observation"] = features(last[world, None])[0]
        approach, self._nearness = nearness(last) - self._nearness, nearness(vectors)
        self._earned += rewards
        self.returns += self._earned[ended].tolist()
        self._earned[ended] = 0
        return features(vectors), rewards + approach, ended, infos

    def close(self) -> None:
        self._worlds.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [self._worlds.get_attr(attr_name)[world] for world in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def set_attr(self, *arguments: Any, **named: Any) -> None:
        raise NotImplementedError("PPO does not call this.")

    def env_method(self, *arguments: Any, **named: Any) -> list[Any]:
        raise NotImplementedError("PPO does not call this.")


def train(design: Design, seed: int, models: Path | None) -> tuple[PPO, list[float]]:
    """On train maps, in the learned world if there are `models`. Also gives the mean return in each part of the run."""
    settings = design.environment(models=models, autoreset_mode="SameStep")
    worlds = Worlds(HeroVectorEnv(design.worlds, **settings), _SEEDS_APART * (seed + 1))
    falling = {"learning_rate": lambda left: left * design.ppo["learning_rate"]}
    model = PPO("MlpPolicy", worlds, seed=seed, device="cpu", **design.ppo | falling)
    with progress_bar("Training the hero", design.steps, "steps") as advance:
        model.learn(design.steps, lambda *_: advance(design.worlds) or True)
    parts = np.array_split(worlds.returns, _CURVE_POINTS)
    return model, [round(float(part.mean()), 3) for part in parts if len(part)]


def agent_of(model: PPO) -> Agent:
    network = model.policy
    layers = {
        "policy": (*network.mlp_extractor.policy_net, network.action_net),
        "value": (*network.mlp_extractor.value_net, network.value_net),
    }
    return Agent(
        {
            name: [[each.weight.tolist(), each.bias.tolist()] for each in own if isinstance(each, nn.Linear)]
            for name, own in layers.items()
        }
    )


def play_at_random(vectors: Numbers, random: np.random.Generator) -> Numbers:
    return random.integers(len(ACTIONS), size=len(vectors))


def score(design: Design, player: Player, seed: int, split: str) -> dict[str, float]:
    """In the engine: the mean return, its standard error, and the mean counts. Every player gets the same episodes."""
    worlds = HeroVectorEnv(design.test_episodes, **design.environment(split=split))
    vectors, random = worlds.reset(seed=0)[0], np.random.default_rng(seed)
    is_first = np.ones(worlds.num_envs, bool)
    totals = {name: np.zeros(worlds.num_envs) for name in ("return", *REWARDS)}
    while is_first.any():
        vectors, rewards, terminated, truncated, info = worlds.step(player(vectors, random))
        for name, total in totals.items():
            total += is_first * (rewards if name == "return" else info[name])
        is_first &= ~(terminated | truncated)
    means = {name: total.mean() for name, total in totals.items()}
    means["standard_error"] = totals["return"].std(ddof=1) / worlds.num_envs**0.5
    return {name: round(float(value), 4) for name, value in means.items()}

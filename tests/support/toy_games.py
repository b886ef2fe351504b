"""Games with every kind of space, whose frames show the tick and the last action. Engines name this module."""

import os
import random

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

os.environ["TOY_GAMES_RAN"] = "yes"


class Counter(gymnasium.Env):
    """It ends after `Length` steps. A `fault` is one way of not being deterministic."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 12}  # noqa: RUF012
    action_space = spaces.Dict(keys=spaces.MultiDiscrete([3, 4]), push=spaces.Box(-1, 1, (2,)))
    observation_space = spaces.Dict(
        place=spaces.Box(-99, 99, (2,)), grid=spaces.Box(0, 99, (30, 30), np.int64), says=spaces.Text(20)
    )

    def __init__(self, render_mode, Length=10, fault=""):
        self.render_mode, self._length, self._fault, self._games = render_mode, Length, fault, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._games += 1
        extra = {"chance": random.random(), "hash": hash("a") % 997 / 997, "history": self._games}.get(self._fault, 0)
        self._tick, self._keys, self._place = 0, (0, 0), np.float32([self.np_random.random(), extra])
        return self._observe(), {}

    def step(self, action):
        self._tick, self._keys = self._tick + 1, action["keys"]
        self._place += action["push"]
        return self._observe(), int(self._keys[0]) - 1, self._tick == self._length, False, {}

    def render(self):
        self._place[1] += self._fault == "drawing"
        frame = np.zeros((20, 24, 3), np.uint8)
        frame[0, 0], frame[1] = (self._tick, *self._keys), 200
        frame[2, 0] = random.randrange(256), random.randrange(256), 0
        frame[2] *= self._fault == "pixels"
        return frame

    def _observe(self):
        grid = np.zeros((30, 30), np.int64)
        grid[1, 2] = self._tick
        return {"place": self._place, "grid": grid, "says": "go" if self._tick < 3 else "früh"}


class Lamps(gymnasium.Env):
    """The picture takes the colour that the action names."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    action_space, observation_space = spaces.Discrete(3), spaces.Box(0, 255, (60, 80, 3), np.uint8)

    def __init__(self, render_mode):
        pass

    def reset(self, *, seed=None, options=None):
        return self.step(0)[0], {}

    def step(self, action):
        return np.tile(np.eye(3, dtype=np.uint8)[action] * 200, (60, 80, 1)), 0, False, False, {}


gymnasium.register("Counter-v0", Counter)
gymnasium.register("Lamps-v0", Lamps, max_episode_steps=24)


class parallel_env(ParallelEnv):
    """Two unlike agents, each with a picture of its own. The hare is out after 3 steps, and time is up after 6."""

    metadata = {}  # noqa: RUF012
    possible_agents = ("fox", "hare")

    def __init__(self, render_mode):
        pass

    def observation_space(self, agent):
        return spaces.Tuple([spaces.Box(0, 255, (32, 40), np.uint8), spaces.Box(0, 9, (len(agent),))])

    def action_space(self, agent):
        return spaces.Discrete(3, start=5) if agent == "fox" else spaces.MultiBinary(2)

    def reset(self, seed=None, options=None):
        self.agents, self._tick = list(self.possible_agents), 0
        return self._observe(), {}

    def step(self, actions):
        assert all(actions[agent] in self.action_space(agent) for agent in self.agents)
        self._tick += 1
        observations, rewards = self._observe(), dict.fromkeys(self.agents, 0.5)
        out = {agent: agent == "hare" and self._tick == 3 for agent in self.agents}
        late = dict.fromkeys(self.agents, self._tick == 6)
        self.agents = [agent for agent in self.agents if not (out[agent] or late[agent])]
        return observations, rewards, out, late, {}

    def _observe(self):
        pictures = {agent: np.eye(32, 40, self._tick, np.uint8) * (50 * len(agent)) for agent in self.agents}
        return {agent: (pictures[agent], np.full(len(agent), self._tick)) for agent in self.agents}

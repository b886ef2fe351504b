"""Every choice of the experiment. docs/environments.md says them in words."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

ARMS = ("random", "engine", "learned")
"""No training, and the two places in which a hero is trained."""
PILOT_SEED = 0
GOAL = 0.8
"""The share of the engine hero's gain over random play that the other should reach."""


@dataclass(frozen=True)
class Design:
    seeds: tuple[int, ...] = (1, 2, 3)
    hero: str = "brawler"
    ticks_per_step: int = 6
    episode_steps: int = 150
    rewards: dict[str, float] = field(default_factory=lambda: {"damage_taken": -0.002})

    worlds: int = 64
    rollouts: int = 96
    ppo: dict[str, Any] = field(
        default_factory=lambda: {
            "n_steps": 32,
            "batch_size": 256,
            "n_epochs": 4,
            "learning_rate": 2e-3,
            "gamma": 0.93,
            "gae_lambda": 0.8,
            "ent_coef": 0.01,
        }
    )
    """Stable-Baselines3's own defaults hold for the rest. The learning rate falls to 0 in a straight line."""
    test_episodes: int = 1_024

    simulator_recipe: str = (Path(__file__).parents[1] / "recipes/agents.toml").read_text(encoding="utf-8")
    simulator_scale: float = 8
    simulator_steps: int = 5_000
    """Of the `tiny` preset."""
    searched_episodes: int = 100
    """Of the learned world's hero, in which to look for the simulator's mistakes."""

    @property
    def steps(self) -> int:
        return self.worlds * self.rollouts * int(self.ppo["n_steps"])

    def environment(self, **more: Any) -> dict[str, Any]:
        names = ("hero", "ticks_per_step", "rewards")
        return {**{name: getattr(self, name) for name in names}, "max_steps": self.episode_steps, **more}

    def described(self) -> dict[str, Any]:
        """As a result's file holds it."""
        return dict(json.loads(json.dumps(asdict(self))))

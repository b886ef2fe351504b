"""All that the experiment holds fixed: where rows come from, each arm's mix of them, and the training."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from isoloom.pipeline.settings import overridden
from isoloom.pipeline.simulator.network import SimulatorShape
from isoloom.pipeline.simulator.presets import RawSettings
from isoloom.pipeline.training.task import TrainingSettings

EDITION = 1
"""Raise it with any change to this folder's code that changes what a run does or scores."""
PLAY = "full_roster_combat"
OBSTRUCTIONS = {
    "wall": ("blocked_wall",),
    "body": ("blocked_body",),
    "slide": ("slide_x", "slide_y"),
    "veer": ("veer_left", "veer_right"),
    "dash": ("dash_blocked",),
    "knockback": ("knockback_blocked",),
}
"""A step is hard if one of these branches begins with it, or if it wounds."""
STAGED = ("wall_push", "cliff_edge", "corner_trap", "crowd_jam", "narrow_gap", "knockback_into_wall")
SUITE = (
    *("wall", "cliff", "body", "corpse", "shot_wall", "hit", "miss", "death", "knockback"),
    *("move_keys", "attack_keys", "off_screen", "two_views"),
)
"""The benchmark's groups that the experiment scores. No arm has the barrels or doors that most others need."""
CONTROL, LARGEST = "ordinary", "ordinary_4x"


@dataclass(frozen=True)
class Source:
    """One entry of a recipe."""

    scenario: str
    where: str | None = None
    subjects_only: bool = False


def _found(condition: str) -> Source:
    """The step that brings it about, and the one before, which nearly did."""
    over = "WINDOW own AS (PARTITION BY episode_id, entity_id ORDER BY tick)"
    query = f"SELECT episode_id, tick - 2 AS tick, 2 AS ticks, entity_id FROM entities {over} QUALIFY {condition}"
    return Source(PLAY, query, subjects_only=True)


SOURCES = {
    "play": Source(PLAY),
    "fresh_play": Source(PLAY),
    "staged_close_quarters": Source("close_quarters.py"),
    **{f"staged_{name}": Source(name, subjects_only=True) for name in STAGED},
    **{
        f"found_{name}": _found(f"branch IN ({', '.join(map(repr, branches))}) AND branch <> lag(branch) OVER own")
        for name, branches in OBSTRUCTIONS.items()
    },
    "found_wound": _found("damage > 0 AND lag(damage) OVER own = 0"),
}


@dataclass(frozen=True)
class Arm:
    """Shares of the budget."""

    recorded: Mapping[str, float]
    """The first rows of these sources."""
    scattered: float = 0
    """Rows of `fresh_play`, at random."""
    mined: float = 0
    """Rows of `fresh_play` that the model in training is likeliest to get wrong."""


def _staged(share: float) -> dict[str, float]:
    return {"staged_close_quarters": 0.82 * share, **{f"staged_{name}": 0.03 * share for name in STAGED}}


def _finds(share: float) -> dict[str, float]:
    parts = {"wall": 0.15, "body": 0.2, "slide": 0.2, "veer": 0.15, "wound": 0.2, "dash": 0.06, "knockback": 0.04}
    return {f"found_{name}": part * share for name, part in parts.items()}


ARMS = {
    CONTROL: Arm({"play": 1}),
    "mix": Arm({"play": 0.3, **_staged(0.25), **_finds(0.2)}, mined=0.25),
    LARGEST: Arm({"play": 4}),
    "staged": Arm({"play": 0.6, **_staged(0.4)}),
    "found": Arm({"play": 0.6, **_finds(0.4)}),
    "mined": Arm({"play": 0.6}, mined=0.4),
    "scattered": Arm({"play": 0.6}, scattered=0.4),
    "ordinary_2x": Arm({"play": 2}),
}
SETTINGS = RawSettings(
    network=SimulatorShape(layers=2, width=64, heads=4, expansion=2),
    training=TrainingSettings(steps=8_000, batch_size=1024, optimizer="muon", learning_rate=8e-3, weight_decay=0.1),
)
"""`batch_size` counts rows."""


@dataclass(frozen=True)
class Design:
    arms: Mapping[str, Arm] = field(default_factory=lambda: ARMS)
    seeds: tuple[int, ...] = (1, 2, 3, 4, 5)
    settings: RawSettings = SETTINGS
    budget: int = 120_000
    """Rows that carry a loss."""
    fresh_play: float = 16
    """How much is scattered or mined from, in budgets."""
    mining_at: tuple[float, ...] = (0.1, 0.25, 0.4)
    """Shares of the steps. Each round searches its own part of the fresh play."""
    map_pool: int = 64
    held_out_seed: int = 1_000
    test_segments: tuple[int, int] = (12_288, 400)
    """Of ordinary play, and of each staged scenario. Validation has a third as many."""
    ordinary_scored: float = 0.06
    """The share of held-out ordinary play that is scored, besides its hard steps."""
    suite_cases: int = 520

    def with_steps(self, steps: int) -> Self:
        return replace(self, settings=overridden(self.settings, {"training": {"steps": steps}}))

    def rows(self, arm: str) -> dict[str, int]:
        """What an arm needs of each source."""
        mix = self.arms[arm]
        shares = {**mix.recorded, **({"fresh_play": self.fresh_play} if mix.scattered or mix.mined else {})}
        return {name: round(share * self.budget) for name, share in shares.items()}

    def described(self, arm: str) -> dict[str, Any]:
        """All that decides this arm's runs, and nothing of the other arms."""
        shared = {name: value for name, value in vars(self).items() if name not in ("arms", "seeds", "settings")}
        training = self.settings.training.model_dump(exclude_defaults=True)
        own = {"arm": asdict(self.arms[arm]), "sources": {name: asdict(SOURCES[name]) for name in self.rows(arm)}}
        return {
            "edition": EDITION,
            "network": self.settings.network.model_dump(),
            "training": training,
            **shared,
            **own,
        }

"""What the hero sees, and a trained hero that plays without torch. Its recorded play takes a copy of this file."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from isoloom.engine_bridge.iso.geometry import CELL, STEP_X, STEP_Y
from isoloom.pipeline.environments import ACTIONS, STATE
from isoloom.pipeline.environments.state_vector import GOAL_SIGHT, SIGHT, WINDOW, sense
from isoloom.scenarios import Moments, Stage

Numbers: TypeAlias = NDArray[Any]

MOVES, BUTTONS = (len({action[part] for action in ACTIONS}) for part in (0, 1))
ENEMIES = 2
_HEADINGS = np.array([STEP_X, STEP_Y]) / np.hypot(STEP_X, STEP_Y)
_AROUND = np.add(STEP_Y, WINDOW // 2), np.add(STEP_X, WINDOW // 2)
_RANGES = np.array([1.25, 2, 4]) * CELL / SIGHT
_PER_CELL = 0.05


def features(vectors: Numbers) -> NDArray[np.float32]:
    """From state vectors. Whatever has a direction gets a number for each of the eight moves."""
    seen = np.ascontiguousarray(vectors).view(STATE)[:, 0]
    parts = [seen["health"][:, None], seen["cooldowns"] == 0, seen["hindered"], _bearings(seen["goal"])]
    parts.append((seen["blocked"][:, *_AROUND] > 0) | (abs(seen["heights"][:, *_AROUND]) > 0.3))
    order = np.argsort(-seen["bodies"]["is_enemy"], axis=1, kind="stable")  # They come nearest first.
    for enemy in np.take_along_axis(seen["bodies"], order[:, :ENEMIES], 1).T:
        is_within = np.hypot(*enemy["offset"].T)[:, None] < _RANGES
        bearings = _bearings(enemy["offset"])
        is_in_line, is_level = bearings.max(1) > 0.95, abs(enemy["rise"]) < 0.3
        facts = [is_in_line, is_level, *(enemy[name] for name in ("present", "is_boss", "health", "winding_up"))]
        parts.append(np.column_stack([bearings, is_within, *facts]) * enemy["is_enemy"][:, None])
    return np.concatenate(parts, 1, dtype=np.float32)


def nearness(vectors: Numbers) -> Numbers:
    """Training also pays each rise in this: for coming nearer to the boss, and to the nearest enemy in sight."""
    seen = np.ascontiguousarray(vectors).view(STATE)[:, 0]
    enemies = np.where(seen["bodies"]["is_enemy"], np.linalg.norm(seen["bodies"]["offset"], axis=2), 1)
    return -_PER_CELL * (SIGHT * enemies.min(1) + GOAL_SIGHT * np.hypot(*seen["goal"].T)) / CELL


def _bearings(offsets: Numbers) -> Numbers:
    """1 for a move that heads straight there, 0.25 for those beside it, and 0 from a right angle on."""
    cosines = offsets @ _HEADINGS / np.maximum(np.hypot(*offsets.T), 1e-6)[:, None]
    return np.maximum(cosines, 0) ** 4


class Agent:
    def __init__(self, weights: Mapping[str, Sequence[Any]]) -> None:
        """For `policy` and `value`, each layer's matrix and bias."""
        self.weights = weights
        self._layers = {name: [[*map(np.array, layer)] for layer in layers] for name, layers in weights.items()}

    def act(self, vectors: Numbers, random: np.random.Generator) -> Numbers:
        """It draws its move and its button, as in training."""
        drawn = self._outputs("policy", vectors) + random.gumbel(size=(len(vectors), MOVES + BUTTONS))
        return drawn[:, :MOVES].argmax(1) * BUTTONS + drawn[:, MOVES:].argmax(1)

    def value(self, vectors: Numbers) -> Numbers:
        """The reward that it expects from here on, and what training has already paid for getting here."""
        return self._outputs("value", vectors)[:, 0] + nearness(vectors)

    def _outputs(self, name: str, vectors: Numbers) -> Numbers:
        *hidden, (matrix, bias) = self._layers[name]
        rows = features(vectors)
        for inner, shift in hidden:
            rows = np.tanh(rows @ inner.T + shift)
        return rows @ matrix.T + bias

    def play(self, stage: Stage, hero: str, ticks_per_step: int) -> Moments:
        """A match, as a scenario."""
        (player,) = stage.start_match([hero])
        random, live = np.random.default_rng(stage.random.getrandbits(64)), stage.live
        for _ in range(0, stage.kept_ticks, ticks_per_step):
            vector = sense(live.state, live.rules, live.map.cells, player.id)
            move, button = (None if key == "none" else key for key in ACTIONS[self.act(vector[None], random)[0]])
            player.hold(move, button)
            stage.run(ticks=ticks_per_step)
        return stage.ordinary_play()

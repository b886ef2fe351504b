"""Scores ticks by how far the simulator disagrees with what the engine did in them."""

from dataclasses import dataclass

import numpy as np
import torch

from .....datasets.corpora.simulator import recorded_samples
from .....engine_bridge.iso.rulebook import Rules
from .....engine_bridge.records import EpisodeRecord
from ....training.machine import Machine
from ..examples import make_lesson, surprises
from ..network import HEADS, SimulatorNetwork
from ..scene import Numbers

JUDGED = (*(name for name in HEADS if name != "anim_phase"), "impact", "strike")
"""A wrong phase changes a picture and nothing that follows."""
_TICKS_AT_ONCE = 256


@dataclass(frozen=True)
class Judge:
    network: SimulatorNetwork
    rules: Rules

    def disagreement(self, record: EpisodeRecord, start: int, stop: int) -> Numbers:
        """[ticks, judged heads]: how many decisions the model would get wrong, were it to draw them from its heads.

        Unlike a count of errors, that also tells a near failure from an easy tick, which gives a search its slope.
        """
        starts = range(start, stop, _TICKS_AT_ONCE)
        return np.concatenate([self._judge(record, first, min(first + _TICKS_AT_ONCE, stop)) for first in starts])

    @torch.inference_mode()
    def _judge(self, record: EpisodeRecord, start: int, stop: int) -> Numbers:
        samples = recorded_samples(record, start, stop, self.rules, self.network.shape.history)
        lesson = make_lesson(samples, self.rules, 1.0, np.random.default_rng(0))
        of_bodies, of_effects, of_strikes = torch.split(
            lesson.samples, [len(lesson.outcomes), len(lesson.impacts), len(lesson.contacts)]
        )
        lesson = Machine(self.network.body.weight.device).moved(lesson)
        found, origins = surprises(self.network(lesson.inputs), lesson), {"impact": of_effects, "strike": of_strikes}
        wrong = {name: -torch.expm1(-found[name]).cpu().numpy() for name in JUDGED}
        return np.stack([np.bincount(origins.get(name, of_bodies), wrong[name], stop - start) for name in JUDGED], 1)

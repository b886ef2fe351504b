"""Scores ticks by how far the simulator disagrees with what the engine did in them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from .....datasets.corpora.batches import Batch
from .....datasets.corpora.simulator import Tokenizer
from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.protocol import EngineSpec
from .....engine_bridge.records import EpisodeRecord
from ....training.machine import Machine
from ... import examples
from ...heads import raw_surprises
from ...network import Network, RawNetwork
from ..examples import make_example, select_eventful, surprises
from ..network import HEADS
from ..scene import Numbers

JUDGED = (*(name for name in HEADS if name != "anim_phase"), "impact", "strike")
"""A wrong phase changes a picture and nothing that follows."""
_TICKS_AT_ONCE = 256


class Judge:
    def __init__(self, network: Network, engine: IsoEngine, recorded: EngineSpec | None = None) -> None:
        self._network, self._rules = network, engine.rules
        self._tokenizer = Tokenizer(engine, network.shape.history, recorded)

    def disagreement(self, record: EpisodeRecord, start: int, stop: int) -> Numbers:
        """[ticks, judged heads]: how many decisions the model would get wrong, were it to draw them from its heads.

        Unlike a count of errors, that also tells a near failure from an easy tick, which gives a search its slope.
        """
        starts = range(start, stop, _TICKS_AT_ONCE)
        return np.concatenate([self._judge(record, first, min(first + _TICKS_AT_ONCE, stop)) for first in starts])

    @torch.inference_mode()
    def _judge(self, record: EpisodeRecord, start: int, stop: int) -> Numbers:
        wrong = np.zeros((stop - start, len(JUDGED)))
        for name, samples, surprise in self._surprises(self._tokenizer.batch(record, start, stop)):
            if name in JUDGED:
                chances = -torch.expm1(-surprise).cpu().numpy()
                wrong[:, JUDGED.index(name)] += np.bincount(samples.cpu(), chances, len(wrong))
        return wrong

    def _surprises(self, batch: Batch) -> Iterator[tuple[str, Tensor, Tensor]]:
        """A head, the sample of each of its decisions, and minus the log of the chance that it gives the truth."""
        network, moved, random = self._network, Machine(self._network.device).moved, np.random.default_rng(0)
        if isinstance(network, RawNetwork):
            raw = moved(
                examples.make_example(network.schema, partial(select_eventful, self._rules, 1.0), batch, random)
            )
            for table, target, surprise in raw_surprises(network, raw):
                name = "strike" if target.name in ("damage", "heal") else target.name
                yield name, raw.inputs.tokens[table].samples, surprise
            return
        example = moved(make_example(self._rules, 1.0, batch, random))
        of_bodies, of_effects, of_strikes = torch.split(
            example.samples, [len(example.outcomes), len(example.impacts), len(example.contacts)]
        )
        for name, surprise in surprises(network(example.inputs), example).items():
            yield name, {"impact": of_effects, "strike": of_strikes}.get(name, of_bodies), surprise

"""How likely the simulator is to get each entity's step wrong, for any recorded episode."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ....datasets.corpora.batches import Batch
from ....datasets.corpora.simulator import Tokenizer
from ....engine_bridge.iso.engine import IsoEngine
from ....engine_bridge.protocol import EngineSpec
from ....engine_bridge.records import EpisodeRecord, Rows
from ...training.machine import Machine
from .. import examples
from ..heads import raw_surprises
from ..network import Network, RawNetwork
from .examples import make_example, select_eventful, surprises
from .network import HEADS
from .scene import Numbers

SCORED_HEADS = (*(name for name in HEADS if name != "anim_phase"), "impact", "strike")
"""A wrong phase changes a picture and nothing that follows."""
ERROR = np.dtype([("tick", "i4"), ("entity_id", "i4"), ("head", "u1"), ("chance", "f4")])
"""One decision of the step from `tick`. `head` is a place in `SCORED_HEADS`. An effect's counts for its owner."""

_OWNERS = {"entities": "entity_id", "effects": "owner_id"}
_TICKS_AT_ONCE = 256


class Scorer:
    def __init__(self, network: Network, engine: IsoEngine, recorded: EngineSpec | None = None) -> None:
        self._network, self._rules = network, engine.rules
        self._tokenizer = Tokenizer(engine, network.shape.history, recorded)

    def errors(self, record: EpisodeRecord, start: int, stop: int) -> Rows:
        """An `ERROR` for each decision: the chance that it would be wrong, were the model to draw it from its head.

        Unlike a count of errors, that also tells a near failure from an easy step.
        """
        starts = range(start, stop, _TICKS_AT_ONCE)
        return np.concatenate([self._errors(record, first, min(first + _TICKS_AT_ONCE, stop)) for first in starts])

    @torch.inference_mode()
    def _errors(self, record: EpisodeRecord, start: int, stop: int) -> Rows:
        batch, parts = self._tokenizer.batch(record, start, stop), []
        for head, table, rows, surprise in self._surprises(batch):
            if head in SCORED_HEADS:
                tokens, part = batch.tables[table], np.empty(len(rows), ERROR)
                part["tick"], part["entity_id"] = start + tokens.sample[rows], tokens.now[_OWNERS[table]][rows]
                part["head"], part["chance"] = SCORED_HEADS.index(head), -torch.expm1(-surprise).cpu().numpy()
                parts.append(part)
        return np.concatenate(parts)

    def _surprises(self, batch: Batch) -> Iterator[tuple[str, str, Numbers, Tensor]]:
        """A head, the table and rows that it decides for, and minus the log of the chance that it gives the truth."""
        network, moved, random = self._network, Machine(self._network.device).moved, np.random.default_rng(0)
        if isinstance(network, RawNetwork):
            chosen = select_eventful(self._rules, 1.0, batch, random)
            known = {each.name: examples.labels_of(each, batch.tables[each.name])[1].any(0) for each in network.schema}
            raw = moved(examples.make_example(network.schema, lambda *_: chosen, batch, random))
            for name, target, surprise in raw_surprises(network, raw):
                head = "strike" if target.name in ("damage", "heal") else target.name
                yield head, name, np.flatnonzero(chosen[name] * known[name]), surprise
            return
        example = make_example(self._rules, 1.0, batch, random)
        bodies, effects, struck = np.split(
            example.rows.numpy(), np.cumsum([len(example.outcomes), len(example.impacts)])
        )
        subjects = {"impact": ("effects", effects), "strike": ("entities", struck)}
        example = moved(example)
        for head, surprise in surprises(network(example.inputs), example).items():
            yield head, *subjects.get(head, ("entities", bodies)), surprise

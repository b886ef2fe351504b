"""Scores ticks by how far the simulator disagrees with the engine, and ranks moments and strata by that."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .....datasets.corpora.batches import Batch
from .....datasets.corpora.simulator import Tokenizer
from .....datasets.reader import Dataset
from .....datasets.reading.episode import Episode
from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.protocol import EngineSpec
from .....engine_bridge.records import EpisodeRecord
from ....console import progress_bar
from ....training.machine import Machine
from ... import examples
from ...heads import raw_surprises
from ...network import Network, RawNetwork
from ..examples import make_example, select_eventful, surprises
from ..network import HEADS
from ..scene import Numbers

SCORED_HEADS = (*(name for name in HEADS if name != "anim_phase"), "impact", "strike")
"""A wrong phase changes a picture and nothing that follows."""
_TICKS_AT_ONCE = 256

MINED_SPLITS = ("train", "val")
MOMENT_TICKS = 32
"""Longer segments are ranked in pieces of this length."""
_PRIOR_TICKS = 64
"""Each stratum's rate starts from the dataset's, with the weight of this many ticks."""


class Scorer:
    def __init__(self, network: Network, engine: IsoEngine, recorded: EngineSpec | None = None) -> None:
        self._network, self._rules = network, engine.rules
        self._tokenizer = Tokenizer(engine, network.shape.history, recorded)

    def disagreement(self, record: EpisodeRecord, start: int, stop: int) -> Numbers:
        """[ticks, scored heads]: how many decisions the model would get wrong, were it to draw them from its heads.

        Unlike a count of errors, that also tells a near failure from an easy tick, which gives a search its slope.
        """
        starts = range(start, stop, _TICKS_AT_ONCE)
        return np.concatenate([self._score(record, first, min(first + _TICKS_AT_ONCE, stop)) for first in starts])

    @torch.inference_mode()
    def _score(self, record: EpisodeRecord, start: int, stop: int) -> Numbers:
        wrong = np.zeros((stop - start, len(SCORED_HEADS)))
        for name, samples, surprise in self._surprises(self._tokenizer.batch(record, start, stop)):
            if name in SCORED_HEADS:
                chances = -torch.expm1(-surprise).cpu().numpy()
                wrong[:, SCORED_HEADS.index(name)] += np.bincount(samples.cpu(), chances, len(wrong))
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


class RankedMoment(NamedTuple):
    disagreement: float
    episode_id: int
    scenario: str
    stratum: str
    split: str
    start_tick: int
    ticks: int
    worst_tick: int
    worst_head: str


def rank_moments(dataset: Dataset, scorer: Scorer, most_ticks: int, random: Random) -> list[RankedMoment]:
    """Worst first. It reads episodes of the train and val splits, shard by shard in random order, up to a budget."""
    shards = [shard for shard in dataset.shards if any(shard.summary.splits.get(split) for split in MINED_SPLITS)]
    random.shuffle(shards)
    moments: list[RankedMoment] = []
    ticks_left = most_ticks
    with progress_bar("Ranking", len(shards)) as advance:
        for number, shard in enumerate(shards):
            episodes = [episode for episode in shard.episodes() if episode.split in MINED_SPLITS]
            random.shuffle(episodes)
            # Every shard gets its part of the budget, so that long matches do not crowd the short scenarios out.
            keep = ticks_left - ticks_left // (len(shards) - number)
            while episodes and ticks_left > keep:
                found = _moments_of(episodes.pop(), scorer, ticks_left - keep, random)
                ticks_left -= sum(moment.ticks for moment in found)
                moments += found
            advance(1)
    return sorted(moments, reverse=True)


def rank_strata(moments: Sequence[RankedMoment]) -> dict[tuple[str, str], float]:
    """Each scenario and stratum's disagreement a tick, highest first."""
    overall = sum(moment.disagreement for moment in moments) / max(sum(moment.ticks for moment in moments), 1)
    totals: dict[tuple[str, str], list[float]] = defaultdict(lambda: [overall * _PRIOR_TICKS, _PRIOR_TICKS])
    for moment in moments:
        total = totals[moment.scenario, moment.stratum]
        total[0] += moment.disagreement
        total[1] += moment.ticks
    rates = {cell: wrong / ticks for cell, (wrong, ticks) in totals.items()}
    return dict(sorted(rates.items(), key=lambda pair: -pair[1]))


def _moments_of(episode: Episode, scorer: Scorer, most_ticks: int, random: Random) -> list[RankedMoment]:
    spans = sorted({(segment.start_tick, segment.start_tick + segment.ticks) for segment in episode.segments()})
    pieces = [(at, min(at + MOMENT_TICKS, stop)) for start, stop in spans for at in range(start, stop, MOMENT_TICKS)]
    record, moments = episode.record(), []
    for start, stop in random.sample(pieces, min(len(pieces), -(-most_ticks // MOMENT_TICKS))):
        wrong = scorer.disagreement(record, start, stop)
        tick, head = divmod(int(wrong.argmax()), len(SCORED_HEADS))
        origin = episode.episode_id, episode.scenario, episode.stratum, episode.split
        moments.append(RankedMoment(float(wrong.sum()), *origin, start, stop - start, start + tick, SCORED_HEADS[head]))
    return moments

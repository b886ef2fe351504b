"""Scores ticks by how far the simulator disagrees with the engine, and ranks moments and strata by that."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from .....datasets.reader import Dataset
from .....datasets.reading.episode import Episode
from ....console import progress_bar
from ..errors import SCORED_HEADS, Scorer

MINED_SPLITS = ("train", "val")
MOMENT_TICKS = 32
"""Longer segments are ranked in pieces of this length."""
_PRIOR_TICKS = 64
"""Each stratum's rate starts from the dataset's, with the weight of this many ticks."""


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

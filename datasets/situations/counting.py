"""Counts a situation over a dataset, and keeps a seeded sample of its moments, in memory that does not grow."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from ...engine_bridge.records import SPLITS
from ...engine_bridge.seeds import stable_id
from ...scenarios.episodes import stratum_label
from ..reader import Dataset, Segment
from .query import Moment, Query
from .search import Found

COUNTS = ("moments", "shown_moments", "episodes", "segments")
MOST_STRATA, OTHER_STRATA = 1_000, "(others)"
MOST_SAMPLES = 48


class Sample(NamedTuple):
    rank: int
    moment: Moment
    segment_id: int
    first_shown: int
    shard: str

    def segment(self, dataset: Dataset) -> Segment:
        segments = dataset.shard(self.shard).episode(self.moment.episode_id).segments()
        return next(each for each in segments if each.segment_id == self.segment_id)


class Counts:
    def __init__(self, dataset: Dataset, query: Query) -> None:
        self.dataset, self.query = dataset, query
        self._total = Counter[str]()
        # A split or a scenario with no moment is worth a row.
        self._splits = {
            split: Counter[str]() for split in SPLITS if any(split in shard.summary.splits for shard in dataset.shards)
        }
        self._scenarios = {shard.summary.scenario: Counter[str]() for shard in dataset.shards if shard.summary.scenario}
        self._strata: dict[str, Counter[str]] = {}
        self._samples = defaultdict[str, list[Sample]](list)

    def add(self, found: Found) -> None:
        episode, views = found.episode, defaultdict[Moment, dict[int, int]](dict)
        for segment, shown in found.views():
            for moment, tick in shown.items():
                views[moment][segment.segment_id] = tick

        def counted(moments: list[Moment]) -> dict[str, int]:
            shown = [views[moment] for moment in moments if moment in views]
            return dict(zip(COUNTS, (len(moments), len(shown), 1, len(set[int]().union(*shown))), strict=True))

        whole = counted(found.moments)
        self._total.update(whole)
        self._splits.setdefault(episode.split, Counter()).update(whole)
        self._scenarios.setdefault(episode.scenario, Counter()).update(whole)
        strata = defaultdict[str, list[Moment]](list)
        for moment in found.moments:
            strata[self._stratum(moment)].append(moment)
        for stratum, moments in strata.items():
            self._strata[stratum].update(counted(moments))
            samples = self._samples[stratum]
            for moment in filter(views.__contains__, moments):
                view = min(views[moment].items())
                bisect.insort(samples, Sample(stable_id(*moment[:3]), moment, *view, episode.shard.name))
                del samples[MOST_SAMPLES:]

    def report(self) -> dict[str, Any]:
        """Scenarios and strata come with the most moments first."""

        def row(counts: Counter[str]) -> dict[str, int]:
            return {name: counts[name] for name in COUNTS}

        totals = self.dataset.totals()
        return {
            "dataset": self.dataset.store.uri,
            "complete": self.dataset.complete,
            **row(self._total),
            "searched": {"ticks": totals.ticks, "episodes": totals.episodes, "segments": totals.segments},
            "splits": {name: row(counts) for name, counts in self._splits.items()},
            "scenarios": {name: row(self._scenarios[name]) for name in _ranked(self._scenarios)},
            "axes": self.query.axes,
            "strata": {name: row(self._strata[name]) for name in _ranked(self._strata) if self.query.axes},
        }

    def samples(self) -> Iterator[Sample]:
        """The strata take turns, so that the rare ones are seen too."""
        turns = zip_longest(*(self._samples[name] for name in _ranked(self._strata)))
        return islice(filter(None, chain.from_iterable(turns)), MOST_SAMPLES)

    def label(self, moment: Moment) -> str:
        return stratum_label(dict(zip(self.query.axes, moment.stratum, strict=True)))

    def _stratum(self, moment: Moment) -> str:
        label = self.label(moment)
        if label not in self._strata:
            label = label if len(self._strata) < MOST_STRATA else OTHER_STRATA
            self._strata.setdefault(label, Counter())
        return label


def _ranked(rows: dict[str, Counter[str]]) -> list[str]:
    return sorted(rows, key=lambda name: (-rows[name]["moments"], name))

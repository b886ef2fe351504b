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
    def __init__(self, dataset: Dataset, query: Query, most_samples: int = MOST_SAMPLES) -> None:
        self.dataset, self.query, self._most_samples = dataset, query, most_samples
        self._total = Counter[str]()
        self._splits, self._scenarios = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[str]](Counter)
        self._strata: dict[str, Counter[str]] = {}
        self._samples = defaultdict[str, list[Sample]](list)

    def add(self, found: Found) -> list[str]:
        """Returns the strata of which a segment shows a moment."""
        episode, views = found.episode, defaultdict[Moment, dict[int, int]](dict)
        for segment, shown in found.views():
            for moment, tick in shown.items():
                views[moment][segment.segment_id] = tick

        def counted(moments: list[Moment]) -> dict[str, int]:
            shown = [views[moment] for moment in moments if moment in views]
            return dict(zip(COUNTS, (len(moments), len(shown), 1, len(set[int]().union(*shown))), strict=True))

        whole = counted(found.moments)
        self._total.update(whole)
        self._splits[episode.split].update(whole)
        self._scenarios[episode.scenario].update(whole)
        strata = defaultdict[str, list[Moment]](list)
        for moment in found.moments:
            strata[self.stratum(self.label(moment))].append(moment)
        for stratum, moments in strata.items():
            self._strata[stratum].update(counted(moments))
            for moment in filter(views.__contains__, moments):
                view = min(views[moment].items())
                self._keep(stratum, Sample(stable_id(*moment[:3]), moment, *view, episode.shard.name))
        return [stratum for stratum, moments in strata.items() if any(moment in views for moment in moments)]

    def state(self) -> dict[str, Any]:
        """What was added, fit for JSON."""
        rows = {"splits": self._splits, "scenarios": self._scenarios, "strata": self._strata}
        return {"total": self._total, **rows, "samples": self._samples}

    def merge(self, state: dict[str, Any]) -> None:
        """Add the `state` of other episodes' counts."""
        self._total.update(state["total"])
        for rows, others in ((self._splits, state["splits"]), (self._scenarios, state["scenarios"])):
            for name, counts in others.items():
                rows[name].update(counts)
        for label, counts in state["strata"].items():
            self._strata[stratum := self.stratum(label)].update(counts)
            for rank, (*moment, values), *view in state["samples"].get(label, ()):
                self._keep(stratum, Sample(rank, Moment._make((*moment, tuple(values))), *view))

    def report(self) -> dict[str, Any]:
        """Scenarios and strata come with the most moments first."""

        def row(counts: Counter[str]) -> dict[str, int]:
            return {name: counts[name] for name in COUNTS}

        totals, summaries = self.dataset.totals(), [shard.summary for shard in self.dataset.shards]
        # A split or a scenario with no moment is worth a row.
        splits = [split for split in SPLITS if split in self._splits or any(split in each.splits for each in summaries)]
        scenarios = {each.scenario: Counter[str]() for each in summaries if each.scenario} | self._scenarios
        return {
            "dataset": self.dataset.store.uri,
            "complete": self.dataset.complete,
            **row(self._total),
            "searched": {"ticks": totals.ticks, "episodes": totals.episodes, "segments": totals.segments},
            "splits": {name: row(self._splits[name]) for name in splits},
            "scenarios": {name: row(scenarios[name]) for name in _ranked(scenarios)},
            "axes": self.query.axes,
            "strata": {name: row(self._strata[name]) for name in _ranked(self._strata) if self.query.axes},
        }

    def samples(self) -> Iterator[Sample]:
        """The strata take turns, so that the rare ones are seen too."""
        turns = zip_longest(*(self._samples[name] for name in _ranked(self._strata)))
        return islice(filter(None, chain.from_iterable(turns)), self._most_samples)

    def label(self, moment: Moment) -> str:
        return stratum_label(dict(zip(self.query.axes, moment.stratum, strict=True)))

    def stratum(self, label: str) -> str:
        """What the label is counted under."""
        if label not in self._strata:
            label = label if len(self._strata) < MOST_STRATA else OTHER_STRATA
            self._strata.setdefault(label, Counter())
        return label

    def _keep(self, stratum: str, sample: Sample) -> None:
        bisect.insort(self._samples[stratum], sample)
        del self._samples[stratum][self._most_samples :]


def _ranked(rows: dict[str, Counter[str]]) -> list[str]:
    return sorted(rows, key=lambda name: (-rows[name]["moments"], name))

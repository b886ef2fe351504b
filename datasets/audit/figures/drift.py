"""How far each other split's labels are from the training split's."""

import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from ...storage.manifest import Manifest
from ..games.declared import DeclaredGame
from ..totals import Totals
from .figure import VISIBLE, Figure, distance, figure, in_split_order

_BASE = "train"
_SET_BY_A_HOLDOUT = ("environment", "kind", "skill", "height")


class Sample(NamedTuple):
    counts: Counter[Any]
    episodes: float
    """How many episodes of equal size would be as good a sample."""


def drift_figure(totals: Totals, game: DeclaredGame, manifest: Manifest) -> Figure:
    titles = {"scenario": "Scenarios, by episode"} | {label.key: label.title for label in game.labels()}
    samples = _samples(totals)
    rows = [
        {"label": key, "title": title, "split": split, **_drift(samples[key, _BASE], samples[key, split])}
        for key, title in titles.items()
        for split in in_split_order(totals.by("episodes", 2))
        if split != _BASE and (key, split) in samples and (key, _BASE) in samples
    ]
    held_out = _SET_BY_A_HOLDOUT if manifest.engine_options.holdout_environment else ()
    for row in rows:
        row["intended"] = row["label"] in game.set_by_the_map + (held_out if row["split"] == "test" else ())
    return figure("Drift from the training split", VISIBLE, rows=rows)


def _samples(totals: Totals) -> dict[tuple[str, str], Sample]:
    counts: defaultdict[tuple[str, str], Counter[Any]] = defaultdict(Counter)
    for (key, split, seen, value), count in totals.tallies["labels"].items():
        if seen:
            counts[key, split][value] += count
    squares = totals.tallies["squared_sizes"].copy()
    for (scenario, _, split), count in totals.tallies["episodes"].items():
        counts["scenario", split][scenario] += count
        squares["scenario", split] += count
    return {key: Sample(values, values.total() ** 2 / squares[key]) for key, values in counts.items()}


def _drift(base: Sample, other: Sample) -> dict[str, float]:
    """Chance is put at two standard errors of each value's share, as if each episode were a single draw."""
    apart = distance(base.counts, other.counts) or 0.0
    both = base.counts + other.counts
    shares = [count / both.total() for count in sorted(both.values())]
    chance = sum(math.sqrt(part * (1 - part) * (1 / base.episodes + 1 / other.episodes)) for part in shares)
    return {"distance": apart, "chance": min(chance, 1.0), "beyond_chance": max(apart - chance, 0.0)}

"""Each label's distribution, how uneven it is, and how well it can be guessed with no model."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ..counting.labels import CHANGED, SAME
from ..games.declared import DeclaredGame
from ..games.labelling import ON_SCREEN_COUNT, Label
from ..totals import Totals
from .figure import ALL_TICKS, VISIBLE, Figure, figure, share


def label_figures(totals: Totals, game: DeclaredGame) -> dict[str, dict[str, Figure]]:
    """For each label, a figure for `all` ticks and one for what is `visible`."""
    counts: defaultdict[tuple[str, bool], Counter[Any]] = defaultdict(Counter)
    for (key, _, seen, value), count in totals.tallies["labels"].items():
        counts[key, seen][value] += count

    def of(label: Label, population: str, *seen: bool) -> Figure:
        values = sum((counts[label.key, each] for each in seen), Counter())
        same, changed = (
            sum(totals.tallies["sequels"][label.key, each, kind] for each in seen) for kind in (SAME, CHANGED)
        )
        return figure(
            label.title,
            population,
            counted=label.rows,
            **_distribution(label, values),
            previous_accuracy=share(same, same + changed),
            switch_rate=share(changed, same + changed),
        )

    return {
        label.key: ({} if label is ON_SCREEN_COUNT else {"all": of(label, ALL_TICKS, False, True)})
        | {"visible": of(label, VISIBLE, True)}
        for label in game.labels()
    }


def _distribution(label: Label, values: Counter[Any]) -> dict[str, Any]:
    possible: Sequence[Any] = label.names or _span(values)
    names = [name for name in possible if values[name] or name not in label.unusual]
    counts, total = {str(name): values[name] for name in names}, values.total()
    return {
        "total": total,
        "numeric": label.names is None,
        "counts": counts,
        "missing": [name for name, count in counts.items() if not count],
        "imbalance": _imbalance(list(counts.values())),
        "commonest": max(counts, key=counts.__getitem__) if total else None,
        "commonest_accuracy": share(max(counts.values(), default=0), total),
    }


def _span(values: Counter[int]) -> range:
    return range(min(values, default=0), max(values, default=-1) + 1)


def _imbalance(counts: list[int]) -> float | None:
    """One minus the entropy over its greatest value: 0 when all values are equally common, 1 when only one occurs."""
    total = sum(counts)
    if not total or len(counts) < 2:
        return 1.0 if total else None
    entropy = -sum(count / total * math.log(count / total) for count in counts if count)
    return max(0.0, 1 - entropy / math.log(len(counts)))


def skill_figure(totals: Totals, game: DeclaredGame) -> Figure:
    """A skill that was really used shows in several tables."""
    traces = totals.tallies["skill_traces"]
    rows = {skill: {table: traces[table, skill] for table in game.skill_tables} for skill in game.skills}
    return figure("Rows that show each skill", ALL_TICKS, rows=rows)

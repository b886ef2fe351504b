"""The recipe's situations in the report: each one's counts, its checks, and a few pictures."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...engine_bridge.errors import IsoloomError
from ..reader import Dataset
from ..situations.counting import COUNTS, OTHER_STRATA, Sample
from ..situations.page import draw_sample
from .figures import SEGMENTS, figure, share
from .situation_counts import Searched
from .thresholds import SITUATIONS, SituationLimits
from .thumbnails import RunTasks, Strip
from .wording import Evidence, Outcome, counted, listed, percent

_PICTURE_BYTES, _ALL_PICTURE_BYTES = 25_000, 1_500_000


class Limit(NamedTuple):
    """One check of one situation."""

    situation: str
    key: str
    split: str | None
    threshold: float
    outcome: Outcome

    @property
    def name(self) -> str:
        """As `--threshold` takes it."""
        return ".".join(filter(None, (SITUATIONS, self.situation, self.key, self.split)))

    @property
    def title(self) -> str:
        part = {"min_stratum_segments": ": strata", "min_moments": ": moments", "max_share": ": share"}.get(self.key)
        return f"Situation {self.situation}{f' in {self.split}' if self.split else part or ''}"


def situation_figures(searched: Mapping[str, Searched], splits: Sequence[str]) -> dict[str, Any]:
    figures = {}
    for name, each in searched.items():
        counts, found = each.counts, each.counts.report()
        samples = [
            {"segment_id": str(sample.segment_id), "episode_id": str(sample.moment.episode_id)}
            | {"tick": sample.first_shown, "stratum": counts.label(sample.moment) if counts.query.axes else ""}
            for sample in counts.samples()
        ]
        figures[name] = figure(
            name,
            SEGMENTS + f" but those of {counted(each.damaged_shards, 'damaged shard')}" * bool(each.damaged_shards),
            sql=counts.query.situation.sql,
            **{key: found[key] for key in (*COUNTS, "scenarios", "axes", "strata")},
            share=share(found["segments"], found["searched"]["segments"]),
            splits={split: dict.fromkeys(COUNTS, 0) for split in splits} | found["splits"],
            samples=samples,
        )
    return figures


def situation_limits(evidence: Evidence) -> Iterator[Limit]:
    splits = evidence.figures["mix"]["strata"]["wanted_splits"]
    for name, found in evidence.figures[SITUATIONS].items():
        yield from _limits(name, found, evidence.thresholds.situations[name], splits)


def thin_strata(found: Mapping[str, Any], least: int) -> dict[str, int]:
    """With their segments, the thinnest first. A value that never occurs is not known as a stratum."""
    counts = {name: row["segments"] for name, row in found["strata"].items() if name != OTHER_STRATA}
    return {name: counts[name] for name in sorted(counts, key=counts.__getitem__) if counts[name] < least}


def _limits(name: str, found: Mapping[str, Any], limits: SituationLimits, splits: Sequence[str]) -> Iterator[Limit]:
    def at_least(key: str, split: str | None, least: int, count: int, what: str) -> Limit:
        title = f"Situation {name} has {counted(count, what)}{f' in {split}' * bool(split)}, and needs {least:,}"
        return Limit(name, key, split, least, Outcome(count, title, places))

    scenarios = +Counter({scenario: row["segments"] for scenario, row in found["scenarios"].items()})
    shown = [f"{scenario} ({count:,})" for scenario, count in scenarios.most_common()]
    places = f"Segments that show it, in all splits: {listed(shown)}." if shown else "No segment shows it."
    if not shown:
        places += " It happens only off screen or between segments." if found["moments"] else " It never happens."
    if limits.least_segments:
        yield at_least("min_segments", None, limits.least_segments, found["segments"], "segment")
    for split, least in limits.least_in(splits).items():
        yield at_least("min_split_segments", split, least, found["splits"].get(split, {}).get("segments", 0), "segment")
    if limits.min_moments:
        yield at_least("min_moments", None, limits.min_moments, found["shown_moments"], "shown moment")
    if limit := limits.min_stratum_segments:
        thin = thin_strata(found, limit)
        outcome = Outcome(
            min((row["segments"] for label, row in found["strata"].items() if label != OTHER_STRATA), default=0),
            f"Situation {name} has fewer than {counted(limit, 'segment')} in "
            + (counted(len(thin), "stratum", "strata") if thin else "every stratum"),
            f"{listed((f'{label} ({count:,})' for label, count in thin.items()), between='; ')}." if thin else places,
        )
        yield Limit(name, "min_stratum_segments", None, limit, outcome)
    if limits.max_share is not None:
        title = f"Situation {name} is in {percent(found['share'])} of segments, over {percent(limits.max_share)}"
        yield Limit(name, "max_share", None, limits.max_share, Outcome(found["share"], title, places))


def draw_situations(dataset: Dataset, searched: Mapping[str, Searched], run_tasks: RunTasks) -> dict[str, list[Any]]:
    """A strip, or None, for each of a situation's samples."""
    tasks = [(name, list(each.counts.samples())) for name, each in searched.items()]
    most_bytes = min(_PICTURE_BYTES, _ALL_PICTURE_BYTES // max(sum(len(samples) for _, samples in tasks), 1))
    return dict(run_tasks(partial(_draw, dataset, most_bytes), tasks)) if tasks else {}


def _draw(dataset: Dataset, most_bytes: int, task: tuple[str, list[Sample]]) -> tuple[str, list[Strip | None]]:
    name, samples = task
    strips: list[Strip | None] = [None] * len(samples)
    for place, sample in enumerate(samples):
        with contextlib.suppress(IsoloomError):  # Damage has a check of its own.
            strips[place] = draw_sample(dataset, sample, most_bytes)
    return name, strips

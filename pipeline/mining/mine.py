"""From scores to a report and a recipe. Whose model gave them makes no difference from here on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...capture.plans.for_audit import stored_thresholds
from ...capture.plans.for_copy import plan_to_extend
from ...capture.plans.plan import Plan
from ...capture.recipes.top_up import check_top_up, top_up_commands, write_top_up
from ...datasets.audit.sources import free_name
from ...datasets.reader import Dataset, open_dataset
from ...datasets.reading.episode import Segment
from ...datasets.situations.query import Query, read_situation
from ...engine_bridge.errors import InputError
from .additions import BRANCH_SHARE, Additions
from .candidates import scenarios_and_strata, situations
from .excess import Finding, find_excess
from .score_table import ScoreTable
from .scores import MINED_SPLITS, Scores, match_scores

MOMENTS_REPORTED = 20
_WORST_SHARE, _MOST_WORST = 0.1, 10_000
"""Of the segments: no others are branched."""


@dataclass(frozen=True)
class Mining:
    """All that was asked for, checked before any work."""

    dataset: Dataset
    plan: Plan
    named: dict[str, Query]
    out: Path
    ticks: int

    @classmethod
    def of(cls, data: str, out: Path, ticks: int, queries: Sequence[str] = (), trust_code: bool = False) -> "Mining":
        dataset = open_dataset(data)
        check_top_up(dataset, out)
        if out.suffix != ".toml":
            raise InputError(f"A recipe is a TOML file. Give --out a name such as {out.with_suffix('.toml').name}.")
        plan = plan_to_extend(dataset.manifest)
        assert plan
        plan = plan.to_run(dataset.store.uri, trust_code)
        for entry in (asked := plan.asked()).entries:
            asked.scenario(entry)  # A dataset cannot grow once an installed scenario of its own has changed.
        own = [(name, each.where) for name, each in stored_thresholds(dataset).situations.items()]
        own += [(entry.name.removeprefix("mined_"), entry.where) for entry in asked.entries]
        # A query that has several names keeps the user's, or else its first.
        names = {where.situation: name for name, where in reversed(own) if where}
        names |= {read_situation(query): Path(query).name for query in queries}
        named: dict[str, Query] = {}
        for situation, name in names.items():
            named[free_name(name, named)] = Query(situation, dataset.spec)
        return cls(dataset, plan, named, out, ticks)

    def mine(self, table: ScoreTable, fresh: Sequence[Dataset] = ()) -> dict[str, Any]:
        """`fresh` holds other play of the same recipe. It is evidence, and is not kept."""
        scores = match_scores(table, [self.dataset, *fresh])
        candidates = [*situations(scores, self.named), *scenarios_and_strata(scores)]
        findings, additions = find_excess(scores, candidates), Additions(self.dataset, self.plan, scores)
        added = additions.for_findings(findings, (1 - BRANCH_SHARE) * self.ticks)
        means = np.bincount(scores.segment, scores.values) / np.diff(scores.bounds)
        is_stored = scores.segments["shard"] < len(self.dataset.shards)
        order = np.flatnonzero(is_stored)[np.argsort(-means[is_stored], kind="stable")]
        worst = order[: min(max(int(_WORST_SHARE * len(order)), MOMENTS_REPORTED), _MOST_WORST)].tolist()
        segments = [_segment(scores, place) for place in worst]
        branched = additions.branches(segments, self.ticks * (BRANCH_SHARE if findings else 1))
        write_top_up(self.dataset, self.out, {}, searches=additions.searches, extras=additions.extras)
        splits = np.bincount(scores.segments["split"][is_stored], minlength=len(MINED_SPLITS)).tolist()
        excess = sum(each.excess * len(each.rows) for each in findings)
        return {
            "recipe": str(self.out),
            "dataset": self.dataset.store.uri,
            "command": top_up_commands(self.dataset, self.out),
            "scored": dict(zip(MINED_SPLITS, splits, strict=True)) | {"fresh": int((~is_stored).sum())},
            "test_segments_left_out": scores.left_out,
            "by_tick": scores.by_tick,
            "mean_score": float(scores.values.mean()),
            "candidates": len(candidates),
            "findings": [_finding(scores, *pair, excess) for pair in zip(findings, added, strict=True)],
            "moments": [_moment(scores, *pair) for pair in zip(worst[:MOMENTS_REPORTED], segments, strict=False)],
            "branches": {"episodes": sum(bool(item.branch_of) for _, item in additions.extras), "segments": branched},
            "segments": sum(added) + branched,
        }


def _segment(scores: Scores, place: int) -> Segment:
    row = scores.segments[place]
    episode = scores.shards[int(row["shard"])][1].episode(int(row["episode_id"]))
    return next(each for each in episode.segments() if each.segment_id == row["segment_id"])


def _finding(scores: Scores, finding: Finding, added: int, all_excess: float) -> dict[str, Any]:
    candidate, shown = finding.candidate, scores.segments[np.unique(scores.segment[finding.rows])]
    return {
        "kind": candidate.kind,
        "name": candidate.name,
        "sql": candidate.situation and candidate.situation.sql,
        "segments": len(shown),
        "episodes": len(np.unique(shown["episode_id"])),
        "mean_score": float(scores.values[finding.rows].mean()),
        "excess": finding.excess,
        "share": finding.excess * len(finding.rows) / all_excess,
        "added_segments": added,
    }


def _moment(scores: Scores, place: int, segment: Segment) -> dict[str, Any]:
    rows = slice(*scores.bounds[place : place + 2])
    return {
        "score": float(scores.values[rows].mean()),
        **{name: str(getattr(segment, name)) for name in ("segment_id", "episode_id", "scenario", "stratum", "split")},
        "start_tick": segment.start_tick,
        "ticks": segment.ticks,
        "worst_tick": int(scores.ticks[rows][scores.values[rows].argmax()]) if scores.by_tick else None,
    }

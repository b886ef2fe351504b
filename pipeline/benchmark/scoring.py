"""Judges every case, and adds the verdicts up: `outcome`, its chance level and its interval, and PSNR."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from statistics import fmean, pvariance
from typing import Any, NamedTuple, TypeAlias

from ...engine_bridge.errors import InputError
from ..console import progress_bar
from .pictures import mse, psnr
from .predictions import Predictions, middle, states_of
from .state_judge import NEITHER, TRUTH, StateJudge, Verdict
from .suite import Case, Suite
from .video_judge import VideoJudge

_Z = 1.96
"""For 95% intervals."""


class Scored(NamedTuple):
    case: Case
    verdict: Verdict
    error: float | None = None
    frozen_error: float | None = None
    """That of the context's last frame, held."""
    problem: str | None = None

    @property
    def is_right(self) -> bool:
        return self.verdict.shows == TRUTH


Groups: TypeAlias = list[list[Scored]]


def score_folders(suite: Suite, folders: Sequence[Predictions]) -> list[list[Scored]]:
    """For each folder, each case. A prediction that cannot be read is wrong."""
    results: list[list[Scored]] = [[] for _ in folders]
    with progress_bar("Scoring", len(suite), "cases") as advance:
        for case in suite:
            record, tick, _ = case.futures.start
            truth, video_judge = case.truth, cache(partial(VideoJudge, case.futures, suite.camera))
            (last,) = case.film(record, range(tick, tick + 1))
            for folder, scored in zip(folders, results, strict=True):
                try:
                    video, states = folder.read(case)
                except InputError as problem:
                    scored.append(Scored(case, Verdict(NEITHER, 0), problem=str(problem)))
                    continue
                part = video.shape[2] / suite.size[0], video.shape[1] / suite.size[1]
                verdict = StateJudge(case.futures)(states) if states else video_judge()(video, part)
                shown, held = [middle(frame, video[0]) for frame in truth], [middle(last, video[0])] * len(truth)
                scored.append(Scored(case, verdict, fmean(map(mse, video, shown)), fmean(map(mse, held, shown))))
            advance(1)
    return results


def score_states(suite: Suite, predict: Callable[[Case], Mapping[str, Any]]) -> dict[str, Any]:
    """The figures for a function that gives a case's `entities` and `effects`. It draws nothing, so it is quick."""
    return figures([Scored(case, StateJudge(case.futures)(states_of(predict(case), case))) for case in suite])


def figures(scored: Sequence[Scored]) -> dict[str, Any]:
    scenarios, about = by_scenario(scored), scored[0].case.suite.about["scenarios"]
    topics = defaultdict(list)
    for name, groups in scenarios.items():
        topics[about[name]["topic"]].append(groups)
    return _summed(list(scenarios.values())) | {
        "topics": {name: _summed(some) for name, some in topics.items()},
        "scenarios": {name: {"topic": about[name]["topic"]} | _summed([groups]) for name, groups in scenarios.items()},
        "shows": {one.case.name: one.verdict.shows for one in scored if not one.problem},
        "problems": {one.case.name: one.problem for one in scored if one.problem},
    }


def by_scenario(scored: Sequence[Scored]) -> dict[str, Groups]:
    groups: dict[str, dict[str, list[Scored]]] = defaultdict(lambda: defaultdict(list))
    for one in scored:
        groups[one.case.scenario][one.case.group].append(one)
    return {name: list(each.values()) for name, each in groups.items()}


def _joined(group: Sequence[Scored], values: Sequence[float]) -> float:
    """The views of one event count only together."""
    is_one_event = len({one.case.player for one in group}) > 1
    return math.prod(values) if is_one_event else fmean(values)


def _outcome(group: Sequence[Scored]) -> float:
    return _joined(group, [one.is_right for one in group])


def _chance(group: Sequence[Scored]) -> float:
    return _joined(group, [1 / (1 + len(one.case.futures.foils)) for one in group])


def _summed(scenarios: Sequence[Groups]) -> dict[str, Any]:
    def mean(measure: Callable[[Sequence[Scored]], float]) -> float:
        return fmean(fmean(map(measure, groups)) for groups in scenarios)

    def pooled(errors: Sequence[float | None]) -> float | None:
        known = [error for error in errors if error is not None]
        return psnr(fmean(known)) if known else None

    cases = [one for groups in scenarios for group in groups for one in group]
    return {
        "outcome": mean(_outcome),
        "interval": _wilson(mean(_outcome), len(scenarios) ** 2 / sum(1 / len(groups) for groups in scenarios)),
        "chance": mean(_chance),
        "foil": mean(lambda group: fmean(one.verdict.shows in one.case.futures.foils for one in group)),
        "psnr": pooled([one.error for one in cases]),
        "frozen_psnr": pooled([one.frozen_error for one in cases]),
        "cases": len(cases),
    }


def _wilson(share: float, trials: float) -> list[float]:
    spread = _Z * math.sqrt(share * (1 - share) * trials + _Z**2 / 4)
    low, high = ((share * trials + _Z**2 / 2 + side) / (trials + _Z**2) for side in (-spread, spread))
    return [min(max(low, 0), share), max(min(high, 1), share)]


def compared(scored: Sequence[Scored], others: Sequence[Scored]) -> dict[str, Any]:
    """The other model's figures, each with `difference`: this model's outcome less the other's, on the same cases."""
    theirs = by_scenario(others)
    gains = {
        name: [_outcome(mine) - _outcome(other) for mine, other in zip(groups, theirs[name], strict=True)]
        for name, groups in by_scenario(scored).items()
    }
    changed = [mine for mine, other in zip(scored, others, strict=True) if mine.is_right != other.is_right]

    def difference(names: Sequence[str]) -> dict[str, Any]:
        gain = fmean(fmean(gains[name]) for name in names)
        # As if there were one more win and one more loss in all, so that a few cases that agree prove nothing.
        variances = (
            (pvariance(each) + 2 / len(names) / len(each)) / max(len(each) - 1, 1)
            for each in map(gains.__getitem__, names)
        )
        spread = _Z * math.sqrt(sum(variances))
        mine = [one for one in changed if one.case.scenario in names]
        return {
            "difference": gain,
            "difference_interval": [max(gain - spread / len(names), -1), min(gain + spread / len(names), 1)],
            "won": [one.case.name for one in mine if one.is_right],
            "lost": [one.case.name for one in mine if not one.is_right],
        }

    result = figures(others)
    for name, each in result["scenarios"].items():
        each |= difference([name])
    return result | difference(list(gains))

"""Names the candidates that carry the excess of the scores, and no others.

The one that explains most is named first. The rest are then compared only among scores that are alike in it, so one
that merely comes with it has nothing left to explain. Situations and strata are compared within a scenario, likewise.

Whether a candidate is more than chance is judged by ranks, since losses have long tails. Scores of one episode, of the
same ticks or of one segment go together, so they count for less than their number.
"""

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from .candidates import Candidate, Reading
from .scores import Numbers, Scores

FALSE_ALARMS = 0.01
"""The chance that anything is named from scores that nothing explains."""
FEWEST_EPISODES = 3
MOST_WITHIN_SCENARIOS, MOST_SCENARIOS = 6, 3

_CONDITION_COST = 4
"""In variances of a score: how much better a candidate must fit for each further condition."""
_NEARBY_TICKS = 8
_ROUNDING = 1e-9
_QUANTILES = np.linspace(-6, 6, 2401)
_CHANCES = np.array([NormalDist().cdf(each) for each in _QUANTILES])


class Finding(NamedTuple):
    candidate: Candidate
    rows: Numbers
    """The scores that it adds to."""
    excess: float
    """What it adds to each, on average."""


def find_excess(scores: Scores, candidates: Sequence[Candidate]) -> list[Finding]:
    families = _numbered(scores.segments["family"])
    candidates = [each for each in candidates if len(np.unique(families[each.segments])) >= FEWEST_EPISODES]
    if not candidates:
        return []
    tests = sum(len(each.readings(scores)) for each in candidates)
    least_z, levels = NormalDist().inv_cdf(1 - FALSE_ALARMS / tests), _levels(scores)
    values = _without_outliers(scores.values, levels[0])
    unit = float(np.ptp(values)) or 1.0
    values, alike = (values - values.min()) / unit, np.zeros(len(values), np.int64)
    scenarios = _numbered(np.array([cell.scenario for cell in scores.cells]))[scores.segments["cell"]][scores.segment]

    findings = []
    for are_scenarios, most in ((False, MOST_WITHIN_SCENARIOS), (True, MOST_SCENARIOS)):
        pool = [each for each in candidates if (each.kind == "scenario") == are_scenarios]
        for _ in range(most):
            comparison = _Comparison(values, alike if are_scenarios else _numbered(alike, scenarios), levels)
            if (best := next(comparison.beyond_chance(scores, pool, least_z), None)) is None:
                break
            candidate, reading, slope = best
            findings.append(Finding(candidate, reading.rows, unit * slope * float(reading.amounts.mean())))
            pool.remove(candidate)
            values = values - comparison.explained(candidate.readings(scores))
            alike = _numbered(alike, np.bincount(reading.rows, minlength=len(alike)))
    return findings


class _Comparison:
    """Compares each score only with those of its own block."""

    def __init__(self, values: Numbers, blocks: Numbers, levels: Sequence[Numbers]) -> None:
        self._blocks, self._sizes, self._levels = blocks, np.bincount(blocks), levels
        self._values = self._centred(values)
        self._ranks = self._centred(self._normal_ranks())
        # What two ranks have in common for sharing a level, beyond what the level above gives them.
        shared = np.maximum.accumulate([0, *(self._correlation(level) for level in levels[:2])])
        self._correlations = [*np.diff(shared), *(max(self._correlation(each) - shared[-1], 0) for each in levels[2:])]

    def beyond_chance(
        self, scores: Scores, candidates: Sequence[Candidate], least_z: float
    ) -> Iterator[tuple[Candidate, Reading, float]]:
        """The best fit first, each with what an amount of 1 adds."""
        fits, cost = [], _CONDITION_COST * float(self._values.var())
        for place, candidate in enumerate(candidates):
            for number, (rows, amounts) in enumerate(candidate.readings(scores)):
                sums = np.bincount(self._blocks[rows], amounts, len(self._sizes))
                spread, gain = amounts @ amounts - (sums**2 / self._sizes).sum(), amounts @ self._values[rows]
                # This is the test for independent scores, which is quick and never the stricter.
                if min(spread, gain) > 1e3 * _ROUNDING and amounts @ self._ranks[rows] > least_z * spread**0.5:
                    fits.append((cost * candidate.conditions - gain**2 / spread, place, number, gain / spread))
        for _, place, number, slope in sorted(fits):
            reading = candidates[place].readings(scores)[number]
            if self._holds(reading, least_z):
                yield candidates[place], reading, float(slope)

    def explained(self, readings: Sequence[Reading]) -> Numbers:
        amounts = np.stack([self._spread_out(each) for each in readings], axis=1)
        centred = np.stack([self._centred(column) for column in amounts.T], axis=1)
        explained: Numbers = amounts @ np.linalg.lstsq(centred, self._values, rcond=_ROUNDING)[0]
        return explained

    def _holds(self, reading: Reading, least_z: float) -> bool:
        """It must also come halfway without the episode that speaks most for it."""
        families = self._levels[0][reading.rows]
        if len(np.unique(families)) < FEWEST_EPISODES or self._z(reading) < least_z:
            return False
        others = families != np.bincount(families, reading.amounts * self._ranks[reading.rows]).argmax()
        return self._z(Reading(reading.rows[others], reading.amounts[others])) > least_z / 2

    def _z(self, reading: Reading) -> float:
        """Against the larger of two variances: from the levels, and from how much the episodes disagree."""
        amounts = self._centred(self._spread_out(reading))
        total, alone = amounts @ self._ranks, amounts @ amounts
        pairs = (np.square(np.bincount(level, amounts)).sum() - alone for level in self._levels)
        modelled = alone + sum(each * max(count, 0) for each, count in zip(self._correlations, pairs, strict=True))
        seen = np.square(np.bincount(self._levels[0], amounts * (self._ranks - amounts * total / alone))).sum()
        return float(total / max(modelled, seen) ** 0.5)

    def _normal_ranks(self) -> Numbers:
        """Where each would lie in a normal distribution, by its rank in its block. Equal scores share their ranks."""
        ties = _numbered(self._blocks, np.round(self._values / _ROUNDING))
        order = np.argsort(ties, kind="stable")
        blocks = self._blocks[order]
        chances = (np.arange(len(order)) - (self._sizes.cumsum() - self._sizes)[blocks] + 0.5) / self._sizes[blocks]
        ranks: Numbers = (np.bincount(ties[order], np.interp(chances, _CHANCES, _QUANTILES)) / np.bincount(ties))[ties]
        return ranks

    def _correlation(self, level: Numbers) -> float:
        pairs, alone = np.square(np.bincount(level)).sum() - len(level), self._ranks @ self._ranks
        products = np.square(np.bincount(level, self._ranks)).sum() - alone
        return float(products / pairs / (alone / len(level))) if pairs and alone else 0.0

    def _spread_out(self, reading: Reading) -> Numbers:
        return np.bincount(reading.rows, reading.amounts, len(self._blocks))

    def _centred(self, values: Numbers) -> Numbers:
        centred: Numbers = values - (np.bincount(self._blocks, values) / self._sizes)[self._blocks]
        return centred


def _levels(scores: Scores) -> list[Numbers]:
    """What scores may share: an episode with its branches; within that, a segment's span; and within that, the rest."""
    family = _numbered(scores.segments["family"])
    span = _numbered(family, scores.segments["start_tick"])[scores.segment]
    levels = [family[scores.segment], span]
    if scores.by_tick:
        levels += [scores.segment, _numbered(span, scores.ticks // _NEARBY_TICKS), _numbered(span, scores.ticks)]
    return levels


def _without_outliers(values: Numbers, families: Numbers) -> Numbers:
    """What too few episodes reach for it to be named must not decide what is."""
    highest, lowest = np.full(families.max() + 1, -np.inf), np.full(families.max() + 1, np.inf)
    np.maximum.at(highest, families, values)
    np.minimum.at(lowest, families, values)
    bounds = np.sort(lowest)[FEWEST_EPISODES - 1], np.sort(highest)[-FEWEST_EPISODES]
    clipped: Numbers = values.clip(min(bounds), max(bounds))
    return clipped


def _numbered(*columns: Numbers) -> Numbers:
    """A number from 0 for each distinct row, in their order."""
    numbers: Numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        distinct, places = np.unique(column, return_inverse=True)
        numbers = np.unique(numbers * len(distinct) + places, return_inverse=True)[1]
    return numbers

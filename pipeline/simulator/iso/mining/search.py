"""An evolutionary search for the cases on which the simulator disagrees most with the engine."""

from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.protocol import EngineOptions
from .....scenarios.episodes import EpisodeRequest
from .....scenarios.failures import NoMomentError
from .....scenarios.finding import find_scenario
from .....scenarios.playing import play_episode
from ....console import progress_bar
from .cases import Case, mutated, random_case
from .disagreement import Judge

SCENARIO_FILE = Path(__file__).with_name("provocation.py")
FIRST_DRAWS = 0.3
"""The share of the trials that goes to random cases."""
ELITE = 16
"""The cases that breed, and that are kept."""
_MOST_FROM_ONE_DRAW = 2
"""Of the elite, so that it does not shrink to variants of a single failure."""


@dataclass
class Candidate:
    case: Case
    lineage: int
    scores: list[float] = field(default_factory=list)
    """Disagreement in a segment, for each time that it was played."""

    @property
    def score(self) -> float:
        return sum(self.scores) / len(self.scores)

    @property
    def assured(self) -> float:
        """The score, marked down while it rests on few episodes: one may have been luck."""
        return sum(self.scores) / (len(self.scores) + 1)


class Search:
    """Every trial is a new episode in the engine, on a map of the train split."""

    def __init__(self, judge: Judge, options: EngineOptions, random: Random) -> None:
        self._judge, self._options, self._random = judge, options, random
        self._engine, self._scenario = IsoEngine(options), find_scenario(str(SCENARIO_FILE))
        self._candidates: list[Candidate] = []
        self._unplayable: list[Case] = []
        self.random_scores: list[float] = []

    def run(self, trials: int) -> list[Candidate]:
        """The elite, best first, without the cases whose setting no map has: imported maps may have no cliff."""
        with progress_bar("Searching", trials, "episodes") as advance:
            for trial in range(trials):
                if trial < FIRST_DRAWS * trials:
                    candidate = Candidate(random_case(self._random), trial)
                    self.random_scores.append(self._try(candidate))
                elif trial % 2:
                    parent = self._random.choice(self.elite())
                    self._try(Candidate(mutated(parent.case, self._random), parent.lineage))
                else:
                    self._try(min(self.elite(), key=lambda candidate: len(candidate.scores)))
                advance(1)
        return [candidate for candidate in self.elite() if candidate.case not in self._unplayable]

    def elite(self) -> list[Candidate]:
        chosen: list[Candidate] = []
        for candidate in sorted(self._candidates, key=lambda candidate: -candidate.assured):
            if sum(other.lineage == candidate.lineage for other in chosen) < _MOST_FROM_ONE_DRAW:
                chosen.append(candidate)
            if len(chosen) == ELITE:
                break
        return chosen

    def play(self, case: Case) -> float:
        request = EpisodeRequest(self._random.getrandbits(63), {}, {"cases": [case]}, "train", options=self._options)
        try:
            episode = play_episode(self._engine, self._scenario, request).episodes[0]
        except NoMomentError:
            self._unplayable.append(case)
            return 0.0
        start, ticks = episode.segments[0].start_tick, episode.segments[0].ticks
        return float(self._judge.disagreement(episode.record, start, start + ticks).sum())

    def _try(self, candidate: Candidate) -> float:
        if not candidate.scores:
            self._candidates.append(candidate)
        candidate.scores.append(self.play(candidate.case))
        return candidate.scores[-1]

"""An evolutionary search for the cases on which the simulator disagrees most with the engine.

A case is one of the `provocation` scenario: its parameters, and the hero's sequence of keys.
"""

import copy
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any, TypeAlias

from .....engine_bridge.iso.codes import Button
from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.iso.rulebook import HERO_CLASSES, MONSTERS
from .....engine_bridge.protocol import EngineOptions
from .....scenarios.episodes import EpisodeRequest
from .....scenarios.failures import NoMomentError
from .....scenarios.finding import find_scenario
from .....scenarios.playing import play_episode
from ....console import progress_bar
from .ranking import Scorer

Case: TypeAlias = dict[str, Any]
SETTINGS = ("open", "wall", "corner", "gap", "cliff")
MOST_MONSTERS = 10
MOST_KEYS = 6

SCENARIO_FILE = Path(__file__).with_name("provocation.py")
FIRST_DRAWS = 0.3
"""The share of the trials that goes to random cases."""
ELITE = 16
"""The cases that breed, and that are kept."""
_MOST_FROM_ONE_DRAW = 2
"""Of the elite, so that it does not shrink to variants of a single failure."""


def random_case(random: Random) -> Case:
    return {
        "setting": random.choice(SETTINGS),
        "hero": random.choice(HERO_CLASSES),
        "monsters": [_monster(random) for _ in range(random.randint(0, MOST_MONSTERS))],
        "keys": [_key(random) for _ in range(random.randint(1, MOST_KEYS))],
    }


def mutated(case: Case, random: Random) -> Case:
    """A copy with one to three changes."""
    case = copy.deepcopy(case)
    for part in random.choices(("setting", "hero", "monsters", "keys"), (1, 1, 4, 4), k=random.randint(1, 3)):
        if part == "monsters":
            _vary(case[part], _monster(random), 0, MOST_MONSTERS, random)
        elif part == "keys":
            _vary(case[part], _key(random), 1, MOST_KEYS, random)
        else:
            case[part] = random_case(random)[part]
    return case


def _vary(members: list[list[Any]], fresh: list[Any], fewest: int, most: int, random: Random) -> None:
    """Add a member, drop one, or change one of a member's values."""
    roll = random.random()
    if not members or (roll < 0.35 and len(members) < most):
        members.insert(random.randint(0, len(members)), fresh)
    elif roll < 0.5 and len(members) > fewest:
        members.pop(random.randrange(len(members)))
    else:
        value = random.randrange(len(fresh))
        random.choice(members)[value] = fresh[value]


def _monster(random: Random) -> list[Any]:
    ahead, aside = (round(random.uniform(-2.2, 2.2), 1) for _ in range(2))
    return [random.choice((*MONSTERS, "boss")), ahead, aside, random.choice(("fight", "fight", "crowd", "stand"))]


def _key(random: Random) -> list[Any]:
    button = random.choice(Button.names()) if random.random() < 0.5 else "none"
    return [random.randint(-1, 7), button, random.randint(2, 12)]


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

    def __init__(self, scorer: Scorer, options: EngineOptions, random: Random) -> None:
        self._scorer, self._options, self._random = scorer, options, random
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
        return float(self._scorer.disagreement(episode.record, start, start + ticks).sum())

    def _try(self, candidate: Candidate) -> float:
        if not candidate.scores:
            self._candidates.append(candidate)
        candidate.scores.append(self.play(candidate.case))
        return candidate.scores[-1]

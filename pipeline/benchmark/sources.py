"""Where a suite's cases come from: the built-in scenarios, and a user's own scenarios and situations."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ...capture.searching import stored_columns
from ...datasets.situations.query import NOT_SEARCHED, Query, Situation
from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.records import NOBODY
from ...engine_bridge.seeds import stable_id
from ...scenarios.definition import Scenario
from ...scenarios.episodes import SHARED, EpisodeRequest, PlayedEpisode, stratum_label
from ...scenarios.failures import NoMomentError, Rejected
from ...scenarios.playing import play_episode
from .cases import Futures, Judged, Start
from .checks import Examiner
from .faults import FAULTS
from .state_judge import first_difference

SCENARIO_FILE = Path(__file__).with_name("bench_scenarios.py")


class BuiltIn(NamedTuple):
    topic: str
    fault: str
    """The one that loses on it."""
    scenario: str | None = None
    """A built-in scenario, cut into cases as a user's is. By default, the one of its own name in `SCENARIO_FILE`."""


BUILT_IN = {
    "wall": BuiltIn("collision", "open_walls"),
    "cliff": BuiltIn("collision", "flat_cliffs"),
    "body": BuiltIn("collision", "soft_bodies"),
    "corpse": BuiltIn("collision", "solid_corpses"),
    "shot_wall": BuiltIn("collision", "shots_pass_walls"),
    "hit": BuiltIn("combat", "harmless_shots"),
    "miss": BuiltIn("combat", "misses_land"),
    "death": BuiltIn("combat", "no_death"),
    "knockback": BuiltIn("combat", "no_knockback"),
    "move_keys": BuiltIn("actions", "own_keys_stick"),
    "attack_keys": BuiltIn("actions", "own_keys_stick"),
    "off_screen": BuiltIn("persistence", "forgets"),
    "two_views": BuiltIn("agreement", "other_keys_stick"),
    "barrels": BuiltIn("combat", "no_chain", "barrel_chain"),
    "cover": BuiltIn("persistence", "loses_hidden"),
    "door": BuiltIn("persistence", "unseen_change_undone"),
    "way_made": BuiltIn("agreement", "seen_change_undone"),
}
SEARCHED = "full_roster_combat"
_KEY_FAULTS = ("own_keys_stick", "other_keys_stick", "other_key")
_RULE_FAULTS = tuple(name for name in FAULTS if name not in _KEY_FAULTS)
_LEADS = (6, 3, 9, 13, 17, 21)
"""Ticks from the end of the context to the outcome of a user's moment, as they are tried."""
_MOMENTS_TRIED = 4
_MOST_REJECTED, _REJECTED_BEFORE_KEYS, _MOST_WITHOUT_MOMENT, _MOST_WITHOUT_FIND = 100, 25, 10, 2000
"""Episodes in a row."""
_NO_MOMENT, _NO_FIND = "its scenario showed no moment", "the query found nothing on screen"


@dataclass(frozen=True)
class Source:
    """Where one scenario of the suite gets its cases."""

    name: str
    scenario: Scenario
    reference: str | None = None
    """How a recipe names the scenario, unless it is in `SCENARIO_FILE`."""
    situation: Situation | None = None
    built_in: BuiltIn | None = None

    @property
    def is_pair(self) -> bool:
        return bool(self.scenario.forks) and not self.situation

    @property
    def cases_at_once(self) -> int:
        if self.is_pair:
            return 2
        return self.scenario.views if self.scenario.whole_groups and not self.situation else 1

    def described(self) -> dict[str, Any]:
        return {
            "topic": self.built_in.topic if self.built_in else "yours",
            "summary": self.situation.name if self.situation else self.scenario.summary,
            "scenario": self.reference,
            "where": self.situation and self.situation.sql,
            "at_once": self.cases_at_once,
        }


class NoCasesError(InputError):
    """A source stopped giving cases."""


class _Moment(NamedTuple):
    ticks: range
    """From its cause to its outcome."""
    subjects: Sequence[int]
    players: Sequence[int]
    """Whose views of it make cases."""


class CaseMaker:
    def __init__(self, source: Source, engine: IsoEngine, examiner: Examiner, base: EpisodeRequest) -> None:
        self.source, self._engine, self._examiner = source, engine, examiner
        self._base = replace(base, split="test", fixed_map_split=SHARED, segment_ticks=source.scenario.segment_ticks())
        if source.built_in:  # The examiner has its own test of whether the outcome can be seen.
            self._base = replace(self._base, min_visible=0)
        self._query = source.situation and Query(source.situation, engine.spec)
        if self._query and (unknown := sorted(self._query.columns.keys() & NOT_SEARCHED)):
            raise InputError(f"{source.name} reads `{unknown[0]}`, which play does not have until it is recorded.")
        self._faults: Sequence[str] = [source.built_in.fault] if source.built_in else _RULE_FAULTS
        self.rejected: Counter[str] = Counter()

    def groups(self) -> Iterator[tuple[str, list[Futures]]]:
        """Without end, each with its stratum. So a suite's first cases are the same whatever its size."""
        source, seed, strata, lately = self.source, self._base.seed, self.source.scenario.cells(), Counter[str]()
        Random(stable_id("strata", seed, source.name)).shuffle(strata)
        for number, stratum in enumerate(itertools.cycle(strata)):
            request = replace(self._base, stratum=stratum, seed=stable_id("bench", seed, source.name, number))
            try:
                group = self._group(play_episode(self._engine, source.scenario, request).episodes)
            except (Rejected, NoMomentError) as refusal:
                for counts in (self.rejected, lately):
                    counts[refusal.cause if isinstance(refusal, Rejected) else _NO_MOMENT] += 1
                self._require_hope(lately, has_cases=lately.total() <= number)
            else:
                lately.clear()
                yield stratum_label(stratum), group

    def _require_hope(self, lately: Counter[str], has_cases: bool) -> None:
        rejected = lately.total() - lately[_NO_MOMENT] - lately[_NO_FIND]
        if rejected == _REJECTED_BEFORE_KEYS and not (has_cases or self.source.built_in):
            self._faults = _KEY_FAULTS
        limits = (
            (rejected, _MOST_REJECTED),
            (lately[_NO_MOMENT], _MOST_WITHOUT_MOMENT),
            (lately[_NO_FIND], _MOST_WITHOUT_FIND),
        )
        if any(count >= limit for count, limit in limits):
            causes = "".join(f"\n  {count:,} × {cause}" for cause, count in lately.most_common())
            raise NoCasesError(f"{self.source.name} gave no case in {lately.total():,} episodes, because{causes}")

    def _group(self, episodes: Sequence[PlayedEpisode]) -> list[Futures]:
        if self.source.is_pair:
            group = self._pair(*episodes[:2])
        else:
            group = self._around(episodes[0]) if self.source.reference else self._staged(episodes[0])
        for futures in group if self.source.built_in else ():
            self._examiner.require_only(futures, {each.fault for each in BUILT_IN.values()} - {*self._faults})
        return group

    def _staged(self, episode: PlayedEpisode) -> list[Futures]:
        (moment,), examiner = episode.moments, self._examiner
        starts = [examiner.start(episode.record, _odd(moment.start_tick), cut.player) for cut in episode.segments]
        return [examiner.case(start, examiner.foils(start, self._faults), moment.subjects) for start in starts]

    def _pair(self, parent: PlayedEpisode, branch: PlayedEpisode) -> list[Futures]:
        """Each future is the other's foil, so a model that ignores the keys is right about one at most."""
        assert branch.fork_tick is not None and branch.fork_player is not None
        tick, player = _odd(branch.fork_tick), branch.fork_player
        starts = [self._examiner.start(each.record, tick, player) for each in (parent, branch)]
        pairs = zip(starts, starts[::-1], strict=True)
        return [self._examiner.case(one, {"other_key": other.record}, [player]) for one, other in pairs]

    def _around(self, episode: PlayedEpisode) -> list[Futures]:
        moments, refusals = self._found(episode) if self._query else self._returned(episode), []
        for moment, lead in itertools.product(moments[:_MOMENTS_TRIED], _LEADS):
            if lead <= len(moment.ticks) + max(_LEADS[:3]):
                try:
                    tick = _odd(moment.ticks[-1] - lead)
                    return [
                        self._case(self._examiner.start(episode.record, tick, one), moment) for one in moment.players
                    ]
                except Rejected as refusal:
                    refusals.append(refusal)
        raise refusals[0] if refusals else Rejected(_NO_FIND)

    def _case(self, start: Start, moment: _Moment) -> Futures:
        subjects, foils = tuple(moment.subjects or [start.player]), self._examiner.foils(start, self._faults)
        if self._faults == _RULE_FAULTS:
            # A wrong rule that tells earlier or later is about something else.
            during, about = range(moment.ticks.start - 1, moment.ticks.stop + 2), Judged(subjects, subjects)
            foils = {name: foil for name, foil in foils.items() if first_difference(start, foil, about) in during}
        return self._examiner.case(start, foils, subjects)

    def _returned(self, episode: PlayedEpisode) -> list[_Moment]:
        if not episode.moments:
            raise InputError(f"{self.source.name} returns ordinary play, which has no moments. Use --where for that.")
        moments = []
        for one in episode.moments:
            players = [cut.player for cut in episode.segments if cut.moment_id == one.moment_id]
            ticks = range(one.start_tick, one.start_tick + one.ticks)
            moments.append(_Moment(ticks, one.subjects, players[: self.source.cases_at_once]))
        return moments

    def _found(self, episode: PlayedEpisode) -> list[_Moment]:
        assert self._query
        record, engine, moments = episode.record, self._engine, []
        tables = {name: stored_columns(engine, name, read, [episode]) for name, read in self._query.columns.items()}
        found = self._query.moments(tables, {episode.episode_id: record.ticks})
        for one in Random(episode.seed).sample(found, min(len(found), 8 * _MOMENTS_TRIED)):
            subjects = [] if one.entity_id == NOBODY else [one.entity_id]
            players = sorted(record.players, key=lambda player: player not in subjects)
            seeing = [each for each in players if np.isin(subjects, Start(record, one.start_tick, each).seen(1)).all()]
            if seeing:
                moments.append(_Moment(range(one.start_tick, one.start_tick + 1), subjects, seeing[:1]))
        return moments


def _odd(tick: int) -> int:
    """This tick or the one before, so that the context and the future each begin a pair of frames."""
    return tick - 1 | 1

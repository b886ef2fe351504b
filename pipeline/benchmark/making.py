"""Makes a suite: plays each scenario on test maps, and keeps the moments that make fair cases."""

import hashlib
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ...capture.recipe import MAX_SIDE, MIN_SIDE
from ...capture.recipes.loading import game_of
from ...capture.searching import stored_columns
from ...datasets.situations.query import NOT_SEARCHED, Query, Situation, read_situation
from ...datasets.storage.store import Store
from ...engine_bridge.errors import InputError, one_line
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.iso.picture.camera import IsoCamera
from ...engine_bridge.protocol import EngineOptions, Size
from ...engine_bridge.records import NOBODY
from ...engine_bridge.registry import DEFAULT_ENGINE
from ...engine_bridge.seeds import stable_id
from ...scenarios.definition import Scenario
from ...scenarios.episodes import SHARED, EpisodeRequest, PlayedEpisode, stratum_label
from ...scenarios.failures import NoMomentError, Rejected
from ...scenarios.finding import find_scenario, split_file_reference
from ...scenarios.playing import play_episode
from ..console import progress_bar
from .cases import Futures, Start
from .checks import Examiner, without_others_input
from .faults import FAULTS
from .suite import ART, IMPORTED, INDEX, ROWS, Suite, checksums_of, write_suite

EDITION = 1
"""Raise it whenever the same options would make other cases."""
CASES_EACH = 40
SCENARIO_FILE = Path(__file__).with_name("bench_scenarios.py")
BUILT_IN = {
    "wall": ("collision", "open_walls"),
    "cliff": ("collision", "flat_cliffs"),
    "body": ("collision", "soft_bodies"),
    "corpse": ("collision", "solid_corpses"),
    "shot_wall": ("collision", "shots_pass_walls"),
    "hit": ("combat", "harmless_shots"),
    "miss": ("combat", "misses_land"),
    "death": ("combat", "no_death"),
    "knockback": ("combat", "no_knockback"),
    "move_keys": ("actions", "own_keys_stick"),
    "attack_keys": ("actions", "own_keys_stick"),
    "off_screen": ("persistence", "forgets"),
    "two_views": ("agreement", "other_keys_stick"),
}
"""Each scenario's topic, and the one fault that loses on it."""
_ANY_FAULT = [name for name in FAULTS if name != "other_key"]
_SEARCHED = "full_roster_combat"
_LEADS = (6, 3, 9)
"""Ticks from the end of the context to a user's moment, as they are tried."""
_MOMENTS_TRIED = 8
_MOST_TRIES = 200


@dataclass(frozen=True)
class Source:
    """Where one scenario of the suite gets its cases."""

    name: str
    scenario: Scenario
    reference: str | None = None
    """How a recipe names a user's scenario."""
    situation: Situation | None = None

    @property
    def cases_at_once(self) -> int:
        return (
            1
            if self.situation
            else 2
            if self.scenario.forks
            else self.scenario.views
            if self.scenario.whole_groups
            else 1
        )

    def described(self) -> dict[str, Any]:
        return {
            "topic": "yours" if self.reference else BUILT_IN[self.name][0],
            "summary": self.situation.name if self.situation else self.scenario.summary,
            "scenario": self.reference,
            "where": self.situation and self.situation.sql,
            "at_once": self.cases_at_once,
        }


class Request(NamedTuple):
    out: str
    cases: int | None = None
    size: Size = (320, 240)
    seed: int = 0
    scenarios: Sequence[str] = ()
    situations: Sequence[str] = ()
    built_in: bool = True
    game: str | None = None


def make_suite(request: Request) -> Suite:
    store, options, sources = Store(request.out), _options(request), _sources(request)
    _check(request, store)
    engine, shares = IsoEngine(options), _shares(sources, request.cases)
    art, cases, about = engine.make_art(), [], {}
    examiner = Examiner(engine.rules, IsoCamera(art))
    makers = [_Maker(source, engine, examiner, EpisodeRequest(request.seed, options=options)) for source in sources]
    with progress_bar("Cases", sum(shares.values()), "cases") as advance:
        for maker in makers[::-1]:  # A user's own are the likeliest to fail.
            source, made = maker.source, []
            for number, (stratum, group) in zip(
                range(shares[source.name] // source.cases_at_once), maker.groups(), strict=False
            ):
                labels = {"scenario": source.name, "stratum": stratum, "group": f"{source.name}-{number:04d}"}
                for letter, futures in zip("abcd" if len(group) > 1 else [""], group, strict=False):
                    named = {"name": labels["group"] + letter, "checksums": checksums_of(futures, examiner.camera)}
                    made.append((named | labels, without_others_input(futures)))
                advance(len(group))
            if made:
                cases = made + cases
                about = {source.name: source.described() | {"cases": len(made), "rejected": maker.rejected}} | about
    facts = {"isoloom": version("isoloom"), "edition": EDITION, "seed": request.seed, "size": request.size}
    game = request.game and (
        Store(request.game).uri if "://" in request.game or os.path.exists(request.game) else request.game
    )
    spec, art_digest = engine.spec, hashlib.sha256(art).hexdigest()[:16]
    versions = {"rules_version": spec.rules_version, "picture_version": spec.picture_version}
    facts["game_details"] = {"rules": dict(options.rules), "art": art_digest, **versions}
    write_suite(
        store, cases, art, options, facts | {"game": game, "vocabulary": engine.spec.vocabulary, "scenarios": about}
    )
    return Suite(store)


def _check(request: Request, store: Store) -> None:
    if not MIN_SIDE <= min(request.size) <= max(request.size) <= MAX_SIDE:
        raise InputError(
            f"--size is {request.size[0]}x{request.size[1]}; each side must be {MIN_SIDE} to {MAX_SIDE:,}."
        )
    if store.local_path and store.local_path.is_file():
        raise InputError(f"{store.uri} is a file, and a suite is a folder. Choose another --out.")
    present = {key.partition("/")[0] for key in store.list(recursive=False)}
    if INDEX in present:
        raise InputError(f"{store.uri} already holds a suite, and a suite never changes. Choose another --out.")
    if present - {ROWS, ART, IMPORTED, "_meta"}:
        raise InputError(f"{store.uri} holds other files. Choose a new or empty folder for --out.")


def _options(request: Request) -> EngineOptions:
    if request.game is None:
        return EngineOptions(seed=request.seed)
    engine, options = game_of(request.game)
    if engine != DEFAULT_ENGINE:
        raise InputError(f"Foils are drawn only for the built-in game, and {request.game} is of the engine {engine}.")
    return replace(options, learned={}, models=None)


def _sources(request: Request) -> list[Source]:
    sources = [Source(name, find_scenario(f"{SCENARIO_FILE}:{name}")) for name in BUILT_IN if request.built_in]
    for reference in request.scenarios:
        scenario, file = find_scenario(reference), split_file_reference(reference)
        if scenario.engine != DEFAULT_ENGINE:
            raise InputError(f"Foils are drawn only for the built-in game, and {reference} is for {scenario.engine}.")
        place = f"{os.path.abspath(os.path.expanduser(file[0]))}:{scenario.name}" if file else scenario.name
        sources.append(Source(_file_name(scenario.name), scenario, place))
    for path in request.situations:
        situation = replace(read_situation(path), name=one_line(Path(path).name))
        sources.append(Source(_file_name(Path(path).stem), find_scenario(_SEARCHED), _SEARCHED, situation))
    if not sources:
        raise InputError("With --no-built-in, give at least one --scenario or --where.")
    for name, count in Counter(source.name.lower() for source in sources).items():
        if count > 1:
            raise InputError(f"The suite would have {count} scenarios named {name!r}. Rename yours.")
    return sources


def _file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)[:100]


def _shares(sources: Sequence[Source], total: int | None) -> Counter[str]:
    """As even as whole groups allow. The user's own come first."""
    shares: Counter[str] = Counter()
    left, order = total or CASES_EACH * len(sources), sorted(sources, key=lambda source: not source.reference)
    while fitting := [source for source in order if source.cases_at_once <= left]:
        source = min(fitting, key=lambda source: shares[source.name])
        shares[source.name] += source.cases_at_once
        left -= source.cases_at_once
    if not shares:
        raise InputError(f"The cases of {order[0].name} come {order[0].cases_at_once} at a time. Raise --cases.")
    return shares


class _Maker:
    def __init__(self, source: Source, engine: IsoEngine, examiner: Examiner, base: EpisodeRequest) -> None:
        self.source, self._engine, self._examiner = source, engine, examiner
        self._base = replace(base, split="test", fixed_map_split=SHARED, segment_ticks=source.scenario.segment_ticks())
        self._query = source.situation and Query(source.situation, engine.spec)
        if self._query and (unknown := sorted(self._query.columns.keys() & NOT_SEARCHED)):
            raise InputError(f"{source.name} reads `{unknown[0]}`, which play does not have until it is recorded.")
        self.rejected: Counter[str] = Counter()

    def groups(self) -> Iterator[tuple[str, list[Futures]]]:
        """Without end, each with its stratum. A suite's first cases are the same whatever its size."""
        source, strata, failures = self.source, self.source.scenario.cells(), 0
        Random(stable_id("strata", self._base.seed, source.name)).shuffle(strata)
        for number, stratum in enumerate(itertools.cycle(strata)):
            request = replace(
                self._base, stratum=stratum, seed=stable_id("bench", self._base.seed, source.name, number)
            )
            try:
                yield stratum_label(stratum), self._group(play_episode(self._engine, source.scenario, request).episodes)
                failures = 0
            except (Rejected, NoMomentError) as refusal:
                is_played = isinstance(refusal, Rejected)
                self.rejected[refusal.cause if isinstance(refusal, Rejected) else "its scenario showed no moment"] += 1
                failures += 1 if is_played else _MOST_TRIES // 20
            if failures >= _MOST_TRIES:
                causes = "".join(f"\n  {count} × {cause}" for cause, count in self.rejected.most_common())
                raise InputError(
                    f"{source.name} gives too few cases, because{causes}\nSee docs/bench.md for what a case needs."
                )

    def _group(self, episodes: Sequence[PlayedEpisode]) -> list[Futures]:
        if self.source.scenario.forks and not self.source.situation:
            group = self._pair(*episodes[:2])
        elif self.source.reference:
            return self._users(episodes[0])
        else:
            (moment,), examiner = episodes[0].moments, self._examiner
            starts = [
                examiner.start(episodes[0].record, _odd(moment.start_tick), cut.player) for cut in episodes[0].segments
            ]
            fault = BUILT_IN[self.source.name][1]
            group = [examiner.case(start, examiner.foils(start, [fault]), moment.subjects) for start in starts]
        for futures in group if not self.source.reference else ():
            others = dict.fromkeys(fault for _, fault in BUILT_IN.values() if fault != BUILT_IN[self.source.name][1])
            self._examiner.require_only(futures, others)
        return group

    def _pair(self, parent: PlayedEpisode, branch: PlayedEpisode) -> list[Futures]:
        """Each future is the other's foil, so a model that ignores the keys is right about one at most."""
        assert branch.fork_tick is not None and branch.fork_player is not None
        tick, player = _odd(branch.fork_tick), branch.fork_player
        starts = [self._examiner.start(each.record, tick, player) for each in (parent, branch)]
        pairs = zip(starts, starts[::-1], strict=True)
        return [self._examiner.case(one, {"other_key": other.record}, [player]) for one, other in pairs]

    def _users(self, episode: PlayedEpisode) -> list[Futures]:
        """The other key's future is the foil only if no wrong rule gives one."""
        examiner, moments, refusal = self._examiner, self._moments(episode), Rejected("the query found nothing")
        for faults, (tick, subjects, players), lead in itertools.product((_ANY_FAULT, ["other_key"]), moments, _LEADS):
            try:
                starts = [examiner.start(episode.record, _odd(tick - lead), player) for player in players]
                return [examiner.case(one, examiner.foils(one, faults), subjects or [one.player]) for one in starts]
            except Rejected as latest:
                refusal = latest
        raise refusal

    def _moments(self, episode: PlayedEpisode) -> list[tuple[int, Sequence[int], Sequence[int]]]:
        """The tick of an outcome, its subjects, and whose views of it make cases."""
        record, spec = episode.record, self._engine.spec
        if self._query is None:
            views = [
                (one, [cut.player for cut in episode.segments if cut.moment_id == one.moment_id])
                for one in episode.moments
            ]
            if not views:
                raise InputError(
                    f"{self.source.name} returns ordinary play, which has no moments. Use --where for that."
                )
            return [
                (tick, one.subjects, players[: self.source.cases_at_once])
                for one, players in views[:_MOMENTS_TRIED]
                for tick in dict.fromkeys([one.start_tick + one.ticks - 1, one.start_tick + 1])
            ]
        tables = {name: stored_columns(spec, name, columns, [episode]) for name, columns in self._query.columns.items()}
        found, shown = self._query.moments(tables, {episode.episode_id: record.ticks}), []
        Random(episode.seed).shuffle(found)
        for one in found:
            subjects = [] if one.entity_id == NOBODY else [one.entity_id]
            # A subject's own view is the likeliest to show it.
            for player in sorted(record.players, key=lambda player: player not in subjects):
                if (
                    len(shown) < _MOMENTS_TRIED
                    and np.isin(subjects, Start(record, one.start_tick, player).seen(1)).all()
                ):
                    shown.append((one.start_tick, subjects, [player]))
                    break
        return shown


def _odd(tick: int) -> int:
    """This tick or the one before, so that the context and the future each begin a pair of frames."""
    return tick - 1 | 1

"""Runs a scenario over its strata and says whether it is fit for a corpus: its yield, variety and determinism.

To be deterministic, the same request must give the same episode on another day and on another node.
"""

import contextlib
import hashlib
import os
import pickle
import random
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from types import FrameType
from typing import Any

import numpy as np

from ...engine_bridge.audit_batch import hash_fields
from ...engine_bridge.errors import IsoloomError, one_line
from ...engine_bridge.protocol import Engine
from ...engine_bridge.registry import load_engine
from ..definition import Scenario
from ..episodes import EpisodeRequest, Played, PlayedEpisode, stratum_label
from ..error_reports import reproducing_command
from ..failures import NoMomentError, ScenarioError
from ..finding import load_scenario
from ..playing import play_episode
from ..staging.timeline import Timeline
from ..stalls import ending_hangs

GOOD_YIELD = 0.8
LOWEST_YIELD = 0.2
"""Below this, some episode of a large corpus would use up its attempts."""
GOOD_VARIETY = 0.8
REPLAYS = 12
_NAMED_STRATA = 12


@dataclass
class CheckReport:
    """What a check found. Failures fail it; warnings do not."""

    scenario: str
    strata: int
    episodes: int = 0
    attempts: int = 0
    rejections: dict[str, int] = field(default_factory=dict)
    never_succeed: list[str] = field(default_factory=list)
    deterministic: bool | None = None
    distinct_trajectories: int = 0
    never_varies: dict[str, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def yield_(self) -> float:
        return self.episodes / max(self.attempts, 1)


def check_scenario(
    engine: Engine,
    scenario: Scenario,
    requests: Sequence[EpisodeRequest],
    fresh_process: bool = False,
    advance: Callable[[int], None] = lambda count: None,
) -> CheckReport:
    """Play these requests, and some of them again: here, and with `fresh_process` in a new interpreter too."""
    run = _Run(engine, scenario)
    try:
        for request in requests:
            run.play(request)
            advance(1)
    except ScenarioError as error:
        run.report.failures.append(str(error))
    else:
        run.judge_determinism(fresh_process)
        run.judge_yield()
        run.judge_variety()
    run.report.strata = len({stratum_label(request.stratum) for request in requests})
    return run.summary()


class _Run:
    def __init__(self, engine: Engine, scenario: Scenario) -> None:
        self.engine, self.scenario = engine, scenario
        self.report = CheckReport(scenario.name, 0)
        self.variety = Variety(engine)
        self.rejections: Counter[str] = Counter()
        self.succeeded: Counter[str] = Counter()
        self.attempts: Counter[str] = Counter()
        self.given_up: dict[str, NoMomentError] = {}
        self.digests: list[tuple[EpisodeRequest, str]] = []

    def play(self, request: EpisodeRequest) -> None:
        label = stratum_label(request.stratum)
        if label in self.given_up:
            return
        try:
            played = play_episode(self.engine, self.scenario, request)
        except NoMomentError as error:
            self.given_up[label] = error
            self.rejections.update(error.rejections)
            self.attempts[label] += sum(error.rejections.values())
            return
        self.rejections.update(played.rejections)
        self.attempts[label] += sum(played.rejections.values()) + 1
        self.succeeded[label] += 1
        self.variety.add(played.episodes[0])
        self.digests.append((request, content_digest(played)))

    def summary(self) -> CheckReport:
        report = self.report
        report.episodes, report.attempts = self.succeeded.total(), self.attempts.total()
        report.rejections = dict(self.rejections.most_common())
        report.never_succeed = [label for label in self.given_up if not self.succeeded[label]]
        report.distinct_trajectories, report.never_varies = len(self.variety.trajectories), self.variety.never_varies()
        return report

    def judge_determinism(self, fresh_process: bool) -> None:
        sample = self.digests[:: max(1, len(self.digests) // REPLAYS)][:REPLAYS]
        if not sample or not self.engine.spec.abilities.deterministic:
            return
        with watching(self.scenario) as uses:
            again = [outcome(self.engine, self.scenario, request) for request, _ in sample]
        problems = sorted(uses)
        problems += self._differences(
            sample, again, "when played again", "unseeded chance, or a variable that it keeps"
        )
        if fresh_process and not problems:
            try:
                again = outcomes_in_fresh_process([(self.scenario, request) for request, _ in sample])
            except IsoloomError as error:
                self.report.failures.append(str(error))
            problems += self._differences(
                sample, again, "in a fresh process", "a set's order, or chance drawn at import"
            )
        self.report.deterministic = not problems
        self.report.failures += [f"Not deterministic: {problem}" for problem in problems]

    def _differences(
        self, sample: Sequence[tuple[EpisodeRequest, str]], again: Sequence[str | None], when: str, suspects: str
    ) -> list[str]:
        differing = [request for (request, first), second in zip(sample, again, strict=True) if first != second]
        return [
            f"{len(differing)} of {len(sample)} episodes came out differently {when}. Look for {suspects}. One of them:"
            f"\n  {one_line(reproducing_command(self.scenario, request))}"
            for request in differing[:1]
        ]

    def judge_yield(self) -> None:
        report = self.summary()
        if self.given_up:
            verdict = "never succeed" if len(report.never_succeed) == len(self.given_up) else "ran out of attempts"
            first = next(iter(self.given_up.values()))
            report.failures.append(f"These strata {verdict}: {_some(list(self.given_up))}.\n{first}")
        elif report.yield_ < GOOD_YIELD and report.episodes > 1:
            worst = sorted(self.attempts, key=lambda label: self.succeeded[label] / self.attempts[label])[:3]
            too_low = report.yield_ < LOWEST_YIELD
            (report.failures if too_low else report.warnings).append(
                f"The yield is {report.yield_:.0%}, under {LOWEST_YIELD if too_low else GOOD_YIELD:.0%}. "
                f"It is lowest in {_some(worst)}."
            )

    def judge_variety(self) -> None:
        report = self.summary()
        distinct, episodes, constant = report.distinct_trajectories, report.episodes, report.never_varies
        advice = "Leave more to the stage, or draw distances and times from stage.random."
        if distinct == len(self.succeeded) < episodes:
            report.failures.append(f"No variety: it ignores its seed, and each stratum has one trajectory. {advice}")
        elif distinct < GOOD_VARIETY * episodes:
            report.warnings.append(f"Low variety: {distinct} distinct trajectories in {episodes} episodes. {advice}")
        if "map" in constant and "place" in constant:
            report.warnings.append(f"Low variety: it always happens at one place on one map. {advice}")
        if "offset in the segment" in constant and episodes > 3:
            report.warnings.append(
                "Low variety: the moment always has the same offset in its segment. Shorten the moment, lengthen the "
                "segment, or let time pass before it."
            )


def _some(labels: Sequence[str]) -> str:
    more = f"; and {len(labels) - _NAMED_STRATA} more" if len(labels) > _NAMED_STRATA else ""
    return one_line("; ".join(labels[:_NAMED_STRATA])) + more


_STATE_FEATURES = {"place": ("x", "y"), "facing": ("facing",), "health": ("hp",), "kind": ("kind",)}


@dataclass
class Variety:
    """A tally over episodes, each judged by its first segment."""

    engine: Engine
    episodes: int = 0
    trajectories: set[tuple[str, bytes]] = field(default_factory=set)
    """By stratum, since strata differ from each other by design."""
    values: defaultdict[str, set[object]] = field(default_factory=lambda: defaultdict(set))

    def add(self, episode: PlayedEpisode) -> None:
        self.episodes += 1
        self.trajectories.add((episode.stratum, _trajectory(self.engine, episode)))
        for feature, value in _features(self.engine, episode).items():
            self.values[feature].add(value)

    def never_varies(self) -> dict[str, str]:
        """Each feature that had one value in all episodes, and that value."""
        constant = {feature: values for feature, values in self.values.items() if len(values) == 1}
        return {feature: str(*values) for feature, values in constant.items()} if self.episodes > 1 else {}


def _trajectory(engine: Engine, episode: PlayedEpisode) -> bytes:
    """The paths of all that is on screen, moved to a common origin and lined up on the moment's end.

    Lining up keeps the random offset in the segment from passing for variety.
    """
    segment, record = episode.segments[0], episode.record
    span = episode.moments[0] if episode.moments else segment
    stop = span.start_tick + span.ticks
    rows = record.between("entities", stop - segment.ticks, stop)
    rows = rows[engine.visible(record, segment.player, rows)]
    columns = [rows[name].astype(np.int64) for name in ("tick", "x", "y") if name in (rows.dtype.names or ())]
    if len(columns) == 1:  # With no places, all of the state counts.
        columns += [hash_fields(rows, (rows.dtype.names or ())[1:]).view(np.int64)]
    return hashlib.sha256(b"".join((column - column[:1]).tobytes() for column in columns)).digest()


def _features(engine: Engine, episode: PlayedEpisode) -> dict[str, object]:
    segment, record = episode.segments[0], episode.record
    moment = episode.moments[0] if episode.moments else None
    tick = moment.start_tick if moment else segment.start_tick
    rows = record.at("entities", tick)
    features: dict[str, object] = {"entities on screen": int(engine.visible(record, segment.player, rows).sum())}
    for level in list(record.maps.values())[:1]:
        features |= {"environment": level.environment, "map": hashlib.sha256(level.cells.tobytes()).hexdigest()[:8]}
    lead = next(iter(moment.subjects if moment else ()), segment.player)
    for state in (vars(one) for one in Timeline(engine, record).entities(tick) if one.entity_id == lead):
        for feature, names in _STATE_FEATURES.items():
            if all(name in state for name in names):
                features[feature] = ", ".join(str(state[name]) for name in names)
    if moment is not None:
        features |= {"tick of the moment": tick, "offset in the segment": tick - segment.start_tick}
        features |= {f"measurement {name}": value for name, value in moment.measurements.items()}
    return features


_CLOCKS = {"time", "monotonic", "perf_counter", "process_time", "thread_time", "localtime", "gmtime", "strftime"}
_GLOBAL_RANDOM = random.random.__self__  # type: ignore[attr-defined]
_USE_THE_STAGE = "Draw from stage.random instead."


def content_digest(played: Played) -> str:
    """A hash of everything that would be stored."""
    digest = hashlib.sha256(repr(sorted(played.rejections.items())).encode())
    for episode in played.episodes:
        digest.update(repr((episode.episode_id, episode.split, episode.moments, episode.segments)).encode())
        for rows in (*episode.record.tables.values(), *(level.cells for level in episode.record.maps.values())):
            digest.update(rows.tobytes())
    return digest.hexdigest()


def outcome(
    engine: Engine, scenario: Scenario, request: EpisodeRequest, expected: type[ScenarioError] = ScenarioError
) -> str | None:
    """The digest of a request's episode, or None if it fails in the `expected` way."""
    try:
        return content_digest(play_episode(engine, scenario, request))
    except expected:
        return None


@contextlib.contextmanager
def watching(scenario: Scenario) -> Iterator[set[str]]:
    """Collects the author's uses of the clock and of global random state, which two runs can agree on by luck."""
    authored = scenario.filenames
    found: set[str] = set()

    def watch(frame: FrameType, event: str, function: Any) -> None:
        caller = frame.f_back if event == "call" else frame
        if event in ("call", "c_call") and caller is not None and caller.f_code.co_filename in authored:
            use = _impure_use(function) if event == "c_call" else _impure_method(frame)
            if use is not None:
                found.add(f"{caller.f_code.co_filename}, line {caller.f_lineno}, {use}")

    states, profiler = (random.getstate(), pickle.dumps(np.random.get_state())), sys.getprofile()
    sys.setprofile(watch)
    try:
        yield found
    finally:
        sys.setprofile(profiler)
    if random.getstate() != states[0] and not found:
        found.add(f"Something that it calls uses Python's global random state. {_USE_THE_STAGE}")
    if pickle.dumps(np.random.get_state()) != states[1]:
        found.add(f"It uses NumPy's global random state. {_USE_THE_STAGE}")


def _impure_use(function: Any) -> str | None:
    owner, name = getattr(function, "__self__", None), function.__name__
    is_date = isinstance(owner, type) and issubclass(owner, date) and name in ("now", "utcnow", "today")
    if is_date or (getattr(function, "__module__", None) == "time" and name.removesuffix("_ns") in _CLOCKS):
        return "reads the clock. Use stage.tick for time and stage.random for chance."
    return f"uses Python's global random state. {_USE_THE_STAGE}" if owner is _GLOBAL_RANDOM else None


def _impure_method(frame: FrameType) -> str | None:
    is_global = frame.f_code.co_filename == random.__file__ and frame.f_locals.get("self") is _GLOBAL_RANDOM
    return f"uses Python's global random state. {_USE_THE_STAGE}" if is_global else None


def outcomes_in_fresh_process(jobs: Sequence[tuple[Scenario, EpisodeRequest]]) -> list[str | None]:
    """Each job's `outcome` as a worker would find it: from its bundle alone, with another order of sets."""
    hash_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    with tempfile.TemporaryDirectory() as elsewhere:
        process = subprocess.run(
            [sys.executable, "-P", "-m", __name__, elsewhere],
            input=pickle.dumps([(replace(one.source, folder=""), one.name, request) for one, request in jobs]),
            capture_output=True,
            env=os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONBREAKPOINT": "0"},
        )
    if process.returncode:
        reason = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise IsoloomError(
            f"The scenario fails in a fresh process, as it would on another node: {reason}\nOnly the modules that it "
            "imports travel with it. Put data in a module, or read it by an absolute path that every node has."
        )
    return [None if word == "None" else word for word in process.stdout.decode().split()[-len(jobs) :]]


def _serve(empty_folder: str) -> None:
    os.chdir(empty_folder)
    try:
        with contextlib.redirect_stdout(sys.stderr), ending_hangs():
            jobs = [(load_scenario(source, name), request) for source, name, request in pickle.load(sys.stdin.buffer)]
            engine = load_engine(jobs[0][1].engine or jobs[0][0].engine, jobs[0][1].options)
            outcomes = [outcome(engine, scenario, request, NoMomentError) for scenario, request in jobs]
    except IsoloomError as error:
        sys.exit("\n" + str(error).partition("\n")[0])
    print("", *outcomes)


if __name__ == "__main__":
    _serve(sys.argv[1])

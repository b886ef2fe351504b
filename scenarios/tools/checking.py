"""Runs a scenario over its strata and says whether it is fit for a corpus."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ...engine_bridge.errors import IsoloomError, one_line
from ...engine_bridge.protocol import Engine
from ..definition import Scenario
from ..episodes import EpisodeRequest, stratum_label
from ..playing.attempts import play_episode
from ..playing.failures import NoMomentError, ScenarioError
from ..playing.reports import reproducing_command
from .determinism import content_digest, outcome, outcomes_in_fresh_process, watching
from .variety import Variety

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

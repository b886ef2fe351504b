"""Plays one episode of a scenario: attempts, until one shows its moment."""

import contextlib
import copy
import pkgutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import cast

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Engine
from ...engine_bridge.records import SPLITS, EpisodeRecord
from ...engine_bridge.registry import DEFAULT_ENGINE
from ...engine_bridge.seeds import stable_id
from ..arguments import code_of, whole_number
from ..definition import MAX_FORKS, Scenario
from ..episodes import (
    MAX_ATTEMPTS,
    SHARED,
    Cut,
    Episode,
    EpisodeRequest,
    Played,
    RecordedMoment,
    attempt_seed,
    stratum_label,
)
from ..staging.base_stage import BaseStage
from .branching import fork_branches
from .cutting import Window, cut_windows
from .failures import NoMomentError, Rejected, ScenarioError
from .reports import declared_at, describe_error, episode_report
from .stalls import Stalled, stopping_stalls

_STAGES = {DEFAULT_ENGINE: "iso.stage:Stage", "vizdoom": "vizdoom.stage:VizdoomStage"}


def play_episode(engine: Engine, scenario: Scenario, request: EpisodeRequest, may_wait: bool = False) -> Played:
    """The first attempt that shows the scenario's moment, with its branches. It depends on nothing but its inputs.

    With `may_wait`, a scenario that sleeps is left to the caller's own limit.
    """
    request = _checked(scenario, request)
    rejections: Counter[str] = Counter()
    advice: dict[str, str] = {}
    for attempt in range(MAX_ATTEMPTS):
        try:
            return Played(_attempt(engine, scenario, request, attempt, may_wait), dict(rejections))
        except Rejected as rejected:
            rejections[rejected.cause] += 1
            advice[rejected.cause] = rejected.advice
        except (Exception, SystemExit, Stalled) as error:
            problem = describe_error(error, scenario.filenames, declared_at(scenario))
            raise ScenarioError(episode_report(problem, scenario, request)) from error
    causes = "".join(f"\n  {count} × {cause}. {advice[cause]}".rstrip() for cause, count in rejections.most_common())
    problem = f"{declared_at(scenario)}: no moment after {MAX_ATTEMPTS} attempts, because{causes}"
    raise NoMomentError(episode_report(problem, scenario, request), stratum_label(request.stratum), rejections)


def rejected_attempt(engine: Engine, scenario: Scenario, request: EpisodeRequest) -> EpisodeRecord:
    """All that a request's first attempt played, for an author to see why it shows no moment."""
    request = _checked(scenario, request)
    stage = _stage_type(scenario)(engine, scenario, request, attempt_seed(request.seed, 0))
    with contextlib.suppress(Rejected):
        cut_windows(stage, scenario, _perform(stage, scenario, request), Random(0))
    return stage.record


def _checked(scenario: Scenario, request: EpisodeRequest) -> EpisodeRequest:
    code_of("split", request.split, SPLITS)
    code_of("split for fixed maps", request.fixed_map_split, (*SPLITS, SHARED))
    scenario.segment_ticks(chosen=request.segment_ticks)
    whole_number("forks", request.forks, 0, MAX_FORKS)
    given = {scenario.axis(axis): value for axis, value in request.stratum.items()}
    if missing := [axis for axis in scenario.strata if axis not in given]:
        raise InputError(f"A stratum of {scenario.name} needs a value for {' and '.join(missing)}.")
    stratum = {axis: scenario.value(axis, given[axis]) for axis in scenario.strata}
    return replace(request, stratum=stratum, parameters=scenario.resolve_parameters(request.parameters))


def _stage_type(scenario: Scenario) -> type[BaseStage]:
    if scenario.stage is None and scenario.engine in _STAGES:
        return cast(type[BaseStage], pkgutil.resolve_name(f"isoloom.scenarios.{_STAGES[scenario.engine]}"))
    return scenario.stage or BaseStage


def _perform(stage: BaseStage, scenario: Scenario, request: EpisodeRequest) -> object:
    # A copy, so that a scenario that changes a list among its parameters cannot change the next episode.
    return scenario.function(stage, **request.stratum, **copy.deepcopy(request.parameters))


def _attempt(
    engine: Engine, scenario: Scenario, request: EpisodeRequest, attempt: int, may_wait: bool
) -> tuple[Episode, ...]:
    seed = attempt_seed(request.seed, attempt)
    stage = _stage_type(scenario)(engine, scenario, request, seed)
    random = Random(stable_id("cutting", seed))
    with stopping_stalls(scenario.filenames, stage.ticks_played, may_wait):
        windows = cut_windows(stage, scenario, _perform(stage, scenario, request), random)
        forks = fork_branches(stage, windows, scenario.forks + request.forks, random)

    def episode(branch: int, record: EpisodeRecord, windows: Sequence[Window]) -> Episode:
        episode_id = stable_id("episode", seed, branch)
        moments, segments = _moments_and_segments(episode_id, windows, request.segment_ticks)
        label = stratum_label(request.stratum)
        return Episode(episode_id, scenario.name, label, request.seed, attempt, stage.split, record, moments, segments)

    parent = episode(0, stage.record, windows)
    branches = [
        replace(
            episode(number, record, [window]),
            parent_id=parent.episode_id,
            fork_tick=change.tick,
            fork_player=change.entity,
        )
        for number, (change, record, window) in enumerate(forks, start=1)
    ]
    return (parent, *branches)


def _moments_and_segments(
    episode_id: int, windows: Sequence[Window], ticks: int
) -> tuple[tuple[RecordedMoment, ...], tuple[Cut, ...]]:
    moments, segments = [], []
    for start, players, moment, witnesses in windows:
        group_id, moment_id = stable_id("group", episode_id, start), None
        if moment is not None:
            moment_id = stable_id("moment", group_id)
            span = moment.start, moment.end - moment.start + 1
            moments.append(
                RecordedMoment(moment_id, *span, moment.subjects, witnesses, moment.kind, moment.measurements)
            )
        segments += [Cut(group_id ^ (one + 1), one, start, ticks, group_id, moment_id) for one in players]
    return tuple(moments), tuple(segments)

"""Plays one episode of a scenario: attempts until one shows its moment, then its segments, then its branches.

A window is the ticks that are kept around one moment, with the players who see it. A branch is a recorded future that
differs from its parent by one player's input.
"""

import contextlib
import copy
import functools
import itertools
import pkgutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple, TypeVar, cast

from ..engine_bridge.errors import InputError
from ..engine_bridge.gym.names import ANY_GAME, is_game
from ..engine_bridge.protocol import Engine
from ..engine_bridge.records import SPLITS, EpisodeRecord
from ..engine_bridge.registry import DEFAULT_ENGINE
from ..engine_bridge.seeds import stable_id
from ..engine_bridge.visibility import HIDDEN_BELOW, hidden_ticks, is_spoilt
from .arguments import code_of, whole_number
from .definition import MAX_FORKS, Scenario
from .episodes import (
    FORK_MOMENT,
    MAX_ATTEMPTS,
    SHARED,
    Cut,
    EpisodeRequest,
    Played,
    PlayedEpisode,
    RecordedMoment,
    attempt_seed,
    stratum_label,
)
from .error_reports import declared_at, describe_error, episode_report
from .failures import HIDDEN_SUBJECT, NoMomentError, Rejected, ScenarioError
from .moments import Moment, OrdinaryPlay
from .staging.base_stage import BaseStage
from .staging.counterfactuals import Change, first_difference, played_further, replay_with
from .staging.timeline import Timeline
from .stalls import Stalled, stopping_stalls

_STAGES = {DEFAULT_ENGINE: "iso.stage:Stage", "vizdoom": "vizdoom.stage:VizdoomStage", ANY_GAME: "gym.stage:GymStage"}
MAX_CANDIDATES = 10_000
_DRAWS_PER_BRANCH = 8
Result = TypeVar("Result")
_Episodes = tuple[PlayedEpisode, ...]


class Window(NamedTuple):
    """The ticks of one group of segments."""

    start: int
    players: tuple[int, ...]
    moment: Moment | None = None
    witnesses: tuple[int, ...] = ()
    ticks: int | None = None
    """Its length, where the game's end cuts it short."""


def play_episode(engine: Engine, scenario: Scenario, request: EpisodeRequest, may_wait: bool = False) -> Played:
    """The first attempt that shows the scenario's moment, with its branches. It depends on nothing but its inputs.

    With `may_wait`, a scenario that sleeps is left to the caller's own limit.
    """

    def finish(stage: BaseStage, episode: PlayedEpisode, windows: list[Window], random: Random) -> _Episodes:
        branches = fork_branches(stage, windows, scenario.forks + request.forks, random)
        if request.clip_ticks:
            branches = _lengthened(stage, windows, branches, request.clip_ticks)
        episode = episode if episode.record is (record := stage.record) else replace(episode, record=record)
        return with_branches(episode, windows, branches, request.segment_ticks)

    return Played(*_first_accepted(engine, scenario, request, may_wait, finish))


def stage_play(engine: Engine, scenario: Scenario, request: EpisodeRequest) -> tuple[BaseStage, PlayedEpisode]:
    """An episode with no segments or branches, and its stage, which can play on. For a worker: it may wait."""
    return _first_accepted(engine, scenario, request, True, lambda stage, episode, *_: (stage, episode))[0]


def _first_accepted(
    engine: Engine,
    scenario: Scenario,
    request: EpisodeRequest,
    may_wait: bool,
    finish: Callable[[BaseStage, PlayedEpisode, list[Window], Random], Result],
) -> tuple[Result, dict[str, int]]:
    request = _checked(engine, scenario, request)
    rejections: Counter[str] = Counter()
    advice: dict[str, str] = {}
    for attempt in range(MAX_ATTEMPTS):
        try:
            seed = attempt_seed(request.seed, attempt)
            stage, random = _stage_type(scenario)(engine, scenario, request, seed), Random(stable_id("cutting", seed))
            with stopping_stalls(scenario.filenames, stage.ticks_played, may_wait):
                windows = cut_windows(stage, scenario, _perform(stage, scenario, request), random)
                labels = request.entry, scenario.name, stratum_label(request.stratum), request.seed, stage.split
                identity = stable_id("episode", seed, 0), *labels, request.index, attempt
                return finish(stage, PlayedEpisode(*identity, record=stage.record), windows, random), dict(rejections)
        except Rejected as rejected:
            rejections[rejected.cause] += 1
            advice[rejected.cause] = rejected.advice
            request = replace(request, least_kept_ticks=0)  # What it requires may not hold for so long.
        except (Exception, SystemExit, Stalled) as error:
            problem = describe_error(error, scenario.filenames, declared_at(scenario))
            raise ScenarioError(episode_report(problem, scenario, request)) from error
    causes = "".join(f"\n  {count} × {cause}. {advice[cause]}".rstrip() for cause, count in rejections.most_common())
    problem = f"{declared_at(scenario)}: no moment after {MAX_ATTEMPTS} attempts, because{causes}"
    raise NoMomentError(episode_report(problem, scenario, request), stratum_label(request.stratum), rejections)


def rejected_attempt(engine: Engine, scenario: Scenario, request: EpisodeRequest) -> EpisodeRecord:
    """All that a request's first attempt played, for an author to see why it shows no moment."""
    request = _checked(engine, scenario, request)
    stage = _stage_type(scenario)(engine, scenario, request, attempt_seed(request.seed, 0))
    with contextlib.suppress(Rejected):
        cut_windows(stage, scenario, _perform(stage, scenario, request), Random(0))
    return stage.record


def unplayed_stage(engine: Engine, scenario: Scenario, request: EpisodeRequest) -> BaseStage:
    """One that can make branches of a record that was played before."""
    return _stage_type(scenario)(engine, scenario, request, request.seed)


def _checked(engine: Engine, scenario: Scenario, request: EpisodeRequest) -> EpisodeRequest:
    code_of("split", request.split, SPLITS)
    code_of("split for fixed maps", request.fixed_map_split, (*SPLITS, SHARED))
    scenario.segment_ticks(chosen=request.segment_ticks)
    whole_number("forks", request.forks, 0, MAX_FORKS)
    given = {scenario.axis(axis): value for axis, value in request.stratum.items()}
    if missing := [axis for axis in scenario.strata if axis not in given]:
        raise InputError(f"A stratum of {scenario.name} needs a value for {' and '.join(missing)}.")
    stratum = {axis: scenario.value(axis, given[axis]) for axis in scenario.strata}
    parameters = scenario.resolve_parameters(request.parameters)
    return replace(request, stratum=stratum, parameters=parameters, engine=engine.spec.name)


def _stage_type(scenario: Scenario) -> type[BaseStage]:
    engine = ANY_GAME if is_game(scenario.engine) else scenario.engine
    if scenario.stage is None and engine in _STAGES:
        return _own_stage(engine)
    return scenario.stage or BaseStage


@functools.cache
def _own_stage(engine: str) -> type[BaseStage]:
    return cast(type[BaseStage], pkgutil.resolve_name(f"isoloom.scenarios.{_STAGES[engine]}"))


def _perform(stage: BaseStage, scenario: Scenario, request: EpisodeRequest) -> object:
    # A copy, so that a scenario that changes a list among its parameters cannot change the next episode.
    return scenario.function(stage, **request.stratum, **copy.deepcopy(request.parameters))


def with_branches(
    parent: PlayedEpisode, windows: Sequence[Window], branches: Sequence["Branch"], segment_ticks: int
) -> _Episodes:
    """The episode and its branches, each with its moments and segments."""

    def cut(episode: PlayedEpisode, windows: Sequence[Window]) -> PlayedEpisode:
        moments, segments = _moments_and_segments(episode.episode_id, windows, segment_ticks)
        return replace(episode, moments=moments, segments=segments)

    episodes = [cut(parent, windows)]
    for number, (change, record, window) in enumerate(branches, start=1):
        episode_id = stable_id("episode", attempt_seed(parent.seed, parent.attempt), number)
        branch = replace(parent, episode_id=episode_id, record=record, parent_id=parent.episode_id)
        episodes.append(cut(replace(branch, fork_tick=change.tick, fork_player=change.entity), [window]))
    return tuple(episodes)


def _moments_and_segments(
    episode_id: int, windows: Sequence[Window], ticks: int
) -> tuple[tuple[RecordedMoment, ...], tuple[Cut, ...]]:
    moments, segments = [], []
    for start, players, moment, witnesses, fewer in windows:
        group_id, moment_id = stable_id("group", episode_id, start), None
        if moment is not None:
            moment_id = stable_id("moment", group_id)
            span = moment.start, moment.end - moment.start + 1
            moments.append(
                RecordedMoment(moment_id, *span, moment.subjects, witnesses, moment.kind, moment.measurements)
            )
        segments += [Cut(group_id ^ (one + 1), one, start, fewer or ticks, group_id, moment_id) for one in players]
    return tuple(moments), tuple(segments)


def cut_windows(stage: BaseStage, scenario: Scenario, returned: object, random: Random) -> list[Window]:
    """Windows that do not overlap, for what the scenario returned. The stage plays on until the last one ends."""
    candidates = None if isinstance(returned, OrdinaryPlay) else _candidates(returned)
    stage.play_on(0)
    if len(stage.record.players) < scenario.views:
        raise Rejected(f"it has fewer players than its {scenario.views} view(s)", "Spawn a hero for each view.")
    windows = (
        _tile(stage, scenario, returned, random) if candidates is None else _around(stage, scenario, candidates, random)
    )
    stage.play_on(max(window.start for window in windows) + stage.segment_ticks)
    return windows if stage.ended_at is None else _before_the_end(windows, stage.ended_at + 1, stage.segment_ticks)


def _before_the_end(windows: Sequence[Window], stop: int, length: int) -> list[Window]:
    """Moved back to stop with the game's last state, and cut short if the game is shorter than they are."""
    moved = {}
    for window in sorted(windows, reverse=True):
        start = max(0, min(window.start, stop - length))
        ticks = min(length, stop - start)
        if ticks < 2 or (window.moment and window.moment.end >= start + ticks):
            raise Rejected("the game ended too soon for its segments", "Lower segment_ticks or `windows`.")
        moved[window.start], stop = window._replace(start=start, ticks=ticks), start
    return [moved[window.start] for window in windows]


def _candidates(returned: object) -> list[Moment]:
    if returned is None:
        raise Rejected("it returned None", "A scenario ends with `return` and its moments.")
    found = list(itertools.islice(returned, MAX_CANDIDATES)) if isinstance(returned, Iterable) else [returned]
    moments = []
    for moment in found:
        if not isinstance(moment, Moment):
            raise InputError(
                f"A scenario returns moments, from stage.events(...) or stage.moment(...), not {type(moment).__name__}."
            )
        moments.append(moment)
    if not moments:
        raise Rejected("its moment did not happen")
    return moments


def _tile(stage: BaseStage, scenario: Scenario, play: object, random: Random) -> list[Window]:
    first = max(stage.earliest_start, stage.tick - stage.kept_ticks) & ~1
    if isinstance(play, OrdinaryPlay) and play.start is not None:
        first = play.start
    players = tuple(sorted(random.sample(stage.record.players, scenario.views)))
    return [Window(start, players) for start in range(first, first + stage.kept_ticks, stage.segment_ticks)]


def _around(stage: BaseStage, scenario: Scenario, candidates: Sequence[Moment], random: Random) -> list[Window]:
    windows: list[Window] = []
    refusals = []
    for moment in candidates:
        _check_against_record(stage, moment)
        try:
            start = _choose_start(stage, moment, windows, random)
            witnesses = stage.witnesses(moment.subjects, moment.start, moment.end)
            viewers = _choose_viewers(moment, witnesses, scenario.views, random)
            _check_hiding(stage, moment, viewers)
            windows.append(Window(start, viewers, moment, witnesses))
        except Rejected as refusal:
            refusals.append(refusal)
        if len(windows) == scenario.windows:
            return windows
    if not windows:
        raise refusals[0]
    raise Rejected(f"it has fewer than {scenario.windows} moments that fit in segments of their own")


def _check_against_record(stage: BaseStage, moment: Moment) -> None:
    if not 0 <= moment.start <= moment.end <= stage.tick:
        raise InputError(
            f"A moment runs from tick {moment.start} to {moment.end}; it must run forwards, and end by the "
            f"current tick, {stage.tick}."
        )
    record = stage.record
    for subject in moment.subjects:
        if subject not in record.players and subject not in record.tables["entities"]["entity_id"]:
            raise InputError(f"A moment's subject is {subject}, and no entity in the episode has that id.")
    if strangers := set(moment.viewers or ()) - set(record.players):
        raise InputError(f"Only players have views, and entity {min(strangers)} is no player.")


def _choose_start(stage: BaseStage, moment: Moment, taken: Sequence[Window], random: Random) -> int:
    length = stage.segment_ticks
    # The first window also holds the author's forks, so that the branches show where they part.
    forks = [] if taken else [fork.tick for fork in stage.forks]
    first, last = min([moment.start, *forks]), max([moment.end, *(tick + 1 for tick in forks)])
    if first < stage.earliest_start:
        raise Rejected("its moment begins while the scene is still being set", "Let a tick or two pass before it.")
    starts = range(max(stage.earliest_start, last - length + 2) & ~1, first + 1, 2)
    if not starts:
        raise Rejected(
            f"its moment is too long for a segment of {length} ticks",
            f"The moment{' with its forks' if forks else ''} lasts {last - first + 1} ticks. Shorten it, raise "
            "segment_ticks in the recipe, or declare @scenario(min_segment_ticks=...).",
        )
    free = [start for start in starts if all(abs(start - window.start) >= length for window in taken)]
    if not free:
        raise Rejected("its moments are too close together")
    return random.choice(free)


def _choose_viewers(moment: Moment, witnesses: Sequence[int], views: int, random: Random) -> tuple[int, ...]:
    pool = list(witnesses if moment.viewers is None else moment.viewers)
    needed = max(views, moment.witnesses)
    if len(pool) < views or len(witnesses) < moment.witnesses:
        raise Rejected("no player sees its moment" if needed == 1 else f"fewer than {needed} players see its moment")
    random.shuffle(pool)
    pool.sort(key=lambda player: (*moment.subjects, player).index(player))
    return tuple(sorted(pool[:views]))


def _check_hiding(stage: BaseStage, moment: Moment, viewers: Sequence[int]) -> None:
    engine, record, ticks = stage.engine, stage.record, range(moment.start, moment.end + 1)
    for subject in moment.hidden:
        if not all(hidden_ticks(engine, record, [subject], ticks, [one], HIDDEN_BELOW) for one in viewers):
            raise Rejected(
                "a subject that should be hidden never is",
                f"Scenery must leave under {HIDDEN_BELOW:.0%} of it, as at a stage.spot_behind_cover().",
            )
    meant_to_be_seen = [subject for subject in moment.subjects if subject not in moment.hidden]
    if is_spoilt(engine, record, meant_to_be_seen, ticks, viewers, stage.min_visible):
        raise Rejected(
            HIDDEN_SUBJECT,
            f"It leaves under {stage.min_visible:.0%} of it. If that is meant, return moment.hiding(subject); if it "
            "does not matter, set min_visible = 0 in the recipe.",
        )


class Branch(NamedTuple):
    change: Change
    record: EpisodeRecord
    window: Window
    """The parent's ticks and players, around the span from the fork to the first state that differs."""


def fork_branches(stage: BaseStage, windows: Sequence[Window], count: int, random: Random) -> list[Branch]:
    """The author's forks, then random ones up to `count`. Each really differs from its parent and its siblings."""
    branches: list[Branch] = []
    for change in stage.forks:
        if (branch := _branch(stage, stage.record, change, _window_holding(stage, change, windows), branches)) is None:
            raise Rejected("a fork changed nothing within its segment")
        branches.append(branch)
    return random_branches(stage, stage.record, windows[0], count, random, branches)


def random_branches(
    stage: BaseStage, record: EpisodeRecord, window: Window, count: int, random: Random, made: Sequence[Branch] = ()
) -> list[Branch]:
    """Those that are `made`, and more up to `count`."""
    branches, changes = list(made), _random_changes(stage, record, window, count * _DRAWS_PER_BRANCH, random)
    while len(branches) < count:
        if (change := next(changes, None)) is None:
            raise Rejected("too few other inputs changed anything within its segment")
        if (branch := _branch(stage, record, change, window, branches)) is not None:
            branches.append(branch)
    return branches


def _lengthened(stage: BaseStage, windows: Sequence[Window], forks: Sequence[Branch], ticks: int) -> list[Branch]:
    """Plays the episode and its branches on, until a clip of so many ticks can begin at any moment or segment."""

    def stop(window: Window) -> int:
        return (window.moment.start if window.moment else window.start) + ticks

    stage.play_on(max(map(stop, [*windows, *(fork.window for fork in forks)])))
    return [
        fork._replace(record=played_further(stage.engine, fork.record, stage.record, stop(fork.window)))
        for fork in forks
    ]


def _window_holding(stage: BaseStage, change: Change, windows: Sequence[Window]) -> Window:
    for window in windows:
        if window.start <= change.tick < window.start + stage.segment_ticks - 1:
            if change.tick < _after_last_edit(stage, stage.record, window):
                raise InputError(
                    f"The fork at tick {change.tick} comes before a spawn or an edit in its segment, which may not "
                    "fit the other future. Fork after the last of them."
                )
            return window
    raise Rejected("a fork lies outside its segments")


def _after_last_edit(stage: BaseStage, record: EpisodeRecord, window: Window) -> int:
    if "interventions" not in record.tables:
        return window.start
    edits = record.between("interventions", window.start, window.start + stage.segment_ticks)
    return int(edits["tick"][-1]) + 1 if len(edits) else window.start


def _random_changes(
    stage: BaseStage, record: EpisodeRecord, window: Window, count: int, random: Random
) -> Iterator[Change]:
    earliest = _after_last_edit(stage, record, window)
    if earliest < window.start + stage.segment_ticks - 1:
        # In the segment's first half, so that the rest of it shows what the other input does.
        tick = random.randint(earliest, max(earliest, window.start + stage.segment_ticks // 2 - 1))
        player = random.choice(window.players)
        yield from (stage.random_change(tick, player, random) for _ in range(count))


def _branch(
    stage: BaseStage, parent: EpisodeRecord, change: Change, window: Window, siblings: Sequence[Branch]
) -> Branch | None:
    engine, stop = stage.engine, window.start + stage.segment_ticks
    record = replay_with(engine, parent, change, stop)
    parted = first_difference(engine.spec, parent, record, range(change.tick + 1, stop))
    shown = range(window.start, stop)
    if parted is None or any(first_difference(engine.spec, other.record, record, shown) is None for other in siblings):
        return None
    moment = Moment(change.tick, parted, (change.entity,), FORK_MOMENT)
    witnesses = Timeline(engine, record).witnesses(moment.subjects, moment.start, moment.end)
    return Branch(change, record, Window(window.start, window.players, moment, witnesses))

"""Chooses an attempt's windows: which ticks are kept, around which moments, seen by whom."""

import itertools
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from ...engine_bridge.errors import InputError
from ..definition import Scenario
from ..moments import Moment, OrdinaryPlay
from ..staging.base_stage import BaseStage
from .failures import Rejected

MAX_CANDIDATES = 10_000


class Window(NamedTuple):
    """The ticks of one group of segments."""

    start: int
    players: tuple[int, ...]
    moment: Moment | None = None
    witnesses: tuple[int, ...] = ()


def cut_windows(stage: BaseStage, scenario: Scenario, returned: object, random: Random) -> list[Window]:
    """Windows that do not overlap, for what the scenario returned. The stage plays on until the last one ends."""
    candidates = None if isinstance(returned, OrdinaryPlay) else _candidates(returned)
    stage.play_on(0)
    if len(stage.record.players) < scenario.views:
        raise Rejected(f"it has fewer players than its {scenario.views} view(s)", "Spawn a hero for each view.")
    windows = _tile(stage, scenario, random) if candidates is None else _around(stage, scenario, candidates, random)
    stage.play_on(max(window.start for window in windows) + stage.segment_ticks)
    return windows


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


def _tile(stage: BaseStage, scenario: Scenario, random: Random) -> list[Window]:
    first = max(stage.earliest_start, stage.tick - stage.kept_ticks) & ~1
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
            windows.append(Window(start, _choose_viewers(moment, witnesses, scenario.views, random), moment, witnesses))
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

"""Forks an accepted attempt into recorded futures that differ from it by one player's input."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from ...engine_bridge.errors import InputError
from ...engine_bridge.records import EpisodeRecord
from ..episodes import FORK_MOMENT
from ..moments import Moment
from ..staging.base_stage import BaseStage
from ..staging.counterfactuals import Change, first_difference, replay_with
from ..staging.timeline import Timeline
from .cutting import Window
from .failures import Rejected

_DRAWS_PER_BRANCH = 8


class Branch(NamedTuple):
    change: Change
    record: EpisodeRecord
    window: Window
    """The parent's ticks and players, around the span from the fork to the first state that differs."""


def fork_branches(stage: BaseStage, windows: Sequence[Window], count: int, random: Random) -> list[Branch]:
    """The author's forks, then random ones up to `count`. Each really differs from its parent and its siblings."""
    branches: list[Branch] = []
    for change in stage.forks:
        if (branch := _branch(stage, change, _window_holding(stage, change, windows), branches)) is None:
            raise Rejected("a fork changed nothing within its segment")
        branches.append(branch)
    if len(branches) < count:
        for change in _random_changes(stage, windows[0], count * _DRAWS_PER_BRANCH, random):
            if (branch := _branch(stage, change, windows[0], branches)) is not None:
                branches.append(branch)
            if len(branches) == count:
                return branches
        raise Rejected("too few other inputs changed anything within its segment")
    return branches


def _window_holding(stage: BaseStage, change: Change, windows: Sequence[Window]) -> Window:
    for window in windows:
        if window.start <= change.tick < window.start + stage.segment_ticks - 1:
            if change.tick < _after_last_edit(stage, window):
                raise InputError(
                    f"The fork at tick {change.tick} comes before a spawn or an edit in its segment, which may not "
                    "fit the other future. Fork after the last of them."
                )
            return window
    raise Rejected("a fork lies outside its segments")


def _after_last_edit(stage: BaseStage, window: Window) -> int:
    record = stage.record
    if "interventions" not in record.tables:
        return window.start
    edits = record.between("interventions", window.start, window.start + stage.segment_ticks)
    return int(edits["tick"][-1]) + 1 if len(edits) else window.start


def _random_changes(stage: BaseStage, window: Window, count: int, random: Random) -> Iterator[Change]:
    earliest = _after_last_edit(stage, window)
    if earliest < window.start + stage.segment_ticks - 1:
        # In the segment's first half, so that the rest of it shows what the other input does.
        tick = random.randint(earliest, max(earliest, window.start + stage.segment_ticks // 2 - 1))
        player = random.choice(window.players)
        yield from (stage.random_change(tick, player, random) for _ in range(count))


def _branch(stage: BaseStage, change: Change, window: Window, siblings: Sequence[Branch]) -> Branch | None:
    engine, parent, stop = stage.engine, stage.record, window.start + stage.segment_ticks
    record = replay_with(engine, parent, change, stop)
    parted = first_difference(engine.spec, parent, record, range(change.tick + 1, stop))
    shown = range(window.start, stop)
    if parted is None or any(first_difference(engine.spec, other.record, record, shown) is None for other in siblings):
        return None
    moment = Moment(change.tick, parted, (change.entity,), FORK_MOMENT)
    witnesses = Timeline(engine, record).witnesses(moment.subjects, moment.start, moment.end)
    return Branch(change, record, Window(window.start, window.players, moment, witnesses))

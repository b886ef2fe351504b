"""Where a segment's clips lie, and which of their frames show its moment. Loaders and exports cut by these rules."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.annotations import annotations_of
from ...engine_bridge.errors import InputError
from ...engine_bridge.seeds import stable_id
from .episode import Segment, Shard, whole_number
from .selection import Selection, ShownMoment


class Sort(NamedTuple):
    """All that decides how many clips a segment gives."""

    scenario: str
    ticks: int
    reach: int
    """The ticks that a clip of it can span, or at least as many as were asked for."""


class Draw(NamedTuple):
    """Decides an anchored clip's offset, and a caption's wording."""

    seed: int = 0
    epoch: int = 0


@dataclass(frozen=True)
class Cutting:
    length: int
    skip: int = 1
    stride: int | None = None
    anchor: str | None = None

    def __post_init__(self) -> None:
        for name in ("length", "skip", *(["stride"] if self.stride is not None else [])):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), 1))
        if self.anchor not in (None, "moment"):
            raise InputError(f"anchor is {self.anchor!r}; give 'moment', or leave it out.")
        if self.anchor and self.stride:
            raise InputError("An anchored segment gives one clip, so there is no `stride`. Leave one of them out.")

    @property
    def span(self) -> int:
        return (self.length - 1) * self.skip + 1

    def sort_of(self, segment: Segment) -> Sort:
        reach = segment.ticks if segment.ticks >= self.span else min(len(reach_of(segment)), self.span)
        return Sort(segment.scenario, segment.ticks, reach)

    def sorts_in(self, selection: Selection, shard: Shard) -> Counter[Sort]:
        """Its selected segments. Where the plan says that they are long enough, their episodes are not looked at."""
        entry, lengths = shard.source.manifest.entry(shard.summary.entry), selection.lengths_of(shard)
        promised = min((plan.get("clip_ticks", 0) for plan in entry.plans), default=0) if entry else 0
        if any(max(ticks, promised) < self.span for _, ticks in lengths):
            return Counter(map(self.sort_of, selection.segments_of(shard)))
        return Counter({Sort(name, ticks, max(ticks, self.span)): count for (name, ticks), count in lengths.items()})

    def count(self, sort: Sort) -> int:
        if self.anchor or sort.ticks < self.span:
            return int(sort.reach >= self.span)
        return len(clip_starts(sort.ticks, self.length, self.skip, self.stride))

    def starts(self, segment: Segment, selection: Selection, draw: Draw) -> list[int]:
        """The first tick of each of its clips."""
        if segment.ticks >= self.span and not self.anchor:
            return list((segment.start_tick + clip_starts(segment.ticks, self.length, self.skip, self.stride)).tolist())
        reach = reach_of(segment)
        possible = range(reach.start, reach.stop - self.span + 1)
        if not possible:
            return []
        if not self.anchor:
            return [min(segment.start_tick, possible[-1])]
        whole = ShownMoment(segment.start_tick, segment.start_tick + segment.ticks, None)
        moments = selection.moments_in(segment) or [whole]
        choices = sorted({start for each in moments for start in self._holding(each, reach, possible)})
        # Each epoch moves on by a step that is prime to their number, so none comes again before all have come.
        roll, count = stable_id("anchor", draw.seed, segment.group_id), len(choices)
        step = next(step for step in range(count * 5 // 13, 2 * count) if math.gcd(step, count) == 1)
        return [choices[(roll + draw.epoch * step) % count]]

    def _holding(self, moment: ShownMoment, reach: range, possible: range) -> range:
        """The starts of the clips that hold a moment, or that lie inside one that is longer than they are."""
        start, stop = max(moment.start, reach.start), min(moment.stop, reach.stop)
        first, last = sorted((start, stop - self.span))
        if moment.sighted is not None:
            first, last = max(first, moment.sighted - self.span + 1), min(last, moment.sighted)
        return range(max(first, possible.start), min(last, possible[-1]) + 1)

    def require_every_scenario(self, sorts: Iterable[Sort], can_draw: bool, *, command_line: bool = False) -> None:
        """Refuse a clip that no segment of some scenario can serve."""
        reaches: dict[str, list[int]] = {}
        for sort in sorted(sorts):
            reaches.setdefault(sort.scenario, []).append(sort.reach)
        short = {name: max(each) for name, each in reaches.items() if max(each) < self.span}
        if not short:
            return
        most, fitting = len(range(0, min(short.values()), self.skip)), [name for name in reaches if name not in short]
        fixes = [f"Give --length {most} or less" if command_line else f"Give length={most} or less"]
        if fitting:
            only = " ".join(f"--scenario {name}" for name in fitting) if command_line else f"scenario={fitting}"
            fixes.append(f"take only the others with {only}")
        fixes.append(f"record anew with {'clip' if can_draw else 'segment'}_ticks = {self.span} in the recipe")
        fixes[-1] += "" if can_draw else " (a segment never outlasts its game)"
        raise InputError(
            f"A clip of {self.length} frames spans {self.span} ticks. The {'episodes' if can_draw else 'segments'} are "
            f"too short for that in {len(short)} of {len(reaches)} scenarios: "
            f"{', '.join(f'{name} ({ticks} ticks)' for name, ticks in short.items())}. {', or '.join(fixes)}."
        )


def reach_of(segment: Segment) -> range:
    """The states that its clips may show: the episode's, or if frames cannot be drawn, its player's unbroken run."""
    if segment.episode.shard.source.manifest.spec.abilities.draw_from_state:
        return range(segment.episode.ticks + 1)
    start = stop = 0
    for first, ticks in sorted(
        (s.start_tick, s.ticks) for s in segment.episode.segments() if s.player == segment.player
    ):
        if first > stop:
            if first > segment.start_tick:
                break
            start = first
        stop = max(stop, first + ticks)
    return range(start, stop)


def viewers_of(segment: Segment, ticks: range) -> list[int]:
    """The players whose frames can be had for these ticks of a segment's clip."""
    episode = segment.episode
    reaches = {player: reach_of(replace(segment, player=player)) for player in episode.players}
    viewers = [player for player, reach in reaches.items() if ticks[0] in reach and ticks[-1] in reach]
    if len(viewers) < len(reaches) and annotations_of(episode.shard.source.engine()).shared_view:
        return list(reaches)
    return viewers


def moment_mask(moments: Sequence[ShownMoment], ticks: range) -> NDArray[np.bool_]:
    """A frame stands for the ticks up to the next, so that no moment falls between two."""
    mask = np.zeros(len(ticks), np.bool_)
    for start, stop, _ in moments:
        mask[max((start - ticks.start) // ticks.step, 0) : max(-((ticks.start - stop) // ticks.step), 0)] = True
    return mask


def clip_starts(ticks: int, length: int, skip: int = 1, stride: int | None = None) -> NDArray[np.int64]:
    """The offsets of the clips in a segment of `ticks` ticks. A segment that is too short has none.

    A clip begins every `stride` ticks, by default where the one before ends. The last clip ends with the segment, whose
    last tick often holds the outcome. The one before it is left out if it would be a near-copy.
    """
    last = ticks - (length - 1) * skip - 1
    if last < 0:
        return np.zeros(0, np.int64)
    stride = stride or length * skip
    starts = np.arange(0, last, stride, dtype=np.int64)
    return np.append(starts[2 * (last - starts) >= min(stride, length * skip)], last)

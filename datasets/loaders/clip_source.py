"""Clips as a loader's source. A block is one shard's windows of one scenario."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Size
from ...engine_bridge.seeds import stable_id
from ...engine_bridge.tokens.layout import Arrays
from ..reader import Dataset, Segment
from ..reading.episode import Shard, Window
from ..reading.selection import Names, Selection, clip_starts, name_list, require_every_scenario
from ..reading.source import CACHE_BYTES
from ..situations.query import Situation
from .opening import ANY_PLAYER, common_size, with_scenarios
from .order import Block, Indices
from .source import Source, Writer, copy_frames

_SEGMENT_BYTES = 8 << 10
"""What the reader caches for a segment of an open shard: its catalogue entries, actions and frame index."""
_SHARD_BYTES = 1 << 20
_TICK_BYTES = 2 << 10
"""The state of a full match, which the reader caches too where frames are drawn from it."""


@dataclass(frozen=True)
class ClipShape:
    length: int
    skip: int
    stride: int
    size: Size | None
    all_views: bool
    seats: int
    frames: bool
    masks: bool

    def starts(self, ticks: int) -> Indices:
        """The offsets of the clips in a segment of this length."""
        return clip_starts(ticks, self.length, self.skip, self.stride)


class _Origin(NamedTuple):
    shard: Shard
    selection: Selection


class _Windows(NamedTuple):
    segments: list[Segment]
    firsts: Indices
    """How many clips come before each segment's."""


class ClipSource(Source[_Windows]):
    reads_each_sample = True

    def __init__(
        self,
        datasets: list[Dataset],
        shape: ClipShape,
        scenario: Names,
        stratum: Names,
        split: Names,
        event: Names,
        where: Situation | None,
    ) -> None:
        super().__init__(datasets)
        self._shape, self._size = shape, common_size(self.datasets, shape.size)
        actions = self.datasets[0].spec.table("actions")
        self.action_fields = tuple(each.name for each in actions.fields if each.name not in ("tick", "entity_id"))
        self._action_dtype = np.result_type(np.int64, *(actions.dtype[name] for name in self.action_fields))
        self._lengths: Counter[tuple[str, int]] = Counter()
        self._origins: list[_Origin] = []
        strata, splits, events = name_list("stratum", stratum), name_list("split", split), name_list("event", event)
        self.is_held_out = "train" not in (splits or ["train"])
        for number, scenarios in with_scenarios(self.datasets, scenario):
            dataset = self.datasets[number]
            self._add_blocks(
                number, Selection(dataset.manifest, dataset.shards, scenarios, strata, splits, events, where=where)
            )
        require_every_scenario(self._lengths, shape.length, shape.skip)
        self.short_segments = sum(count for (_, ticks), count in self._lengths.items() if not shape.starts(ticks).size)
        if not self.blocks:
            raise InputError(
                "No clips match. Check the split, which is 'train' unless given, and the other filters. Entries "
                'recorded with frames = "none" are left out unless frames=False.'
            )
        self.drop_repeats([origin.shard for origin in self._origins], self._spans, shape.frames or shape.masks)
        digests = [origin.shard.summary.digest for origin in self._origins]
        conditions = [strata, splits, events, *([where.sql] if where else [])]
        self.identity = stable_id(digests, self.blocks, conditions, shape.length, shape.skip, shape.stride)

    def make_room(self, window_bytes: int) -> None:
        """An open block is held by its reader's cache. If a window did not fit, each clip would decode a row group."""
        for cache in {origin.shard.source.cache for origin in self._origins}:
            cache.budget = max(cache.budget, CACHE_BYTES + window_bytes)

    def open(self, block: int) -> _Windows:
        if self.remote:  # Blocks are opened ahead, so the shard's indexes arrive before any batch needs them.
            self._origins[block].shard.prefetch(["actions"], self._shape.frames)
        scenario = self.blocks[block].scenario
        segments = [segment for segment in self._segments(self._origins[block]) if segment.scenario == scenario]
        counts = {ticks: len(self._shape.starts(ticks)) for ticks in {segment.ticks for segment in segments}}
        return _Windows(segments, np.cumsum([0, *(counts[segment.ticks] for segment in segments)]))

    def allocate(self, samples: int) -> Arrays:
        shape, (width, height) = self._shape, self._size
        steps = (shape.length, shape.skip)
        images = (samples, shape.seats if shape.all_views else 1, shape.length, height, width)
        batch: Arrays = {
            "actions": np.zeros((samples, shape.seats, *steps, len(self.action_fields)), self._action_dtype),
            "own_actions": np.zeros((samples, *steps, len(self.action_fields)), self._action_dtype),
            "acted": np.zeros((samples, shape.seats, *steps), np.bool_),
            "ticks": np.zeros((samples, shape.length), np.int64),
        }
        if shape.frames:
            batch["frames"] = (np.zeros if shape.all_views else np.empty)((*images, 3), np.uint8)
        if shape.masks:
            batch["masks"] = np.full(images, -1, np.int32)
        return batch | {name: np.zeros(samples, np.int64) for name in ("player", "segment_id")}

    def fetch(self, opened: _Windows, place: int) -> Writer:
        number = int(opened.firsts.searchsorted(place, "right")) - 1
        shape, segment = self._shape, opened.segments[number]
        seats = list(segment.episode.players)
        if max(seats) >= shape.seats:
            raise InputError(f"Episode {segment.episode_id} has a player {max(seats)}. Raise `seats` above that.")
        start = segment.start_tick + int(shape.starts(segment.ticks)[place - opened.firsts[number]])
        players, views = (seats, seats) if shape.all_views else ([segment.player], [0])
        window = Window(segment.episode, start, shape.length, shape.skip, players, self._size)
        films = {view: window.film(player) for view, player in zip(views, players, strict=True) if shape.frames}
        actions, acted = window.actions()

        def write(batch: Arrays, row: int) -> None:
            for view, film in films.items():
                copy_frames(film, batch["frames"][row, view])
            if shape.masks:
                batch["masks"][row, views] = window.outlines(with_masks=True)[1]
            batch["actions"][row, seats] = np.stack([actions[name] for name in self.action_fields], axis=-1)
            batch["own_actions"][row] = batch["actions"][row, segment.player]
            batch["acted"][row, seats], batch["ticks"][row] = acted, window.ticks
            for name in ("player", "segment_id", "episode_id"):
                batch[name][row] = getattr(segment, name)

        return write

    def shard_of(self, block: int) -> Shard:
        return self._origins[block].shard

    def within(self, block: int, segments: Sequence[Segment]) -> NDArray[np.bool_]:
        key, opened = "group_id" if self._shape.all_views else "segment_id", self.open(block)
        found = np.isin(*([getattr(segment, key) for segment in each] for each in (opened.segments, segments)))
        return np.repeat(found, np.diff(opened.firsts))

    def _add_blocks(self, number: int, selection: Selection) -> None:
        dataset = self.datasets[number]
        shards = [shard for shard in selection.shards if shard.frame_mode != "none" or not self._shape.frames]
        origins = [_Origin(shard, selection) for shard in shards]

        def count(origin: _Origin) -> Counter[tuple[str, int]]:
            if not self._shape.all_views:
                return selection.lengths_of(origin.shard)
            return Counter((segment.scenario, segment.ticks) for segment in self._segments(origin))

        for origin, counts in zip(origins, dataset.store.each(count, origins), strict=True):
            clips: Counter[str] = Counter()
            for (scenario, ticks), segments in counts.items():
                clips[scenario] += segments * len(self._shape.starts(ticks))
            self._lengths += counts
            for scenario, samples in sorted((+clips).items()):
                self.blocks.append(Block(scenario, samples, self._memory(origin.shard), number))
                self._origins.append(origin)

    def _spans(self, block: int) -> Indices:
        shape = self._shape
        return np.array(
            [
                (
                    segment.episode_id,
                    ANY_PLAYER if shape.all_views else segment.player,
                    at,
                    at + shape.length * shape.skip,
                )
                for segment in self.open(block).segments
                for at in (segment.start_tick + shape.starts(segment.ticks)).tolist()
            ]
        )

    def _memory(self, shard: Shard) -> int:
        is_decoded = shard.summary.frames and self._size == shard.source.manifest.resolution
        needs_state = self._shape.masks or (self._shape.frames and not is_decoded)
        return _SHARD_BYTES + _SEGMENT_BYTES * shard.summary.segments + needs_state * _TICK_BYTES * shard.summary.ticks

    def _segments(self, origin: _Origin) -> Iterable[Segment]:
        segments = origin.selection.segments_of(origin.shard)
        # With all views in one sample, one segment stands for its group.
        return {segment.group_id: segment for segment in segments}.values() if self._shape.all_views else segments

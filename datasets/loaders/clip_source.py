"""Clips as a loader's source. A block is one shard's windows of one scenario."""

import copy
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Size
from ...engine_bridge.seeds import stable_id
from ...engine_bridge.tokens.layout import Arrays
from ..reader import Dataset, Segment
from ..reading.cutting import Cutting, Draw, Sort, moment_mask, viewers_of
from ..reading.episode import Shard, Window, copy_frames
from ..reading.extras import Annotator, Extras, phrases_of
from ..reading.framing import Framing
from ..reading.selection import Names, Selection, name_list
from ..reading.source import CACHE_BYTES
from ..situations.query import Situation
from .opening import ANY_PLAYER, common_size, with_scenarios
from .order import Block, Indices
from .source import Source, Writer

_SEGMENT_BYTES = 8 << 10
"""What the reader caches for a segment of an open shard: its catalogue entries, actions and frame index."""
_SHARD_BYTES = 1 << 20
_TICK_BYTES = 2 << 10
"""The state of a full match, which the reader caches too where frames are drawn from it."""


@dataclass(frozen=True)
class ClipShape:
    cutting: Cutting
    size: Size | None
    fit: str
    all_views: bool
    seats: int
    frames: bool
    masks: bool
    extras: Extras


class _Origin(NamedTuple):
    shard: Shard
    selection: Selection


class _Windows(NamedTuple):
    block: int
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
        Framing.of(self._size, self._size, shape.fit)
        self.annotators = [Annotator(dataset, shape.extras) for dataset in self.datasets]
        self._draw, self._sorts = Draw(), Counter[Sort]()
        self._origins: list[_Origin] = []
        strata, splits, events = name_list("stratum", stratum), name_list("split", split), name_list("event", event)
        self.is_held_out = "train" not in (splits or ["train"])
        for number, scenarios in with_scenarios(self.datasets, scenario):
            dataset = self.datasets[number]
            self._add_blocks(
                number, Selection(dataset.manifest, dataset.shards, scenarios, strata, splits, events, where=where)
            )
        cutting = shape.cutting
        cutting.require_every_scenario(self._sorts, self.datasets[0].spec.abilities.draw_from_state)
        self.short_segments = sum(count for sort, count in self._sorts.items() if not cutting.count(sort))
        if not self.blocks:
            raise InputError(
                "No clips match. Check the split, which is 'train' unless given, and the other filters. Entries "
                'recorded with frames = "none" are left out unless frames=False.'
            )
        shows_art = shape.frames or shape.masks or bool(shape.extras.images)
        self.drop_repeats([origin.shard for origin in self._origins], self._spans, shows_art)
        digests = [origin.shard.summary.digest for origin in self._origins]
        conditions = [strata, splits, events, *([where.sql] if where else [])]
        cut = cutting.length, cutting.skip, cutting.anchor or cutting.stride or cutting.length * cutting.skip
        self.identity = stable_id(digests, self.blocks, conditions, *cut)

    def drawn(self, seed: int, epoch: int) -> "ClipSource":
        source = copy.copy(self)
        source._draw = Draw(seed, epoch)
        return source

    def make_room(self, window_bytes: int) -> None:
        """An open block is held by its reader's cache. If a window did not fit, each clip would decode a row group."""
        for cache in {origin.shard.source.cache for origin in self._origins}:
            cache.budget = max(cache.budget, CACHE_BYTES + window_bytes)

    def open(self, block: int) -> _Windows:
        if self.remote:  # Blocks are opened ahead, so the shard's indexes arrive before any batch needs them.
            self._origins[block].shard.prefetch(["actions", "moments"], self._shape.frames)
        scenario, cutting = self.blocks[block].scenario, self._shape.cutting
        segments = [segment for segment in self._segments(self._origins[block]) if segment.scenario == scenario]
        sorts = list(map(cutting.sort_of, segments))
        counts = {sort: cutting.count(sort) for sort in set(sorts)}
        return _Windows(block, segments, np.cumsum([0, *(counts[sort] for sort in sorts)]))

    def allocate(self, samples: int) -> Arrays:
        shape, (width, height), annotator = self._shape, self._size, self.annotators[0]
        steps = (shape.cutting.length, shape.cutting.skip)
        frames = (samples, shape.seats if shape.all_views else 1, steps[0])
        batch: dict[str, Any] = {
            "actions": np.zeros((samples, shape.seats, *steps, len(self.action_fields)), self._action_dtype),
            "own_actions": np.zeros((samples, *steps, len(self.action_fields)), self._action_dtype),
            "acted": np.zeros((samples, shape.seats, *steps), np.bool_),
            "ticks": np.zeros((samples, steps[0]), np.int64),
            "moment": np.zeros((samples, steps[0]), np.bool_),
            **{name: np.zeros((*frames, *each), dtype) for name, (dtype, each) in annotator.series_layout().items()},
            **annotator.blank_images(frames, self._size),
        }
        if shape.frames:
            batch["frames"] = (np.zeros if shape.all_views else np.empty)((*frames, height, width, 3), np.uint8)
        if shape.masks:
            batch["masks"] = np.full((*frames, height, width), -1, np.int32)
        if shape.extras.captions:
            batch |= {name: [""] * samples for name in ("caption", "phrases")}
        return batch | {name: np.zeros(samples, np.int64) for name in ("player", "segment_id")}

    def fetch(self, opened: _Windows, place: int) -> Writer:
        number = int(opened.firsts.searchsorted(place, "right")) - 1
        shape, cutting, segment = self._shape, self._shape.cutting, opened.segments[number]
        selection, annotator = self._origins[opened.block].selection, self.annotators[self.blocks[opened.block].dataset]
        seats = list(segment.episode.players)
        if max(seats) >= shape.seats:
            raise InputError(f"Episode {segment.episode_id} has a player {max(seats)}. Raise `seats` above that.")
        start = cutting.starts(segment, selection, self._draw)[place - opened.firsts[number]]
        players = dict(zip(seats, seats, strict=True)) if shape.all_views else {0: segment.player}
        window = Window(
            segment.episode, start, cutting.length, cutting.skip, [*players.values()], self._size, shape.fit
        )
        films = {view: window.film(player) for view, player in players.items() if shape.frames or shape.extras.cameras}
        rows, acted = window.actions()
        actions = np.zeros((shape.seats, *rows.shape[1:], len(self.action_fields)), self._action_dtype)
        actions[seats] = np.stack([rows[name] for name in self.action_fields], axis=-1)
        seated = np.zeros(actions.shape[:-1], np.bool_)
        seated[seats] = acted
        moment = moment_mask(selection.moments_during(segment, window.ticks), window.ticks)
        series, state = (
            {view: annotator.series(window, each) for view, each in players.items()},
            annotator.state(window),
        )
        own: dict[str, Any] = {"ticks": np.array(window.ticks), "moment": moment}
        own |= {"actions": actions, "own_actions": actions[segment.player], "acted": seated}
        own |= {name: getattr(segment, name) for name in ("player", "segment_id", "episode_id")}
        if shape.extras.captions:
            caption = annotator.caption(window, segment.player, moment, self._draw)
            own |= {"caption": caption.text, "phrases": json.dumps(phrases_of(caption))}

        def write(batch: Arrays, row: int) -> None:
            for view, player in players.items():
                cameras = copy_frames(films[view], batch["frames"][row, view]) if shape.frames else None
                if shape.extras.cameras:
                    batch["cameras"][row, view] = cameras or [frame.camera for frame in films[view]]
                for step, images in enumerate(annotator.images(window, player)):
                    for name, image in images.items():
                        batch[name][row, view, step] = image
                for name, values in series[view].items():
                    batch[name][row, view] = values
            if shape.masks:
                batch["masks"][row, list(players)] = window.outlines(with_masks=True)[1]
            for name, value in own.items():
                batch[name][row] = value
            for name, table in state.items():
                _put_padded(batch, name, row, table)

        return write

    def shard_of(self, block: int) -> Shard:
        return self._origins[block].shard

    def within(self, block: int, segments: Sequence[Segment]) -> NDArray[np.bool_]:
        key, opened = "group_id" if self._shape.all_views else "segment_id", self.open(block)
        found = np.isin([getattr(each, key) for each in opened.segments], [getattr(each, key) for each in segments])
        return np.repeat(found, np.diff(opened.firsts))

    def _add_blocks(self, number: int, selection: Selection) -> None:
        dataset = self.datasets[number]
        shards = [shard for shard in selection.shards if shard.frame_mode != "none" or not self._shape.frames]
        origins = [_Origin(shard, selection) for shard in shards]

        cutting = self._shape.cutting

        def count(origin: _Origin) -> Counter[Sort]:
            if not self._shape.all_views:
                return cutting.sorts_in(selection, origin.shard)
            segments = list(self._segments(origin))
            if self._shape.frames and not dataset.spec.abilities.draw_from_state:
                _require_all_views(segments)
            return Counter(map(cutting.sort_of, segments))

        for origin, sorts in zip(origins, dataset.store.each(count, origins), strict=True):
            clips: Counter[str] = Counter()
            for sort, segments in sorts.items():
                clips[sort.scenario] += segments * cutting.count(sort)
            self._sorts += sorts
            is_beyond = bool(cutting.anchor) or any(sort.ticks < cutting.span for sort in sorts)
            for scenario, samples in sorted((+clips).items()):
                self.blocks.append(Block(scenario, samples, self._memory(origin.shard, is_beyond), number))
                self._origins.append(origin)

    def _spans(self, block: int) -> Indices:
        """A clip whose place depends on its episode's length, or on chance, is known by its segment."""
        cutting, selection, spans = self._shape.cutting, self._origins[block].selection, []
        for segment in self.open(block).segments:
            who = segment.episode_id, ANY_PLAYER if self._shape.all_views else segment.player
            if cutting.anchor or segment.ticks < cutting.span:
                whole = (*who, segment.start_tick, segment.start_tick + segment.ticks)
                spans += [whole] * cutting.count(cutting.sort_of(segment))
            else:
                starts = cutting.starts(segment, selection, self._draw)
                spans += [(*who, at, at + cutting.length * cutting.skip) for at in starts]
        return np.array(spans)

    def _memory(self, shard: Shard, is_beyond: bool) -> int:
        shape, resolution = self._shape, shard.source.manifest.resolution
        is_decoded = shard.summary.frames and Framing.of(resolution, self._size, shape.fit).drawn == resolution
        is_drawn = (shape.frames or shape.extras.cameras) and (is_beyond or not is_decoded)
        needs_state = shape.masks or is_drawn or not {"cameras", "keys"}.issuperset(shape.extras.names)
        return _SHARD_BYTES + _SEGMENT_BYTES * shard.summary.segments + needs_state * _TICK_BYTES * shard.summary.ticks

    def _segments(self, origin: _Origin) -> Iterable[Segment]:
        segments = origin.selection.segments_of(origin.shard)
        # With all views in one sample, one segment stands for its group.
        return {segment.group_id: segment for segment in segments}.values() if self._shape.all_views else segments


def _require_all_views(segments: Iterable[Segment]) -> None:
    for segment in segments:
        viewers = viewers_of(segment, range(segment.start_tick, segment.start_tick + segment.ticks))
        if len(viewers) < (players := len(segment.episode.players)):
            raise InputError(
                f"{segment.scenario} stored the frames of {len(viewers)} of its {players} players, and its engine "
                f'cannot draw the others. Give views="own", or record a scenario that declares views={players}.'
            )


def _put_padded(batch: Arrays, name: str, row: int, table: NDArray[Any]) -> None:
    """A batch has room for the most rows that any of its samples has."""
    frames, rows, fields = table.shape
    if name not in batch:
        batch[name] = np.zeros((len(batch["ticks"]), frames, rows, fields), table.dtype)
    elif (lacking := rows - batch[name].shape[2]) > 0:
        batch[name] = np.pad(batch[name], [(0, 0), (0, 0), (0, lacking), (0, 0)])
    batch[name][row, :, :rows] = table

"""PyTorch datasets for clips and for both corpora. They can be indexed; `Loader` streams them."""

import operator
import warnings
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import torch
from torch.utils.data import Dataset

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Size
from ..corpora.spec import RENDERER, SIMULATOR
from ..reading.cutting import Cutting
from ..reading.episode import true_or_false, whole_number
from ..reading.extras import Extras
from ..reading.game import widest
from ..reading.selection import Names
from ..reading.source import Cache
from ..situations.query import Situation, Where, read_situation
from .clip_source import ClipShape, ClipSource
from .corpus_sources import CorpusSource, RendererSource, SimulatorSource
from .opening import Data, open_all
from .order import Picks
from .source import Source

Tensors: TypeAlias = dict[str, Any]
"""All are tensors, but for captions, which are text."""
INDEXING_CACHE_BYTES = 256 << 20


class SourceDataset(Dataset[Tensors]):
    def __init__(self, source: Source[Any]) -> None:
        self.source = source
        self.scenarios = source.scenarios
        """What a sample's `scenario` indexes."""
        self._widest = widest([each.manifest for each in source.datasets])
        self.vocabulary: Mapping[str, tuple[str, ...]] = source.datasets[self._widest].spec.vocabulary
        """For each enumeration, its names in code order."""
        self._firsts = np.cumsum([0, *(block.samples for block in source.blocks)])
        self._opened = Cache(INDEXING_CACHE_BYTES)

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __getitem__(self, index: int) -> Tensors:
        number = range(len(self))[operator.index(index)]
        block = int(self._firsts.searchsorted(number, "right")) - 1
        opened = self._opened.get(block, lambda: self.source.open(block), lambda _: self.source.blocks[block].memory)
        picks = self.source.as_stored(Picks(np.array([block]), np.array([number - self._firsts[block]])))
        batch = self.source.gather({block: opened}, *picks)
        return {name: (each if isinstance(each, list) else torch.from_numpy(each))[0] for name, each in batch.items()}


class ClipDataset(SourceDataset):
    """Clips of `length` frames, `skip` ticks apart, with every player's actions. docs/loaders.md describes a sample.

    Args:
        data: A path, a URI, an open dataset, or a list of them.
        length: The number of frames in a clip.
        skip: The ticks from one frame to the next.
        stride: The ticks from one clip's start to the next. By default a clip begins where the one before it ends.
        anchor: With `"moment"`, each segment gives one clip, which holds its moment.
        size: The frames' `(width, height)`. By default it is the dataset's, so datasets of different sizes need it.
        fit: How the view fills a `size` of another shape: `"stretch"`, `"crop"` or `"pad"`.
        views: `"own"` is the view of the segment's player. `"all"` gives every player's view, in one sample for each
            group of segments.
        seats: How many players there is room for. A player sits at its own number, and empty seats are zeros.
        frames: Whether to give frames. If so, entries that were recorded with `frames = "none"` are left out.
        masks: Whether to give the entity at each pixel.
        cameras, keys, state, rewards, captions, depth, classes, instances: Each adds more to a sample.
        split: A split's name, a list of them, or `None` for all.
        scenario, stratum, event, where: Filters, as in the reader's `segments`.
        allow_mismatch: Whether to mix datasets of different rules, art or maps.
    """

    def __init__(
        self,
        data: Data,
        length: int = 16,
        *,
        skip: int = 1,
        stride: int | None = None,
        anchor: str | None = None,
        size: Size | None = None,
        fit: str = "stretch",
        views: str = "own",
        seats: int = 4,
        frames: bool = True,
        masks: bool = False,
        cameras: bool = False,
        keys: bool = False,
        state: bool = False,
        rewards: bool = False,
        captions: bool = False,
        depth: bool = False,
        classes: bool = False,
        instances: bool = False,
        split: Names = "train",
        scenario: Names = None,
        stratum: Names = None,
        event: Names = None,
        where: Where = None,
        allow_mismatch: bool = False,
    ) -> None:
        if views not in ("own", "all"):
            raise InputError(f"views is {views!r}; give 'own' or 'all'.")
        shape = ClipShape(
            Cutting(length, skip, stride, anchor),
            size,
            fit,
            views == "all",
            whole_number("seats", seats, 1),
            true_or_false("frames", frames),
            true_or_false("masks", masks),
            Extras(cameras, keys, state, rewards, captions, depth, classes, instances),
        )
        source = ClipSource(open_all(data, allow_mismatch), shape, scenario, stratum, split, event, _situation(where))
        super().__init__(source)
        self.action_fields = source.action_fields
        """The names along the last axis of `actions`."""
        self.short_segments = source.short_segments
        """How many segments give no clip, since their episodes are too short for one."""
        if self.short_segments:
            warnings.warn(f"{self.short_segments:,} segments are left out: their episodes are too short.", stacklevel=2)
        annotator = source.annotators[self._widest]
        self.key_names, self.class_names = annotator.key_names, annotator.class_names
        """The names along the last axis of `keys`, and those that `classes` indexes."""
        self.state_fields = annotator.state_fields
        """For each table, the names along the last axis of `state_<table>`."""

    def set_epoch(self, epoch: int, seed: int = 0) -> None:
        """For indexing: other anchored offsets, and other wordings. A `Loader` goes by its own epoch and seed."""
        self.source = self.source.drawn(whole_number("seed", seed, 0), whole_number("epoch", epoch, 0))


class CorpusDataset(SourceDataset):
    def __init__(self, source: CorpusSource[Any]) -> None:
        super().__init__(source)
        self.description = source.corpora[self._widest].description
        """The corpus's `corpus.json`."""
        self.vocabulary = {name: tuple(names) for name, names in self.description["vocabulary"].items()}
        self.fields = {array.name: array.names for array in source.layout}
        """For each array, the names along its last axis."""


class SimulatorDataset(CorpusDataset):
    """One sample for each tick: every entity's and effect's tokens, and the labels of that step.

    A sample's `subjects` marks the slots of `entities` that a moment at its tick is about: a moment of `where` if
    that is given, or else one that the dataset recorded.
    """

    def __init__(
        self,
        data: Data,
        corpus: str = SIMULATOR,
        *,
        split: Names = "train",
        scenario: Names = None,
        where: Where = None,
        allow_mismatch: bool = False,
    ) -> None:
        super().__init__(SimulatorSource(data, corpus, scenario, split, allow_mismatch, _situation(where)))


class RendererDataset(CorpusDataset):
    """Pairs of frames with their 342-token prefixes."""

    def __init__(
        self,
        data: Data,
        corpus: str = RENDERER,
        *,
        frames: bool = True,
        size: Size | None = None,
        split: Names = "train",
        scenario: Names = None,
        where: Where = None,
        allow_mismatch: bool = False,
    ) -> None:
        super().__init__(RendererSource(data, corpus, scenario, split, frames, size, allow_mismatch, _situation(where)))


def _situation(where: Where) -> Situation | None:
    return None if where is None else read_situation(where)

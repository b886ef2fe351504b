"""PyTorch datasets for clips and for both corpora. They can be indexed; `Loader` streams them."""

import operator
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import torch
from torch.utils.data import Dataset

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Size
from ..corpora.spec import RENDERER, SIMULATOR
from ..reading.episode import true_or_false, whole_number
from ..reading.selection import Names
from ..reading.source import Cache
from ..situations.query import Situation, Where, read_situation
from .clip_source import ClipShape, ClipSource
from .corpus_sources import CorpusSource, RendererSource, SimulatorSource
from .opening import Data, open_all
from .order import Picks
from .source import Source

Tensors: TypeAlias = dict[str, torch.Tensor]
INDEXING_CACHE_BYTES = 256 << 20


class SourceDataset(Dataset[Tensors]):
    def __init__(self, source: Source[Any]) -> None:
        self.source = source
        self.scenarios = source.scenarios
        """What a sample's `scenario` indexes."""
        self.vocabulary: Mapping[str, tuple[str, ...]] = source.datasets[0].spec.vocabulary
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
        return {name: torch.from_numpy(values)[0] for name, values in batch.items()}


class ClipDataset(SourceDataset):
    """Windows of `length` frames, `skip` ticks apart, from inside segments, with every player's actions.

    A window begins every `stride` ticks (by default where the one before ends), and the last ends with its segment.
    `views` is "own" for the segment's player, or "all" for a view in each of `seats`.
    """

    def __init__(
        self,
        data: Data,
        length: int = 16,
        *,
        skip: int = 1,
        stride: int | None = None,
        size: Size | None = None,
        views: str = "own",
        seats: int = 4,
        frames: bool = True,
        masks: bool = False,
        split: Names = "train",
        scenario: Names = None,
        stratum: Names = None,
        event: Names = None,
        where: Where = None,
        allow_mismatch: bool = False,
    ) -> None:
        if views not in ("own", "all"):
            raise InputError(f"views is {views!r}; give 'own' or 'all'.")
        length, skip = whole_number("length", length, 1), whole_number("skip", skip, 1)
        shape = ClipShape(
            length,
            skip,
            length * skip if stride is None else whole_number("stride", stride, 1),
            size,
            views == "all",
            whole_number("seats", seats, 1),
            true_or_false("frames", frames),
            true_or_false("masks", masks),
        )
        source = ClipSource(open_all(data, allow_mismatch), shape, scenario, stratum, split, event, _situation(where))
        super().__init__(source)
        self.action_fields = source.action_fields
        """The names along the last axis of `actions`."""
        self.short_segments = source.short_segments
        """How many segments give no clip, being shorter than one."""


class CorpusDataset(SourceDataset):
    def __init__(self, source: CorpusSource[Any]) -> None:
        super().__init__(source)
        self.description = source.corpora[0].description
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

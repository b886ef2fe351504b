"""The renderer corpus's samples with their cached latents, and those of the pairs before them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....datasets.corpora.spec import RENDERER
from ....datasets.loaders.corpus_sources import RendererSource
from ....datasets.loaders.order import Indices
from ....datasets.loaders.source import Writer
from ....datasets.loaders.torch_datasets import CorpusDataset
from ....datasets.reader import Dataset
from ....engine_bridge.iso.prefix.fields import PAIR
from ....engine_bridge.protocol import Size
from ....engine_bridge.tokens.layout import Arrays
from ...models.codec.patches import CHANNELS, IMAGE_TOKENS
from ..codec.latents import LATENT_BYTES, LatentCache


class _Chunk(NamedTuple):
    prefixes: Any
    latents: NDArray[np.float16]
    travel: Indices
    """[pairs, 2]: the camera's moves added up, at each pair's first frame."""
    earliest: Indices
    """[pairs]: the first pair of the same segment from which the view runs on to this one without a cut."""


class LatentSamples(CorpusDataset):
    """Adds `latents` [1 + history, 300, 32], newest first, and the history's `moves` and `present`.

    With a `size`, samples have their `frames` too.
    """

    def __init__(
        self, dataset: Dataset, cache: LatentCache, history: int, split: str, size: Size | None = None
    ) -> None:
        self._source = _LatentSource(dataset, cache, history, split, size)
        super().__init__(self._source)

    def chunks(self, blocks: Iterable[int]) -> list[tuple[str, int]]:
        """The shard and chunk of each of these blocks."""
        return [self._source.chunk(block) for block in blocks]


class _LatentSource(RendererSource):
    def __init__(self, dataset: Dataset, cache: LatentCache, history: int, split: str, size: Size | None) -> None:
        super().__init__(dataset, RENDERER, None, split, size is not None, size)
        self._cache, self._ages = cache, np.arange(1 + history)
        self.blocks = [block._replace(memory=block.memory + block.samples * LATENT_BYTES) for block in self.blocks]

    def chunk(self, block: int) -> tuple[str, int]:
        return self._origins[block].shard.name, self._origins[block].chunk

    def open(self, block: int) -> Any:
        prefixes, origin = super().open(block), self._origins[block]
        columns = prefixes.frames.columns
        travel = np.stack([columns["dx"], columns["dy"]], 1).cumsum(0, dtype=np.int64)[::PAIR]
        begins = (columns["cut"] > 0) | (np.diff(columns["segment_id"], prepend=-1) != 0)
        last_beginning = np.maximum.accumulate(np.arange(len(begins)) * begins)[1::PAIR]
        return _Chunk(prefixes, self._cache.read(origin.shard, origin.chunk), travel, -(-last_beginning // PAIR))

    def allocate(self, samples: int) -> Arrays:
        history = len(self._ages) - 1
        return super().allocate(samples) | {
            "latents": np.zeros((samples, 1 + history, IMAGE_TOKENS, CHANNELS), np.float16),
            "moves": np.zeros((samples, history, 2), np.float32),
            "present": np.zeros((samples, history), np.bool_),
        }

    def fetch(self, opened: Any, place: int) -> Writer:
        chunk: _Chunk = opened
        write_prefix, now = super().fetch(chunk.prefixes, place), chunk.prefixes.samples[place] // PAIR
        earlier = now - self._ages[1:]
        present = earlier >= chunk.earliest[now]

        def write(batch: Arrays, row: int) -> None:
            write_prefix(batch, row)
            batch["present"][row], batch["latents"][row, 0] = present, chunk.latents[now]
            batch["latents"][row, 1:][present] = chunk.latents[earlier[present]]
            batch["moves"][row][present] = chunk.travel[now] - chunk.travel[earlier[present]]

        return write

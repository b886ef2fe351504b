"""The latent cache, in `MODELS/latents`: for each shard, the latents of the renderer corpus's pairs.

Training reads the corpus's samples with their latents, and with those of the pairs before them.
"""

import contextlib
import io
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ....capture.pool import open_pool, report_progress
from ....datasets.corpora.corpus import Corpus, open_corpus, outputs_of
from ....datasets.corpora.part_files import read_chunk
from ....datasets.corpora.spec import RENDERER, corpus_spec
from ....datasets.loaders.corpus_sources import RendererSource
from ....datasets.loaders.order import Indices
from ....datasets.loaders.source import Writer
from ....datasets.loaders.torch_datasets import CorpusDataset
from ....datasets.reader import Dataset, open_unlisted
from ....datasets.reading.episode import Shard
from ....datasets.storage.faults import DamagedFileError
from ....datasets.storage.outputs import Outputs
from ....datasets.storage.store import Store
from ....engine_bridge.errors import IsoloomError
from ....engine_bridge.iso.prefix.fields import PAIR, TABLES
from ....engine_bridge.protocol import Size
from ....engine_bridge.tokens.layout import Arrays
from ...console import note, progress_bar
from ...formatting import size_text
from ...training.machine import Machine, choose_device
from ..codec.network import CHANNELS, IMAGE_TOKENS
from ..codec.stored import StoredCodec, load_codec

FORMAT_VERSION = 1
FOLDER = "latents"
LATENT_BYTES = 2 * IMAGE_TOKENS * CHANNELS
WORTH_WORKERS = 50_000
"""For fewer pairs than this, starting Ray and loading the codec on each worker takes longer than it saves."""
_PAIRS_AT_ONCE = 16

Chunks = Mapping[str, Collection[int]]
"""Chunks of the renderer corpus, by their shard's name."""


class Workers(NamedTuple):
    """`--workers` and `--address`."""

    limit: int | None = None
    address: str | None = None


class LatentCache:
    """A part's record names the shard's contents and the codec, so a part of any other is never read."""

    def __init__(self, models: Path, codec: str) -> None:
        self.codec = codec
        self.outputs = Outputs(Store(str(models.absolute() / FOLDER)), "pairs", f"{FORMAT_VERSION} {codec}")

    def write(self, shard: Shard, chunks: dict[int, NDArray[np.float16]]) -> None:
        files = {}
        for chunk, latents in chunks.items():
            np.save(content := io.BytesIO(), latents)
            files[_key(shard, chunk)] = content.getvalue()
        self.outputs.write(shard, files, {"format_version": FORMAT_VERSION, "codec": self.codec})

    def chunks(self, shard: Shard) -> set[int]:
        """Those that it holds of this shard."""
        with contextlib.suppress(DamagedFileError):
            return {int(key.partition("/")[0]) for key in self.outputs.open(shard).files}
        return set()

    def read(self, shard: Shard, chunk: int) -> NDArray[np.float16]:
        """[pairs, 300, 32], in the order of the chunk's frames."""
        try:
            latents: NDArray[np.float16] = np.load(io.BytesIO(self.outputs.open(shard).read(_key(shard, chunk))))
        except DamagedFileError as error:
            self.outputs.discard([shard.name])
            raise IsoloomError(
                f"The cached latents {error.key} are damaged. Run the command again to encode that shard anew."
            ) from None
        return latents


def cache_latents(
    dataset: Dataset, models: Path, cache: LatentCache, wanted: Chunks, machine: Machine, workers: Workers
) -> None:
    """Encode the chunks that any process wants and the cache lacks. One process alone may use Ray."""
    corpus, wishes = open_corpus(dataset, RENDERER), machine.gathered(wanted)
    tasks, added, free = machine.gathered(_lacking(corpus, cache, wishes) if machine.leads else None)[0]
    if free is not None and added * LATENT_BYTES > free:
        raise IsoloomError(
            f"The latents of {added:,} pairs need {size_text(added * LATENT_BYTES)}, and the disk of {models} has "
            f"{size_text(free)} free. Free some space, choose another --out, or give fewer --steps: a run in steps "
            "caches only what it will read."
        )
    if tasks:
        if machine.leads:
            note(f"Caching the latents of {added:,} pairs, {size_text(added * LATENT_BYTES)}.")
        _encode(corpus, tasks, cache, models, machine, workers)


def _lacking(
    corpus: Corpus, cache: LatentCache, wishes: Collection[Chunks]
) -> tuple[list[tuple[str, list[int]]], int, int | None]:
    """The shards to encode, each with all the chunks that it is to have; the pairs that this adds; the free bytes."""
    shards = [corpus.dataset.shard(name) for name in corpus.parts]
    cache.outputs.prune(shards)
    tasks, added = [], 0
    for shard in shards:
        wanted = {chunk for wish in wishes for chunk in wish.get(shard.name, ())}
        held = cache.chunks(shard) if wanted else set()
        if wanted - held:
            tasks.append((shard.name, sorted(wanted | held)))
            added += _pairs(corpus, shard.name, wanted - held)
    return tasks, added, cache.outputs.store.free_bytes()


def _pairs(corpus: Corpus, shard: str, chunks: Collection[int]) -> int:
    return sum(chunk.samples for number, chunk in enumerate(corpus.chunks(shard)) if number in chunks)


def _encode(
    corpus: Corpus,
    tasks: list[tuple[str, list[int]]],
    cache: LatentCache,
    models: Path,
    machine: Machine,
    workers: Workers,
) -> None:
    sizes = [_pairs(corpus, *task) for task in tasks]
    pairs = sum(sizes)
    limit, address = _workers_for(workers, pairs, machine)
    gpus = torch.cuda.device_count() if machine.device.type == "cuda" else 0
    if address or os.environ.get("RAY_ADDRESS"):
        gpus = 1  # A cluster may have GPUs though its driver has none.
    device = str(machine.device) if limit == 0 else "auto" if gpus else "cpu"
    encoder = _ShardEncoder(open_unlisted(corpus.dataset.store), models.absolute(), cache, device)
    bar = progress_bar("latents", pairs, "pairs") if machine.leads else contextlib.nullcontext(lambda _: None)
    with open_pool(limit, address, notify=note, gpus=gpus) as pool, bar as advance:

        def taken() -> Iterator[tuple[str, list[int]]]:
            """The shards that other processes took in between count as done."""
            counted = 0
            for number in machine.share_out(len(tasks)):
                advance(sum(sizes[counted:number]))
                counted = number + 1
                yield tasks[number]
            advance(sum(sizes[counted:]))

        for store in (corpus.dataset.store, cache.outputs.store):
            pool.require_shared(store)
        for _ in pool.map(encoder, taken(), on_progress=advance):
            pass


def _workers_for(asked: Workers, pairs: int, machine: Machine) -> Workers:
    if machine.is_joined:
        return Workers(0)
    if asked != Workers() or os.environ.get("RAY_ADDRESS"):
        return asked
    has_more = machine.device.type == "cpu" or torch.cuda.device_count() > 1
    return asked if has_more and pairs >= WORTH_WORKERS and find_spec("ray") else Workers(0)


@dataclass(frozen=True)
class _ShardEncoder:
    dataset: Dataset
    models: Path
    cache: LatentCache
    device: str

    def __call__(self, task: tuple[str, list[int]]) -> None:
        shard = self.dataset.shard(task[0])
        part = outputs_of(self.dataset, corpus_spec(RENDERER)).open(shard)
        frames = [table for table in TABLES if table.name == "frames"]
        chunks = {chunk: read_chunk(part, shard.name, chunk, frames)["frames"] for chunk in task[1]}
        self.cache.write(shard, {chunk: self._latents(shard, columns) for chunk, columns in chunks.items()})

    @cached_property
    def _codec(self) -> StoredCodec:
        codec = load_codec(self.models, choose_device(self.device))
        if codec.digest != self.cache.codec:
            raise IsoloomError(f"The codec in {self.models} changed while its latents were being cached. Run again.")
        return codec

    def _latents(self, shard: Shard, frames: Arrays) -> NDArray[np.float16]:
        size, latents = self._codec.settings.network.size, []
        starts = np.flatnonzero(np.diff(frames["segment_id"], prepend=-1)).tolist()
        for start, stop in zip(starts, [*starts[1:], len(frames["tick"])], strict=True):
            episode, player = shard.episode(int(frames["episode_id"][start])), int(frames["player"][start])
            for first in range(start, stop, PAIR * _PAIRS_AT_ONCE):
                length = min(PAIR * _PAIRS_AT_ONCE, stop - first)
                pixels = np.empty((length // PAIR, PAIR, size[1], size[0], 3), np.uint8)
                film = pixels.reshape(1, length, *pixels.shape[2:])
                episode.clip(int(frames["tick"][first]), length, player, size=size, frames=True, out=film)
                latents.append(self._codec.encode(torch.from_numpy(pixels)).half().cpu())
                report_progress(len(pixels))
        return torch.cat(latents).numpy()


def _key(shard: Shard, chunk: int) -> str:
    return f"{chunk}/{shard.name}.npy"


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

"""Makes corpora shard by shard: prepare on the driver, tokenize on any worker, and sum up."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ...engine_bridge.added_rows import begins_with
from ...engine_bridge.cache import cache_lock
from ...engine_bridge.tokens.excerpts import Take, View
from ..reading.dataset import Dataset
from ..reading.episode import Shard
from ..storage.faults import DamagedFileError
from .corpus import (
    DESCRIPTION,
    FORMAT_VERSION,
    ChunkEntry,
    Corpus,
    CorpusSummary,
    member_shards,
    outputs_of,
    stored_columns,
    stored_spec,
)
from .part_files import PartWriter
from .simulator import declared_tokens
from .spec import RENDERER, CorpusSpec

CHUNK_TICKS = 1024
"""A chunk closes once its segments add up to this. Smaller ones shuffle better, and larger ones read faster."""


def prepare_corpus(dataset: Dataset, spec: CorpusSpec, shards: Iterable[str]) -> list[str]:
    """Make the corpus one of these shards and no others, and return those that are still to be tokenized."""
    corpus = Corpus(dataset, spec)
    description = corpus.describe()
    stored_spec(dataset, spec.name)  # A corpus of a newer format is refused, not overwritten.
    outputs, members = outputs_of(dataset, spec), [dataset.shard(name) for name in shards]
    with contextlib.suppress(DamagedFileError):  # It has no description yet, or is being mended.
        if _is_outdated(corpus, description):
            outputs.prune([])
    outputs.write(None, {DESCRIPTION: json.dumps(description, indent=1).encode()}, _identity(spec))
    outputs.prune(members)
    return [shard.name for shard in outputs.missing(members)]


def tokenize_shard(dataset: Dataset, shard: str, specs: Sequence[CorpusSpec]) -> None:
    """Read a shard once and commit its part of each corpus. Doing so again writes the same bytes."""
    source = dataset.shard(shard)
    views = _views_by_episode(source, locate_frames=any(spec.kind == RENDERER for spec in specs))
    parts = [_PartBuilder(Corpus(dataset, spec)) for spec in specs]
    waiting: dict[tuple[str, str], list[Take]] = {}

    def close_chunk(scenario: str, split: str) -> None:
        takes = waiting.pop((scenario, split))
        for part in parts:
            part.add(scenario, split, takes)

    for episode, record in source.records():
        if episode.episode_id in views:
            takes = waiting.setdefault((episode.scenario, episode.split), [])
            takes.append(Take(episode.episode_id, record, views[episode.episode_id]))
            if sum(view.ticks for take in takes for view in take.views) >= CHUNK_TICKS:
                close_chunk(episode.scenario, episode.split)
    for group in sorted(waiting):
        close_chunk(*group)
    for part in parts:
        outputs_of(dataset, part.spec).write(source, part.writer.finish(shard), part.details())


def copy_parts(sources: Sequence[Dataset], dataset: Dataset, spec: CorpusSpec) -> None:
    """Take the parts that other datasets have of the very same shards. What is damaged there is left to tokenize."""
    lacking = {name: dataset.shard(name) for name in prepare_corpus(dataset, spec, member_shards(dataset, spec.kind))}
    description, outputs = Corpus(dataset, spec).describe(), outputs_of(dataset, spec)
    for source in sources:
        with contextlib.suppress(DamagedFileError):
            corpus = Corpus(source, spec)
            for name, part in () if _is_outdated(corpus, description) else corpus.parts.items():
                if name in lacking and source.shard(name).digest == lacking[name].digest:
                    outputs.write(lacking.pop(name), {key: part.read(key) for key in part.files}, part.details)


def finish_corpus(dataset: Dataset, spec: CorpusSpec) -> CorpusSummary:
    return Corpus(dataset, spec).summary()


def warm_up(dataset: Dataset) -> None:
    tokens = declared_tokens(dataset.engine())
    if tokens and tokens.warm_up:
        with cache_lock("tokenizer"):
            tokens.warm_up()


class _PartBuilder:
    def __init__(self, corpus: Corpus) -> None:
        self.spec, self._corpus = corpus.spec, corpus
        self.writer = PartWriter(corpus.declared_tables)
        self._most_rows: Counter[str] = Counter()
        self._chunks: list[ChunkEntry] = []
        self._totals: Counter[str] = Counter()
        self._overflow: Counter[str] = Counter()

    def add(self, scenario: str, split: str, takes: Sequence[Take]) -> None:
        corpus, spec = self._corpus, self.spec
        if spec.kind == RENDERER:
            takes = [take._replace(record=corpus.tokenizer.up_to_date(take.record)) for take in takes]
            chunk = corpus.prefix.tokenize(takes, spec.history, spec.stride)
        else:
            chunk = corpus.tokenizer.tokenize(takes, spec.stride)
            counts = chunk.tables["steps"]
            self._most_rows |= Counter({name: int(counts[name].max()) for name in chunk.tables if name in counts})
        self.writer.add(chunk)
        values = sum(column.size for table in chunk.tables.values() for column in table.values())
        # Opened for loading, a stored value takes about three bytes.
        self._chunks.append(ChunkEntry(scenario, split, chunk.samples, memory=3 * values))
        self._totals.update(steps=chunk.steps, samples=chunk.samples, short_windows=chunk.short_windows)
        self._overflow.update(chunk.overflow)

    def details(self) -> dict[str, Any]:
        counts = {"totals": self._totals, "overflow": self._overflow, "most_rows": self._most_rows}
        return _identity(self.spec) | {"chunks": self._chunks, **counts}


def _is_outdated(corpus: Corpus, description: dict[str, Any]) -> bool:
    """Parts that were made with other columns or codes are made again."""
    old, names = corpus.description, description["vocabulary"]
    same_codes = all(begins_with(names.get(enum, ()), words) for enum, words in old["vocabulary"].items())
    return stored_columns(old) != stored_columns(description) or not same_codes or bool(corpus.changed_meanings())


def _identity(spec: CorpusSpec) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "spec": asdict(spec)}


def _views_by_episode(shard: Shard, locate_frames: bool) -> dict[int, list[View]]:
    first_frames: dict[int, int] = {}
    if locate_frames and shard.summary.frames:
        stored = shard.table("views", ["segment_id", "frame"])
        segment_ids, firsts = np.unique(stored["segment_id"].to_numpy(), return_index=True)
        first_frames = dict(zip(segment_ids.tolist(), stored["frame"].to_numpy()[firsts].tolist(), strict=True))
    views: dict[int, list[View]] = {}
    for each in shard.segments():
        view = View(each.segment_id, each.player, each.start_tick, each.ticks, first_frames.get(each.segment_id))
        views.setdefault(each.episode_id, []).append(view)
    return views

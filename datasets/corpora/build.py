"""Makes corpora shard by shard: prepare on the driver, tokenize on any worker, and sum up."""

import functools
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ...engine_bridge.cache import cache_lock
from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.declaration import SPEC
from ...engine_bridge.iso.prefix import tokenizing as renderer
from ...engine_bridge.iso.rulebook import Rules, build_rules
from ...engine_bridge.iso.state import CELLS, blank_state
from ...engine_bridge.iso.tokens.samples import next_state
from ...engine_bridge.records import MapRecord
from ...engine_bridge.tokens.excerpts import Chunk, Take, View
from ..reading.dataset import Dataset
from ..reading.episode import Shard
from . import simulator as simulator
from .corpus import ChunkEntry, Corpus, CorpusSummary, outputs_of, stored_spec
from .description import DESCRIPTION, FORMAT_VERSION, TABLES, describe_corpus
from .part_files import PartWriter
from .simulator import LiveTokenizer
from .spec import RENDERER, CorpusSpec

CHUNK_TICKS = 1024
"""A chunk closes once its segments add up to this. Smaller ones shuffle better, and larger ones read faster."""


def can_tokenize(dataset: Dataset) -> bool:
    """The tokenizers serve any engine that records the isometric game's tables."""
    return [table.dtype for table in dataset.spec.tables] == [table.dtype for table in SPEC.tables]


def prepare_corpus(dataset: Dataset, spec: CorpusSpec, shards: Iterable[str]) -> list[str]:
    """Make the corpus one of these shards and no others, and return those that are still to be tokenized."""
    if not can_tokenize(dataset):
        raise InputError(f"There is no tokenizer for the engine {dataset.spec.name!r}. Its clips need no tokens.")
    stored_spec(dataset, spec.name)  # A corpus of a newer format is refused, not overwritten.
    outputs, members = outputs_of(dataset, spec), [dataset.shard(name) for name in shards]
    description = json.dumps(describe_corpus(spec, dataset.spec), indent=1).encode()
    outputs.write(None, {DESCRIPTION: description}, _identity(spec))
    outputs.prune(members)
    return [shard.name for shard in outputs.missing(members)]


def tokenize_shard(dataset: Dataset, shard: str, specs: Sequence[CorpusSpec]) -> None:
    """Read a shard once and commit its part of each corpus. Doing so again writes the same bytes."""
    source, rules = dataset.shard(shard), _rules(json.dumps(dict(dataset.manifest.engine_options.rules)))
    views = _views_by_episode(source, locate_frames=any(spec.kind == RENDERER for spec in specs))
    parts = [_PartBuilder(spec, rules) for spec in specs]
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


def finish_corpus(dataset: Dataset, spec: CorpusSpec) -> CorpusSummary:
    return Corpus(dataset, spec).summary()


def warm_up() -> None:
    """Compile the kernels, by taking an empty world through one step."""
    with cache_lock("tokenizer"):
        rules, state = build_rules(), blank_state()
        level = MapRecord(0, "", "", np.zeros((2, 2), CELLS.dtype), 0)
        batch = LiveTokenizer(rules).sample(state, SPEC.table("actions").empty(), level)
        next_state({name: values[0] for name, values in batch.items()}, rules, lambda _: level)


class _PartBuilder:
    def __init__(self, spec: CorpusSpec, rules: Rules) -> None:
        self.spec, self._rules = spec, rules
        self.writer = PartWriter(TABLES[spec.kind])
        self._chunks: list[ChunkEntry] = []
        self._totals: Counter[str] = Counter()
        self._overflow: Counter[str] = Counter()

    def add(self, scenario: str, split: str, takes: Sequence[Take]) -> None:
        chunk = self._tokenize(takes)
        self.writer.add(chunk)
        values = sum(column.size for table in chunk.tables.values() for column in table.values())
        # Opened for loading, a stored value takes about three bytes.
        self._chunks.append(ChunkEntry(scenario, split, chunk.samples, memory=3 * values))
        self._totals.update(steps=chunk.steps, samples=chunk.samples, short_windows=chunk.short_windows)
        self._overflow.update(chunk.overflow)

    def details(self) -> dict[str, Any]:
        return _identity(self.spec) | {"chunks": self._chunks, "totals": self._totals, "overflow": self._overflow}

    def _tokenize(self, takes: Sequence[Take]) -> Chunk:
        if self.spec.kind == RENDERER:
            return renderer.tokenize(takes, self.spec.history, self.spec.stride)
        return simulator.tokenize(takes, self._rules, self.spec.history, self.spec.stride)


@functools.lru_cache(maxsize=4)
def _rules(overrides: str) -> Rules:
    return build_rules(json.loads(overrides))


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

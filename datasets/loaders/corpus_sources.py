"""The two corpora as a loader's sources. A block is a chunk: one row group of each of a part's tables."""

import itertools
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.protocol import Size
from ...engine_bridge.records import SPLITS
from ...engine_bridge.seeds import stable_id
from ...engine_bridge.tokens.declaration import Samples
from ...engine_bridge.tokens.layout import Arrays, TokenArray, blank_samples
from ..corpora.corpus import Corpus, member_shards, open_corpus
from ..corpora.spec import RENDERER, SIMULATOR
from ..reading.dataset import Dataset
from ..reading.episode import Segment, Shard, Window, copy_frames, true_or_false
from ..reading.selection import Names, Selection, name_list
from ..situations.query import Situation
from .opening import ANY_PLAYER, Data, common_size, open_all, with_scenarios
from .order import Block, Indices
from .source import Opened, Source, Writer


class _Origin(NamedTuple):
    corpus: Corpus
    shard: Shard
    chunk: int
    moments: Indices | None = None
    """With a situation, the shard's: [moments, 4], the first fields of a `Moment`."""

    def samples(self, table: str, *columns: str) -> list[Indices]:
        """Some columns of a table, in the rows at which there is a sample."""
        rows = self.corpus.read_table(self.shard.name, self.chunk, table)
        return [rows[name][rows["sample"] > 0] for name in columns]


class _Steps(NamedTuple):
    steps: Any
    samples: Indices
    episode_ids: Indices
    ticks: Indices
    moments: Indices


class _Frames(NamedTuple):
    dataset: Dataset
    shard: Shard
    frames: Any
    columns: Arrays
    samples: Indices


class CorpusSource(Source[Opened]):
    kind: str
    reads_each_sample = False

    def __init__(
        self,
        data: Data,
        name: str,
        scenario: Names,
        split: Names,
        allow_mismatch: bool = False,
        where: Situation | None = None,
    ) -> None:
        if not isinstance(name, str):
            raise InputError(f"`corpus` takes a corpus's name, such as {self.kind!r}, not {name!r}.")
        super().__init__(open_all(data, allow_mismatch))
        splits = name_list("split", split)
        self.is_held_out = "train" not in (splits or ["train"])
        for unknown in sorted(set(splits or ()).difference(SPLITS)):
            raise unknown_name("split", unknown, SPLITS)
        self.corpora = [self._checked(open_corpus(dataset, name)) for dataset in self.datasets]
        self.history = self.corpora[0].spec.history
        if any(corpus.spec.history != self.history for corpus in self.corpora):
            raise InputError(f"The corpora named {name!r} differ in their history length. Tokenize them alike.")
        self._origins: list[_Origin] = []
        for number, scenarios in with_scenarios(self.datasets, scenario):
            self._add_blocks(number, scenarios, splits, where)
        if not self.blocks:
            raise InputError(
                f"The corpus {name!r} has no samples that match. Check the split, which is 'train' unless given, "
                "and the other filters."
            )
        self.drop_repeats([origin.shard for origin in self._origins], self._spans, shows_art=self.kind == RENDERER)
        chunks = [(origin.shard.summary.digest, origin.chunk) for origin in self._origins]
        self.identity = stable_id(self.kind, self.history, chunks, self.blocks, *([where.sql] if where else []))

    @property
    @abstractmethod
    def layout(self) -> tuple[TokenArray, ...]: ...

    def allocate(self, samples: int) -> Arrays:
        return blank_samples(self.layout, samples, self.history)

    def shard_of(self, block: int) -> Shard:
        return self._origins[block].shard

    def within(self, block: int, segments: Sequence[Segment]) -> NDArray[np.bool_]:
        return self._within(self._origins[block], segments)

    @abstractmethod
    def _within(self, origin: _Origin, segments: Sequence[Segment]) -> NDArray[np.bool_]: ...

    def _read(self, block: int) -> dict[str, Arrays]:
        corpus, shard, chunk, _ = self._origins[block]
        return corpus.read(shard.name, chunk)

    def _checked(self, corpus: Corpus) -> Corpus:
        dataset, spec = corpus.dataset, corpus.spec
        if spec.kind != self.kind:
            raise InputError(f"{spec.name!r} is a {spec.kind} corpus. Open it with {spec.kind.title()}Dataset.")
        if lacking := sum(shard not in corpus.parts for shard in member_shards(dataset, spec.kind)):
            raise InputError(
                f"The corpus {spec.name!r} lacks {lacking} shards of {dataset.store.uri}. Bring it up to date with "
                "`isoloom tokenize`."
            )
        return corpus

    def _add_blocks(
        self, number: int, scenarios: list[str] | None, splits: list[str] | None, where: Situation | None
    ) -> None:
        corpus, dataset = self.corpora[number], self.datasets[number]
        entries = dataset.manifest.with_continuations(scenarios or ())
        selection = Selection(dataset.manifest, dataset.shards, where=where) if where else None
        for shard in map(dataset.shard, corpus.parts):
            blocks = {
                index: Block(chunk.scenario, chunk.samples, chunk.memory, number)
                for index, chunk in enumerate(corpus.chunks(shard.name))
                if scenarios is None or chunk.scenario in scenarios or shard.summary.entry in entries
                if chunk.samples and (splits is None or chunk.split in splits)
            }
            if selection is None:
                self.blocks += blocks.values()
                self._origins += (_Origin(corpus, shard, index) for index in blocks)
            elif blocks:
                self._add_selected(corpus, shard, blocks, selection)

    def _add_selected(self, corpus: Corpus, shard: Shard, blocks: Mapping[int, Block], selection: Selection) -> None:
        moments = np.array([moment[:4] for moment in selection.moments_of(shard)], np.int64)
        segments = list(selection.segments_of(shard))
        for index, block in blocks.items() if segments else ():
            origin = _Origin(corpus, shard, index, moments)
            if len(places := np.flatnonzero(self._within(origin, segments))):
                self.blocks.append(block)
                self._origins.append(origin)
                self.keep(len(self.blocks) - 1, places)


class SimulatorSource(CorpusSource[_Steps]):
    kind = SIMULATOR

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_samples"}

    @cached_property
    def _samples(self) -> Samples:
        slots = {
            table.name: max(corpus.most_rows(table.name) for corpus in self.corpora) for table in self.corpora[0].tables
        }
        return self.corpora[0].samples(self.corpora[0].tables, slots)

    @property
    def layout(self) -> tuple[TokenArray, ...]:
        return self._samples.layout

    def open(self, block: int) -> _Steps:
        tables = self._read(block)
        samples = np.flatnonzero(tables["steps"]["sample"])
        episode_ids, ticks = (tables["steps"][name][samples] for name in ("episode_id", "tick"))
        return _Steps(self._samples.unpack(tables), samples, episode_ids, ticks, self._moments(block, episode_ids))

    def _moments(self, block: int, episode_ids: Indices) -> Indices:
        """In these episodes of a block: the situation's moments if there is one, or else those that were recorded."""
        origin = self._origins[block]
        moments = origin.shard.moment_subjects() if origin.moments is None else origin.moments
        return moments[np.isin(moments[:, 0], episode_ids)]

    def allocate(self, samples: int) -> Arrays:
        batch = super().allocate(samples)
        if "entities" in batch:
            batch["subjects"] = np.zeros(batch["entities"].shape[:2], np.bool_)
        return batch

    def fetch(self, opened: _Steps, place: int) -> Writer:
        def write(batch: Arrays, row: int) -> None:
            self._samples.filler(batch)(np.array([row]), opened.steps, opened.samples[[place]])
            self._mark(batch, np.array([row]), opened, np.array([place]))

        return write

    def gather(self, opened: Mapping[int, _Steps], blocks: Indices, places: Indices) -> Arrays:
        """A sample takes less time than a call from Python, so each chunk's are assembled together."""
        batch = self.blank_batch(blocks)
        fill, rows = self._samples.filler(batch), np.argsort(blocks, kind="stable")
        numbers, starts = np.unique(blocks[rows], return_index=True)
        for block, ends in zip(numbers.tolist(), itertools.pairwise([*starts.tolist(), None]), strict=True):
            chunk, its_rows = opened[block], rows[slice(*ends)]
            its_places = places[its_rows]
            fill(its_rows, chunk.steps, chunk.samples[its_places])
            self._mark(batch, its_rows, chunk, its_places)
        return batch

    def _mark(self, batch: Arrays, rows: Indices, chunk: _Steps, places: Indices) -> None:
        """Give filled rows their episode, and the subjects of the moments at their tick."""
        batch["episode_id"][rows] = chunk.episode_ids[places]
        if not len(chunk.moments) or "subjects" not in batch:
            return
        sample, subjects = subjects_at(chunk.moments, chunk.episode_ids[places], chunk.ticks[places])
        keys = next(
            each for each in self.layout if each.name in ("entities", "entity_keys") and "entity_id" in each.names
        )
        ids = batch[keys.name][..., keys.names.index("entity_id")][rows[sample]]
        # A free slot is all zeros, so its id is the first player's.
        is_taken = batch["entities"][rows[sample], :, -1].any(axis=-1)
        at, slot = np.nonzero(is_taken & ((ids[..., -1] if ids.ndim == 3 else ids) == subjects[:, None]))
        batch["subjects"][rows[sample[at]], slot] = True

    def _spans(self, block: int) -> Indices:
        episode_ids, ticks = self._origins[block].samples("steps", "episode_id", "tick")
        return np.stack([episode_ids, np.full_like(episode_ids, ANY_PLAYER), ticks, ticks + 1], axis=1)

    def _within(self, origin: _Origin, segments: Sequence[Segment]) -> NDArray[np.bool_]:
        episode_ids, ticks = origin.samples("steps", "episode_id", "tick")
        covered, present = np.zeros(len(ticks), np.bool_), set(episode_ids.tolist())
        for each in (segment for segment in segments if segment.episode_id in present):
            covered |= (
                (episode_ids == each.episode_id) & (ticks >= each.start_tick) & (ticks < each.start_tick + each.ticks)
            )
        return covered


def subjects_at(moments: Indices, episode_ids: Indices, ticks: Indices) -> tuple[Indices, Indices]:
    """For each subject of a moment at one of these ticks: which of the ticks, and its entity's id."""
    episodes, subjects, starts, lengths = moments[np.argsort(moments[:, 0])].T
    first, stop = episodes.searchsorted(episode_ids, "left"), episodes.searchsorted(episode_ids, "right")
    sample = np.repeat(np.arange(len(ticks)), stop - first)
    moment = np.arange(len(sample)) - sample.searchsorted(sample) + first[sample]
    since = ticks[sample] - starts[moment]
    during = (since >= 0) & (since < lengths[moment])
    return sample[during], subjects[moment[during]]


class RendererSource(CorpusSource[_Frames]):
    kind = RENDERER

    def __init__(
        self,
        data: Data,
        name: str,
        scenario: Names,
        split: Names,
        frames: bool,
        size: Size | None,
        allow_mismatch: bool = False,
        where: Situation | None = None,
    ) -> None:
        super().__init__(data, name, scenario, split, allow_mismatch, where)
        self.reads_each_sample = true_or_false("frames", frames)
        self._size = common_size(self.datasets, size) if frames else None

    @property
    def layout(self) -> tuple[TokenArray, ...]:
        return self.corpora[0].prefix.layout

    @property
    def _frames(self) -> int:
        """In a sample."""
        return self.history * self.corpora[0].prefix.frames

    def open(self, block: int) -> _Frames:
        tables, shard = self._read(block), self._origins[block].shard
        frames = self.corpora[0].prefix.unpack(tables, shard.map)
        dataset, columns = self._origins[block].corpus.dataset, tables["frames"]
        return _Frames(dataset, shard, frames, columns, np.flatnonzero(columns["sample"]))

    def allocate(self, samples: int) -> Arrays:
        batch = super().allocate(samples)
        if self._size:
            shape = samples, self.history, self.corpora[0].prefix.frames, self._size[1], self._size[0], 3
            batch["frames"] = np.empty(shape, np.uint8)
        return batch

    def fetch(self, opened: _Frames, place: int) -> Writer:
        first, film = opened.samples[place], None
        episode_id, player, tick = (int(opened.columns[name][first]) for name in ("episode_id", "player", "tick"))
        if self._size == opened.dataset.manifest.resolution and opened.columns["frame"][first] >= 0:
            film = Window(opened.shard.episode(episode_id), tick, self._frames, 1, player, self._size).film(player)
        elif self._size:
            places = range(first, first + self._frames)
            film = self.corpora[0].prefix.film(opened.frames, places, opened.dataset.camera(self._size))

        def write(batch: Arrays, row: int) -> None:
            self.corpora[0].prefix.assemble(batch, np.array([row]), opened.frames, np.array([first]))
            batch["episode_id"][row] = episode_id
            if film is not None:
                copy_frames(film, batch["frames"][row].reshape(-1, *batch["frames"].shape[-3:]))

        return write

    def _spans(self, block: int) -> Indices:
        episode_ids, players, ticks = self._origins[block].samples("frames", "episode_id", "player", "tick")
        return np.stack([episode_ids, players, ticks, ticks + self._frames - 1], axis=1)

    def _within(self, origin: _Origin, segments: Sequence[Segment]) -> NDArray[np.bool_]:
        (segment_ids,) = origin.samples("frames", "segment_id")
        return np.isin(segment_ids, [segment.segment_id for segment in segments])

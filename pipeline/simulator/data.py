"""The simulator's batches. Each goes from disk to the network once, unpadded, and is prepared by a loader's worker."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ...datasets.corpora.batches import Batch, gather_batch, open_steps
from ...datasets.loaders import Loader
from ...datasets.loaders.corpus_sources import SimulatorSource, subjects_at
from ...datasets.loaders.order import Picks
from ...datasets.loaders.torch_datasets import CorpusDataset
from ...datasets.reader import Dataset
from ...datasets.situations.query import Where, read_situation
from ...engine_bridge.errors import InputError
from ...engine_bridge.records import NOBODY
from ...engine_bridge.tokens.declaration import Indices
from ..console import progress_bar
from .presets import SimulatorSettings

Prepare: TypeAlias = Callable[[Batch, np.random.Generator], Any]
SCORING_BATCH = 256


class Samples(CorpusDataset):
    """A split of a simulator corpus. A `Loader` of it gives a `Batch`, or whatever `prepare_with` makes of one."""

    def __init__(
        self,
        dataset: Dataset,
        settings: SimulatorSettings,
        split: str,
        scenarios: Sequence[str] | None = None,
        where: Where = None,
        subjects_only: bool = False,
        ticks_before: int = 0,
    ) -> None:
        situation = None if where is None else read_situation(where)
        self._source = _BatchSource(dataset, settings.data.corpus, scenarios, split, where=situation)
        if subjects_only:
            self._source.keep_subjects(ticks_before)
        super().__init__(self._source)
        self.corpus = self._source.corpora[0]
        has, wanted = self.corpus.spec.history, settings.network.history
        if has != wanted:
            raise InputError(
                f"The network reads {wanted} steps of history, and the corpus {settings.data.corpus!r} has {has}. "
                f"Make one with `isoloom tokenize DATA --history {wanted}`, and name it as `corpus` in "
                "[simulator.data]."
            )

    def prepare_with(self, prepare: Prepare) -> None:
        self._source.prepare = prepare

    def __getitem__(self, index: int) -> Any:
        block = int(self._firsts.searchsorted(index, "right")) - 1
        picks = self._source.as_stored(Picks(np.array([block]), np.array([index - self._firsts[block]])))
        return self._source.gather({block: self._source.open(block)}, *picks)

    def for_scoring(self, most: int) -> Iterator[Batch]:
        """All the samples, or as many random ones, up to `most`, as fill equal batches."""
        count, is_sampled = -(-most // SCORING_BATCH), len(self) > most
        loader = Loader(self, most // count if is_sampled else SCORING_BATCH, shuffle=is_sampled, rank=0, world_size=1)
        count = min(len(loader), count)
        batches: Iterator[Any] = itertools.islice(loader, count)
        with progress_bar("Scoring", count, "batches") as advance:
            for batch in batches:
                yield batch
                advance(1)


def training_samples(dataset: Dataset, settings: SimulatorSettings) -> Samples:
    """A state shows what has already happened, so the step that brings a moment about is that of the tick before."""
    data = settings.data
    return Samples(dataset, settings, "train", data.scenarios, data.where, bool(data.subjects_only), ticks_before=1)


class _BatchSource(SimulatorSource):
    prepare: Prepare | None = None
    _subjects: dict[int, Indices] | None = None
    """By block, the moments whose subjects alone carry a loss."""

    def keep_subjects(self, ticks_before: int) -> None:
        """Of an episode whose moments have subjects, keep only those moments' ticks, and so many before each."""
        self._subjects = {}
        for block, origin in enumerate(self._origins):
            columns = origin.samples("steps", "episode_id", "tick")
            episode_ids, ticks = (each[self.kept_places(block)] for each in columns)
            moments = self._moments(block, episode_ids)
            moments = self._subjects[block] = moments[moments[:, 1] != NOBODY] + [0, 0, -ticks_before, ticks_before]
            is_kept = ~np.isin(episode_ids, moments[:, 0])
            is_kept[subjects_at(moments, episode_ids, ticks)[0]] = True
            self.keep(block, np.flatnonzero(is_kept))
        keys = [(each.name, each.key) for each in self.corpora[0].tokenizer.tokens.tables]
        if ("entities", "entity_id") not in keys or not any(map(len, self._subjects.values())):
            raise InputError(
                "`subjects_only` is set, but no moment in this data has an entity's token as its subject. Give `where` "
                "a query that selects `entity_id`, or record staged scenarios or entries with `where`."
            )

    def open(self, block: int) -> Any:
        corpus = self.corpora[0]
        return open_steps(self._read(block), corpus.tables, corpus.tokenizer.tokens)

    def gather(self, opened: Mapping[int, Any], blocks: Indices, places: Indices) -> Any:
        chunks = [opened[block] for block in blocks.tolist()]
        steps = np.array([chunk.samples[place] for chunk, place in zip(chunks, places.tolist(), strict=True)])
        batch = gather_batch(chunks, steps, self.corpora[0].tokenizer.tokens, self.history)
        if self._subjects is not None:
            moments = np.concatenate([self._subjects[block] for block in set(blocks.tolist())])
            batch = replace(batch, subjects=subjects_at(moments, batch.steps["episode_id"], batch.steps["tick"]))
        if self.prepare is None:
            return replace(batch, scenarios=self._tags[1, blocks])
        # The samples seed the draws, so that neither the number of workers nor resuming changes them.
        return self.prepare(batch, np.random.default_rng(np.concatenate([blocks, places]).astype(np.uint32)))

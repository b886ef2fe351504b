"""The tokenize stage: brings corpora up to date with the dataset's shards."""

from collections.abc import Sequence
from functools import partial

from ...capture.lease import Lease
from ...capture.pool import Pool
from ...datasets.corpora.build import finish_corpus, prepare_corpus, tokenize_shard, warm_up
from ...datasets.corpora.corpus import CorpusSummary, corpus_kinds, member_shards, stored_specs
from ...datasets.corpora.spec import CorpusSpec, corpus_spec
from ...datasets.reader import open_dataset, open_unlisted
from ...datasets.reading.dataset import Dataset
from ...engine_bridge.errors import InputError
from ..console import progress_bar, warn
from .writing import writing


def tokenize_dataset(
    data: str, chosen: CorpusSpec | None, workers: int | None, address: str | None
) -> list[CorpusSummary]:
    """Build the `chosen` corpus, or else the usual ones; every kind if the recipe asks for none."""
    dataset = open_unlisted(data)
    if not corpus_kinds(dataset):
        raise InputError(f"The engine {dataset.spec.name} has no tokenizer. Clips and exports need no corpus.")
    with writing(dataset.store, workers, address) as (pool, lease):
        dataset = open_dataset(dataset.store)
        if not dataset.complete:
            warn("The dataset is incomplete, so its corpora will be too.")
        kinds = [kind for kind in corpus_kinds(dataset) if member_shards(dataset, kind) or not dataset.shards]
        if chosen and chosen.kind in corpus_kinds(dataset) and chosen.kind not in kinds:
            raise InputError(
                f"No segments can go into a {chosen.kind} corpus. It takes the entries whose `corpora` name it, or "
                "else all; a renderer's needs an even segment_ticks."
            )
        specs = [chosen] if chosen else usual_corpora(dataset) or [corpus_spec(kind) for kind in kinds]
        return run_tokenize(dataset, specs, pool, lease)


def usual_corpora(dataset: Dataset) -> list[CorpusSpec]:
    """Those of the engine's corpora that the recipe asks for, and any others that the dataset already has."""
    entries = dataset.manifest.entries
    asked = [kind for kind in corpus_kinds(dataset) if not entries or any(kind in entry.corpora for entry in entries)]
    others = [spec for spec in stored_specs(dataset) if spec.name not in asked]
    return [*map(corpus_spec, asked), *others]


def run_tokenize(dataset: Dataset, specs: Sequence[CorpusSpec], pool: Pool, lease: Lease) -> list[CorpusSummary]:
    """Each shard is read once, for all the corpora that lack it."""
    lacking: dict[str, list[CorpusSpec]] = {}
    for spec in specs:
        for shard in prepare_corpus(dataset, spec, member_shards(dataset, spec.kind)):
            lacking.setdefault(shard, []).append(spec)
    if lacking:
        unlisted = open_unlisted(dataset.store)
        with progress_bar("Tokenizing", len(lacking)) as advance:
            for _ in pool.map(partial(_tokenize, unlisted), lacking.items(), warm_up=partial(warm_up, unlisted)):
                lease.check()
                advance(1)
    return [finish_corpus(dataset, spec) for spec in specs]


def _tokenize(dataset: Dataset, task: tuple[str, list[CorpusSpec]]) -> None:
    tokenize_shard(dataset, *task)

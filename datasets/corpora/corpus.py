"""A dataset's corpora as they lie in `corpora/<name>/`: which there are, their totals, and their chunks."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ...engine_bridge.errors import InputError
from ...engine_bridge.formats import require_known_format
from ...engine_bridge.tokens.layout import Arrays
from ..reading.dataset import Dataset
from ..storage.outputs import Outputs, Part, stages
from .description import DESCRIPTION, FORMAT_VERSION, TABLES
from .part_files import read_chunk
from .spec import CorpusSpec

CORPORA = "corpora/"


class ChunkEntry(NamedTuple):
    """A chunk holds whole episodes of one scenario and split. A part lists its chunks in row-group order."""

    scenario: str
    split: str
    samples: int
    memory: int


@dataclass(frozen=True)
class CorpusSummary:
    name: str
    kind: str
    shards: int
    steps: int
    """Ticks stored."""
    samples: int
    bytes: int
    short_windows: int
    """Simulator samples whose history is padded; renderer segments that are too short to give a sample."""
    overflow: Mapping[str, int]
    """What did not fit the prefix, by cause."""


class Corpus:
    """The parts that are up to date with the dataset's shards."""

    def __init__(self, dataset: Dataset, spec: CorpusSpec) -> None:
        self.dataset, self.spec = dataset, spec
        self._outputs = outputs_of(dataset, spec)

    @cached_property
    def description(self) -> dict[str, Any]:
        description: dict[str, Any] = json.loads(self._outputs.open(None).read(DESCRIPTION))
        return description

    @cached_property
    def parts(self) -> dict[str, Part]:
        """By shard."""
        missing = {shard.name for shard in self._outputs.missing(self.dataset.shards)}
        present = [shard for shard in self.dataset.shards if shard.name not in missing]
        parts = self.dataset.store.each(self._outputs.open, present)
        return {shard.name: part for shard, part in zip(present, parts, strict=True)}

    def chunks(self, shard: str) -> list[ChunkEntry]:
        return [ChunkEntry(*entry) for entry in self.parts[shard].details["chunks"]]

    def read(self, shard: str, chunk: int, *, edits: bool = False) -> dict[str, Arrays]:
        """A chunk's columns, by table."""
        tables = [table for table in TABLES[self.spec.kind] if edits or table.name != "edits"]
        return read_chunk(self.parts[shard], shard, chunk, tables, self.dataset.shard(shard).source)

    def summary(self) -> CorpusSummary:
        totals: Counter[str] = Counter()
        overflow: Counter[str] = Counter()
        for part in self.parts.values():
            totals.update(part.details["totals"], bytes=part.bytes)
            overflow.update(part.details["overflow"])
        steps, samples, size, short = (totals[name] for name in ("steps", "samples", "bytes", "short_windows"))
        return CorpusSummary(
            self.spec.name, self.spec.kind, len(self.parts), steps, samples, size, short, dict(overflow)
        )


def outputs_of(dataset: Dataset, spec: CorpusSpec) -> Outputs:
    return Outputs(dataset.store, CORPORA + spec.name, f"{FORMAT_VERSION} {spec.kind} {spec.history} {spec.stride}")


def member_shards(dataset: Dataset, kind: str) -> list[str]:
    """The shards of the entries that ask for this kind of corpus. Where none does, a corpus is of them all."""
    entries = {entry.name for entry in dataset.manifest.entries if kind in entry.corpora}
    return [shard.name for shard in dataset.shards if not entries or shard.summary.entry in entries]


def corpus_names(dataset: Dataset) -> list[str]:
    return [stage.removeprefix(CORPORA) for stage in stages(dataset.store) if stage.startswith(CORPORA)]


def stored_spec(dataset: Dataset, name: str) -> CorpusSpec | None:
    """Every record of a corpus holds its options, so they outlive any one file."""
    details = Outputs(dataset.store, CORPORA + name).any_details()
    require_known_format(f"The corpus {name!r}", details.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
    return CorpusSpec(**details["spec"]) if details else None


def stored_specs(dataset: Dataset) -> list[CorpusSpec]:
    return [spec for name in corpus_names(dataset) if (spec := stored_spec(dataset, name))]


def open_corpus(dataset: Dataset, name: str) -> Corpus:
    names = corpus_names(dataset)
    spec = stored_spec(dataset, name) if name in names else None
    if spec is None:
        raise InputError(
            f"{dataset.store.uri} has no corpus named {name!r}; it has {', '.join(names) or 'none'}. "
            "`isoloom tokenize` makes them."
        )
    return Corpus(dataset, spec)

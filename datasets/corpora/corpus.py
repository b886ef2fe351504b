"""A dataset's corpora as they lie in `corpora/<name>/`: which there are, their totals, and their chunks."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from ...engine_bridge.errors import InputError, require_known_format
from ...engine_bridge.records import Field, TableSpec
from ...engine_bridge.seeds import stable_id
from ...engine_bridge.tokens.declaration import Prefix, Samples
from ...engine_bridge.tokens.layout import Arrays
from ..reading.dataset import Dataset
from ..storage.outputs import Outputs, Part, stages
from .batches import PaddedSamples
from .part_files import read_chunk
from .simulator import Tokenizer, declared_tokens
from .spec import RENDERER, SIMULATOR, CorpusSpec

CORPORA = "corpora/"
FORMAT = "isoloom-corpus"
FORMAT_VERSION = 1
"""Raise it whenever the same episodes would give other tokens."""
DESCRIPTION = "corpus.json"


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

    def __reduce__(self) -> tuple[Any, ...]:
        """An engine's declaration need not pickle, so another process asks its own engine."""
        return Corpus, (self.dataset, self.spec), {"parts": self.parts, "description": self.description}

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.dataset.engine(), self.spec.history, self.dataset.spec)

    @property
    def prefix(self) -> Prefix:
        if self.tokenizer.tokens.prefix is None:
            raise InputError(f"The engine {self.dataset.spec.name} declares no tokens for a renderer corpus.")
        return self.tokenizer.tokens.prefix

    @property
    def declared_tables(self) -> tuple[TableSpec, ...]:
        """What tokenizing would store now."""
        return self.prefix.tables if self.spec.kind == RENDERER else self.tokenizer.tables

    @cached_property
    def tables(self) -> tuple[TableSpec, ...]:
        """Those of the declared tables and columns that it does store."""
        if changed := self.changed_meanings():
            raise InputError(
                f"The corpus {self.spec.name!r} was made when its engine declared {changed[0]} otherwise. Make it "
                "again with `isoloom tokenize`."
            )
        stored = stored_columns(self.description)
        return tuple(
            replace(table, fields=tuple(each for each in table.fields if each.name in stored[table.name]))
            for table in self.declared_tables
            if table.name in stored
        )

    def changed_meanings(self) -> list[str]:
        now, then = self.tokenizer.meanings(), self.description.get("meanings", {})
        return [name for name in then if now.get(name, then[name]) != then[name]]

    def samples(self, tables: Sequence[TableSpec], slots: Mapping[str, int] | None = None) -> Samples:
        """How a simulator corpus of these tables is padded."""
        tokens = self.tokenizer.tokens
        return tokens.samples or PaddedSamples(tokens, self.tokenizer.spec, tables, slots)

    def describe(self) -> dict[str, Any]:
        """What `corpus.json` would now hold: all that a reader with none of our code needs."""
        tables = self.declared_tables
        arrays = self.prefix.layout if self.spec.kind == RENDERER else self.samples(tables).layout
        used = {each.enum for group in (*arrays, *tables) for each in group.fields}  # type: ignore[attr-defined]
        vocabulary = {name: [*words] for name, words in sorted(self.tokenizer.spec.vocabulary.items()) if name in used}
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "spec": asdict(self.spec),
            "rules_version": self.dataset.spec.rules_version,
            "meanings": {} if self.spec.kind == RENDERER else self.tokenizer.meanings(),
            "vocabulary": vocabulary,
            "vocabulary_digest": f"{stable_id(vocabulary):016x}",
            "arrays": {
                array.name: {
                    "role": array.role,
                    "shape": list(array.shape(self.spec.history)),
                    "dtype": array.dtype,
                    "fields": [_entry(column) for column in array.fields],
                }
                for array in arrays
            },
            "tables": {table.name: [_entry(column) for column in table.fields] for table in tables},
        }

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

    def most_rows(self, table: str) -> int:
        """That any one step has."""
        return max((part.details.get("most_rows", {}).get(table, 0) for part in self.parts.values()), default=0)

    def read(self, shard: str, chunk: int, *, edits: bool = False) -> dict[str, Arrays]:
        """A chunk's columns, by table."""
        tables = [table for table in self.tables if edits or table.name != "edits"]
        return read_chunk(self.parts[shard], shard, chunk, tables, self.dataset.shard(shard).source)

    def read_table(self, shard: str, chunk: int, name: str) -> Arrays:
        tables = [table for table in self.tables if table.name == name]
        return read_chunk(self.parts[shard], shard, chunk, tables, self.dataset.shard(shard).source)[name]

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


def _entry(column: Field) -> dict[str, str | None]:
    return {"name": column.name, "vocabulary": column.enum, "doc": column.doc}


def stored_columns(description: Mapping[str, Any]) -> dict[str, list[str]]:
    return {table: [column["name"] for column in columns] for table, columns in description["tables"].items()}


def has_prefix(dataset: Dataset) -> bool:
    """Whether its engine describes a view in tokens, from which a renderer can draw."""
    return RENDERER in corpus_kinds(dataset)


def corpus_kinds(dataset: Dataset) -> tuple[str, ...]:
    """Those for which its engine declares tokens."""
    tokens = declared_tokens(dataset.engine())
    return () if tokens is None else (SIMULATOR, RENDERER) if tokens.prefix else (SIMULATOR,)


def outputs_of(dataset: Dataset, spec: CorpusSpec) -> Outputs:
    return Outputs(dataset.store, CORPORA + spec.name, f"{FORMAT_VERSION} {spec.kind} {spec.history} {spec.stride}")


def member_shards(dataset: Dataset, kind: str) -> list[str]:
    """The shards of the entries that ask for this kind of corpus. Where none does, a corpus is of all that can."""
    planned = dataset.manifest.entries
    unpaired = {one.name for one in planned for plan in one.plans if kind == RENDERER and plan["segment_ticks"] % 2}
    if entries := {entry.name for entry in planned if kind in entry.corpora} - unpaired:
        return [shard.name for shard in dataset.shards if shard.summary.entry in entries]
    return [shard.name for shard in dataset.shards if shard.summary.entry not in unpaired]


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

"""All that a `raw` network knows of its game: the engine's declaration as plain data, which its card keeps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from pydantic import TypeAdapter

from ...datasets.corpora.corpus import Corpus
from ...engine_bridge.errors import InputError
from ...engine_bridge.records import Field, Vocabulary
from ...engine_bridge.tokens.declaration import LABEL, Input, Near, Target, as_inputs

BASE = 16
"""An integer is predicted as its sign and its digits in this base."""
_MOST_DIGITS = 8


@dataclass(frozen=True)
class Head:
    target: Target
    size: int
    """A class's codes, an integer's digits, or 1."""

    @property
    def outputs(self) -> int:
        return 3 + BASE * self.size if self.target.kind == "integer" else self.size


@dataclass(frozen=True)
class TableSchema:
    name: str
    inputs: tuple[Input, ...]
    past: tuple[Input, ...]
    position: tuple[str, str]
    unit: float
    near: tuple[Near, ...]
    relative: tuple[Input, ...]
    heads: tuple[Head, ...]


Schema: TypeAlias = tuple[TableSchema, ...]
_JSON = TypeAdapter(Schema)


def schema_of(corpus: Corpus) -> Schema:
    """Of the declared inputs and targets, those that this corpus holds."""
    vocabulary, schemas = corpus.description["vocabulary"], []
    stored = {table.name: {each.name: each for each in table.fields} for table in corpus.tables}
    for table in (each for each in corpus.tokenizer.tokens.tables if each.name in stored):
        columns = stored[table.name]
        inputs = [
            each.resolved(columns[each.name], vocabulary) for each in as_inputs(table.inputs) if each.name in columns
        ]
        targets = [each for each in table.targets if LABEL + each.name in columns]
        schemas.append(
            TableSchema(
                table.name,
                (*inputs, *(table.map.inputs(corpus.tokenizer.spec) if table.map else ())),
                tuple(each for each in inputs if each.name in table.past),
                table.position,
                table.unit,
                tuple(near for near in table.near if near.table in stored),
                as_inputs(table.relative),
                tuple(_head(each, columns[LABEL + each.name], vocabulary) for each in targets),
            )
        )
    if not any(table.heads for table in schemas):
        raise InputError(f"The corpus {corpus.spec.name!r} holds none of its engine's targets. Run `isoloom tokenize`.")
    return tuple(schemas)


def require_same_labels(learned: Schema, corpus: Corpus) -> None:
    """A label that has come to mean something else would make any score meaningless."""
    declared = {(table.name, each.name): each for table in corpus.tokenizer.tokens.tables for each in table.targets}
    for table, was in ((one, head.target) for one in learned for head in one.heads):
        now = declared.get((table.name, was.name), was)
        if (now.change, now.period) != (was.change, was.period):
            raise InputError(
                f"The simulator learned `{table.name}.{was.name}` as it was once declared. Train it again."
            )


def schema_to_json(schema: Schema) -> Any:
    return _JSON.dump_python(schema, mode="json")


def schema_from_json(stored: Any, vocabulary: Mapping[str, Sequence[str]]) -> Schema:
    """Its inputs have as many classes as this vocabulary has names."""

    def resolved(inputs: tuple[Input, ...]) -> tuple[Input, ...]:
        return tuple(
            replace(one, classes=len(vocabulary[one.enum]))
            if one.enum and one.enum in vocabulary
            else replace(one, enum=None)
            for one in inputs
        )

    schema = _JSON.validate_python(stored)
    return tuple(replace(table, inputs=resolved(table.inputs), past=resolved(table.past)) for table in schema)


def _head(target: Target, label: Field, vocabulary: Vocabulary) -> Head:
    if target.kind == "real":
        return Head(target, 1)
    if np.dtype(label.dtype).kind == "f":
        raise InputError(f"The target {target.name!r} holds fractions, so its kind must be 'real'.")
    if target.kind == "integer":
        return Head(target, min(2 * np.dtype(label.dtype).itemsize, _MOST_DIGITS))
    classes = len(vocabulary[label.enum]) if label.enum else target.classes
    if classes < 1:
        raise InputError(f"The target {target.name!r} is no enumeration, so say how many `classes` it has.")
    return Head(replace(target, classes=classes), classes)

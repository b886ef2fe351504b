"""`corpus.json`: a corpus's format, options, vocabulary and fields, for readers that have none of our code."""

from dataclasses import asdict
from typing import Any

from ...engine_bridge.iso.prefix import fields as renderer_fields
from ...engine_bridge.iso.tokens import fields as simulator_fields
from ...engine_bridge.protocol import EngineSpec
from ...engine_bridge.records import Field
from ...engine_bridge.seeds import stable_id
from .spec import RENDERER, SIMULATOR, CorpusSpec

FORMAT = "isoloom-corpus"
FORMAT_VERSION = 1
"""Raise it whenever the same episodes would give other tokens."""
DESCRIPTION = "corpus.json"

LAYOUTS = {SIMULATOR: simulator_fields.LAYOUT, RENDERER: renderer_fields.LAYOUT}
TABLES = {SIMULATOR: simulator_fields.TABLES, RENDERER: renderer_fields.TABLES}


def describe_corpus(spec: CorpusSpec, engine: EngineSpec) -> dict[str, Any]:
    arrays, tables = LAYOUTS[spec.kind], TABLES[spec.kind]
    used = {column.enum for fields in (*(a.fields for a in arrays), *(t.fields for t in tables)) for column in fields}
    vocabulary = {name: list(names) for name, names in sorted(engine.vocabulary.items()) if name in used}
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "spec": asdict(spec),
        "rules_version": engine.rules_version,
        "vocabulary": vocabulary,
        "vocabulary_digest": f"{stable_id(vocabulary):016x}",
        "arrays": {
            array.name: {
                "role": array.role,
                "shape": list(array.shape(spec.history)),
                "dtype": array.dtype,
                "fields": [_entry(column) for column in array.fields],
            }
            for array in arrays
        },
        "tables": {table.name: [_entry(column) for column in table.fields] for table in tables},
    }


def _entry(column: Field) -> dict[str, str | None]:
    return {"name": column.name, "vocabulary": column.enum, "doc": column.doc}

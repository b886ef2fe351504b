import itertools
import json
from pathlib import Path

from isoloom.capture.recipe import Entry, Recipe
from isoloom.capture.recipes import loading
from support.doc_blocks import code, linked, table
from support.doc_strings import attribute_docs


def built_in():
    """Each file's opening comment."""

    def row(path):
        comment = itertools.takewhile(lambda line: line.startswith("#"), path.read_text(encoding="utf-8").splitlines())
        return f"[`{path.stem}`](../capture/recipes/{path.name})", " ".join(line.removeprefix("#") for line in comment)

    return table(["Name", "What it holds"], map(row, sorted(Path(loading.__file__).parent.glob("*.toml"))))


def limit(schema):
    if schema.get("minimum", 0) < schema.get("maximum", 0):
        return f"{schema['minimum']:,} to {schema['maximum']:,}".replace(f"{2**63 - 1:,}", "2⁶³ − 1")
    if "maxLength" in schema:
        return f"{schema['maxLength']:,} characters"
    parts = filter(None, map(limit, schema.get("anyOf", schema.get("prefixItems", ()))))
    return next(parts, f"{schema['maxItems']:,} items" if "maxItems" in schema else "")


def default(name, value):
    if name == "splits":
        return code(f"{{ {', '.join(f'{split} = {share}' for split, share in value)} }}")
    return code(json.dumps(value)) if isinstance(value, int | float | str | tuple) and value != () else ""


def keys(model, names):
    docs, schemas = attribute_docs(model), model.model_json_schema()["properties"]
    rows = [
        (code(name), default(name, model.model_fields[name].default), linked(docs[name]), limit(schemas[name]))
        for name in names
    ]
    return table(["Key", "Default", "Meaning", "Limit"], rows)


def recipe_keys():
    return keys(Recipe, Recipe.model_fields)


def entry_keys():
    shared = [name for name in Entry.model_fields if name in Recipe.model_fields]
    meaning = "They replace the recipe's. Here, `fixed_map_split` is only for the maps that the scenario draws."
    own = keys(Entry, [name for name in Entry.model_fields if name not in shared])
    return f"{own}\n| {code(*shared)} | | {meaning} | |"

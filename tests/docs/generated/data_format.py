import re

import numpy as np

from isoloom.datasets.storage.manifest import Manifest
from isoloom.datasets.storage.schemas import stored_tables
from isoloom.engine_bridge.iso.declaration import SPEC
from support.doc_blocks import code, table
from support.doc_strings import attributes


def type_text(column):
    base, suffix = re.fullmatch(r"(\?|\w+)(.*)", column.dtype).groups()
    if column.enum:
        return f"name{suffix} ({column.enum})"
    return (base if base in ("name", "text") else np.dtype(base).name) + suffix


def section(stored):
    rows = [(code(column.name), type_text(column), column.doc) for column in stored.fields]
    return f"### `{stored.name}`\n\nOne row per {stored.row}.\n\n{table(['Column', 'Type', 'Meaning'], rows)}"


def columns():
    return "\n\n".join(map(section, stored_tables(SPEC).values()))


def manifest():
    return attributes(Manifest, ("Key", "Holds"))

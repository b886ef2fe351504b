"""What one unit adds to the audit. Nothing in it is an average, so units of any size merge exactly."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import zstandard

from .unit_rows import Row

Tallies: TypeAlias = defaultdict[str, Counter[tuple[Any, ...]]]
"""Named counts, each by a tuple of names and numbers. They merge by adding."""

SAMPLES_A_STRATUM = 4


def no_tallies() -> Tallies:
    return defaultdict(Counter)


def place_of(row: Row) -> tuple[str, str, str]:
    return row["scenario"], row["stratum"], row["split"]


@dataclass
class Partial:
    tallies: Tallies = field(default_factory=no_tallies)
    listings: defaultdict[str, list[tuple[Any, ...]]] = field(default_factory=lambda: defaultdict(list))
    """Rows for the tables of `Totals`: what must be compared between units."""

    def to_bytes(self) -> bytes:
        tallies = {name: [[*key, count] for key, count in counts.items()] for name, counts in self.tallies.items()}
        return zstandard.compress(json.dumps([tallies, self.listings], separators=(",", ":")).encode(), 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Partial":
        tallies, listings = json.loads(zstandard.decompress(data))
        partial = cls()
        for name, rows in tallies.items():
            partial.tallies[name].update({tuple(key): count for *key, count in rows})
        partial.listings.update({name: list(map(tuple, rows)) for name, rows in listings.items()})
        return partial

"""What one unit adds to the audit, and the totals that these partials merge into as they arrive.

Nothing in a partial is an average, so units of any size merge exactly. Counts stay in memory, and all that grows with
the dataset goes into a database on disk.
"""

import contextlib
import json
import sqlite3
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import zstandard

from ...engine_bridge.audit_batch import Row
from ...engine_bridge.errors import IsoloomError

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


_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA temp_store = FILE;
PRAGMA cache_size = -4096;

-- Other tables give a scenario, stratum and split as the number of their place.
CREATE TABLE places (place INTEGER PRIMARY KEY, scenario TEXT, stratum TEXT, split TEXT);
CREATE TABLE episodes (place INT, id INT, content INT, entry TEXT, number INT);
CREATE TABLE segments (place INT, id INT, content INT, shape INT);
CREATE TABLE moments (place INT, id INT, content INT);
CREATE TABLE frames (place INT, content INT, times INT);
CREATE TABLE map_uses (place INT, map_id INT, PRIMARY KEY (map_id, place)) WITHOUT ROWID;
CREATE TABLE maps (
    map_id INT, environment TEXT, split TEXT, pooled INT, content INT, walkable INT,
    PRIMARY KEY (map_id, split, content)
) WITHOUT ROWID;
CREATE TABLE visits (map_id INT, cell INT, PRIMARY KEY (map_id, cell)) WITHOUT ROWID;
CREATE TABLE samples (
    scenario TEXT, stratum TEXT, split TEXT, rank INT, segment_id INT, episode_id INT, unit TEXT, digest TEXT
);
CREATE TABLE damage (file TEXT PRIMARY KEY, problem TEXT);
-- Another dataset's hashes, while the two are compared.
CREATE TABLE others (content INT);
"""
_BY_PLACE = ("episodes", "segments", "moments", "frames", "map_uses")


class Totals:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.tallies = no_tallies()
        self._database = database
        self._places: dict[tuple[str, ...], int] = {}
        database.executescript(_SCHEMA)

    def add(self, partial: Partial) -> None:
        for name, counts in partial.tallies.items():
            self.tallies[name].update(counts)
        for table, rows in partial.listings.items():
            self._insert(table, [(self._place(row[:3]), *row[3:]) for row in rows] if table in _BY_PLACE else rows)

    def query(self, sql: str, *parameters: object) -> Iterator[Any]:
        return self._database.execute(sql, parameters)

    def counts(self, sql: str) -> Counter[Any]:
        """From a query of a key, in one or more columns, and a count."""
        return Counter({key[0] if len(key) == 1 else tuple(key): count for *key, count in self.query(sql)})

    def count_among(self, sql: str, others: Iterable[tuple[int]]) -> int:
        """How many rows of a query have a `content` that is among these."""
        self.query("DELETE FROM others")
        self._database.executemany("INSERT INTO others VALUES (?)", others)
        return int(next(self.query(f"SELECT count(*) FROM ({sql}) WHERE content IN others"))[0])

    def total(self, tally: str) -> int:
        return self.tallies[tally].total()

    def by(self, tally: str, part: int = 0) -> Counter[Any]:
        """A tally summed over all but one part of its keys, in the order of that part."""
        sums: Counter[Any] = Counter()
        for key, count in sorted(self.tallies[tally].items(), key=lambda item: item[0][part]):
            sums[key[part]] += count
        return +sums

    def nested(self, tally: str) -> defaultdict[Any, Counter[Any]]:
        """A tally with keys of two parts, as counts of the second for each first."""
        groups: defaultdict[Any, Counter[Any]] = defaultdict(Counter)
        for (first, second), count in sorted(self.tallies[tally].items()):
            groups[first][second] = count
        return groups

    def _place(self, names: tuple[str, ...]) -> int:
        if names not in self._places:
            self._places[names] = len(self._places)
            self._insert("places", [(self._places[names], *names)])
        return self._places[names]

    def _insert(self, table: str, rows: list[tuple[Any, ...]]) -> None:
        if rows:
            self._database.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)


@contextlib.contextmanager
def merged(partials: Iterable[Partial]) -> Iterator[Totals]:
    with tempfile.TemporaryDirectory(prefix="isoloom-audit-") as folder:
        try:
            with contextlib.closing(sqlite3.connect(Path(folder, "spill.sqlite"))) as database:
                totals = Totals(database)
                for partial in partials:
                    totals.add(partial)
                yield totals
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise
            raise IsoloomError(f"The audit has no room in {folder} ({error}). Set TMPDIR to a larger disk.") from None

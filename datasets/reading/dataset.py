"""An open dataset."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Camera, Engine, Size
from ...engine_bridge.records import MapRecord
from ..situations.query import Where
from ..storage.commits import COMMITS, commit_key, read_commit
from ..storage.faults import DamagedFileError
from ..storage.fingerprint import fingerprint, rows_digest
from ..storage.ledger import SHARD_INDEX, Indexed, Ledger, episode_ids, read_ledger
from .episode import Episode, Segment, Shard, whole_number
from .selection import Names, Selection
from .source import Source


@dataclass(frozen=True)
class Totals:
    shards: int
    episodes: int
    ticks: int
    segments: int
    frames: int
    """How many are stored."""
    bytes: int
    """Of the tables, frames, maps and art."""


class Dataset:
    """The shards that were committed when it was opened. It may be pickled, shared by threads, or forked."""

    def __init__(self, source: Source, skip_damaged: bool = False) -> None:
        self._source, self._skip_damaged = source, skip_damaged
        self.store, self.manifest, self.spec = source.store, source.manifest, source.manifest.spec

    def __repr__(self) -> str:
        return f"Dataset({self.store.uri!r})"

    @cached_property
    def shards(self) -> tuple[Shard, ...]:
        ledger = read_ledger(self.store)
        if not self._skip_damaged:
            self._refuse_losses(ledger)
        return tuple(Shard(self._source, *shard) for shard in ledger.current())

    @property
    def complete(self) -> bool:
        """Whether the run that last wrote it finished everything."""
        return self.manifest.complete

    @property
    def fingerprint(self) -> str:
        """Equal for datasets with the same rows, maps, art and picture version, however they were recorded."""
        return fingerprint(self.manifest, (shard.summary.digest for shard in self.shards))

    @property
    def rows_digest(self) -> str:
        """Like the fingerprint, but of the rows and maps alone."""
        return rows_digest(self.manifest, (shard.summary.digest for shard in self.shards))

    def reopened(self) -> "Dataset":
        """The dataset as it is now, or this very object if it has not changed."""
        now = Dataset(self._source.reopened(), self._skip_damaged)
        contents = [(each.manifest, [shard.summary for shard in each.shards]) for each in (self, now)]
        return self if contents[0] == contents[1] else now

    def totals(self) -> Totals:
        def total(name: str) -> int:
            return sum(getattr(shard.summary, name) for shard in self.shards)

        size = total("bytes") + sum(file.size for file in self.manifest.assets)
        return Totals(len(self.shards), total("episodes"), total("ticks"), total("segments"), total("frames"), size)

    def shard(self, name: str) -> Shard:
        """The shard with this name, even one that was committed after the dataset was opened."""
        if "shards" in vars(self) and name in self._shards_by_name:
            return self._shards_by_name[name]
        size = self.store.size(commit_key(name))
        return Shard(self._source, read_commit(self.store, name, size).summary, size)

    def episodes(
        self,
        scenario: Names = None,
        stratum: Names = None,
        split: Names = None,
        event: Names = None,
        *,
        where: Where = None,
    ) -> Iterator[Episode]:
        """The episodes that meet every condition. All but `where` take a name or a list of names.

        Args:
            scenario: A scenario's name, or an entry's.
            stratum: A whole label, or some of its pairs, as in `"direction=n"`.
            split: `"train"`, `"val"` or `"test"`.
            event: A kind of event that happens in the episode, or during the segment.
            where: A situation's `.sql` file. An episode must hold one of its moments, and a segment must show one.
        """
        return Selection(self.manifest, self.shards, scenario, stratum, split, event, where=where).episodes()

    def segments(
        self,
        scenario: Names = None,
        stratum: Names = None,
        split: Names = None,
        event: Names = None,
        *,
        where: Where = None,
    ) -> Iterator[Segment]:
        """Like `episodes`, but an `event` must fall inside the segment, and it must show a moment of `where`."""
        return Selection(self.manifest, self.shards, scenario, stratum, split, event, where=where).segments()

    def episode(self, episode_id: int | str) -> Episode:
        """The id may be in digits, as the viewer and `report.json` give it."""
        shard, number = self._holder("episode", episode_id, lambda: self.episode_ids().values())
        return shard.episode(number)

    def segment(self, segment_id: int | str) -> Segment:
        """Like `episode`. The first call reads every shard's segment ids."""

        def ids_of(shard: Shard) -> NDArray[np.int64]:
            return np.asarray(shard.table("segments", ["segment_id"])["segment_id"].to_numpy())

        shard, number = self._holder("segment", segment_id, lambda: self.store.each(ids_of, self.shards))
        return next(segment for segment in shard.segments() if segment.segment_id == number)

    def episode_ids(self) -> dict[Shard, NDArray[np.int64]]:
        """From the index, with no shard read."""
        by_digest = episode_ids(self.store, [Indexed(shard.summary, shard.commit_bytes or 0) for shard in self.shards])
        return {shard: by_digest[shard.summary.digest] for shard in self.shards}

    def engine(self) -> Engine:
        """The installed engine of this name, with the dataset's options."""
        return self._source.engine()

    def pooled_maps(self) -> Iterator[MapRecord]:
        return self._source.maps()

    def frame_size(self, size: Size | None = None) -> Size:
        """`size`, checked; by default, the dataset's resolution."""
        return self._source.frame_size(size)

    def art(self) -> bytes:
        return self._source.art()

    def camera(self, size: Size | None = None) -> Camera:
        return self._source.camera(size)

    def _refuse_losses(self, ledger: Ledger) -> None:
        if ledger.damaged:
            raise next(iter(ledger.damaged.values()))
        if ledger.remembered or not self.complete:
            return
        # With the index gone too, as in a copy made without `_meta/`, only the manifest knows what there should be.
        planned = sum(entry.shards for entry in self.manifest.entries)
        if len(ledger.shards) < max(planned, 1) and not self.store.exists(SHARD_INDEX):
            raise DamagedFileError(self.store.uri, COMMITS, "lacks records that a complete dataset would have")

    def _holder(
        self, what: str, given: int | str, read_ids: Callable[[], Iterable[NDArray[np.int64]]]
    ) -> tuple[Shard, int]:
        """The shard that has this id, and the id as a number. `read_ids` gives each shard's."""
        is_digits = isinstance(given, str) and given.isdecimal()
        if not is_digits and not hasattr(given, "__index__"):  # A float has lost an id's last digits.
            raise InputError(f"{self.store.uri} has no {what} {given!r}: an id is a whole number.")
        number = whole_number(f"{what}_id", int(given) if is_digits else given, -(2**63))

        def end_to_end() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
            ids = list(read_ids())
            return np.concatenate([np.empty(0, np.int64), *ids]), np.cumsum(list(map(len, ids)), dtype=np.int64)

        ids, ends = self._source.cache.get(f"{what} ids", end_to_end, lambda found: found[0].nbytes)
        for place in np.flatnonzero(ids == number):
            return self.shards[ends.searchsorted(place, "right")], number
        raise InputError(f"{self.store.uri} has no {what} {number!r}.")

    @cached_property
    def _shards_by_name(self) -> dict[str, Shard]:
        return {shard.name: shard for shard in self.shards}

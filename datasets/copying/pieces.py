"""Divides a copy into pieces, each of which becomes one shard, and works out what each holds.

A piece is the families of one input shard that no larger shard has. A family is a parent and its branches, which always
share a shard. Where other inputs have the same family, the piece gains their branches, moments and segments.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError
from ...engine_bridge.progress import report_progress
from ...engine_bridge.seeds import stable_id
from ...scenarios.episodes import RecordedMoment
from ..reading.dataset import Dataset
from ..reading.episode import Episode, Segment, Shard
from ..reading.selection import Selection
from ..storage.fingerprint import map_digest
from .agreement import MapUse, map_uses

Row = TypeVar("Row", Segment, RecordedMoment)


class ShardName(NamedTuple):
    dataset: int
    """Its place among the inputs."""
    name: str


class Piece(NamedTuple):
    shard: ShardName
    taken: NDArray[np.int64]
    """Its episodes that belong to another piece."""
    overlapping: tuple[ShardName, ...]
    """The other shards that have any of the rest."""


def divide(datasets: Sequence[Dataset], selection: Selection | None) -> list[Piece]:
    """An episode goes to the largest shard that has it, which can then often be copied as it is."""
    wanted = None if selection is None else {shard.name for shard in selection.shards}
    held = [
        (shard.summary, ShardName(number, shard.name), ids)
        for number, dataset in enumerate(datasets)
        for shard, ids in dataset.episode_ids().items()
        if wanted is None or shard.name in wanted
    ]
    held.sort(key=lambda each: (-each[0].segments, -each[0].episodes, each[0].name, each[0].digest))
    counts = [len(ids) for *_, ids in held]
    ids = np.concatenate([np.empty(0, np.int64), *(ids for *_, ids in held)])
    holders = np.repeat(np.arange(len(held)), counts)
    _, firsts, places = np.unique(ids, return_index=True, return_inverse=True)
    owners = holders[firsts][places]
    is_taken = owners != holders
    overlapping = defaultdict(list)
    for owner, holder in np.unique(np.stack([owners, holders], 1)[is_taken], axis=0).tolist():
        overlapping[owner].append(held[holder][1])
    taken = np.split(is_taken, np.cumsum(counts, dtype=np.int64))
    return [Piece(name, own[taken[at]], tuple(overlapping[at])) for at, (_, name, own) in enumerate(held)]


class Gathered(NamedTuple):
    """One episode of the copy."""

    copies: list[Episode]
    segments: list[Segment]

    def moments(self) -> list[RecordedMoment]:
        return _union(self.copies, Episode.moments, lambda one: one.moment_id, lambda one: (one.start_tick,))


@dataclass(frozen=True)
class Contents:
    """What a piece's shard will hold."""

    piece: Piece
    chosen: NDArray[np.int64] | None
    """In a subset, its segments' ids."""
    is_whole: bool
    """Whether that is exactly what the input shard holds."""
    episodes: int
    strata: Counter[tuple[str, str]]
    """Segments by scenario and stratum."""
    lengths: set[int]
    digest: int
    map_uses: set[MapUse]
    """In a merge, those of the whole input shard."""


@dataclass(frozen=True)
class Inputs:
    """A picklable job for a pool. With a `selection` it is a subset of one dataset."""

    datasets: Sequence[Dataset]
    selection: Selection | None = None

    def shard(self, name: ShardName) -> Shard:
        return self.datasets[name.dataset].shard(name.name)

    def survey(self, piece: Piece) -> Contents:
        """Reads what it must, writes nothing, and refuses copies of an episode that disagree."""
        shard, chosen = self.shard(piece.shard), None
        if self.selection:
            chosen = np.array([segment.segment_id for segment in self.selection.segments_of(shard)], np.int64)
        gathered = self.gather(piece, chosen)
        for each in gathered:
            _require_same_rows(each.copies)
        segments = [segment for each in gathered for segment in each.segments]
        moments_agree = [each.moments() == each.copies[0].moments() for each in gathered if len(each.copies) > 1]
        is_whole = (len(gathered), len(segments)) == (shard.summary.episodes, shard.summary.segments)
        sources = sorted({copy.shard.digest for each in gathered for copy in each.copies})
        return Contents(
            piece,
            chosen,
            is_whole and not len(piece.taken) and all(moments_agree),
            len(gathered),
            Counter((segment.scenario, segment.stratum) for segment in segments),
            {segment.ticks for segment in segments},
            stable_id(sources, [each.copies[0].episode_id for each in gathered], [one.segment_id for one in segments]),
            set() if self.selection else map_uses(shard, piece.shard.dataset),
        )

    def gather(self, piece: Piece, chosen: NDArray[np.int64] | None) -> list[Gathered]:
        if chosen is not None and not len(chosen):
            return []
        taken = set(piece.taken.tolist())
        families: defaultdict[int, defaultdict[int, list[Episode]]] = defaultdict(lambda: defaultdict(list))
        for name in (piece.shard, *piece.overlapping):
            for episode in self.shard(name).episodes():
                root = episode.episode_id if episode.parent_id is None else episode.parent_id
                if root in families or (name == piece.shard and root not in taken):
                    families[root][episode.episode_id].append(episode)
        gathered = [
            Gathered(copies, _union(copies, Episode.segments, lambda one: one.segment_id, _place))
            for family in families.values()
            for copies in family.values()
        ]
        return gathered if chosen is None else _narrowed(gathered, set(chosen.tolist()))


def _narrowed(gathered: Iterable[Gathered], chosen: set[int]) -> list[Gathered]:
    """A chosen branch keeps its parent, if need be with no segments."""
    narrowed = [
        Gathered(copies, [one for one in segments if one.segment_id in chosen]) for copies, segments in gathered
    ]
    parents = {each.copies[0].parent_id for each in narrowed if each.segments}
    return [each for each in narrowed if each.segments or each.copies[0].episode_id in parents]


def _place(segment: Segment) -> tuple[int, ...]:
    return segment.start_tick, segment.player


def _union(
    copies: Sequence[Episode],
    rows_of: Callable[[Episode], list[Row]],
    id_of: Callable[[Row], Hashable],
    place_of: Callable[[Row], tuple[int, ...]],
) -> list[Row]:
    """In the order of a copy that has them all, or else in that of time."""
    lists = list(map(rows_of, copies))
    found: dict[Hashable, tuple[Row, Episode]] = {}
    for copy, rows in zip(copies, lists, strict=True):
        for row in rows:
            first, holder = found.setdefault(id_of(row), (row, copy))
            if first != row:
                raise _disagreement(holder, copy)
    longest = max(lists, key=len)
    return longest if len(longest) == len(found) else sorted((row for row, _ in found.values()), key=place_of)


def _require_same_rows(copies: Sequence[Episode]) -> None:
    first, *others = copies
    for other in others:
        report_progress()
        if other.shard.summary.digest != first.shard.summary.digest and (
            other != first or _content(other) != _content(first)
        ):
            raise _disagreement(first, other)


def _content(episode: Episode) -> object:
    record = episode.record()
    return [rows.tobytes() for rows in record.tables.values()], [*map(map_digest, record.maps.values())]


def _disagreement(one: Episode, other: Episode) -> InputError:
    here, there = (episode.shard.source.store.uri for episode in (one, other))
    return InputError(
        f"{here} and {there} both have episode {one.episode_id}, of the entry {one.entry!r}, with different rows or "
        "segments. That comes of one seed with other settings, such as `segment_ticks`. Record one of them with "
        "another --seed, or leave that entry out of one with `isoloom subset --scenario`."
    )

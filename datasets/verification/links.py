"""Row counts, and the links between a shard's tables. Each check raises `DamagedFileError` for the file at fault."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.records import EpisodeRecord, Rows
from ..reading.episode import Episode
from ..reading.shard import Shard
from ..storage.commits import commit_key, file_key
from ..storage.episode_data import EpisodeData
from ..storage.files.faults import DamagedFileError
from ..storage.fingerprint import add_digests, episode_digest


def require(condition: object, shard: Shard, folder: str, problem: str) -> None:
    if not condition:
        raise DamagedFileError(shard.source.store.uri, file_key(folder, shard.name), problem)


def check_counts(shard: Shard) -> None:
    """Each table has the rows that the commit record counts, for the episodes that it lists."""
    ids = np.array(shard.commit.episode_ids, np.int64)
    for name, counts in shard.commit.rows.items():
        parquet = shard.source.parquet(shard.commit.files[name])
        ends = np.cumsum(counts, dtype=np.int64)
        found, start = sum(parquet.group_rows), 0
        require(found == sum(counts), shard, name, f"has {found:,} rows instead of {sum(counts):,}")
        for group, count in enumerate(parquet.group_rows):
            expected = ids[ends.searchsorted(np.arange(start, start + count), "right")]
            stored = parquet.read(["episode_id"], [group])["episode_id"].to_numpy()
            require(np.array_equal(stored, expected), shard, name, "has rows of the wrong episodes")
            start += count


def check_episode(episode: Episode, record: EpisodeRecord) -> str:
    """Returns the digest of what was read."""
    shard, spec = episode.shard, episode.shard.source.manifest.spec

    def holds(condition: object, folder: str, problem: str) -> None:
        require(condition, shard, folder, f"{problem} in episode {episode.episode_id}")

    for table in spec.tables:
        bounded = np.concatenate(
            [[0], record.tables[table.name]["tick"], [max(0, episode.ticks - (not table.is_state))]]
        )
        holds((np.diff(bounded) >= 0).all(), table.name, "has ticks out of order or out of range")
    actors, present = (_tick_and_entity(record.tables[name]) for name in ("actions", "entities"))
    holds(np.isin(actors, present).all(), "actions", "has an action of an entity that is not there")
    holds(episode.parent_id in (None, *shard.commit.episode_ids), "episodes", "names a parent that is not there")
    moments, cuts = episode.moments(), [segment.cut for segment in episode.segments()]
    for moment in moments:
        holds(0 <= moment.start_tick <= episode.ticks + 1 - moment.ticks, "moments", "has a moment out of range")
    for cut in cuts:
        holds(
            cut.moment_id in (None, *(one.moment_id for one in moments)), "segments", "names a moment that is not there"
        )
    return episode_digest(EpisodeData(episode, record, moments, cuts), spec)


def check_totals(shard: Shard, digests: Sequence[str]) -> None:
    summary, episodes = shard.summary, shard.episodes()
    found = (len(episodes), sum(episode.ticks for episode in episodes), len(shard.segments()), add_digests(digests))
    if found != (summary.episodes, summary.ticks, summary.segments, summary.digest):
        raise DamagedFileError(shard.source.store.uri, commit_key(shard.name), "does not describe its shard's rows")


def _tick_and_entity(rows: Rows) -> NDArray[np.int64]:
    return np.asarray(rows["tick"].astype(np.int64) << 32 | rows["entity_id"].astype(np.uint32))

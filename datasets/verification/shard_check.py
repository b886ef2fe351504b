"""Checks one shard: checksums first, then row counts, links and frames, then (if asked) a replay.

Each check raises `DamagedFileError` for the file at fault.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...engine_bridge.errors import InputError
from ...engine_bridge.progress import report_progress
from ...engine_bridge.protocol import Engine, EngineSpec, EpisodeSetup
from ...engine_bridge.records import EpisodeRecord, Rows
from ...scenarios.episodes import PlayedEpisode, attempt_seed
from ..reading.episode import Episode, Shard
from ..reading.source import Source
from ..storage.checksums import check_file
from ..storage.commits import FRAMES, commit_key, file_key
from ..storage.creation import ART, MAP_POOL, SAMPLE_STATE
from ..storage.faults import DamagedFileError
from ..storage.fingerprint import add_digests, episode_digest
from ..storage.manifest import ADDED_ART, Manifest
from ..storage.store import Store
from .survey import Problem, Problems, ShardTask, check_outputs


@dataclass(frozen=True, eq=False)
class ShardCheck:
    """A picklable job for a pool. Where one of the `damaged_assets` is needed, that part of the check is left out."""

    store: Store
    manifest: Manifest
    replay: bool = False
    damaged_assets: frozenset[str] = frozenset()

    def __call__(self, task: ShardTask) -> list[Problem]:
        shard, problems = Shard(self._source, *task.shard), Problems()
        with problems.noting("rows", shard.name):
            self._check_files(shard, problems)
            if not problems and MAP_POOL not in self.damaged_assets:
                self._check_content(shard, problems)
        check_outputs(self.store, task.output_records, problems)
        return list(problems)

    def _check_files(self, shard: Shard, problems: Problems) -> None:
        if shard.commit.summary != shard.summary:
            problems.append(Problem(commit_key(shard.name), "disagrees with the index", "rows", shard.name))
        for folder, file in shard.commit.files.items():
            with problems.noting("frames" if folder in (FRAMES, "views") else "rows", shard.name):
                check_file(self.store, file)

    def _check_content(self, shard: Shard, problems: Problems) -> None:
        check_counts(shard)
        draws = self.replay and not any(key.startswith((ART, ADDED_ART, SAMPLE_STATE)) for key in self.damaged_assets)
        digests = []
        for episode, record in shard.records():
            digests.append(check_episode(episode, record))
            if self.replay:
                check_replay(episode, record)
            if shard.summary.frames and not problems:
                with problems.noting("frames", shard.name):
                    check_frames(episode, record, decode=draws)
        check_totals(shard, digests)

    @cached_property
    def _source(self) -> Source:
        return Source(self.store, self.manifest)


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
    return episode_digest(PlayedEpisode(**episode.identity(), record=record, moments=moments, segments=cuts), spec)


def check_totals(shard: Shard, digests: Sequence[str]) -> None:
    summary, episodes = shard.summary, shard.episodes()
    found = (len(episodes), sum(episode.ticks for episode in episodes), len(shard.segments()), add_digests(digests))
    if found != (summary.episodes, summary.ticks, summary.segments, summary.digest):
        raise DamagedFileError(shard.source.store.uri, commit_key(shard.name), "does not describe its shard's rows")


def _tick_and_entity(rows: Rows) -> NDArray[np.int64]:
    return np.asarray(rows["tick"].astype(np.int64) << 32 | rows["entity_id"].astype(np.uint32))


def check_frames(episode: Episode, record: EpisodeRecord, decode: bool) -> None:
    """Segments, `views` and the frame shard's index agree; with `decode`, so do the pixels."""
    from ..frames.frame_file import pixel_checksum

    shard, where = episode.shard, f"episode {episode.episode_id}"
    views = episode.table("views").select(["segment_id", "player", "tick", "frame", "checksum"])
    segment_ids, players, ticks, numbers, checksums = (column.to_numpy() for column in views.columns)
    require(
        len(views) == sum(one.ticks for one in episode.segments()), shard, "views", f"has the wrong rows for {where}"
    )
    for segment in episode.segments():
        report_progress()
        rows, wanted = segment_ids == segment.segment_id, range(segment.start_tick, segment.start_tick + segment.ticks)
        matches = np.array_equal(ticks[rows], wanted) and (players[rows] == segment.player).all()
        require(matches, shard, "views", f"does not match segment {segment.segment_id}")
        indexed = shard.frame_file().find(episode.episode_id, segment.player, np.array(wanted, np.int64))
        require(np.array_equal(indexed, numbers[rows]), shard, FRAMES, f"misplaces segment {segment.segment_id}")
        if not decode:
            continue
        films = [shard.stored_frames(indexed)]
        if shard.source.manifest.spec.abilities.draw_from_state:
            films.append(shard.source.camera().film(record, segment.player, wanted))
        for tick, checksum, stored, *drawn in zip(wanted, checksums[rows], *films, strict=True):
            same = all(np.array_equal(stored.pixels, frame.pixels) for frame in drawn)
            problem = f"differs from the frame drawn for player {segment.player} at tick {tick} of {where}"
            require(same and pixel_checksum(stored.pixels) == checksum, shard, FRAMES, problem)


INTERVENTIONS = "interventions"


def require_replayable(recorded: EngineSpec, installed: EngineSpec) -> None:
    if not recorded.abilities.deterministic:
        raise InputError(f"The {recorded.name} engine is not deterministic, so it has no replay. Leave out --replay.")
    if installed.rules_version != recorded.rules_version:
        raise InputError(
            f"The dataset was recorded under rules version {recorded.rules_version}, and the installed engine has "
            f"version {installed.rules_version}. Replay it with the isoloom and the game that made it, or leave "
            "out --replay."
        )


def replay(engine: Engine, record: EpisodeRecord, setup: EpisodeSetup) -> EpisodeRecord:
    """What the first state, the actions and the interventions lead to."""
    session = engine.restore(record, 0) if engine.spec.abilities.restore else engine.begin(setup)
    edited = set(record.tables[INTERVENTIONS]["tick"].tolist()) if INTERVENTIONS in record.tables else set()
    for tick in range(record.ticks):
        report_progress()
        session.step(record.at("actions", tick))
        if tick in edited:
            session.intervene(record.at(INTERVENTIONS, tick))
    return session.record()


def check_replay(episode: Episode, record: EpisodeRecord) -> None:
    shard, where = episode.shard, f"episode {episode.episode_id}"
    # Whoever asks for a replay has decided to trust the game.
    engine, entry = shard.source.engine(shard.engine_options, trusted=True), shard.source.manifest.entry(episode.entry)
    if engine.spec.can_end:
        engine.warm_up()  # A game that does not start is no damage.
    seed = attempt_seed(episode.seed, episode.attempt) if entry and entry.plans else episode.seed
    try:
        again = replay(engine, record, EpisodeSetup(seed, episode.split))
    except InputError as error:
        return require(False, shard, "actions", f"cannot be replayed in {where}: {error}")
    differences = [
        (tick, name)
        for name, rows in record.tables.items()
        if name != INTERVENTIONS and (tick := _first_difference(rows, again.tables[name])) is not None
    ]
    for tick, name in sorted(differences):
        require(False, shard, name, f"differs from its replay at tick {tick} of {where}")
    return None


def _first_difference(one: Rows, other: Rows) -> int | None:
    if one.tobytes() == other.tobytes():
        return None
    shared = min(len(one), len(other))
    row = next(iter(np.flatnonzero(one[:shared] != other[:shared])), shared)
    return min(int(rows["tick"][row]) for rows in (one, other) if row < len(rows))

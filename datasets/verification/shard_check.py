"""Checks one shard: checksums first, then row counts and links, then (if asked) a replay."""

from dataclasses import dataclass
from functools import cached_property

from ..reading.shard import Shard
from ..reading.source import Source
from ..storage.commits import FRAMES, commit_key
from ..storage.creation import ART, MAP_POOL, SAMPLE_STATE
from ..storage.files.checksums import check_file
from ..storage.files.store import Store
from ..storage.manifest import Manifest
from .frame_check import check_frames
from .links import check_counts, check_episode, check_totals
from .problems import Problem, Problems
from .replay import check_replay
from .survey import ShardTask, check_outputs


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
        draws = self.replay and self.damaged_assets.isdisjoint((ART, SAMPLE_STATE))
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

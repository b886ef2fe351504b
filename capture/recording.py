"""Records one shard: simulate, keep what shows its moment, then draw. Pixels go only to the store."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from ..datasets.backfill import store_frames
from ..datasets.frames import codec
from ..datasets.reader import open_unlisted
from ..datasets.storage.checksums import read_checked
from ..datasets.storage.commits import ShardLabel, ShardSummary
from ..datasets.storage.creation import SAMPLE_STATE, hash_views, read_art
from ..datasets.storage.fingerprint import add_digests, episode_digest
from ..datasets.storage.manifest import MANIFEST, Manifest
from ..datasets.storage.shard_writer import ShardWriter
from ..datasets.storage.store import Store
from ..engine_bridge.errors import IsoloomError
from ..engine_bridge.protocol import Camera, Engine
from ..engine_bridge.registry import recorded_engine
from ..scenarios.episodes import Played
from ..scenarios.playing import play_episode
from .branching import other_futures
from .plans.entry_plan import EntryPlan, PlannedShard
from .plans.plan import Plan
from .pool import report_progress
from .searching import Search


@dataclass(frozen=True, eq=False)
class Recorder:
    """What a worker needs for any shard of one dataset. It builds its engine and camera once, where it runs."""

    store: Store
    manifest: Manifest
    plan: Plan

    def record(self, shard: PlannedShard) -> ShardSummary:
        """Recording a shard again writes the same bytes under the same names."""
        label = ShardLabel(shard.name, shard.entry, shard.first, shard.stop)
        camera = self._camera if self.plan.entry(shard.entry).frames == "stored" else None
        with ShardWriter(self.store, self.manifest, label, camera=camera) as writer:
            for played in self._play(shard):
                for cause, count in played.rejections.items():
                    writer.reject(played.episodes[0].stratum, cause, count)
                for episode in played.episodes:
                    writer.add(episode)
                    report_progress(len(episode.segments))
            return writer.commit()

    def digest(self, shard: PlannedShard) -> str:
        """What the shard's digest would be if it were recorded now. Nothing is drawn or written."""
        digests = []
        for played in self._play(shard):
            for episode in played.episodes:
                digests.append(episode_digest(episode, self.manifest.spec))
                report_progress(len(episode.segments))
        return add_digests(digests)

    def add_frames(self, shard: PlannedShard) -> ShardSummary:
        """Store the frames of a shard that was committed without them."""
        summary = store_frames(open_unlisted(self.store).shard(shard.name), self._camera)
        report_progress(shard.segments)
        return summary

    def warm_up_engine(self) -> None:
        self._engine.warm_up()

    def warm_up(self) -> None:
        self.warm_up_engine()
        if not any(entry.frames == "stored" for entry in self.plan.entries):
            return
        codec.warm_up()
        expected = self.manifest.sample_frames
        if expected and draw_samples(self.store, self.manifest, self._camera) != tuple(expected):
            raise IsoloomError(
                f"This machine draws other pixels than the one that began {self.store.uri}, so it cannot add frames. "
                f"Install the versions that {MANIFEST} lists, or record into a new folder."
            )

    def _play(self, shard: PlannedShard) -> Iterator[Played]:
        entry = self.plan.entry(shard.entry)
        remaining, indices = shard.segments, range(shard.first, shard.stop)
        for index, played in zip(indices, self._episodes(entry, indices), strict=True):
            if origin := entry.place(index).branch_of:
                request, scenario = self.plan.request(entry, index), self.plan.scenario(entry)
                played = other_futures(
                    self._engine, scenario, request, played.episodes[0], origin, entry.most_segments(index)
                )
            played = played.keep(min(remaining, entry.most_segments(index)))
            remaining -= sum(len(episode.segments) for episode in played.episodes)
            yield played

    def _episodes(self, entry: EntryPlan, indices: range) -> Iterator[Played]:
        if entry.where:
            return Search(self._engine, self.plan, entry).episodes(indices)
        scenario, requests = self.plan.scenario(entry), (self.plan.request(entry, index) for index in indices)
        return (play_episode(self._engine, scenario, request, may_wait=True) for request in requests)

    @cached_property
    def _engine(self) -> Engine:
        # It is the plan whose code is trusted, whatever the manifest names.
        spec = replace(self.manifest.spec, name=self.plan.recipe.engine)
        return recorded_engine(spec, self.plan.engine_options, True, partial(read_art, self.store, self.manifest))

    @cached_property
    def _camera(self) -> Camera:
        return self._engine.camera(read_art(self.store, self.manifest), self.manifest.resolution)


def draw_samples(store: Store, manifest: Manifest, camera: Camera) -> tuple[str, ...]:
    """This camera's hashes of the views whose hashes the manifest keeps."""
    return hash_views(bytes(read_checked(store, manifest.asset(SAMPLE_STATE))), camera)

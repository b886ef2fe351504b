"""Stores frames for a shard that was recorded without them."""

from dataclasses import replace

from ..engine_bridge.protocol import Camera
from .reading.episode import Shard
from .storage.commits import ShardSummary
from .storage.shard_writer import Staging


def store_frames(shard: Shard, camera: Camera | None = None, again: bool = False) -> ShardSummary:
    """Draw the shard's segments and commit it anew, with the very bytes that storing them at once would give.

    With `again`, frames that it has already are overwritten.
    """
    commit, manifest = shard.commit, shard.source.manifest
    with Staging(shard.source.store, shard.name) as staging:
        staging.start_filming(camera or shard.source.camera(), manifest.resolution)
        counts = [
            staging.film(episode.episode_id, record, [segment.cut for segment in episode.segments()])
            for episode, record in shard.records()
        ]
        files, summary = {**commit.files, **staging.finish()}, replace(commit.summary, frames=sum(counts))
        return staging.publish(
            replace(commit, summary=summary, files=files, rows={**commit.rows, "views": counts}), again
        )

"""Checks an episode's stored frames against its segments, and against the same frames drawn again."""

import numpy as np

from ...engine_bridge.pulse import report_progress
from ...engine_bridge.records import EpisodeRecord
from ..reading.episode import Episode
from ..storage.commits import FRAMES
from .links import require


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

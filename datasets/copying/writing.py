"""Writes a copy. Nothing is played or drawn: a whole shard's files are copied, and of any other, its coded frames."""

import os
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ...engine_bridge.errors import InputError
from ...engine_bridge.progress import report_progress
from ...scenarios.episodes import PlayedEpisode
from ..frames.frame_file import FrameFile
from ..reading.dataset import Dataset
from ..reading.episode import Shard
from ..storage.checksums import check_file
from ..storage.commits import ShardLabel
from ..storage.faults import DamagedFileError
from ..storage.filming import StoredFrames
from ..storage.ledger import read_ledger, remove_shards, shards_cut_short
from ..storage.manifest import MANIFEST_COPY, Manifest, check_destination, holds_dataset, read_manifest, write_manifest
from ..storage.shard_writer import ShardWriter, Staging
from ..storage.store import Store
from .description import CopiedShard, Copy
from .pieces import Gathered, Inputs


def check_out(out: Store, datasets: Sequence[Dataset], copy: Copy | None = None) -> Manifest | None:
    """Refuse a place that holds anything but this very copy. Returns its manifest, if it was begun."""
    for dataset in datasets:
        if _root(out).startswith(_root(dataset.store)):
            raise InputError(f"--out must lie outside the input {dataset.store.uri}. Choose a new folder.")
    check_destination(out)
    stored = read_manifest(out) if holds_dataset(out) else None
    if stored is None or not stored.assets:  # One whose creation was cut short holds nothing.
        return None
    if not stored.copy or (copy and stored.copy["digest"] != copy.manifest.copy["digest"]):
        raise InputError(f"{out.uri} holds another dataset, which is left as it is. Choose a new folder for --out.")
    return stored


def _root(store: Store) -> str:
    return os.path.join(os.path.realpath(store.uri), "") if store.is_local else store.location("").partition("?")[0]


def begin(out: Store, datasets: Sequence[Dataset], copy: Copy) -> list[CopiedShard]:
    """Write the manifest and the assets unless they are there, and return the shards that are not."""
    stored = check_out(out, datasets, copy)
    if stored is None:
        write_manifest(out, replace(copy.manifest, assets=()), [MANIFEST_COPY])
    if stored is None or not _has_assets(out, stored):
        out.write_all(copy.assets)
        write_manifest(out, copy.manifest)
    ledger = read_ledger(out)
    held = {name: shard.summary for name, shard in ledger.shards.items()}
    remove_shards(out, lost := shards_cut_short(out, copy.manifest, held) | ledger.damaged.keys())
    return [shard for shard in copy.shards if shard.label.name not in held or shard.label.name in lost]


def _has_assets(out: Store, manifest: Manifest) -> bool:
    try:
        for file in manifest.assets:
            check_file(out, file)
    except DamagedFileError:
        return False
    return True


def write_shard(inputs: Inputs, out: Store, manifest: Manifest, copied: CopiedShard) -> None:
    label, contents = copied
    shard = inputs.shard(contents.piece.shard)
    options = {"recorded_with": {name: getattr(shard.engine_options, name) for name in ("seed", "map_pool")}}
    # The rows of `views` name their frame shard.
    if contents.is_whole and (label.name == shard.name or not shard.summary.frames):
        _copy_files(shard, out, replace(label, details={**shard.commit.details, **options}))
    else:
        _copy_episodes(inputs.gather(contents.piece, contents.chosen), out, manifest, replace(label, details=options))


def _copy_files(shard: Shard, out: Store, label: ShardLabel) -> None:
    with Staging(out, label.name) as staging:
        for folder, file in shard.commit.files.items():
            staging.add_copy(folder, shard.source.store, file)
        summary = replace(shard.commit.summary, name=label.name, first=label.first, stop=label.stop)
        staging.publish(replace(shard.commit, summary=summary, files=staging.finish(), details=label.details))


def _copy_episodes(gathered: Sequence[Gathered], out: Store, manifest: Manifest, label: ShardLabel) -> None:
    segments = {segment.segment_id: segment for each in gathered for segment in each.segments}

    def stored_frames(segment_id: int) -> tuple[FrameFile, pa.Table]:
        episode = segments[segment_id].episode
        views = episode.table("views")
        return episode.shard.frame_file(), views.filter(pc.equal(views["segment_id"], segment_id))

    has_frames = any(segment.episode.shard.summary.frames for segment in segments.values())
    with ShardWriter(out, manifest, label, StoredFrames(stored_frames) if has_frames else None) as writer:
        for each in gathered:
            episode, cuts = each.copies[0], [segment.cut for segment in each.segments]
            writer.add(
                PlayedEpisode(**episode.identity(), record=episode.record(), moments=each.moments(), segments=cuts)
            )
            report_progress()
        writer.commit()

"""MIRA's tars. A clip is a match of one chunk, with every player's view and keys."""

import json
import tarfile
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ..storage.store import Store
from .items import ARRAYS, Clips, Item
from .parts import Part, add_member, notes_of, video_of

FILES = r"index(-\d+)?\.json"


def write(items: Iterable[Item], part: Part) -> None:
    with tarfile.open(part.file(f"{part.stem}.tar"), "w") as archive:
        part.note(_add_match(archive, item, part) for item in items)


def finish(store: Store, split: str, clips: Clips) -> None:
    """MIRA stops at a match with too few players for its model, so each number of players has an index too."""
    indexes: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for notes in notes_of(store, split):
        for entry in notes:
            indexes["index"].append(entry)
            indexes[f"index-{entry['n_players']}"].append(entry)
    for name, entries in indexes.items():
        store.write(f"{split}/{name}.json", json.dumps({"total_samples": len(entries), "entries": entries}).encode())


def _add_match(archive: tarfile.TarFile, item: Item, part: Part) -> dict[str, Any]:
    """Returns its entry in the index."""
    clips, key, views = part.clips, f"{item.key}_c00000", item.views()
    facts, video = [view.json_facts() for view in views], part.path("view.mp4")
    for number, (view, own) in enumerate(zip(views, facts, strict=True)):
        video_of(view.frames(), video, clips)
        add_member(archive, f"{key}.p{number}.mp4", video.read_bytes())
        video.unlink()
        held = (
            [name for name, down in zip(clips.annotator.key_names, row, strict=True) if down] for row in own["keys"]
        )
        add_member(
            archive, f"{key}.p{number}.jsonl", "".join(f"{json.dumps({'keys': each})}\n" for each in held).encode()
        )
        if clips.has_arrays:
            add_member(archive, f"{key}.p{number}.{ARRAYS}", view.arrays())
    add_member(archive, f"{key}.meta.json", json.dumps({"match_id": item.key, "perspectives": facts}).encode())
    timing = {"team": 0, "frames": item.length, "duration": float(item.length / clips.rate)}
    return {
        "match_id": item.key,
        "shard": f"{part.stem}.tar",
        "n_players": len(views),
        "chunk_frames": [item.length],
        "scenario": item.segment.scenario,
        "perspectives": [{"player_id": view.segment.player, **timing} for view in views],
    }

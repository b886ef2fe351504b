"""A stored state and the hashes of its views, by which any later camera shows that it draws the same pixels."""

import io
import json
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash

from ...engine_bridge.protocol import Camera
from ...engine_bridge.records import EpisodeRecord, MapRecord


def pack_last_state(record: EpisodeRecord) -> bytes:
    """The record's last state and its maps, as a numpy archive."""
    maps = [vars(level) | {"cells": f"map {number}"} for number, level in enumerate(record.maps.values())]
    facts = {"ticks": record.ticks, "players": record.players, "tables": list(record.tables), "maps": maps}
    arrays: dict[str, Any] = {name: record.at(name, record.ticks) for name in record.tables}
    arrays |= {f"map {number}": level.cells for number, level in enumerate(record.maps.values())}
    archive = io.BytesIO()
    np.savez_compressed(archive, facts=np.frombuffer(json.dumps(facts).encode(), np.uint8), **arrays)
    return archive.getvalue()


def hash_views(packed: bytes | memoryview, camera: Camera) -> tuple[str, ...]:
    """A hash of what each player sees of a packed state."""
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        facts = json.loads(arrays["facts"].tobytes())
        maps = (replace(MapRecord(**level), cells=arrays[level["cells"]]) for level in facts["maps"])
        tables = {name: arrays[name] for name in facts["tables"]}
        record = EpisodeRecord(facts["ticks"], tables, tuple(facts["players"]), {each.map_id: each for each in maps})
    frames = (frame for player in record.players for frame in camera.film(record, player, [record.ticks]))
    return tuple(xxhash.xxh3_64_hexdigest(frame.pixels.tobytes()) for frame in frames)

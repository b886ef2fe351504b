"""Digests of content. They are added, so neither order nor shard boundaries count, while a doubled episode does."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter
from typing import Any

import numpy as np
import xxhash

from ...engine_bridge.protocol import EngineSpec
from ...engine_bridge.records import MapRecord, Rows
from ...scenarios.episodes import Cut, PlayedEpisode
from .manifest import Manifest

_CUT_VALUES = attrgetter(*(each.name for each in fields(Cut)))


def episode_digest(episode: PlayedEpisode, spec: EngineSpec) -> str:
    """Covers all of an episode's rows, and the maps that are its own."""
    record = episode.record
    return _digest(
        list(episode.identity().values()),
        [record.ticks, record.players, sorted(record.maps)],
        [_rows_digest(record.tables[table.name]) for table in spec.tables],
        [vars(moment) | {"measurements": measurements_text(moment.measurements)} for moment in episode.moments],
        list(map(_CUT_VALUES, episode.segments)),
        add_digests(map_digest(level) for level in record.maps.values() if not level.pooled),
    )


def map_digest(level: MapRecord) -> str:
    return _digest(vars(level) | {"cells": [level.cells.shape, _rows_digest(level.cells)]})


def add_digests(digests: Iterable[str]) -> str:
    return f"{sum(int(digest, 16) for digest in digests) % 2**256:064x}"


def rows_digest(manifest: Manifest, shard_digests: Iterable[str]) -> str:
    """Covers rows and maps, with the names that their codes stand for."""
    return _digest(add_digests(shard_digests), manifest.maps_digest, manifest.spec.vocabulary)


def fingerprint(manifest: Manifest, shard_digests: Iterable[str]) -> str:
    """Covers the art and the compositor's version too, and so every frame that can be drawn."""
    added = (file.blocks for file in manifest.added_art)
    return _digest(rows_digest(manifest, shard_digests), manifest.art_digest, manifest.spec.picture_version, *added)


def measurements_text(measurements: Any) -> str:
    return json.dumps(dict(measurements), sort_keys=True, default=_plain)


def _rows_digest(rows: Rows) -> str:
    return xxhash.xxh3_128_hexdigest(np.ascontiguousarray(rows).reshape(-1).view(np.uint8).data)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_plain).encode()).hexdigest()


def _plain(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be stored; use numbers, text and lists.")

"""Begins a dataset: the manifest, and the files that belong to no shard."""

import hashlib
import io
import json
import platform
from collections.abc import Collection
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
import xxhash

from ...engine_bridge.added_rows import TABLES, redeclared
from ...engine_bridge.credits import CREDITS_FILE, credits_of, credits_text
from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.protocol import Camera, Engine, EngineOptions, Size, added_art, own_art
from ...engine_bridge.records import EpisodeRecord, MapRecord
from .checksums import read_checked, record_bytes
from .faults import redact
from .fingerprint import add_digests, map_digest
from .manifest import (
    ADDED_ART,
    IMPORTED_FILES,
    MANIFEST_COPY,
    Manifest,
    check_destination,
    holds_dataset,
    imported_files,
    write_manifest,
)
from .parquet import MAPS_IN_A_GROUP, parquet_bytes
from .schemas import VIEWS, arrow_schema, maps_to_arrow
from .store import Store

ART = "art.bin"
SAMPLE_STATE = "_meta/sample.npz"
MAP_POOL = "maps/pool.parquet"
NO_VIEWS = "views/empty.parquet"
"""Holds no rows. With it, a glob of `views/` finds the columns even when no frames are stored."""

_PACKAGES = ("isoloom", "numba", "numpy", "pyarrow", "zstandard")


def create_dataset(store: Store, engine: Engine, options: EngineOptions, resolution: Size, **facts: Any) -> Manifest:
    """Write an incomplete dataset with no shards yet. `facts` are further fields of the `Manifest`."""
    check_destination(store)
    facts["command"] = redact(facts.get("command", ""))
    manifest = Manifest(
        engine.spec, options, resolution, versions=installed_versions(), credits=credits_of(engine), **facts
    )
    # The copy claims the folder first, so that a run killed here is not taken for someone else's files. It also tells
    # readers that the dataset is begun, while a new machine is compiling.
    if not holds_dataset(store):
        write_manifest(store, manifest, [MANIFEST_COPY])
    manifest, files = make_assets(engine, manifest)
    store.write_all(files)
    write_manifest(store, manifest)
    return manifest


def make_assets(engine: Engine, manifest: Manifest) -> tuple[Manifest, dict[str, bytes]]:
    """The files that belong to no shard, by key, and the manifest that describes them."""
    art, maps = own_art(engine), list(engine.map_pool())
    files = {
        **imported_files(manifest.engine_options),
        ART: art,
        **_added_files(engine),
        MAP_POOL: parquet_bytes(maps_to_arrow(maps, engine.spec), MAPS_IN_A_GROUP),
        NO_VIEWS: parquet_bytes(arrow_schema(VIEWS).empty_table()),
    }
    if manifest.credits:
        files[CREDITS_FILE] = credits_text(manifest.credits).encode(errors="replace")
    samples: tuple[str, ...] = ()
    if engine.spec.abilities.draw_from_state:
        engine.warm_up()  # What shares code with the sample compiles more quickly here than later in a worker.
        files[SAMPLE_STATE] = pack_last_state(engine.sample())
        samples = hash_views(files[SAMPLE_STATE], engine.camera(engine.make_art(), manifest.resolution))
    described = replace(
        manifest,
        art_digest=hashlib.sha256(art).hexdigest(),
        maps_digest=add_digests(map(map_digest, maps)),
        sample_frames=samples,
        assets=tuple(record_bytes(key, data) for key, data in files.items()),
    )
    return described, files


def remake_assets(store: Store, engine: Engine, manifest: Manifest, keys: Collection[str]) -> Manifest:
    """Write these damaged assets again, if the engine still makes the same."""
    remade, files = make_assets(engine, manifest)
    if manifest.copy and remade.maps_digest != manifest.maps_digest:
        if MAP_POOL in keys:
            raise IsoloomError(
                f"{store.uri} has the maps of several seeds. To restore {MAP_POOL}, run its merge again."
            )
        remade = replace(remade, maps_digest=manifest.maps_digest)
    differs = any(
        getattr(remade, what) != getattr(manifest, what) for what in ("art_digest", "maps_digest", "sample_frames")
    )
    added = [file for file in manifest.added_art if file.key in keys]
    if (differs and len(added) < len(keys)) or any(file not in remade.assets for file in added):
        raise IsoloomError(
            f"This isoloom does not generate the art and maps that {store.uri} was made with, so it cannot restore "
            f"{', '.join(sorted(keys))}. Use isoloom {manifest.versions.get('isoloom')}, or restore from a backup."
        )
    store.write_all({key: files[key] for key in keys})
    # The content is the same, but another pyarrow may have laid it out in other bytes.
    assets = tuple(remade.asset(file.key) if file.key in keys else file for file in manifest.assets)
    write_manifest(store, manifest := replace(manifest, assets=assets))
    return manifest


def take_added_rows(store: Store, engine: Engine, options: EngineOptions, manifest: Manifest) -> Manifest:
    """Give a dataset the names and art of the rows that its rules now add. It can be read at every step."""
    old = manifest.engine_options
    imports_more = bool(options.imported and options.imported.parts != (old.imported and old.imported.parts))
    if options.rules == old.rules and not imports_more:
        return manifest
    assets = {file.key: file for file in manifest.assets}
    anew = {f"{ADDED_ART}{TABLES[table]}-{name}.bin" for table, name in redeclared(old.rules, options.rules)}
    files = {key: data for key, data in _added_files(engine).items() if key not in assets or key in anew}
    files |= imported_files(options) if imports_more else {}
    credits = tuple(dict.fromkeys([*manifest.credits, *credits_of(engine)]))
    if credits != manifest.credits:
        files[CREDITS_FILE] = credits_text(credits).encode(errors="replace")
    grown = replace(
        manifest,
        spec=replace(manifest.spec, vocabulary=engine.spec.vocabulary),
        engine_options=replace(old, rules=options.rules, imported=options.imported if imports_more else old.imported),
        credits=credits,
        assets=tuple((assets | {key: record_bytes(key, data) for key, data in files.items()}).values()),
    )
    # One copy of the imported content matches the old manifest until the new one stands.
    second_copy = files.pop(IMPORTED_FILES[1], None)
    for key, data in files.items():
        store.write(key, data)
    write_manifest(store, grown)
    if second_copy:
        store.write(IMPORTED_FILES[1], second_copy)
    return grown


def _added_files(engine: Engine) -> dict[str, bytes]:
    return {f"{ADDED_ART}{name}.bin": piece for name, piece in added_art(engine).items()}


def read_art(store: Store, manifest: Manifest) -> bytes:
    return b"".join(read_checked(store, file) for file in (manifest.asset(ART), *manifest.added_art))


def installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            versions[package] = "unknown"
    return versions


def pack_last_state(record: EpisodeRecord) -> bytes:
    """The record's last state and its maps. By its views, any later camera shows that it draws the same pixels."""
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

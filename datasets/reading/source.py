"""What all the shards of an open dataset share: the store, the manifest, the caches, and the means to draw."""

import operator
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any, TypeVar

from ...engine_bridge.errors import InputError, IsoloomError
from ...engine_bridge.protocol import Camera, Engine, EngineOptions, Size
from ...engine_bridge.records import MapRecord
from ...engine_bridge.registry import recorded_engine
from ..storage.checksums import FileRecord, read_checked
from ..storage.creation import MAP_POOL, SAMPLE_STATE, hash_views, read_art
from ..storage.manifest import Manifest, read_manifest
from ..storage.parquet import CheckedParquet
from ..storage.schemas import maps_from_arrow
from ..storage.store import Store

Value = TypeVar("Value")

_caches: "weakref.WeakSet[Cache]" = weakref.WeakSet()


class Cache:
    """Keeps the most recently used values. It arrives empty in another process."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._reset()
        _caches.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.budget,)

    def get(self, key: Hashable, load: Callable[[], Value], weigh: Callable[[Value], int]) -> Value:
        """The value under this key. Threads that miss it together wait for one of them to load it."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                cached: Value = self._values[key][0]
                return cached
            loading = self._loading.setdefault(key, threading.Lock())
        try:
            with loading:
                entry = self._values.get(key)
                if entry is None:
                    value = load()
                    self._keep(key, entry := (value, weigh(value)))
                found: Value = entry[0]
                return found
        finally:
            self._loading.pop(key, None)

    def _keep(self, key: Hashable, entry: tuple[Any, int]) -> None:
        with self._lock:
            self._used += entry[1] - self._values.pop(key, (None, 0))[1]
            self._values[key] = entry
            while self._used > self.budget and len(self._values) > 1:
                self._used -= self._values.popitem(last=False)[1][1]

    def _reset(self) -> None:
        self._values: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._loading: dict[Hashable, threading.Lock] = {}
        self._lock = threading.Lock()
        self._used = 0


_inherited: list[object] = []
"""Never freed: an engine that a fork lets go of would close its parent's game."""


def _reset_after_fork() -> None:
    # Another thread of the parent may have held a lock at the moment of the fork.
    for cache in _caches:
        _inherited.append(cache._values)
        cache._reset()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=_reset_after_fork)


CACHE_BYTES = 128 << 20
MAX_FRAME_SIDE = 4096
_TOOLS_KEPT = 8
_MAP_BYTES = 64 << 20
_BYTES_FOR_EACH_MAP_ID = 100


class Source:
    def __init__(self, store: Store, manifest: Manifest, cache_bytes: int = CACHE_BYTES) -> None:
        self.store, self.manifest, self.cache = store, manifest, Cache(cache_bytes)
        # Any shard may use any of the pool's maps, so rows that are read once must not push them out.
        self._tools, self._maps = Cache(_TOOLS_KEPT), Cache(_MAP_BYTES)

    def reopened(self) -> "Source":
        """With the manifest as it is now. The engine and cameras, which are slow to load, stay if they still fit."""
        source = Source(self.store, read_manifest(self.store), self.cache.budget)
        if source.manifest == self.manifest:
            source._tools = self._tools
        return source

    def parquet(self, file: FileRecord) -> CheckedParquet:
        return self.cache.get(file, lambda: CheckedParquet(self.store, file), lambda parquet: parquet.held_bytes)

    def engine(self, options: EngineOptions | None = None, trusted: bool = False) -> Engine:
        """`options` may be those of one shard. A game that the dataset names plays only if `trusted`."""
        chosen = options or self.manifest.engine_options
        key = "engine", chosen.seed, chosen.map_pool, trusted
        art = partial(read_art, self.store, self.manifest)
        return self._tools.get(key, lambda: recorded_engine(self.manifest.spec, chosen, trusted, art), _one)

    def art(self) -> bytes:
        return self._tools.get("art", lambda: read_art(self.store, self.manifest), _one)

    def camera(self, size: Size | None = None) -> Camera:
        """Refuses to draw if this installation's pixels would differ from those that the dataset was made with."""
        wanted = self.frame_size(size)
        return self._tools.get(wanted, lambda: self._new_camera(wanted), _one)

    def frame_size(self, size: Any) -> Size:
        if size is None:
            return self.manifest.resolution
        try:
            width, height = map(operator.index, size)
        except (TypeError, ValueError):
            raise InputError(f"A size is (width, height) in whole pixels, not {size!r}.") from None
        if not (0 < width <= MAX_FRAME_SIDE and 0 < height <= MAX_FRAME_SIDE):
            raise InputError(f"A frame's sides are 1 to {MAX_FRAME_SIDE} pixels, not {width}x{height}.")
        return width, height

    def find_map(self, map_id: int, file: FileRecord | None = None) -> MapRecord | None:
        """A map from one file of `maps/`, by default the pool."""
        file = file or self.manifest.asset(MAP_POOL)
        groups = self.cache.get(
            ("map ids", file), lambda: self._map_groups(file), lambda ids: _BYTES_FOR_EACH_MAP_ID * len(ids)
        )
        return self._map_group(file, groups[map_id])[map_id] if map_id in groups else None

    def maps(self, file: FileRecord | None = None) -> Iterator[MapRecord]:
        file = file or self.manifest.asset(MAP_POOL)
        for group in range(len(self.parquet(file).group_rows)):
            yield from self._map_group(file, group).values()

    def _map_groups(self, file: FileRecord) -> dict[int, int]:
        parquet = self.parquet(file)
        groups = (group for group, count in enumerate(parquet.group_rows) for _ in range(count))
        return dict(zip(parquet.read(["map_id"])["map_id"].to_pylist(), groups, strict=True))

    def _map_group(self, file: FileRecord, group: int) -> dict[int, MapRecord]:
        def load() -> dict[int, MapRecord]:
            table = self.parquet(file).read(groups=[group])
            return {level.map_id: level for level in maps_from_arrow(table, self.manifest.spec)}

        cache = self._maps if file.key == MAP_POOL else self.cache
        return cache.get(("maps", file, group), load, lambda maps: sum(m.cells.nbytes for m in maps.values()))

    def _new_camera(self, size: Size) -> Camera:
        manifest, installed = self.manifest, self.engine().spec
        advice = f"Install isoloom {manifest.versions.get('isoloom')}, which made it, to draw its frames."
        if not manifest.spec.abilities.draw_from_state:
            raise InputError(f"The {installed.name} engine cannot draw from state: only stored frames can be read.")
        if installed.picture_version != manifest.spec.picture_version:
            raise IsoloomError(
                f"{self.store.uri} has picture version {manifest.spec.picture_version}, and this isoloom draws "
                f"version {installed.picture_version}. {advice}"
            )
        if size != manifest.resolution:
            self.camera()
            return self.engine().camera(self.art(), size)
        camera = self.engine().camera(self.art(), size)
        if manifest.sample_frames:
            drawn = hash_views(read_checked(self.store, manifest.asset(SAMPLE_STATE)), camera)
            if drawn != tuple(manifest.sample_frames):
                raise IsoloomError(f"This isoloom draws the sample frames of {self.store.uri} differently. {advice}")
        return camera


def _one(_: object) -> int:
    return 1

"""A stored suite. It keeps the states of every future and its own art, so no later rule or art changes a case."""

import contextlib
import hashlib
import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import xxhash
from numpy.typing import NDArray

from ...datasets.storage.checksums import FileRecord, read_checked, record_bytes, seal, unseal
from ...datasets.storage.faults import DamagedFileError
from ...datasets.storage.manifest import options_document
from ...datasets.storage.store import Store
from ...engine_bridge.errors import InputError, IsoloomError, require_known_format
from ...engine_bridge.iso.declaration import SPEC
from ...engine_bridge.iso.picture.camera import IsoCamera, resized
from ...engine_bridge.iso.state import ACTIONS, HERO_SLOTS, STATE_TABLES
from ...engine_bridge.protocol import EngineOptions, Imported, Pixels, Size
from ...engine_bridge.records import EpisodeRecord, MapRecord, Rows, Vocabulary
from ...engine_bridge.tokens.excerpts import join_rows
from .cases import Futures, Judged, Start

FORMAT_VERSION = 1
INDEX, ROWS, ART, IMPORTED = "suite.json", "rows.npz", "art.bin", "imported.zip"
_TABLES = (*STATE_TABLES, ACTIONS)
_ACTION_FIELDS = [name for name in ACTIONS.dtype.names or () if name not in ("tick", "entity_id")]

Listed: TypeAlias = tuple[dict[str, Any], Futures]
"""A case to store: the other fields of `Case`, and its futures."""


@dataclass(frozen=True, eq=False)
class Case:
    """Frames are drawn when they are asked for."""

    name: str
    scenario: str
    stratum: str
    group: str
    """Shared by the two futures of a pair, and by the views of one event."""
    futures: Futures = field(repr=False)
    checksums: Mapping[str, str] = field(repr=False)
    suite: "Suite" = field(repr=False)

    @property
    def player(self) -> int:
        return self.futures.start.player

    @property
    def horizon(self) -> int:
        return len(self.futures.ticks)

    @property
    def frames(self) -> Pixels:
        return self.film(self.futures.start.record, self.futures.context, "frames")

    @property
    def truth(self) -> Pixels:
        return self.film(self.futures.start.record, self.futures.ticks, "truth")

    @property
    def foils(self) -> dict[str, Pixels]:
        return {name: self.film(foil, self.futures.ticks) for name, foil in self.futures.foils.items()}

    @property
    def actions(self) -> NDArray[np.int64]:
        """[seats, frames + horizon, 1, fields], as `ClipDataset` gives them for the context and the future together."""
        record, first = self.futures.start.record, self.futures.context.start
        rows = record.tables["actions"][np.isin(record.tables["actions"]["entity_id"], record.players)]
        actions = np.zeros((HERO_SLOTS, record.ticks + 1 - first, 1, len(_ACTION_FIELDS)), np.int64)
        actions[rows["entity_id"], rows["tick"] - first, 0] = np.stack([rows[name] for name in _ACTION_FIELDS], 1)
        return actions

    @property
    def own_actions(self) -> NDArray[np.int64]:
        return np.asarray(self.actions[self.player])

    @property
    def states(self) -> EpisodeRecord:
        """The context's states, its map, and the actions: after the context, those of the players alone."""
        record, tick, _ = self.futures.start
        past = {table.name: record.between(table.name, 0, tick + 1) for table in STATE_TABLES}
        blank = {table.name: table.empty() for table in SPEC.tables}
        tables = {name: rows.copy() for name, rows in {**blank, **record.tables, **past}.items()}
        return replace(record, ticks=tick, tables=tables)

    @property
    def true_states(self) -> dict[str, Rows]:
        ticks = self.futures.ticks
        record = self.futures.start.record
        return {name: record.between(name, ticks.start, ticks.stop).copy() for name in ("entities", "effects")}

    def film(self, record: EpisodeRecord, ticks: range, checked: str | None = None) -> Pixels:
        digest, frames = xxhash.xxh3_64(), []
        for frame in self.suite.camera.film(record, self.player, ticks):
            digest.update(frame.pixels.data if checked else b"")
            frames.append(resized(frame.pixels, self.suite.size))
        if checked and digest.hexdigest() != self.checksums[checked]:
            raise IsoloomError(
                f"This isoloom draws the case {self.name} otherwise than the one that made {self.suite.uri} "
                f"({self.suite.about['isoloom']}). Use that version, or make a new suite and score every model on it."
            )
        return np.stack(frames)


def checksums_of(futures: Futures, camera: IsoCamera) -> dict[str, str]:
    digests = {"frames": xxhash.xxh3_64(), "truth": xxhash.xxh3_64()}
    for digest, ticks in zip(digests.values(), (futures.context, futures.ticks), strict=True):
        for frame in camera.film(futures.start.record, futures.start.player, ticks):
            digest.update(frame.pixels.data)
    return {name: digest.hexdigest() for name, digest in digests.items()}


class Suite(Sequence[Case]):
    def __init__(self, store: Store) -> None:
        self._store, self.uri = store, store.uri
        with self._naming_damage():
            self.about = unseal(store.read(INDEX), store, INDEX)
        require_known_format(f"The suite {store.uri}", self.about["format_version"], FORMAT_VERSION)
        self.size: Size = tuple(self.about["size"])
        self.fingerprint: str = self.about["fingerprint"]
        self.vocabulary: Vocabulary = {name: tuple(names) for name, names in self.about["vocabulary"].items()}
        self.action_fields = tuple(_ACTION_FIELDS)
        with np.load(io.BytesIO(self._read(ROWS))) as arrays:
            self._cases = list(self._unpacked(dict(arrays)))

    def __len__(self) -> int:
        return len(self._cases)

    def __getitem__(self, index: Any) -> Any:
        return self._cases[index]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "camera"}

    @cached_property
    def camera(self) -> IsoCamera:
        return IsoCamera(self._read(ART))

    @property
    def options(self) -> EngineOptions:
        """Those of the game that it was made in."""
        options = self.about["options"]
        imported = options["imported"] and Imported(**options["imported"], read=partial(self._read, IMPORTED))
        return EngineOptions(**{**options, "imported": imported, "generated_maps": tuple(options["generated_maps"])})

    def _unpacked(self, arrays: Mapping[str, Rows]) -> Iterator[Case]:
        parts = (np.split(arrays[each.name], np.cumsum(arrays[f"{each.name}.counts"])[:-1]) for each in _TABLES)
        records = (dict(zip((each.name for each in _TABLES), rows, strict=True)) for rows in zip(*parts, strict=True))
        levels = {one["map_id"]: MapRecord(**one, cells=arrays[f"map.{one['map_id']}"]) for one in self.about["maps"]}
        for case in self.about["cases"]:
            if not re.fullmatch(r"[\w-]+", case["name"]):
                raise InputError(f"{self.uri} has a case named {case['name']!r}, which no isoloom writes.")
            truth, *foils = (
                EpisodeRecord(
                    case["last_tick"], next(records), tuple(case["players"]), {case["map"]: levels[case["map"]]}
                )
                for _ in ("truth", *case["foils"])
            )
            judged = Judged(*map(tuple, case["judged"]))
            futures = Futures(
                Start(truth, case["tick"], case["player"]), dict(zip(case["foils"], foils, strict=True)), judged
            )
            yield Case(case["name"], case["scenario"], case["stratum"], case["group"], futures, case["checksums"], self)

    def _read(self, key: str) -> bytes:
        with self._naming_damage():
            return read_checked(self._store, FileRecord(**self.about["files"][key])).tobytes()

    @contextlib.contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except DamagedFileError as error:
            raise IsoloomError(f"{error.key} in the suite {self.uri} {error.problem}. Copy or make it again.") from None


def open_suite(path: str | os.PathLike[str]) -> Suite:
    """The cases of a folder or a URI that `isoloom bench make` wrote."""
    store = Store(path)
    if not store.exists(INDEX):
        raise InputError(f"There is no suite at {store.uri}. Make one with: isoloom bench make --out {store.uri}")
    return Suite(store)


def write_suite(
    store: Store,
    cases: Sequence[Listed],
    art: bytes,
    options: EngineOptions,
    about: dict[str, Any],
) -> None:
    """The index goes last, so a suite is whole or is none."""
    records = [record for _, each in cases for record in (each.start.record, *each.foils.values())]
    levels = {level.map_id: level for record in records for level in record.maps.values()}
    arrays = {f"map.{map_id}": level.cells for map_id, level in levels.items()}
    for table in _TABLES:
        parts = [record.tables.get(table.name, table.empty()) for record in records]
        arrays |= {table.name: join_rows(parts), f"{table.name}.counts": np.array(list(map(len, parts)), np.int64)}
    listed = [labels | _described(futures) for labels, futures in cases]
    digest = hashlib.sha256(json.dumps([listed, about["size"]]).encode())
    for rows in arrays.values():
        digest.update(rows.tobytes())
    packed = io.BytesIO()
    np.savez_compressed(packed, allow_pickle=False, **arrays)
    files = {ROWS: packed.getvalue(), ART: art} | ({IMPORTED: options.imported.read()} if options.imported else {})
    index = {
        "format_version": FORMAT_VERSION,
        "fingerprint": digest.hexdigest()[:16],
        **about,
        "options": options_document(options),
        "files": {key: asdict(record_bytes(key, content)) for key, content in files.items()},
        "maps": [{name: value for name, value in vars(level).items() if name != "cells"} for level in levels.values()],
        "cases": listed,
    }
    store.write_all(files | {INDEX: seal(index)})


def _described(futures: Futures) -> dict[str, Any]:
    record, tick, player = futures.start
    where = {"map": next(iter(record.maps)), "tick": tick, "last_tick": record.ticks}
    return where | {"player": player, "players": record.players, "foils": [*futures.foils], "judged": futures.judged}

"""`manifest.json`: what a dataset is, and what made it."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from ...engine_bridge.credits import Credit
from ...engine_bridge.errors import InputError, IsoloomError, require_known_format
from ...engine_bridge.protocol import Abilities, EngineOptions, EngineSpec, Imported, Size
from ...engine_bridge.records import Field, TableSpec
from .checksums import FileRecord, is_sealed, read_checked, seal, unseal
from .commits import COMMITS
from .faults import DamagedFileError, MissingFileError
from .store import Store

FORMAT = "isoloom-dataset"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
MANIFEST_COPY = "_meta/manifest.json"
IMPORTED_FILES = ("_meta/imported.zip", "_meta/imported-copy.zip")
"""Nothing could make the imported maps and art again, so there are two copies."""
ADDED_ART = "_meta/art/"
"""Holds a file for each row that the rules add."""
_NOT_CONTENT = ("_meta", "lost+found")
_SCHEMES = ("s3:", "gs:", "gcs:", "abfs:", "hdfs:", "file:")


@dataclass(frozen=True)
class PlannedEntry:
    """What one entry of the recipe is meant to give.

    In a subset or a merge it is what the entry holds; `scenario` is "" and `segment_ticks` 0 where those vary.
    """

    name: str
    scenario: str
    segments: int
    segment_ticks: int
    frames: str
    corpora: Sequence[str] = ()
    strata: Mapping[str, int] = field(default_factory=dict)
    """Planned segments, by the stratum's label."""
    axes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    shards: int = 0
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def origins(self) -> list[Mapping[str, Any]]:
        """How it was recorded: a `plan`, and its scenario's `main`, `module` and key in `sources`. A merge has many."""
        if "plan" not in self.details:
            return list(self.details.get("origins", ()))
        return [{key: self.details.get(key) for key in ("plan", "main", "module")} | {"source": self.name}]

    @property
    def plans(self) -> list[Mapping[str, Any]]:
        return [origin["plan"] for origin in self.origins]


@dataclass(frozen=True)
class Manifest:
    spec: EngineSpec
    """The engine's name, `rules_version`, `picture_version`, tick rate, abilities, tables and vocabulary. With
    `can_end`, a segment stops at its game's last state, which has no action."""
    engine_options: EngineOptions
    """What the recipe fixed for the whole dataset. Its `imported` has the digests of imported maps and art."""
    resolution: Size
    """The width and height of stored frames."""
    frames: str = "on-demand"
    """The frame mode of episodes that belong to no planned entry."""
    segment_ticks: int = 32
    complete: bool = False
    """Whether the last run left nothing missing."""
    command: str = ""
    """The command that began the dataset, without credentials."""
    recipe: Mapping[str, Any] | None = None
    """What was asked for. In a subset or a merge, `recipe.copy` has its inputs and filters."""
    entries: tuple[PlannedEntry, ...] = ()
    """What each of the recipe's entries is meant to give, and the entries that continue them. It is empty when there
    is no plan. In a subset or a merge it says what is held, and `details.origins` says how that was recorded."""
    sources: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Each scenario's source files, as text. Reading a dataset never runs them."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Those of Python and the main packages."""
    credits: tuple[Credit, ...] = ()
    """The `work`, `authors`, `licence`, `source` and `notice` of each outside work that the dataset shows."""
    art_digest: str = ""
    """A checksum of the art."""
    maps_digest: str = ""
    """A checksum of the map pool. A subset's or a merge's pool has the maps of every input."""
    sample_frames: Sequence[str] = ()
    """Hashes of a few frames, by which a later release or another machine shows that it draws the same. If it does
    not, it may not draw this dataset."""
    assets: tuple[FileRecord, ...] = ()
    """The checksums of the files that belong to no shard. Empty until they are all written."""

    @property
    def copy(self) -> Mapping[str, Any]:
        """What a subset or a merge was made of. Empty for any other dataset."""
        copy: Mapping[str, Any] = (self.recipe or {}).get("copy", {})
        return copy

    @property
    def added_art(self) -> list[FileRecord]:
        return sorted((file for file in self.assets if file.key.startswith(ADDED_ART)), key=lambda file: file.key)

    def entry(self, name: str) -> PlannedEntry | None:
        return next((entry for entry in self.entries if entry.name == name), None)

    def with_continuations(self, names: Collection[str]) -> set[str]:
        """These names, and those of the entries that took over from them. A recipe knows both by the first name."""
        later = (one.name for one in self.entries for plan in one.plans if plan.get("continues") in names)
        return {*names, *later, *(one.name for one in self.entries if untagged(one.name) in names)}

    def asset(self, key: str) -> FileRecord:
        found = next((file for file in self.assets if file.key == key), None)
        if found is None:
            raise InputError(f"The dataset has no {key} yet. Run the command that began it again.")
        return found


def untagged(entry: str) -> str:
    """An entry that was recorded for a subset or a merge has the name of one of its entries, then `@` and a tag."""
    return re.sub(r"@[0-9a-f]{6}$", "", entry)


def holds_dataset(store: Store) -> bool:
    """Whether a dataset was begun here, whatever state it is in."""
    if store.exists(MANIFEST_COPY):
        return True
    return store.exists(MANIFEST) and _declared_version(store.read(MANIFEST)) is not None


def refuse_copy(store: Store, manifest: Manifest) -> None:
    """For whatever would record into a dataset, or record it again."""
    if manifest.copy:
        raise InputError(
            f"{store.uri} was made by `isoloom subset` or `merge`, so it has no quotas and cannot grow. Record a "
            "recipe that `extends` it into a new folder, then join the two with `isoloom merge`."
        )


def check_destination(store: Store) -> None:
    """Refuse a place that holds anything but a dataset, without touching it."""
    path = store.local_path
    # `pathlib` turns s3://bucket into s3:/bucket. The text is not repeated, since it may hold credentials.
    if path and (scheme := next((part for part in path.parts if part.lower() in _SCHEMES), None)):
        raise InputError(f"The destination would be a local folder named {scheme}. A URI begins with {scheme}//.")
    blocker = (
        next((each for each in (path, *path.parents) if each.exists() and not each.is_dir()), None) if path else None
    )
    if blocker:
        raise InputError(f"{blocker} is a file, so {store.uri} cannot be a dataset's folder. Choose another.")
    others = [key for key in store.list(recursive=False) if key not in _NOT_CONTENT]
    if others and not holds_dataset(store):
        raise InputError(
            f"{store.uri} holds something that is not an isoloom dataset ({others[0]}). Choose a new or empty folder."
        )


def write_manifest(store: Store, manifest: Manifest, keys: Sequence[str] = (MANIFEST_COPY, MANIFEST)) -> None:
    document = asdict(replace(manifest, engine_options=EngineOptions()))
    document["engine_options"] = options_document(manifest.engine_options)
    data = seal({"format": FORMAT, "format_version": FORMAT_VERSION, **document}, indent=1)
    for key in keys:
        store.write(key, data)


def read_manifest(store: Store, key: str = MANIFEST) -> Manifest:
    if store.local_path and not store.local_path.is_dir():
        raise _no_dataset(store)
    try:
        data = store.read(key)
    except MissingFileError:
        if not holds_dataset(store):
            raise _no_dataset(store) from None
        if key == MANIFEST and not store.list(COMMITS):  # Its creation is under way, or was cut short.
            return replace(read_manifest(store, MANIFEST_COPY), assets=())
        raise
    version = _declared_version(data)
    if version is None and not holds_dataset(store):
        raise _no_dataset(store)
    if version is not None and version > FORMAT_VERSION:
        doubt = "" if is_sealed(data) else f"If {key} was damaged instead, `isoloom verify --repair` mends it."
        require_known_format(store.uri, version, FORMAT_VERSION, doubt)
    return _from_document(unseal(data, store, key), store)


def _no_dataset(store: Store) -> InputError:
    return InputError(f"There is no isoloom dataset at {store.uri}. `isoloom run --out` makes one.")


def _declared_version(data: bytes) -> int | None:
    try:
        document = json.loads(data)
        return int(document["format_version"]) if document["format"] == FORMAT else None
    except (ValueError, KeyError, TypeError):
        return None


def _from_document(document: dict[str, Any], store: Store) -> Manifest:
    del document["format"], document["format_version"]
    assets = tuple(FileRecord(**file) for file in document["assets"])
    document.update(
        spec=_engine_spec(document["spec"]),
        engine_options=stored_options(document["engine_options"], store, assets),
        resolution=tuple(document["resolution"]),
        entries=tuple(PlannedEntry(**entry | {"corpora": tuple(entry["corpora"])}) for entry in document["entries"]),
        credits=tuple(Credit(**credit) for credit in document.get("credits", ())),
        sample_frames=tuple(document["sample_frames"]),
        assets=assets,
    )
    return Manifest(**document)


def _engine_spec(document: dict[str, Any]) -> EngineSpec:
    document.update(
        abilities=Abilities(**document["abilities"]),
        tables=tuple(map(_table_spec, document["tables"])),
        vocabulary={name: tuple(names) for name, names in document["vocabulary"].items()},
        map_cells=document["map_cells"] and _table_spec(document["map_cells"]),
    )
    return EngineSpec(**document)


def _table_spec(document: dict[str, Any]) -> TableSpec:
    document.update(fields=tuple(Field(**column) for column in document["fields"]))
    return TableSpec(**document)


def imported_files(options: EngineOptions) -> dict[str, bytes]:
    return dict.fromkeys(IMPORTED_FILES, options.imported.read()) if options.imported else {}


def options_document(options: EngineOptions) -> dict[str, Any]:
    """The options as the manifest holds them: with what identifies the imported content, and not the content."""
    imported = options.imported and {"digest": options.imported.digest, "parts": dict(options.imported.parts)}
    return asdict(replace(options, imported=None)) | {"imported": imported}


def stored_options(document: Mapping[str, Any], store: Store, assets: Sequence[FileRecord]) -> EngineOptions:
    """Their imported content is read from the dataset when an engine first needs it."""
    read = partial(_read_either, store, [file for file in assets if file.key in IMPORTED_FILES])
    imported = document.get("imported") and Imported(**document["imported"], read=read, origin=store.uri)
    scenarios = tuple(document.get("generated_maps", ()))
    return EngineOptions(**{**document, "imported": imported, "generated_maps": scenarios})


def _read_either(store: Store, files: Sequence[FileRecord]) -> bytes:
    for file in files:
        try:
            return bytes(read_checked(store, file))
        except DamagedFileError:
            continue
    raise IsoloomError(
        f"Both copies of the imported maps and art in {store.uri} are missing or damaged. Restore {IMPORTED_FILES[0]} "
        "from a backup, or from any dataset that was recorded with the same maps and art."
    )

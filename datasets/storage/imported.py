"""Keeps a dataset's imported maps and art. Nothing could make them again, so there are two copies."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from ...engine_bridge.errors import IsoloomError
from ...engine_bridge.protocol import EngineOptions, Imported
from .files.checksums import FileRecord, read_checked
from .files.faults import DamagedFileError
from .files.store import Store

IMPORTED_FILES = ("_meta/imported.zip", "_meta/imported-copy.zip")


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

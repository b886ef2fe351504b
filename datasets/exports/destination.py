"""An export's folder: whose it is, and which shards it already holds."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ...engine_bridge.errors import InputError
from ...engine_bridge.formats import require_known_format
from ...engine_bridge.records import SPLITS
from ..reading.shard import Shard
from ..storage.commits import SHARD_NAME
from ..storage.files.faults import DamagedFileError
from ..storage.files.sealing import read_sealed, seal
from ..storage.files.store import TEMPORARY_FOLDER, Store

FORMAT, FORMAT_VERSION = "isoloom-export", 1
DESCRIPTION = "export.json"
RECEIPTS = "_meta/receipts"
_OUR_FILE = re.compile(rf"\w+/{SHARD_NAME.pattern}-\d{{4}}(\.tar|\.parquet|/\d+_\d+\.(mp4|json))")


@dataclass
class Receipt:
    """What was made of one shard. It is written after the files that it lists."""

    files: dict[str, int] = field(default_factory=dict)
    """Sizes by key."""
    clips: dict[str, dict[str, int]] = field(default_factory=dict)
    """By split and scenario."""
    frames: int = 0
    short_segments: int = 0

    def count(self, split: str, scenario: str, clip_lengths: Sequence[int]) -> None:
        """Add one segment's clips."""
        if not clip_lengths:
            self.short_segments += 1
            return
        scenarios = self.clips.setdefault(split, {})
        scenarios[scenario] = scenarios.get(scenario, 0) + len(clip_lengths)
        self.frames += sum(clip_lengths)


class Destination:
    def __init__(self, store: Store, settings: Mapping[str, Any]) -> None:
        """Files made with other `settings` must never mix with these."""
        self.store = store
        self.settings: dict[str, Any] = json.loads(json.dumps(settings))

    def check(self) -> None:
        """Refuse a place that holds anything but this same export."""
        path = self.store.local_path
        for blocker in (each for each in (path, *path.parents) if each.is_file()) if path else ():
            raise InputError(f"{blocker} is a file, so {self.store.uri} cannot be a folder.")
        claim = self._claim()
        if claim is None:
            if any(not key.startswith(TEMPORARY_FOLDER) for key in self.store.list()):
                raise InputError(f"{self.store.uri} holds something else. Give a new or empty folder.")
        elif changed := [name for name, value in self.settings.items() if claim["settings"].get(name) != value]:
            differences = "; ".join(
                "it is of another dataset"
                if name == "dataset"
                else f"{name} was {claim['settings'].get(name)} and is now {self.settings[name]}"
                for name in changed
            )
            raise InputError(
                f"{self.store.uri} holds another export: {differences}. Repeat its command, or give a new folder."
            )

    def begin(self, shards: Sequence[Shard]) -> list[str]:
        """Keep the shards whose files are all there at their full size, and name the others."""
        self._describe({"complete": False})
        present = self.store.list()
        kept, to_do = set(), []
        for shard, receipt in zip(shards, self.store.each(lambda each: self._find(each, present), shards), strict=True):
            if receipt is not None and all(present.get(key) == size for key, size in receipt.files.items()):
                kept |= {self._key(shard), *receipt.files}
            else:
                to_do.append(shard.name)
        self.store.delete(*(key for key in present if key.startswith(RECEIPTS) and key not in kept))
        ours = (key for key in present if key.partition("/")[0] in SPLITS and _OUR_FILE.fullmatch(key))
        self.store.delete(*(key for key in ours if key not in kept))
        return to_do

    def commit(self, shard: Shard, receipt: Receipt) -> None:
        self.store.write(self._key(shard), seal(asdict(receipt)))

    def receipts(self, shards: Sequence[Shard]) -> Iterator[Receipt]:
        return self.store.each(self._read, shards)

    def finish(self, description: Mapping[str, Any]) -> None:
        self._describe({"complete": True, **description})
        self.store.delete_folder(TEMPORARY_FOLDER)

    def _describe(self, facts: Mapping[str, Any]) -> None:
        document = {"format": FORMAT, "format_version": FORMAT_VERSION, "settings": self.settings, **facts}
        self.store.write(DESCRIPTION, json.dumps(document, indent=1).encode())

    def _claim(self) -> dict[str, Any] | None:
        with contextlib.suppress(ValueError):
            document = json.loads(self.store.read(DESCRIPTION)) if self.store.exists(DESCRIPTION) else None
            if isinstance(document, dict) and document.get("format") == FORMAT:
                require_known_format(f"The export in {self.store.uri}", document.get("format_version"), FORMAT_VERSION)
                return document if isinstance(document.get("settings"), dict) else None
        return None

    def _find(self, shard: Shard, present: Mapping[str, int]) -> Receipt | None:
        with contextlib.suppress(DamagedFileError):
            return self._read(shard) if self._key(shard) in present else None
        return None

    def _read(self, shard: Shard) -> Receipt:
        return Receipt(**read_sealed(self.store, self._key(shard)))

    def _key(self, shard: Shard) -> str:
        return f"{RECEIPTS}/{shard.name}.{shard.summary.digest[:16]}.json"

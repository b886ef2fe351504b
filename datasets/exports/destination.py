"""An export's folder: whose it is, and which shards it already holds."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypeAlias

from ...engine_bridge.errors import InputError, require_known_format
from ...engine_bridge.records import SPLITS
from ...engine_bridge.seeds import stable_id
from ..reading.episode import Segment, Shard
from ..storage.checksums import read_sealed, seal
from ..storage.commits import SHARD_NAME, shard_of
from ..storage.faults import DamagedFileError
from ..storage.store import TEMPORARY_FOLDER, Store
from .formats import INDEX_PART
from .parts import PARTS

Numbers: TypeAlias = Mapping[str, dict[str, int]]
"""`Receipt.numbers`, by shard."""

FORMAT, FORMAT_VERSION = "isoloom-export", 2
DESCRIPTION = "export.json"
RECEIPTS = "_meta/receipts"
CARD, UNEDITED_CARD = "README.md", "_meta/card.md"
_DIFFERENCES = {
    "dataset": "it is of another dataset",
    "where": f"its --where differs ({DESCRIPTION} has the query's text, if it had one)",
}
_SPLIT = f"({'|'.join(SPLITS)})"
_SHARD_FILE = rf"{SHARD_NAME.pattern}-\d{{4}}(\.tar|\.parquet|/{INDEX_PART}|/\d+_-?\d+\.(mp4|json|npz))"
_BESIDE_SPLITS = rf"{PARTS}/.+|arrays/{_SPLIT}/ep_\d+\.npz"


@dataclass
class Receipt:
    """What was made of one shard. It is written after the files that it lists."""

    entry: str
    first: int
    """With `entry`, the shard's place in its dataset, which it keeps as it grows."""
    segments: list[int] = field(default_factory=list)
    """A `_mark` for each that gave a clip."""
    files: dict[str, int] = field(default_factory=dict)
    """Sizes by key."""
    clips: dict[str, dict[str, int]] = field(default_factory=dict)
    """By split and scenario."""
    frames: int = 0
    longest: int = 0
    """Frames in the longest clip."""
    short_segments: int = 0
    numbers: dict[str, int] = field(default_factory=dict)
    """In a format that numbers its clips, that of its first in each split."""

    def count(self, segment: Segment, clip_lengths: Sequence[int], views: int) -> None:
        """Add one segment's clips."""
        if not clip_lengths:
            self.short_segments += 1
            return
        self.segments.append(_mark(segment))
        scenarios = self.clips.setdefault(segment.split, {})
        scenarios[segment.scenario] = scenarios.get(segment.scenario, 0) + len(clip_lengths)
        self.frames += views * sum(clip_lengths)
        self.longest = max(self.longest, *clip_lengths)


class Destination:
    def __init__(self, store: Store, settings: Mapping[str, Any], files: str, is_numbered: bool) -> None:
        """Files made with other `settings` must never mix with these. `files` matches those named for no shard."""
        self.store, self._is_numbered = store, is_numbered
        self._our_file = re.compile(f"{_SPLIT}/({_SHARD_FILE}|{files})|{_BESIDE_SPLITS}")
        self.settings: dict[str, Any] = json.loads(json.dumps(settings))

    def check(self, shards: Sequence[Shard]) -> None:
        """Refuse a place that holds anything but this same export, of these shards or of what they grew from."""
        path = self.store.local_path
        for blocker in (each for each in (path, *path.parents) if each.is_file()) if path else ():
            raise InputError(f"{blocker} is a file, so {self.store.uri} cannot be a folder.")
        claim = self._claim()
        if claim is None:
            if any(not key.startswith(TEMPORARY_FOLDER) for key in self.store.list()):
                raise InputError(f"{self.store.uri} holds something else. Give a new or empty folder.")
        elif claim["format_version"] < FORMAT_VERSION:
            raise InputError(
                f"{self.store.uri} holds an export by an earlier isoloom, whose layout this one cannot add to. "
                "Its files are unchanged. Give a new folder."
            )
        elif changed := [name for name, value in self.settings.items() if claim["settings"].get(name) != value]:
            differences = "; ".join(
                _DIFFERENCES.get(name) or f"{name} was {claim['settings'].get(name)} and is now {self.settings[name]}"
                for name in changed
            )
            raise InputError(
                f"{self.store.uri} holds another export: {differences}. Repeat its command, or give a new folder."
            )
        elif lost := min(self._lost(shards), default=None):
            dropping = (
                f" To drop those clips instead, delete what has '{lost.partition('-')[0]}-' in its name from the "
                "splits' folders, and run this again."
            )
            raise InputError(
                f"{self.store.uri} holds clips that this dataset lacks, so it is of another dataset, or of an entry "
                f"that was replaced. Give a new folder.{'' if self._is_numbered else dropping}"
            )

    def begin(self, shards: Sequence[Shard], numbers: Numbers, warn: Callable[[str], object]) -> list[str]:
        """Keep the shards whose files are all there, whole and under these numbers, and name the others."""
        self._describe({"complete": False})
        present = self.store.list()
        if {key for key in present if key.startswith(RECEIPTS)} != set(map(self._key, shards)):
            self._drop_card(warn)
        kept, to_do = set(), []
        receipts = self.store.each(lambda each: self._find(self._key(each), present), shards)
        for shard, receipt in zip(shards, receipts, strict=True):
            is_current = receipt is not None and receipt.numbers == numbers.get(shard.name, {})
            if receipt and is_current and all(present.get(key) == size for key, size in receipt.files.items()):
                kept |= {self._key(shard), *receipt.files}
            else:
                to_do.append(shard.name)
        self.store.delete(*(key for key in present if key.startswith(RECEIPTS) and key not in kept))
        self.store.delete(*(key for key in present if self._our_file.fullmatch(key) and key not in kept))
        return to_do

    def commit(self, shard: Shard, receipt: Receipt) -> None:
        self.store.write(self._key(shard), seal(asdict(receipt)))

    def receipts(self, shards: Sequence[Shard]) -> Iterator[Receipt]:
        return self.store.each(self._read, map(self._key, shards))

    def finish(self, description: Mapping[str, Any], card: str) -> None:
        if not self.store.size(CARD):
            self.store.write_all(dict.fromkeys((UNEDITED_CARD, CARD), card.encode()))
        self._describe({"complete": True, **description})
        self.store.delete_folder(TEMPORARY_FOLDER)

    def _lost(self, shards: Sequence[Shard]) -> Iterator[str]:
        """The exported shards with clips that are still here, and that `shards` would not give again."""
        present = self.store.list()
        places = {(shard.summary.entry, shard.summary.first): shard for shard in shards}
        for key in {key for key in present if key.startswith(RECEIPTS)}.difference(map(self._key, shards)):
            receipt = self._find(key, present)
            if receipt is not None and any(key in present and not key.startswith(PARTS) for key in receipt.files):
                grown = places.get((receipt.entry, receipt.first))
                if grown is None or not set(map(_mark, grown.segments())).issuperset(receipt.segments):
                    yield shard_of(key)

    def _drop_card(self, warn: Callable[[str], object]) -> None:
        """A card that is behind would hide new splits and frames from Hugging Face. A publisher's edits are kept."""
        card, unedited = (self.store.read(key) if self.store.exists(key) else b"" for key in (CARD, UNEDITED_CARD))
        if card and card != unedited:
            copy = f"README.{stable_id(card.hex()) % 16**8:08x}.md"
            self.store.write(copy, card)
            warn(f"The clips have changed, so {CARD} is written anew. Your edited one is {self.store.location(copy)}")
        self.store.delete(CARD)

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

    def _find(self, key: str, present: Mapping[str, int]) -> Receipt | None:
        with contextlib.suppress(DamagedFileError):
            return self._read(key) if key in present else None
        return None

    def _read(self, key: str) -> Receipt:
        return Receipt(**read_sealed(self.store, key))

    def _key(self, shard: Shard) -> str:
        return f"{RECEIPTS}/{shard.name}.{shard.summary.digest[:16]}.json"


def _mark(segment: Segment) -> int:
    return stable_id(segment.segment_id, segment.start_tick, segment.ticks)

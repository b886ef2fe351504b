"""An export, shard by shard: prepare on the driver, write on any worker, and finish."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from ...engine_bridge.credits import CREDITS_FILE, credits_text
from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.records import SPLITS
from ...engine_bridge.seeds import stable_id
from ..reader import Dataset
from ..reading.episode import Shard
from ..reading.extras import Annotator, Extras
from ..storage.store import Store
from . import lerobot, mira, stable_worldmodel
from .destination import Destination, Numbers, Receipt
from .formats import INDEX, dataset_card, tar_features, write_index, write_table, write_tar, write_videos
from .items import Clips, ExportOptions, Item, input_fields
from .parts import Part

FILE_PIXELS = 4096 * 640 * 480
"""A file closes once its frames add up to this, which is a few hundred megabytes of JPEG."""


class _Format(NamedTuple):
    write: Callable[[Iterable[Item], Part], None]
    finish: Callable[[Store, str, Clips], None] | None = None
    """Writes what a split has only one of."""
    files: str = re.escape(INDEX)
    """Matches those of a split that are named for no shard."""
    patterns: tuple[str, ...] = ()
    """What Hugging Face loads from a split's folder, if it can."""
    is_video: bool = True
    is_numbered: bool = False
    """A split's clips count from 0, so a shard's files depend on how many the shards before it have."""
    has_all_views: bool = False


_FORMATS = {
    "webdataset": _Format(write_tar, patterns=("*.tar",), is_video=False),
    "mp4": _Format(write_videos, write_index, patterns=("*/*.mp4", INDEX)),
    "huggingface": _Format(write_table, patterns=("*.parquet",), is_video=False),
    "lerobot": _Format(lerobot.write, lerobot.finish, lerobot.FILES, is_numbered=True),
    "stable-worldmodel": _Format(
        stable_worldmodel.write, stable_worldmodel.finish, stable_worldmodel.FILES, is_numbered=True
    ),
    "mira": _Format(mira.write, mira.finish, mira.FILES, has_all_views=True),
}


@dataclass(frozen=True)
class ExportSummary:
    clips: int
    frames: int
    short_segments: int
    """Left out, since their episodes are too short for a clip."""
    files: int
    bytes: int


class Export:
    """Creating one checks its options and touches nothing. It can be pickled for workers."""

    def __init__(self, dataset: Dataset, out: Store, options: ExportOptions) -> None:
        if options.format not in _FORMATS:
            raise unknown_name("format", options.format, _FORMATS)
        if options.format == "mira":  # Keys are its only actions.
            if not Annotator(dataset, Extras()).can_give("keys"):
                raise InputError(f"MIRA reads only keys, and {dataset.spec.name} has none. Choose another format.")
            options = replace(options, extras=replace(options.extras, keys=True))
        self.dataset, self.options, self._format = dataset, options, _FORMATS[options.format]
        self._clips = Clips(dataset, options)
        self._size, self._selection = self._clips.size, self._clips.selection
        self._check_options(out)
        self._shards = [shard for shard in self._selection.shards if shard.frame_mode != "none"]
        settings = options.settings() | {"size": self._size, "dataset": _look(dataset)}
        self.destination = Destination(out, settings, self._format.files, self._format.is_numbered)
        self.destination.check(self._shards)
        sorts = {sort for shard in self._shards for sort in self._clips.cutting.sorts_in(self._selection, shard)}
        if not sorts:
            raise InputError(
                'No clips match. Check the filters. Entries recorded with frames = "none" are never exported.'
            )
        self._clips.cutting.require_every_scenario(sorts, dataset.spec.abilities.draw_from_state, command_line=True)
        self._numbers = self._first_numbers() if self._format.is_numbered else {}

    @property
    def shards(self) -> int:
        return len(self._shards)

    def prepare(self, warn: Callable[[str], object]) -> list[str]:
        """Claim the destination, drop what is stale or half-written, and name the shards that are still to do."""
        to_do = self.destination.begin(self._shards, self._numbers, warn)
        if credits := self.dataset.manifest.credits:  # Before any frame, so that an unfinished export has them too.
            store, text = self.destination.store, credits_text(credits).encode(errors="replace")
            store.write(CREDITS_FILE, text)
            if not store.size("LICENSE"):  # The Hub lets a card link to no other file. A publisher may add to it.
                store.write("LICENSE", text)
        return to_do

    def warm_up(self) -> None:
        """Compile whatever decodes and draws frames."""
        for shard in {shard.frame_mode: shard for shard in self._shards}.values():
            for segment in shard.segments()[:1]:
                item = Item(self._clips, segment, segment.start_tick, 1)
                list(item.frames()), item.arrays()

    def write_shard(self, name: str, heartbeat: Callable[[], object] = lambda: None) -> None:
        shard, store = self.dataset.shard(name), self.destination.store
        receipt = Receipt(shard.summary.entry, shard.summary.first, numbers=self._numbers.get(name, {}))
        alike: defaultdict[tuple[str, int], list[Item]] = defaultdict(list)
        segments = self._selection.segments_of(shard)
        for segment in {each.group_id: each for each in segments}.values() if self._format.has_all_views else segments:
            items = self._clips.items_of(segment)
            for item in items:
                alike[segment.split, item.length].append(item)
            receipt.count(segment, [item.length for item in items], self._views(items[0]) if items else 0)

        def beating(items: Sequence[Item]) -> Iterator[Item]:
            for item in items:
                heartbeat()
                yield item

        firsts = Counter(receipt.numbers)
        groups = ((split, group) for (split, _), items in alike.items() for group in self._file_groups(items))
        for number, (split, group) in enumerate(groups):
            with store.scratch_folder() as folder:
                self._format.write(
                    beating(group), Part(self._clips, folder, split, f"{name}-{number:04}", firsts[split])
                )
                firsts[split] += len(group)
                written = sorted(file for file in folder.rglob("*") if file.is_file())
                files = {file.relative_to(folder).as_posix(): file for file in written}
                receipt.files |= {key: file.stat().st_size for key, file in files.items()}
                store.write_all(files)
        self.destination.commit(shard, receipt)

    def finish(self) -> ExportSummary:
        totals: Counter[str] = Counter()
        clips: defaultdict[str, Counter[str]] = defaultdict(Counter)
        longest = 0
        for receipt in self.destination.receipts(self._shards):
            longest = max(longest, receipt.longest)
            totals.update(frames=receipt.frames, short_segments=receipt.short_segments)
            totals.update(files=len(receipt.files), bytes=sum(receipt.files.values()))
            for split, scenarios in receipt.clips.items():
                clips[split].update(scenarios)
        description = self._description(
            {split: dict(sorted(clips[split].items())) for split in SPLITS if split in clips}
        )
        for split in clips:
            if self._format.finish:
                self._format.finish(self.destination.store, split, self._clips)
        features = tar_features(self._clips, longest) if self.options.format == "webdataset" else []
        facts = description | self.destination.settings | {"marks_acted": self._clips.marks_acted}
        card = dataset_card(facts, self._format.patterns, features)
        self.destination.finish(description, card)
        return ExportSummary(clips=sum(each.total() for each in clips.values()), **totals)

    def _check_options(self, out: Store) -> None:
        options = self.options
        if self._format.is_video and not options.lossless and (self._size[0] % 2 or self._size[1] % 2):
            raise InputError("H.264 needs an even width and height. Give such a --size, or add --lossless.")
        if out.location("").partition("?")[0].startswith(self.dataset.store.location("").partition("?")[0]):
            raise InputError(f"{out.uri} lies inside the dataset. Export to a folder of its own.")

    def _first_numbers(self) -> Numbers:
        def clips_in(shard: Shard) -> Counter[str]:
            segments = self._selection.segments_of(shard)
            return Counter(segment.split for segment in segments for _ in range(self._clips.count(segment)))

        numbers, before = {}, Counter[str]()
        for shard, counts in zip(self._shards, self.dataset.store.each(clips_in, self._shards), strict=True):
            numbers[shard.name] = {split: before[split] for split in counts}
            before += counts
        return numbers

    def _views(self, item: Item) -> int:
        return len(item.views()) if self._format.has_all_views else 1

    def _file_groups(self, items: Sequence[Item]) -> Iterator[list[Item]]:
        group, pixels = [], 0
        for item in items:
            group.append(item)
            pixels += self._views(item) * item.length * self._size[0] * self._size[1]
            if pixels >= FILE_PIXELS:
                yield group
                group, pixels = [], 0
        if group:
            yield group

    def _description(self, clips: dict[str, dict[str, int]]) -> dict[str, Any]:
        spec, annotator = self.dataset.spec, self._clips.annotator
        return {
            "engine": spec.name,
            "tick_rate": spec.tick_rate,
            "fingerprint": self.dataset.fingerprint,
            "credits": [asdict(credit) for credit in self.dataset.manifest.credits],
            "action_codes": {each.name: spec.vocabulary.get(each.enum or "") for each in input_fields(spec)},
            "key_names": annotator.key_names,
            "class_names": annotator.class_names,
            "state_fields": annotator.state_fields,
            "clips": clips,
        }


def _look(dataset: Dataset) -> str:
    """A digest of all that decides the pixels, beside the rows by which shards are known."""
    manifest, options = dataset.manifest, dataset.manifest.engine_options
    pictures = manifest.art_digest, manifest.maps_digest, dataset.spec.picture_version, manifest.resolution
    return f"{stable_id(dataset.spec.name, pictures, dict(options.rules), dict(options.learned)):016x}"

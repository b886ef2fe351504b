"""An export, shard by shard: prepare on the driver, write on any worker, and finish."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ...engine_bridge.credits import CREDITS_FILE, credits_text
from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.records import SPLITS
from ...engine_bridge.seeds import stable_id
from ..reader import Dataset
from ..reading.clips import whole_number
from ..reading.selection import Selection
from ..storage.files.store import Store
from .card import dataset_card
from .destination import Destination, Receipt
from .hub_tables import write_table
from .items import Item, input_fields, items_of
from .options import ExportOptions
from .tars import write_tar
from .videos import write_videos

FILE_PIXELS = 4096 * 640 * 480
"""A file closes once its frames add up to this, which is a few hundred megabytes of JPEG."""
_WRITERS = {"webdataset": write_tar, "mp4": write_videos, "huggingface": write_table}


@dataclass(frozen=True)
class ExportSummary:
    clips: int
    frames: int
    short_segments: int
    """Left out for being shorter than a clip."""
    files: int
    bytes: int


class Export:
    """Creating one checks its options and touches nothing. It can be pickled for workers."""

    def __init__(self, dataset: Dataset, out: Store, options: ExportOptions) -> None:
        self.dataset, self.options = dataset, options
        self._size = dataset.frame_size(options.size)
        self._check_options(out)
        names = (each or None for each in (options.scenario, options.stratum, options.split, options.event))
        self._selection = Selection(dataset.manifest, dataset.shards, *names)
        self._shards = [shard for shard in self._selection.shards if shard.frame_mode != "none"]
        # Shards are known by their rows, so all else that decides the pixels must be part of the dataset's name.
        pictures = dataset.manifest.art_digest, dataset.manifest.maps_digest, dataset.spec.picture_version
        source = f"{stable_id(dataset.store.uri, pictures):016x}"
        self.destination = Destination(out, asdict(options) | {"size": self._size, "dataset": source})
        self.destination.check()
        if not any(items_of(each, options) for shard in self._shards for each in self._selection.segments_of(shard)):
            raise InputError(
                "No clips match. Check the filters, and that --length fits in a segment. Entries recorded with "
                'frames = "none" are never exported.'
            )

    @property
    def shards(self) -> int:
        return len(self._shards)

    def prepare(self) -> list[str]:
        """Claim the destination, drop what is stale or half-written, and name the shards that are still to do."""
        to_do = self.destination.begin(self._shards)
        if credits := self.dataset.manifest.credits:  # Before any frame, so that an unfinished export has them too.
            self.destination.store.write(CREDITS_FILE, credits_text(credits).encode(errors="replace"))
        return to_do

    def warm_up(self) -> None:
        """Compile whatever decodes and draws frames."""
        for shard in {shard.frame_mode: shard for shard in self._shards}.values():
            for segment in shard.segments()[:1]:
                segment.clip(length=1, size=self._size)

    def write_shard(self, name: str, heartbeat: Callable[[], object] = lambda: None) -> None:
        shard, store = self.dataset.shard(name), self.destination.store
        receipt = Receipt()
        by_split: defaultdict[str, list[Item]] = defaultdict(list)
        for segment in self._selection.segments_of(shard):
            items = items_of(segment, self.options)
            by_split[segment.split] += items
            receipt.count(segment.split, segment.scenario, [item.length for item in items])

        def beating(items: Sequence[Item]) -> Iterator[Item]:
            for item in items:
                heartbeat()
                yield item

        for split, items in by_split.items():
            for number, group in enumerate(self._file_groups(items)):
                with store.scratch_folder() as folder:
                    stem = f"{name}-{number:04}"
                    for file in _WRITERS[self.options.format](beating(group), folder, stem, self.dataset.spec):
                        key = f"{split}/{file.relative_to(folder).as_posix()}"
                        receipt.files[key] = file.stat().st_size
                        store.upload(key, file)
                        file.unlink(missing_ok=True)
        self.destination.commit(shard, receipt)

    def finish(self) -> ExportSummary:
        totals: Counter[str] = Counter()
        clips: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for receipt in self.destination.receipts(self._shards):
            totals.update(frames=receipt.frames, short_segments=receipt.short_segments)
            totals.update(files=len(receipt.files), bytes=sum(receipt.files.values()))
            for split, scenarios in receipt.clips.items():
                clips[split].update(scenarios)
        description = self._description(
            {split: dict(sorted(clips[split].items())) for split in SPLITS if split in clips}
        )
        if self.options.format == "huggingface":
            self.destination.store.write("README.md", dataset_card(description | self.destination.settings).encode())
        self.destination.finish(description)
        return ExportSummary(clips=sum(each.total() for each in clips.values()), **totals)

    def _check_options(self, out: Store) -> None:
        options = self.options
        if options.format not in _WRITERS:
            raise unknown_name("format", options.format, _WRITERS)
        whole_number("skip", options.skip, 1)
        whole_number("length", 1 if options.length is None else options.length, 1)
        if options.format == "mp4" and not options.lossless and (self._size[0] % 2 or self._size[1] % 2):
            raise InputError("H.264 needs an even width and height. Give such a --size, or add --lossless.")
        if out.location("").partition("?")[0].startswith(self.dataset.store.location("").partition("?")[0]):
            raise InputError(f"{out.uri} lies inside the dataset. Export to a folder of its own.")

    def _file_groups(self, items: Sequence[Item]) -> Iterator[list[Item]]:
        group, pixels = [], 0
        for item in items:
            group.append(item)
            pixels += item.length * self._size[0] * self._size[1]
            if pixels >= FILE_PIXELS:
                yield group
                group, pixels = [], 0
        if group:
            yield group

    def _description(self, clips: dict[str, dict[str, int]]) -> dict[str, Any]:
        spec = self.dataset.spec
        return {
            "engine": spec.name,
            "tick_rate": spec.tick_rate,
            "fingerprint": self.dataset.fingerprint,
            "credits": [asdict(credit) for credit in self.dataset.manifest.credits],
            "action_codes": {each.name: spec.vocabulary.get(each.enum or "") for each in input_fields(spec)},
            "clips": clips,
        }

"""A frame shard: groups of coded frames, then an index by which a clip is read without the rest."""

import itertools
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
import xxhash
import zstandard
from numpy.typing import NDArray

from ...engine_bridge.errors import require_known_format
from ...engine_bridge.protocol import Frame, Size
from .codec import BYTES, CODED_FRAME, PALETTED, Encoder, decode_group

GROUP = np.dtype([("episode_id", "<i8"), ("player", "<i4"), ("start_tick", "<i4"), ("frames", "<i4")])
_MAGIC, _FORMAT = b"ISOLOOM-FRAMES-", 2
_TRAILER = struct.Struct("<IIIII15sc")
"""Width, height, groups, frames, the compressed index's size, the magic, and the format as a digit."""
_BYTES_FOR_EACH_INDEX_BYTE = 1500
_MOST_FRAMES_FETCHED = 256
_Batch = dict[int, list[int]]


class StoredFrame(NamedTuple):
    """The columns of `views` that only writing can tell."""

    camera_x: int
    camera_y: int
    frame: int
    bytes: int
    checksum: int


class FrameFileWriter:
    def __init__(self, file: BinaryIO, size: Size) -> None:
        self._file, self._size, self._encoder = file, size, Encoder(size)
        self._groups: list[list[int]] = []
        self._headers: list[tuple[int, ...]] = []

    def add(self, episode_id: int, player: int, start_tick: int, frames: Iterable[Frame]) -> Iterator[StoredFrame]:
        """Append one player's frames of consecutive ticks."""
        self._encoder.cut()
        for tick, frame in enumerate(frames, start_tick):
            coded = self._encoder.encode(frame)
            self._file.write(coded.data)
            if coded.is_key:
                self._groups.append([episode_id, player, tick, 0])
            self._groups[-1][-1] += 1
            self._headers.append(coded.header)
            yield StoredFrame(*frame.camera, len(self._headers) - 1, len(coded.data), pixel_checksum(frame.pixels))

    def copy(self, source: "FrameFile", first: int, stop: int) -> int:
        """Append whole groups of another file, by their frames' numbers, undecoded. Returns the first's new number."""
        groups, data = source.coded(first, stop)
        self._file.write(data)
        self._groups += map(list, groups.tolist())
        self._headers += source.headers[first:stop].tolist()
        return len(self._headers) - (stop - first)

    def finish(self) -> None:
        groups, headers = np.array(list(map(tuple, self._groups)), GROUP), np.array(self._headers, CODED_FRAME)
        index = zstandard.compress(groups.tobytes() + headers.tobytes())
        trailer = _TRAILER.pack(*self._size, len(groups), len(headers), len(index), _MAGIC, b"%d" % _FORMAT)
        self._file.write(index + trailer)


class FrameFile:
    """Reads a frame shard through `read(start, stop)`. Bad data raises `ValueError`. Threads may share it."""

    def __init__(self, read: Callable[[int, int], bytes | memoryview], file_bytes: int) -> None:
        self._read = read
        # Guess the index's size generously, so that one request is nearly always enough.
        tail = read(max(0, file_bytes - file_bytes // _BYTES_FOR_EACH_INDEX_BYTE - 4096), file_bytes)
        if tail[-len(_MAGIC) - 1 : -1] != _MAGIC or tail[-1] not in b"123456789" or len(tail) < _TRAILER.size:
            raise ValueError("it does not end like a frame shard")
        width, height, group_count, frame_count, index_bytes, _, digit = _TRAILER.unpack(tail[-_TRAILER.size :])
        require_known_format("A frame shard", int(digit), _FORMAT)
        if index_bytes + _TRAILER.size > len(tail):
            tail = read(max(0, file_bytes - index_bytes - _TRAILER.size), file_bytes)
        try:
            index = zstandard.decompress(tail[-_TRAILER.size - index_bytes : -_TRAILER.size])
        except zstandard.ZstdError as error:
            raise ValueError(str(error)) from None
        self.size: Size = (width, height)
        self.groups = np.frombuffer(index, GROUP, group_count)
        self.headers = _headers(index[self.groups.nbytes :], frame_count, int(digit))
        self._key_frames = np.cumsum(self.groups["frames"]) - self.groups["frames"]
        self._offsets = np.concatenate([[0], np.cumsum(self.headers["bytes"], dtype=np.int64)])
        self.held_bytes = len(index) + self._offsets.nbytes

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> "FrameFile":
        view = memoryview(data)
        return cls(lambda start, stop: view[start:stop], len(view))

    def find(self, episode_id: int, player: int, ticks: NDArray[np.int64]) -> NDArray[np.int64]:
        """The number of the frame at each of these ticks, or -1 where none is stored."""
        numbers = np.full(len(ticks), -1, np.int64)
        for group in np.flatnonzero((self.groups["episode_id"] == episode_id) & (self.groups["player"] == player)):
            *_, start_tick, count = self.groups[group].item()
            inside = (ticks >= start_tick) & (ticks < start_tick + count)
            numbers[inside] = self._key_frames[group] + ticks[inside] - start_tick
        return numbers

    def coded(self, first: int, stop: int) -> tuple[NDArray[np.void], bytes | memoryview]:
        """The groups that hold just these frames, and their bytes."""
        groups = self.groups[slice(*self._key_frames.searchsorted([first, stop]))]
        if first not in self._key_frames or groups["frames"].sum() != stop - first:
            raise ValueError(f"frames {first} to {stop - 1} are not whole groups")
        return groups, self._read(int(self._offsets[first]), int(self._offsets[stop]))

    def decode(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """These frames, in this order; ascending is quickest. Each is valid until the next is asked for.

        The first request, which covers a whole clip, is made at once, so that another thread can do the decoding.
        """
        fetched = map(self._fetch, self._batches(numbers))
        return self._decoded(itertools.chain(list(itertools.islice(fetched, 1)), fetched))

    def _fetch(self, batch: _Batch) -> tuple[_Batch, int, memoryview]:
        start = int(self._offsets[min(batch)])
        return batch, start, memoryview(self._read(start, int(self._offsets[batch[max(batch)][-1] + 1])))

    def _decoded(self, fetched: Iterable[tuple[_Batch, int, memoryview]]) -> Iterator[Frame]:
        for batch, start, data in fetched:
            for key_frame, wanted in batch.items():
                headers = self.headers[key_frame : wanted[-1] + 1]
                group = data[self._offsets[key_frame] - start : self._offsets[wanted[-1] + 1] - start]
                for number, pixels in enumerate(decode_group(group, headers, self.size), key_frame):
                    if number in wanted:
                        yield Frame(pixels, self.headers[number].item()[:2])

    def _batches(self, numbers: Iterable[int]) -> Iterator[_Batch]:
        """Wanted frames by key frame, gathered while they ascend through neighbouring groups: one request each."""
        batch: _Batch = {}
        last_number = last_group = -1
        for number in map(int, numbers):
            group = int(self._key_frames.searchsorted(number, "right")) - 1
            if batch and (
                number <= last_number
                or group > last_group + 1
                or (group > last_group and number - min(batch) >= _MOST_FRAMES_FETCHED)
            ):
                yield batch
                batch = {}
            batch.setdefault(int(self._key_frames[group]), []).append(number)
            last_number, last_group = number, group
        if batch:
            yield batch


def _headers(index: bytes, count: int, version: int) -> NDArray[np.void]:
    if version > 1:
        return np.frombuffer(index, CODED_FRAME, count)
    # Format 1 has no `code`, and its paletted frames are those with no lengths.
    fields = np.frombuffer(index, "<u4", 5 * count).reshape(count, 5)
    codes = np.where(fields[:, 2], BYTES, PALETTED)
    return np.frombuffer(np.column_stack([fields, codes]).astype("<u4").tobytes(), CODED_FRAME)


def pixel_checksum(pixels: NDArray[np.uint8]) -> int:
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(pixels).data) >> 1

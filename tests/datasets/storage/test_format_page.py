"""docs/data-format.md is true."""

import re
import struct
from pathlib import Path

import duckdb
import numpy as np
import zstandard

from isoloom.datasets.reader import open_dataset

DOCS = Path(__file__).parents[3] / "docs"
PAGE = DOCS / "data-format.md"


def examples(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text(encoding="utf-8"))


def test_the_queries_find_rows(small_dataset, monkeypatch):
    monkeypatch.chdir(small_dataset.parent)
    queries = "".join(examples(PAGE, "sql")).split(";")[:-1]
    assert queries
    for query in queries:
        assert duckdb.sql(query).fetchall(), query


def test_the_readers_examples_run(small_dataset, monkeypatch):
    monkeypatch.chdir(small_dataset.parent)
    names = {}
    exec("\n".join(examples(DOCS / "reading.md", "python")), names)
    parent, branch = names["futures"]
    assert np.array_equal(parent.frames[:, 0], branch.frames[:, 0])


def varints(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield value
            value = shift = 0


def frames_by_the_page(data):
    """A decoder written from the page alone."""
    width, height, group_count, _, index_bytes = struct.unpack("<5I", data[-36:-16])
    index = zstandard.decompress(data[-36 - index_bytes : -36])
    headers, size = struct.iter_unpack("<iiIII", index[20 * group_count :]), 3 * width * height
    for episode_id, player, start_tick, count in struct.iter_unpack("<qiii", index[: 20 * group_count]):
        stream, group = zstandard.ZstdDecompressor().decompressobj(), [next(headers) for _ in range(count)]
        starts = [3 * (y * width + x) for x, y, *_ in group]
        canvas = bytearray(max(starts) - min(starts) + size)
        for step, (*_, length_bytes, _, compressed) in enumerate(group):
            raw, data = stream.decompress(data[:compressed]), data[compressed:]
            lengths, changed = varints(raw[:length_bytes]), memoryview(raw)[length_bytes:]
            position = start = starts[step] - min(starts)
            for skipped, replaced in zip(lengths, lengths, strict=True):
                position += skipped + replaced
                canvas[position - replaced : position], changed = changed[:replaced], changed[replaced:]
            yield episode_id, player, start_tick + step, bytes(canvas[start : start + size])


def test_a_decoder_written_from_the_page_gives_the_frames_drawn_from_state(small_dataset):
    dataset = open_dataset(small_dataset)
    shard = min((shard for shard in dataset.shards if shard.summary.frames), key=lambda shard: shard.summary.frames)
    decoded = list(frames_by_the_page((small_dataset / "frames" / f"{shard.name}.frames").read_bytes()))
    assert len(decoded) == shard.summary.frames
    for episode_id, player, tick, pixels in decoded:
        assert (
            next(dataset.camera().film(shard.episode(episode_id).record(), player, [tick])).pixels.tobytes() == pixels
        )

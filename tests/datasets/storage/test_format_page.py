"""docs/data-format.md is true."""

import io
import itertools
import re
import struct
from pathlib import Path

import duckdb
import numpy as np
import zstandard

from isoloom.datasets.frames.frame_file import FrameFileWriter
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.protocol import Frame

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


def put_pixels(canvas, start, width, runs, changed, table):
    places = [place for first, end in runs for place in range(first, end, 3)]
    taken = -(-len(places) // 4)
    for number, place in enumerate(places):
        mode = changed[number // 4] >> 2 * (number % 4) & 3
        if mode < 2:
            source = place - 3 * (width if mode else 1)
            colour = canvas[source : source + 3] if source >= start else bytes(3)
        elif mode == 2:
            colour, taken = table[changed[taken]], taken + 1
        else:
            colour, taken = changed[taken : taken + 3], taken + 3
            table[int.from_bytes(colour, "little") * 0x9E3779B1 >> 24 & 255] = colour
        canvas[place : place + 3] = colour


def frames_by_the_page(data):
    """A decoder written from the page alone."""
    width, height, group_count, _, index_bytes = struct.unpack("<5I", data[-36:-16])
    index = zstandard.decompress(data[-36 - index_bytes : -36])
    headers, size = struct.iter_unpack("<iiIIII", index[20 * group_count :]), 3 * width * height
    for episode_id, player, start_tick, count in struct.iter_unpack("<qiii", index[: 20 * group_count]):
        stream, group = zstandard.ZstdDecompressor().decompressobj(), [next(headers) for _ in range(count)]
        starts = [3 * (y * width + x) for x, y, *_ in group]
        canvas, table = bytearray(max(starts) - min(starts) + size), [bytes(3)] * 256
        for step, (*_, length_bytes, _, compressed, code) in enumerate(group):
            raw, data = stream.decompress(data[:compressed]), data[compressed:]
            start, changed = starts[step] - min(starts), raw[length_bytes:]
            edges = (start + offset for offset in itertools.accumulate(varints(raw[:length_bytes])))
            runs = list(zip(edges, edges, strict=True))
            if code == 2:
                put_pixels(canvas, start, width, runs, changed, table)
            else:
                for first, end in runs:
                    canvas[first:end], changed = changed[: end - first], changed[end - first :]
            yield episode_id, player, start_tick + step, bytes(canvas[start : start + size])


def test_a_decoder_written_from_the_page_reads_plain_frames():
    frames = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8) + np.tri(6, dtype=np.uint8)[..., None, None]
    writer = FrameFileWriter(file := io.BytesIO(), (8, 6))
    list(writer.add(0, 0, 0, [Frame(pixels, (0, 0)) for pixels in frames]))
    writer.finish()
    assert b"".join(pixels for *_, pixels in frames_by_the_page(file.getvalue())) == frames.tobytes()


def test_a_decoder_written_from_the_page_gives_the_frames_drawn_from_state(small_dataset):
    dataset = open_dataset(small_dataset)
    shard = min((shard for shard in dataset.shards if shard.summary.frames), key=lambda shard: shard.summary.frames)
    decoded = list(frames_by_the_page((small_dataset / "frames" / f"{shard.name}.frames").read_bytes()))
    assert len(decoded) == shard.summary.frames
    for episode_id, player, tick, pixels in decoded:
        assert (
            next(dataset.camera().film(shard.episode(episode_id).record(), player, [tick])).pixels.tobytes() == pixels
        )

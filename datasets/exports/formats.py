"""Writes an export's files: WebDataset tars, MP4s with an index, Parquet for Hugging Face, and the dataset card."""

import itertools
import json
import re
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pyarrow as pa
import pyarrow.parquet as pq

from ..storage.store import Store
from .items import ARRAYS, Clips, ExportOptions, Item, image_suffix
from .parts import Part, add_member, video_of


def write_tar(items: Iterable[Item], part: Part) -> None:
    """The clips must be of one length.

    Where it has no card, Hugging Face takes its columns from the first tar, and drops the frames that have none. So
    the names sort the longest clips first.
    """
    remaining = iter(items)
    first = next(remaining)
    clips, path = part.clips, part.file(f"{99_999 - first.length:05}-{part.stem}.tar")
    with tarfile.open(path, "w") as archive:
        for item in itertools.chain([first], remaining):
            add_member(archive, f"{item.key}.json", json.dumps(item.json_facts()).encode())
            for number, image in enumerate(item.images()):
                add_member(archive, f"{item.key}.{_frame_name(number, clips.options)}", image)
            if clips.has_arrays:
                add_member(archive, f"{item.key}.{ARRAYS}", item.arrays())


def tar_features(clips: Clips, longest: int) -> list[dict[str, Any]]:
    """Every column of the samples, as a Hugging Face card declares them."""
    return [
        *({"name": name, "dtype": "string"} for name in ("__key__", "__url__")),
        {"name": "json", **_feature(clips.facts_type(pa.string()))},
        *({"name": _frame_name(number, clips.options), "dtype": "image"} for number in range(longest)),
    ]


def _feature(kind: pa.DataType) -> dict[str, Any]:
    if pa.types.is_struct(kind):
        return {"struct": [{"name": field.name, **_feature(field.type)} for field in kind]}
    if pa.types.is_list(kind):
        element = _feature(kind.value_type)
        return {"list": element if "list" in element else next(iter(element.values()))}
    return {"dtype": {"float": "float32", "double": "float64"}.get(str(kind), str(kind))}


def _frame_name(number: int, options: ExportOptions) -> str:
    return f"{number:05}{image_suffix(options)}"


INDEX, INDEX_PART = "metadata.jsonl", "clips.jsonl"


def write_videos(items: Iterable[Item], part: Part) -> None:
    with part.file(f"{part.stem}/{INDEX_PART}").open("w", encoding="utf-8") as lines:
        for item in items:
            video, facts = part.file(f"{part.stem}/{item.key}.mp4"), item.json_facts()
            video_of(item.frames(), video, part.clips)
            if part.clips.has_arrays:
                video.with_suffix(f".{ARRAYS}").write_bytes(item.arrays())
            video.with_suffix(".json").write_text(json.dumps(facts), encoding="utf-8")
            print(json.dumps({"file_name": f"{part.stem}/{video.name}", **facts}), file=lines)


def write_index(store: Store, split: str, clips: Clips) -> None:
    """One for the whole split: Hugging Face reads several in an order that differs from process to process."""
    parts = [key for key in store.list(split) if key.endswith(f"/{INDEX_PART}")]
    with store.scratch_folder() as folder:
        with (folder / INDEX).open("wb") as index:
            index.writelines(store.each(store.read, parts))
        store.upload(f"{split}/{INDEX}", folder / INDEX)


ROW_GROUP_BYTES = 32 << 20
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
# Every release of `datasets` reads a list of features that is written this way.
_FEATURES = {"huggingface": json.dumps({"info": {"features": {"frames": [{"_type": "Image"}]}}})}


def write_table(items: Iterable[Item], part: Part) -> None:
    clips, path = part.clips, part.file(f"{part.stem}.parquet")
    columns = [("frames", pa.list_(_IMAGE)), *clips.facts_type(pa.int64()), *[(ARRAYS, pa.binary())] * clips.has_arrays]
    schema = pa.schema(columns, _FEATURES)
    with pq.ParquetWriter(path, schema, compression="zstd", use_dictionary=False, write_statistics=False) as writer:
        rows, size = [], 0
        for item in items:
            images, arrays = list(item.images()), {ARRAYS: item.arrays()} if clips.has_arrays else {}
            rows.append(item.facts() | arrays | {"frames": [{"bytes": image, "path": None} for image in images]})
            size += sum(map(len, [*images, *arrays.values()]))
            if size >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_pylist(rows, schema))
                rows, size = [], 0
        if rows:
            writer.write_table(pa.Table.from_pylist(rows, schema))


_MARKUP = re.compile(r"[^\w \-.,]|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])")


def dataset_card(description: Mapping[str, Any], patterns: Sequence[str], features: Sequence[Any]) -> str:
    """From the settings and facts in `export.json`. `patterns` match a split's files, and `features` may be empty."""
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters["text"] = _as_text
    template = Path(__file__).with_name("card.md.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(description, patterns=patterns, features=features)


def _as_text(name: str) -> str:
    """Character references mean themselves to both Markdown and HTML."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", name)

"""Parquet files for Hugging Face's `datasets`: a row for each clip, with its frames as a list of images."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...engine_bridge.protocol import EngineSpec
from .items import Item, input_fields

ROW_GROUP_BYTES = 32 << 20
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
# Every release of `datasets` reads a list of features that is written this way.
_FEATURES = {"huggingface": json.dumps({"info": {"features": {"frames": [{"_type": "Image"}]}}})}


def write_table(items: Iterable[Item], folder: Path, stem: str, spec: EngineSpec) -> Iterator[Path]:
    path, schema = folder / f"{stem}.parquet", _schema(spec)
    with pq.ParquetWriter(path, schema, compression="zstd", use_dictionary=False, write_statistics=False) as writer:
        rows, size = [], 0
        for item in items:
            images = list(item.images())
            rows.append(item.facts() | {"frames": [{"bytes": image, "path": None} for image in images]})
            size += sum(map(len, images))
            if size >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_pylist(rows, schema))
                rows, size = [], 0
        if rows:
            writer.write_table(pa.Table.from_pylist(rows, schema))
    yield path


def _schema(spec: EngineSpec) -> pa.Schema:
    inputs = input_fields(spec)
    actions = pa.struct([(each.name, pa.list_(pa.from_numpy_dtype(np.dtype(each.dtype)))) for each in inputs])
    columns = [
        ("frames", pa.list_(_IMAGE)),
        ("ticks", pa.list_(pa.int32())),
        ("actions", actions),
        ("all_actions", pa.list_(actions)),
        ("player", pa.int32()),
        ("players", pa.list_(pa.int32())),
        *((name, pa.string()) for name in ("scenario", "stratum", "split")),
        *((name, pa.int64()) for name in ("episode_id", "segment_id", "group_id")),
    ]
    return pa.schema(columns, _FEATURES)

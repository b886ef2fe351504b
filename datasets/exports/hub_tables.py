"""Parquet files for Hugging Face's `datasets`: a row for each clip, with its frames as a list of images."""

import json
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ...engine_bridge.protocol import EngineSpec
from .items import Item, facts_type

ROW_GROUP_BYTES = 32 << 20
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
# Every release of `datasets` reads a list of features that is written this way.
_FEATURES = {"huggingface": json.dumps({"info": {"features": {"frames": [{"_type": "Image"}]}}})}


def write_table(items: Iterable[Item], folder: Path, stem: str, spec: EngineSpec) -> None:
    path = folder / f"{stem}.parquet"
    schema = pa.schema([("frames", pa.list_(_IMAGE)), *facts_type(spec, pa.int64())], _FEATURES)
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

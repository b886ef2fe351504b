"""WebDataset shards: a clip is its JSON and one image for each frame, side by side in a tar."""

import io
import itertools
import json
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...engine_bridge.protocol import EngineSpec
from .items import Item, facts_type, image_suffix
from .options import ExportOptions


def write_tar(items: Iterable[Item], folder: Path, stem: str, spec: EngineSpec) -> None:
    """The clips must be of one length.

    Where it has no card, Hugging Face takes its columns from the first tar, and drops the frames that have none. So
    the names sort the longest clips first.
    """
    remaining = iter(items)
    first = next(remaining)
    path = folder / f"{99_999 - first.length:05}-{stem}.tar"
    with tarfile.open(path, "w") as archive:
        for item in itertools.chain([first], remaining):
            _add(archive, f"{item.key}.json", json.dumps(item.json_facts()).encode())
            for number, image in enumerate(item.images()):
                _add(archive, f"{item.key}.{_frame_name(number, item.options)}", image)


def tar_features(spec: EngineSpec, options: ExportOptions, longest: int) -> list[dict[str, Any]]:
    """Every column of the samples, as a Hugging Face card declares them."""
    return [
        *({"name": name, "dtype": "string"} for name in ("__key__", "__url__")),
        {"name": "json", **_feature(facts_type(spec, pa.string()))},
        *({"name": _frame_name(number, options), "dtype": "image"} for number in range(longest)),
    ]


def _feature(kind: pa.DataType) -> dict[str, Any]:
    if pa.types.is_struct(kind):
        return {"struct": [{"name": field.name, **_feature(field.type)} for field in kind]}
    if pa.types.is_list(kind):
        (element,) = _feature(kind.value_type).values()
        return {"list": element}
    return {"dtype": str(kind)}


def _frame_name(number: int, options: ExportOptions) -> str:
    return f"{number:05}{image_suffix(options)}"


def _add(archive: tarfile.TarFile, name: str, data: bytes) -> None:
    member = tarfile.TarInfo(name)  # With no time and no owner, the same clips give the same bytes.
    member.size = len(data)
    archive.addfile(member, io.BytesIO(data))

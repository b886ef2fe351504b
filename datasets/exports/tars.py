"""WebDataset shards: a clip is its JSON and one image for each frame, side by side in a tar."""

import io
import json
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...engine_bridge.protocol import EngineSpec
from .items import Item, image_suffix


def write_tar(items: Iterable[Item], folder: Path, stem: str, spec: EngineSpec) -> Iterator[Path]:
    path = folder / f"{stem}.tar"
    with tarfile.open(path, "w") as archive:
        for item in items:
            _add(archive, f"{item.key}.json", json.dumps(item.facts()).encode())
            for number, image in enumerate(item.images()):
                _add(archive, f"{item.key}.{number:05}{image_suffix(item.options)}", image)
    yield path


def _add(archive: tarfile.TarFile, name: str, data: bytes) -> None:
    member = tarfile.TarInfo(name)  # With no time and no owner, the same clips give the same bytes.
    member.size = len(data)
    archive.addfile(member, io.BytesIO(data))

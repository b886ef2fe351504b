"""Reads the files that maps and art packs are made of, within bounds."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .errors import InputError

LARGEST_FILE = 32 << 20
LONGEST_IMAGE_SIDE = 8192
_IMAGE_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP")
_IMAGE_FAULTS = (OSError, SyntaxError, ValueError, EOFError, IndexError, struct.error)


def read_file(path: Path, what: str) -> bytes:
    """`what` names the file in a message, as in "The tileset"."""
    try:
        if not path.is_file():
            problem = "is not a file" if path.exists() else "is missing"
            raise InputError(f"{what} {str(path)!r} {problem}. Put it there, or correct the path.")
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{what} {str(path)!r} is larger than {LARGEST_FILE >> 20} MB. Split it up.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{what} {str(path)!r} cannot be read: {error.strerror}.") from error


def find_file(folder: Path, written: str) -> Path:
    """The file that a path means, also one written on Windows, with backslashes and letters in any case."""
    relative = Path(written.replace("\\", "/").replace("\0", "\ufffd"))
    found = folder
    try:
        for part in relative.parts:
            if not (found / part).exists():
                (part,) = (each.name for each in found.iterdir() if each.name.casefold() == part.casefold())
            found /= part
    except (OSError, ValueError):
        return folder / relative
    return found


@dataclass(frozen=True, eq=False)
class ImageFile:
    """An image whose size is known and within bounds. Its pixels are decoded on request."""

    name: str
    size: tuple[int, int]
    data: bytes = field(repr=False)

    @classmethod
    def of(cls, data: bytes, name: str) -> "ImageFile":
        with _opened(data, name) as image:
            if max(image.size) > LONGEST_IMAGE_SIDE:
                raise _too_large(name)
            image.verify()
            return cls(name, image.size, data)

    def pixels(self) -> NDArray[np.uint8]:
        """[height, width, 4], RGBA that is not premultiplied."""
        with _opened(self.data, self.name) as image:
            if image.mode == "I;16":  # Pillow would clip these greys, not scale them.
                return np.array(Image.fromarray((np.array(image) >> 8).astype(np.uint8)).convert("RGBA"))
            return np.array(image.convert("RGBA"))


@contextmanager
def _opened(data: bytes, name: str) -> Iterator[Image.Image]:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS) as image,
        ):
            yield image
    except Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except _IMAGE_FAULTS as error:
        raise InputError(
            f"The image {name!r} is cut short, damaged, or not one of {', '.join(_IMAGE_FORMATS)}. Save it again."
        ) from error


def _too_large(name: str) -> InputError:
    return InputError(f"The image {name!r} is more than {LONGEST_IMAGE_SIDE} pixels wide or tall. Split it up.")

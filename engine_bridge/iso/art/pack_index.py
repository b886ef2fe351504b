"""`pack.toml`: which sheets a pack replaces, how their images are cut up, and whose work they are."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from ...credits import Credit
from ...errors import InputError, require_known_format, unknown_name
from ...user_files import LARGEST_FILE, LONGEST_IMAGE_SIDE
from ...user_toml import read_toml
from ...written_numbers import as_written, read_counts, whole_number

INDEX = "pack.toml"
FORMAT_VERSION = 1
TALLEST_FIGURE = 104
"""Above this, a health bar would leave the space that a sprite may take."""
PROPERTIES = ("height", "layer", "cliff", "flat", "encloses")

_OPENING = "# An isoloom art pack. A sheet that is not listed here keeps the built-in art.\n"
_BLANK_CREDIT = """\
# Datasets made with this pack carry its credits. Add one for each work:
# [[credits]]
# work = "What it is"
# authors = "Who made it"
# licence = "CC-BY-4.0"
"""
_Side = Annotated[int, Field(ge=1, le=LONGEST_IMAGE_SIDE)]
_Offset = Annotated[int, Field(ge=-LONGEST_IMAGE_SIDE, le=LONGEST_IMAGE_SIDE)]
_Text = Annotated[str, Field(min_length=1, max_length=2_000)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _counts_as_written(cls, value: Any, field: ValidationInfo) -> Any:
        return read_counts(value, cls.model_fields[field.field_name or ""].annotation)


class CreditEntry(_Table):
    work: _Text
    authors: _Text
    licence: _Text = Field(validation_alias=AliasChoices("licence", "license"))
    source: str = Field(default="", max_length=2_000)
    notice: str = Field(default="", max_length=100_000)


class SheetEntry(_Table):
    image: _Text
    """Its file, from the pack's folder. Frames run left to right, and each facing has a row. Frames that do not fit in
    one row go on in the next."""
    new: bool | None = None
    """`true` for a kind or a skill that your rules add."""
    glow: _Text | None = None
    """A second image with the same layout, whose colour is added as light. Black adds none."""
    frame_size: tuple[_Side, _Side]
    """A frame's width and height."""
    anchor: tuple[_Offset, _Offset] | None = None
    """The column and row of a frame that land on the thing's position. Textures have none."""
    frames: int = Field(default=1, ge=1, le=256)
    """How many frames each facing has, from 1 (the default) to 256."""
    facings: int = 1
    """1 (the default) or 8. The first faces up the screen, and the rest follow clockwise."""
    height: int | None = Field(default=None, ge=0, le=TALLEST_FIGURE)
    """For a kind: how far up its health bar goes, at most 104 pixels."""
    layer: int | None = Field(default=None, ge=0, le=255)
    """For ground: it spills over the edges of lower layers."""
    cliff: str | None = None
    """For ground: the sheet that its cliffs are drawn with."""
    flat: bool | None = None
    """For a prop: figures are drawn over it."""
    encloses: bool | None = None
    """For a prop: it shades the ground beside it."""
    animations: dict[str, Annotated[list[int], Field(max_length=1_024)]] = {}
    """Each animation's frame numbers, counted from 0."""

    def properties(self) -> dict[str, int | str]:
        given = self.model_dump(include=set(PROPERTIES), exclude_none=True)
        return {key: value if isinstance(value, str) else int(value) for key, value in given.items()}


class Index(_Table):
    format_version: int = FORMAT_VERSION
    credits: list[CreditEntry] = []
    sheets: dict[str, SheetEntry] = {}

    def listed_credits(self) -> tuple[Credit, ...]:
        return tuple(Credit(**entry.model_dump()) for entry in self.credits)


def read_index(folder: Path) -> Index:
    path = folder / INDEX
    if folder.is_file():
        raise InputError(f"{folder} is a file. An art pack is named by its folder, the one that holds {INDEX}.")
    if not path.is_file():
        raise InputError(
            f"{folder} is not an art pack: it has no {INDEX}. `isoloom art export --out DIR` starts one, and "
            "`isoloom art import-flare FOLDER --out DIR` makes one from Flare."
        )
    document = read_toml(path, "an art pack's index", LARGEST_FILE)
    if "format_version" not in document:
        raise InputError(f"{path} must begin with `format_version = {FORMAT_VERSION}`.")
    with contextlib.suppress(ValueError):
        require_known_format(str(path), whole_number(document["format_version"]), FORMAT_VERSION)
    try:
        return Index.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{path}: {_first_fault(error)}") from error


def _first_fault(error: ValidationError) -> str:
    # A misspelt key also makes the right one missing, and is the more useful of the two to hear about.
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    *tables, key = fault["loc"]
    place = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        table = Index if not tables else SheetEntry if tables[0] == "sheets" else CreditEntry
        return f"{place!r}: {unknown_name('key', key, table.model_fields)}"
    if fault["type"] == "missing":
        return f"{place!r} is missing."
    cause = fault["msg"].removeprefix("Value error, ")
    return f"{place!r} is {as_written(fault['input']):.60}. {cause[0].upper()}{cause[1:]}."


def index_text(sheets: dict[str, SheetEntry], credits: tuple[Credit, ...]) -> str:
    tables = [f"[[credits]]\n{tomli_w.dumps(asdict(credit), multiline_strings=True)}" for credit in credits]
    entries = ("".join(_lines(name, entry)) for name, entry in sheets.items())
    return "\n".join([f"{_OPENING}format_version = {FORMAT_VERSION}\n", *(tables or [_BLANK_CREDIT]), *entries])


def _lines(name: str, entry: SheetEntry) -> Iterator[str]:
    """Written here because `tomli_w` gives every number of a list its own line."""
    yield f'[sheets."{name}"]\n'
    for key, value in entry.model_dump(exclude_none=True, exclude={"animations"}).items():
        yield f"{key} = {json.dumps(value)}\n"
    for animation, frames in entry.animations.items():
        yield f"animations.{animation} = {json.dumps(frames)}\n"

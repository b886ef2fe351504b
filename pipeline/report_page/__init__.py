"""Writes an evaluation as `report.json` and `report.html`, with its pictures and clips beside them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from ...engine_bridge.errors import InputError
from ..formatting import portable_json

FORMAT_VERSION = 1


class _Worse(str):
    """A cell that the page makes stand out."""

    is_worse = True


def marked(text: str | None, is_worse: bool) -> str | None:
    """A table's cell for a figure that may be worse than its baseline's."""
    return _Worse(text) if text and is_worse else text


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    """Whole numbers get separators and None a dash; format the rest yourself, as with `percent`."""
    caption: str = ""


class Media(NamedTuple):
    name: str
    """A file name that ends in .png, .gif or .mp4."""
    content: bytes
    caption: str = ""
    plays: bool = False
    """Whether a clip starts by itself."""


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    """What was measured, and how."""
    tables: Sequence[Table] = ()
    media: Sequence[Media] = ()


def percent(share: float | None, digits: int = 2) -> str | None:
    return None if share is None else f"{share:.{digits}%}"


def report_folder(models: Path, model: str, out: Path | None) -> Path:
    """Makes the folder. Call it before measuring, so that a bad one costs no time."""
    folder = out or models / model / "eval"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write the report to {folder}: {error.strerror}. Choose another --out.") from None
    return folder


def write_evaluation(
    folder: Path, title: str, facts: Mapping[str, object], figures: Mapping[str, Any], sections: Sequence[Section]
) -> dict[str, Any]:
    """`facts` say what was measured on what. Returns the JSON: the figures, the facts and the page's path."""
    page = folder / "report.html"
    report = portable_json({"format_version": FORMAT_VERSION, **figures, "about": facts, "page": str(page)})
    for section in sections:
        for media in section.media:
            (folder / media.name).write_bytes(media.content)
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    templates.filters["cell"] = _cell
    page.write_text(templates.get_template("report.html").render(title=title, facts=facts, sections=sections), "utf-8")
    (folder / "report.json").write_text(json.dumps(report, indent=2), "utf-8")
    return dict(report)


def _cell(value: object) -> str:
    if value is None:
        return "–"
    return f"{value:,}" if type(value) is int else f"{value:,.2f}" if isinstance(value, float) else str(value)

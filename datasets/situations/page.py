"""A self-contained page of a situation's counts and thumbnails, in the audit's style."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ...engine_bridge.errors import InputError
from ...engine_bridge.records import NOBODY
from ..audit.thumbnails import Strip, draw_strip
from ..audit.units import profile_of
from ..audit.wording import counted
from ..reader import Dataset
from .counting import Counts, Sample

_GENERATOR = "isoloom-situation"
_PICTURE_BYTES = 40_000
_TEMPLATE, _STYLE = Path(__file__).with_name("page.html"), Path(__file__).parents[1] / "audit/templates/report.css"


def check_page_path(path: Path) -> None:
    """Only an earlier page of a situation is ever replaced."""
    for blocker in (parent for parent in path.parents if parent.is_file()):
        raise InputError(f"{blocker} is a file, so it cannot hold the page.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the page's own name, such as {path / 'situation.html'}.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if f'<meta name="generator" content="{_GENERATOR}">'.encode() not in file.read(1_000):
                raise InputError(f"{path} is there already, and is no page of a situation. Give another name.")


def write_page(counts: Counts, path: Path) -> None:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        generator=_GENERATOR,
        style=Markup(_STYLE.read_text(encoding="utf-8")),
        situation=counts.query.situation,
        report=counts.report(),
        pictures=list(_pictures(counts)),
        credits=counts.dataset.manifest.credits,
        counted=counted,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", errors="replace")


def draw_sample(dataset: Dataset, sample: Sample, most_bytes: int) -> Strip | None:
    moment, segment = sample.moment, sample.segment(dataset)
    stop = min(moment.start_tick + moment.ticks, segment.start_tick + segment.ticks)
    # One tick less, so that the middle frame shows a tick of the moment even if it has only one.
    shown = {"start_tick": sample.first_shown, "ticks": stop - sample.first_shown - 1, "subjects": _subjects(sample)}
    with contextlib.suppress(InputError):  # No frames are stored, and this engine cannot draw them.
        return draw_strip(dataset, profile_of(dataset), segment, shown | {"label": ""}, most_bytes)
    return None


def _subjects(sample: Sample) -> list[int]:
    return [] if sample.moment.entity_id == NOBODY else [sample.moment.entity_id]


def _pictures(counts: Counts) -> Iterator[dict[str, Any]]:
    for sample in counts.samples():
        moment, segment, subjects = sample.moment, sample.segment(counts.dataset), _subjects(sample)
        strip = draw_sample(counts.dataset, sample, _PICTURE_BYTES)
        stratum = counts.label(moment) if counts.query.axes else ""
        yield {"stratum": stratum, "subjects": subjects, "moment": moment, "segment": segment, "strip": strip}

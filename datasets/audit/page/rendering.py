"""Fills the page's templates from the figures of `report.json`, so that the two cannot disagree."""

import base64
import hashlib
import operator
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from ..checks.wording import counted, listed, percent, worst_scenarios
from ..games.iso_labels import HERO_CASTS
from . import charts
from .heat_maps import cast_grid, strata_grid, strata_to_show
from .strips import Strip

_TEMPLATES = Path(__file__).with_name("templates")
_LONGEST_TEXT = 2_000


def render_page(report: Mapping[str, Any], thumbnails: Mapping[str, Strip]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        optimized=False,  # Each template runs once.
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, number=_number, prose=_prose, listed=listed)
    environment.filters.update(worst_scenarios=worst_scenarios)
    environment.tests.update(contains=operator.contains)
    environment.globals.update(
        charts=charts, cast_grid=cast_grid, counted=counted, doublings=_doublings, series_of=_series_of
    )
    style, script = (Markup((_TEMPLATES / name).read_text(encoding="utf-8")) for name in ("report.css", "report.js"))
    return environment.get_template("report.html").render(
        report=report,
        scenarios=_scenarios(report, thumbnails),
        cast_label=HERO_CASTS,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _scenarios(report: Mapping[str, Any], thumbnails: Mapping[str, Strip]) -> list[dict[str, Any]]:
    """Each scenario that has strata to show, with their grid and their pictures."""
    pictures: defaultdict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for sample in report["samples"]["rows"]:
        if thumbnail := thumbnails.get(sample["segment_id"]):
            pictures[sample["scenario"], sample["stratum"]].append(sample | thumbnail._asdict())
    figure = report["mix"]["strata"]
    strata: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for number, row in enumerate(strata_to_show(figure["rows"], set(pictures))):
        shown = {"anchor": f"stratum-{number}", "pictures": pictures[row["scenario"], row["stratum"]]}
        strata[row["scenario"]].append({**row, **shown})
    sizes = Counter(row["scenario"] for row in figure["rows"])
    return [
        {"name": name, "size": sizes[name], "strata": rows, "grid": strata_grid(rows, figure["axes"][name])}
        for name, rows in strata.items()
    ]


def _series_of(figures: Mapping[str, Any]) -> list[list[int]]:
    """A label's counts in each population, for the values of the widest."""
    names = next(iter(figures.values()))["counts"]
    return [[figure["counts"].get(name, 0) for name in names] for figure in figures.values()]


def _doublings(lengths: Mapping[str, int]) -> tuple[list[str], list[list[int]]]:
    """Names and one series for a chart, with lengths gathered under the power of two at or below them."""
    bins: Counter[int] = Counter()
    for length, count in lengths.items():
        bins[max(int(length), 1).bit_length() - 1] += count
    powers = range(min(bins, default=0), max(bins, default=0) + 1)
    return [f"{2**power}+" for power in powers], [[bins[power] for power in powers]]


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def _prose(text: str) -> Markup:
    """Text with its `code` marked."""
    parts = text[:_LONGEST_TEXT].split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(part) if place % 2 else escape(part) for place, part in enumerate(parts)
    )

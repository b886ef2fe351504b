"""Fills the self-contained HTML page from the figures of `report.json`, so that the two cannot disagree.

Its heat maps are tables rather than pictures, so that each cell is a link and can be searched.
"""

import base64
import hashlib
import operator
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup, escape

from ...engine_bridge.audit_profile import Label
from ...scenarios.episodes import parse_stratum_label
from . import charts
from .thumbnails import Strip, viewer_port
from .wording import counted, listed, measure, percent, strata_by_scenario, worst_scenarios

_MOST_COLUMNS = 12
MOST_STRATA_SHOWN = 3_000


class Grid(NamedTuple):
    row_axes: str
    column_axis: str
    columns: list[str]
    rows: dict[str, dict[str, Any]]
    """Each row's cells, by column."""


def strata_grid(strata: Sequence[Mapping[str, Any]], axes: Mapping[str, Sequence[str]]) -> Grid:
    """The longest axis that fits runs across, and the others down."""
    fitting = [axis for axis, values in axes.items() if len(values) <= _MOST_COLUMNS]
    across = max(fitting, key=lambda axis: len(axes[axis]), default="")
    rows: dict[str, dict[str, Any]] = {}
    for stratum in strata:
        values = parse_stratum_label(stratum["stratum"])
        column = values.pop(across, "")
        rows.setdefault(" · ".join(values.values()) or ("" if column else stratum["stratum"]), {})[column] = stratum
    used = {column for cells in rows.values() for column in cells}
    columns = [value for value in (*axes.get(across, ()), "") if value in used]
    return Grid(" · ".join(axis for axis in axes if axis != across), across, columns, rows)


def label_grid(counts: Mapping[str, int], axes: Sequence[str]) -> Grid:
    """The last axis runs across, and the others down."""
    rows: dict[str, dict[str, Any]] = {}
    for name, count in counts.items():
        *down, across = name.split("/")
        rows.setdefault(" · ".join(down), {})[across] = count
    return Grid(" · ".join(axes[:-1]), axes[-1], list(next(iter(rows.values()), ())), rows)


def strata_to_show(strata: Sequence[Mapping[str, Any]], pictured: set[tuple[str, str]]) -> list[Mapping[str, Any]]:
    """All of them, in order, if a page can hold that many; otherwise the holes, and then those with pictures."""

    def urgency(place: int) -> tuple[bool, bool]:
        row = strata[place]
        return row["status"] == "ok", (row["scenario"], row["stratum"]) not in pictured

    return [strata[place] for place in sorted(sorted(range(len(strata)), key=urgency)[:MOST_STRATA_SHOWN])]


_TEMPLATES = Path(__file__).with_name("templates")
_LONGEST_TEXT = 2_000


def render_page(
    report: Mapping[str, Any],
    labels: Sequence[Label],
    thumbnails: Mapping[str, Strip],
    examples: Mapping[str, Sequence[Strip | None]],
) -> str:
    """`examples` has a picture for each of a situation's samples."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        optimized=False,  # Each template runs once.
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, number=_number, prose=_prose, listed=listed)
    environment.filters.update(worst_scenarios=worst_scenarios, measure=measure, by_scenario=strata_by_scenario)
    environment.tests.update(contains=operator.contains)
    environment.globals.update(
        charts=charts, label_grid=label_grid, counted=counted, doublings=_doublings, series_of=_series_of
    )
    style, script = (Markup((_TEMPLATES / name).read_text(encoding="utf-8")) for name in ("report.css", "report.js"))
    location, scenarios = report["dataset"]["location"], _scenarios(report, thumbnails)
    port = viewer_port(location)
    return environment.get_template("report.html").render(
        report=report,
        scenarios=scenarios,
        examples=examples,
        heat_maps={scenario["name"]: f"scenario-{number}" for number, scenario in enumerate(scenarios)},
        viewer={"url": f"http://127.0.0.1:{port}/", "command": f"isoloom view {shlex.quote(location)} --port {port}"},
        labels={label.key: label for label in labels},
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

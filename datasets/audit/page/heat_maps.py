"""Lays strata out as grids. They are tables rather than pictures, so that each cell is a link and can be searched."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ....scenarios.episodes import parse_stratum_label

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


def cast_grid(counts: Mapping[str, int]) -> Grid:
    """From counts by `class/skill/facing`."""
    rows: dict[str, dict[str, Any]] = {}
    for name, count in counts.items():
        hero, skill, facing = name.split("/")
        rows.setdefault(f"{hero} · {skill}", {})[facing] = count
    return Grid("class · skill", "facing", list(next(iter(rows.values()), ())), rows)


def strata_to_show(strata: Sequence[Mapping[str, Any]], pictured: set[tuple[str, str]]) -> list[Mapping[str, Any]]:
    """All of them, in order, if a page can hold that many; otherwise the holes, and then those with pictures."""

    def urgency(place: int) -> tuple[bool, bool]:
        row = strata[place]
        return row["status"] == "ok", (row["scenario"], row["stratum"]) not in pictured

    return [strata[place] for place in sorted(sorted(range(len(strata)), key=urgency)[:MOST_STRATA_SHOWN])]

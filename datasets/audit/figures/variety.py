"""How varied the recordings are: in timing, length, input and place."""

from collections import Counter
from typing import Any

from ..counting.mix import MOMENT_BINS
from ..games.declared import DeclaredGame
from ..totals import Totals
from .figure import ALL_TICKS, EPISODES, SEGMENTS, Figure, figure, share

_COVERAGE = """
    SELECT environment, split, pooled, count(*), sum(visited > 0), sum(walkable), sum(min(visited, walkable))
    FROM (SELECT *, (SELECT count(*) FROM visits WHERE visits.map_id = maps.map_id) AS visited FROM maps)
    WHERE walkable > 0 GROUP BY 1, 2, 3 ORDER BY pooled DESC, 1, 2
"""


def variety_figures(totals: Totals, game: DeclaredGame) -> dict[str, Figure]:
    places = {
        name: [bins[place] for place in range(MOMENT_BINS)] for name, bins in totals.nested("moment_places").items()
    }
    figures = {
        "moment_places": figure(
            "Where in its segment a moment falls", f"{SEGMENTS} that hold a moment", eighths=places
        ),
        "contiguous_lengths": figure(
            "Unbroken stretches of one view", SEGMENTS, **_lengths(totals.by("contiguous_lengths"))
        ),
        "episode_lengths": figure("Lengths of episodes", EPISODES, **_lengths(totals.by("episode_lengths"))),
        "key_holds": figure(
            f"How long players hold one {'direction' if game.has_directions else 'input'}",
            f"players' actions, {ALL_TICKS}",
            rows=_key_holds(totals, game),
        ),
    }
    if coverage := _coverage(totals):
        figures["map_coverage"] = figure("Map coverage", f"players' positions, {ALL_TICKS}", rows=coverage)
    return figures


def _lengths(counts: Counter[int]) -> dict[str, Any]:
    return {
        "count": counts.total(),
        "mean": share(sum(length * count for length, count in counts.items()), counts.total()),
        "median": _median(counts),
        "longest": max(counts, default=None),
        "ticks": {str(length): count for length, count in sorted(counts.items())},
    }


def _median(counts: Counter[int]) -> int | None:
    """The lower of the two middle values, where there are two."""
    passed, total = 0, counts.total()
    for length, count in sorted(counts.items()):
        passed += count
        if 2 * passed >= total:
            return length
    return None


def _key_holds(totals: Totals, game: DeclaredGame) -> list[dict[str, Any]]:
    reversals = totals.by("reversals")
    rows = [{"style": style, **_lengths(lengths)} for style, lengths in totals.nested("key_holds").items()]
    for row in rows if game.has_directions else ():
        row.update(reversals=reversals[row["style"]], reversal_share=reversals[row["style"]] / row["count"])
    return rows


def _coverage(totals: Totals) -> list[dict[str, Any]]:
    names = ("environment", "split", "pooled", "maps", "maps_visited", "walkable_cells", "cells_visited")
    rows = [dict(zip(names, values, strict=True)) for values in totals.query(_COVERAGE)]
    return [
        row | {"pooled": bool(row["pooled"]), "share": row["cells_visited"] / row["walkable_cells"]} for row in rows
    ]

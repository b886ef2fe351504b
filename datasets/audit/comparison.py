"""Sets two datasets' figures side by side, and counts what they have in common."""

from typing import Any

from .figures.figure import SEGMENTS, VISIBLE, distance, figure
from .totals import Totals

_CONTENTS = {
    "episodes": "SELECT content FROM episodes",
    "segments": "SELECT content FROM segments",
    "maps": "SELECT content FROM maps WHERE map_id IN (SELECT map_id FROM map_uses)",
}


def compare(ours: dict[str, Any], theirs: dict[str, Any], our_totals: Totals, their_totals: Totals) -> dict[str, Any]:
    """`ours` and `theirs` are the two reports. Each pair of values is ours, then theirs."""
    their_checks = {check["name"]: check for check in theirs["checks"]}
    return {
        "other": theirs["dataset"] | {"verdict": theirs["verdict"]},
        "totals": {name: [count, theirs["totals"][name]] for name, count in ours["totals"].items()},
        "scenarios": _scenarios(ours, theirs),
        "labels": figure("Labels", VISIBLE, rows=_labels(ours["labels"], theirs["labels"])),
        "checks": [
            {"title": check["title"], "unit": check["unit"]}
            | {part: [check[part], their_checks[check["name"]][part]] for part in ("value", "status")}
            for check in ours["checks"]
        ],
        "in_both": figure(
            "Also in the other dataset",
            "this dataset's episodes, segments and used maps, by content",
            sampled=False,
            **{name: our_totals.count_among(query, their_totals.query(query)) for name, query in _CONTENTS.items()},
        ),
    }


def _scenarios(*reports: dict[str, Any]) -> dict[str, Any]:
    ours, theirs = ({row["scenario"]: row["segments"] for row in each["mix"]["scenarios"]["rows"]} for each in reports)
    strata = [
        {(row["scenario"], row["stratum"]) for row in each["mix"]["strata"]["rows"] if row["segments"]}
        for each in reports
    ]
    return figure(
        "Scenarios",
        SEGMENTS,
        distance=distance(ours, theirs),
        segments={name: [ours.get(name, 0), theirs.get(name, 0)] for name in ours | theirs},
        strata_in_one_only=[len(strata[0] - strata[1]), len(strata[1] - strata[0])],
    )


def _labels(ours: dict[str, Any], theirs: dict[str, Any]) -> list[dict[str, Any]]:
    rows = []
    for key in filter(theirs.__contains__, ours):
        first, second = ours[key]["visible"], theirs[key]["visible"]
        found = [{name for name, count in side["counts"].items() if count} for side in (first, second)]
        rows.append(
            {
                "label": key,
                "title": first["title"],
                "distance": distance(first["counts"], second["counts"]),
                "imbalance": [first["imbalance"], second["imbalance"]],
                "in_one_only": [sorted(found[0] - found[1]), sorted(found[1] - found[0])],
            }
        )
    return sorted(rows, key=lambda row: -(row["distance"] or 0))

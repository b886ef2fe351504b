"""Works out how many more segments would fill the holes that an audit found."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias

from ...scenarios.episodes import parse_stratum_label
from .checks.balance import expected_skills
from .checks.wording import Evidence

Cell: TypeAlias = tuple[str, str | None, str | None]
"""A scenario, a stratum, and a split if it matters which."""

FILLABLE = frozenset(
    (
        "max_missing_shards",
        "min_scenario_share",
        "min_stratum_share",
        "min_stratum_segments",
        "min_split_segments",
        "min_skill_casts",
    )
)
"""The checks that more segments can satisfy."""


def holes(evidence: Evidence) -> Counter[Cell]:
    """Only planned strata can be asked for."""
    thresholds, figures = evidence.thresholds, evidence.figures
    # Recording a top-up records the missing shards too, and those make up what the plan promised.
    resumes = bool(figures["hazards"]["missing_shards"]["count"])
    short = {
        row["scenario"]
        for row in figures["mix"]["scenarios"]["rows"]
        if row["planned"] and row["of_plan"] < thresholds.min_scenario_share
    }
    rows = [row for row in figures["mix"]["strata"]["rows"] if row["planned"] is not None]
    casts = Counter[tuple[str, str]]() if resumes else _for_skills(evidence, rows)
    wanted: Counter[Cell] = Counter()
    for row in rows:
        cell, have = (row["scenario"], row["stratum"]), max(row["segments"], row["planned"] * resumes)
        behind = row["status"] != "ok" or row["scenario"] in short
        by_split = +Counter({split: thresholds.min_split_segments - count for split, count in row["splits"].items()})
        needed = max(thresholds.min_stratum_segments - have, row["planned"] * behind - have, casts[cell])
        wanted.update({(*cell, split): count for split, count in by_split.items()})
        wanted[*cell, None] = needed - by_split.total()
    return +wanted


def _for_skills(evidence: Evidence, rows: list[Mapping[str, Any]]) -> Counter[tuple[str, str]]:
    """The casts that are lacking, spread over the strata that name each skill."""
    named = [(row, evidence.game.skills_named(parse_stratum_label(row["stratum"]))) for row in rows]
    wanted: Counter[tuple[str, str]] = Counter()
    for skill, casts in expected_skills(evidence).items():
        cells = [(row["scenario"], row["stratum"]) for row, skills in named if skill in skills]
        if cells and casts < evidence.thresholds.min_skill_casts:
            wanted |= Counter(dict.fromkeys(cells, -((casts - evidence.thresholds.min_skill_casts) // len(cells))))
    return wanted

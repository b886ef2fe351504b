"""Checks that the dataset holds what was wanted of it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, get_args

from ...scenarios.episodes import parse_stratum_label
from .thresholds import Required
from .wording import SCENARIOS_NAMED, Evidence, Outcome, counted, listed, percent


def scenario_shares(evidence: Evidence) -> Outcome:
    rows = [row for row in evidence.figures["mix"]["scenarios"]["rows"] if row["planned"]]
    rows.sort(key=lambda row: row["of_plan"])
    if not rows:
        return Outcome(None)
    short = [row for row in rows if row["of_plan"] < evidence.thresholds.min_scenario_share] or rows[:1]
    counts = (f"{row['scenario']} has {row['segments']:,} of {row['planned']:,} segments" for row in short)
    title = (
        f"Scenario {short[0]['scenario']} is at {percent(short[0]['of_plan'])} of its planned share"
        if len(short) == 1
        else f"{len(short)} scenarios are short of their planned share: {listed(row['scenario'] for row in short)}"
    )
    return Outcome(
        rows[0]["of_plan"], title, f"{listed(counts, most=SCENARIOS_NAMED)}.", notable=rows[0]["of_plan"] < 1
    )


def stratum_shares(evidence: Evidence) -> Outcome:
    rows = [row for row in _strata(evidence) if row["planned"]]
    thin = [row for row in rows if row["segments"] / row["planned"] < evidence.thresholds.min_stratum_share]
    names = listed((f"{_name(row)} ({row['segments']:,} of {row['planned']:,})" for row in thin), between="; ")
    return Outcome(
        min((row["segments"] / row["planned"] for row in rows), default=None),
        f"{counted(len(thin), 'stratum is', 'strata are')} thin or empty against the plan",
        f"{names}.",
        holes=[(row["scenario"], None) for row in thin],
    )


def stratum_segments(evidence: Evidence) -> Outcome:
    least = evidence.thresholds.min_stratum_segments
    thin = sorted((row for row in _strata(evidence) if row["segments"] < least), key=lambda row: row["segments"])
    state = f"thin, with fewer than {least:,} segments" if any(row["segments"] for row in thin) else "empty"
    names = listed((f"{_name(row)} ({row['segments']:,})" for row in thin), between="; ")
    return Outcome(
        min((row["segments"] for row in _strata(evidence)), default=0),
        f"{counted(len(thin), 'stratum is', 'strata are')} {state}" if thin else "The dataset has no segments",
        f"{names}." if thin else "",
        holes=[(row["scenario"], None) for row in thin],
    )


def split_segments(evidence: Evidence) -> Outcome:
    least = evidence.thresholds.min_split_segments
    cells = [(row, split, row["splits"][split]) for row in _strata(evidence) for split in row["meant_for"]]
    thin = [f"{_name(row)} in {split} ({count:,})" for row, split, count in cells if count < least]
    return Outcome(
        min((count for *_, count in cells), default=None),
        f"Strata are thin within a split: {counted(len(thin), 'cell')} with fewer than {counted(least, 'segment')}",
        f"{listed(thin, between='; ')}.",
        holes=[(row["scenario"], split) for row, split, count in cells if count < least],
    )


def yields(evidence: Evidence) -> Outcome:
    rows = sorted(evidence.figures["mix"]["yield"]["rows"], key=lambda row: row["yield"])
    low = [row for row in rows if row["yield"] < evidence.thresholds.min_yield]
    causes = (
        f"{row['scenario']} kept {row['kept']:,} of {row['attempts']:,}"
        + "".join(f" (mostly: {cause})" for cause in list(row["causes"])[:1])
        for row in low
    )
    return Outcome(
        rows[0]["yield"] if rows else None,
        f"Many attempts were rejected in {listed(row['scenario'] for row in low)}",
        f"{listed(causes, between='; ', most=SCENARIOS_NAMED)}. What is kept may be the easy cases only.",
    )


def skill_casts(evidence: Evidence) -> Outcome:
    uses = expected_skills(evidence)
    lacking = [skill for skill, count in uses.items() if count < evidence.thresholds.min_skill_casts]
    state = "rare" if any(uses[skill] for skill in lacking) else "missing"
    traces = evidence.figures["skills"]["rows"]
    seen = (
        f"{skill}: {', '.join(f'{n:,} rows in {table}' for table, n in traces[skill].items())}" for skill in lacking
    )
    return Outcome(
        min(uses.values(), default=None),
        f"{counted(len(lacking), 'skill is', 'skills are')} {state}: {listed(lacking)}",
        f"A stratum, the recipe or the recorded state calls for it. {listed(seen, between='; ')}.",
    )


def expected_skills(evidence: Evidence) -> dict[str, int]:
    """The skills that should be there, each with its casts: none, if one of the tables does not show it."""
    traces = evidence.figures["skills"]["rows"]
    named = set(traces) if "skill" in evidence.thresholds.require_all else set()
    named |= {skill for skill, rows in traces.items() if [name for name in rows if not rows[name]] == ["events"]}
    for row in _strata(evidence):
        named |= evidence.game.skills_named(parse_stratum_label(row["stratum"]))
    return {skill: rows["events"] * all(rows.values()) for skill, rows in traces.items() if skill in named}


def required_values(evidence: Evidence) -> Outcome:
    labels = evidence.figures["labels"]
    required = [key for key in evidence.thresholds.require_all if key in labels]
    # Skills have a check of their own, which names them.
    missing = [f"{key} {value}" for key in required if key != "skill" for value in labels[key]["all"]["missing"]]
    return Outcome(
        len(missing) if required else None,
        f"{counted(len(missing), 'required value is', 'required values are')} missing: {listed(missing)}",
        "The recipe's `require_all` asks for every ordinary value of these labels.",
    )


def balance_notes(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """What a reader should know, though no threshold is about it."""
    labels, strata = evidence.figures["labels"], _strata(evidence)
    absent = [
        f"{figures['all']['title']}: {listed(figures['all']['missing'])}"
        for key, figures in labels.items()
        if key in get_args(Required) and figures["all"]["missing"] and key not in evidence.thresholds.require_all
    ]
    if absent:
        yield "Some values never occur, so a model cannot learn them", f"{'. '.join(absent)}."
    lacking = Counter(split for row in strata for split in row["empty_in"])
    meant = Counter(split for row in strata for split in row["meant_for"])
    if lacking and not evidence.thresholds.min_split_segments:
        counts = listed(f"{split} lacks {count:,} of {meant[split]:,}" for split, count in lacking.most_common())
        yield "Some strata are not in every split", f"{counts}. Set `min_split_segments` to require them."
    wanted = set(evidence.figures["mix"]["strata"]["wanted_splits"])
    if apart := [f"{_name(row)} ({', '.join(row['meant_for'])})" for row in strata if wanted - set(row["meant_for"])]:
        yield (
            f"{counted(len(apart), 'stratum is', 'strata are')} kept out of some splits, and not required there",
            f"A held-out environment or a fixed map decides where they go: {listed(apart, between='; ')}.",
        )
    unplanned = [row["scenario"] for row in evidence.figures["mix"]["scenarios"]["rows"] if row["planned"] is None]
    if unplanned and evidence.figures["dataset"]["planned"]:
        yield f"The plan does not have {listed(unplanned)}", "Its segments are counted, but against no quota."


def _strata(evidence: Evidence) -> list[dict[str, Any]]:
    return list(evidence.figures["mix"]["strata"]["rows"])


def _name(row: dict[str, Any]) -> str:
    return f"{row['scenario']} {row['stratum']}"

"""Holds the figures to the thresholds, and ranks what is found.

The checks here are that nothing would mislead a model, or whoever evaluates one. Those of the mix are in `balance`.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

from . import balance
from .counting import UNEXPLAINED
from .figures import in_split_order
from .situations import situation_limits
from .thresholds import SituationLimits, Thresholds
from .wording import Evidence, Outcome, counted, listed, percent, worst_scenarios

_REPAIR = "`isoloom verify --repair` records damaged shards again."
_MOST_OF_A_SCENARIO = 0.5
_FEWEST_TO_JUDGE = 4


def leaked_maps(evidence: Evidence) -> Outcome:
    """Maps that the recipe declares "shared" only get a note."""
    found = _hazard(evidence, "leaked_maps")
    if found["count"] is None:
        return Outcome(None)
    return Outcome(
        found["count"],
        f"Leakage: {counted(found['count'], 'map is', 'maps are')} shared by {' and '.join(found['splits'])}",
        f"{_maps(found['examples'], found['count'])}. A model is then tested on ground that it has seen.",
        notable=found["count"] > 0,
    )


def leaked_episodes(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "leaked_episodes")
    return Outcome(
        found["count"] if found["of"] else None,
        f"Leakage: {counted(found['count'], 'episode has', 'episodes have')} the same content as one in another split",
        f"In {worst_scenarios(found)}. Test scores on them measure memory.",
        notable=found["count"] > 0,
    )


def leaked_frames(evidence: Evidence) -> Outcome:
    """It compares the pixels of stored frames, for episodes that are on no map."""
    meaning = "The engine has no maps to keep the splits apart, and scores on these frames measure memory."
    found = _hazard(evidence, "leaked_frames")
    return _found(found, "Leakage", "frames of val and test are also in train", meaning, any_is_notable=True)


def split_drift(evidence: Evidence) -> Outcome:
    """It is the total variation distance, less two standard errors with the episode as the unit.

    What `holdout_environment` sets apart in test is exempt.
    """
    rows = [row for row in _hazard(evidence, "drift")["rows"] if not row["intended"]]
    rows.sort(key=lambda row: -row["beyond_chance"])
    far = [row for row in rows if row["beyond_chance"] > evidence.thresholds.max_split_drift]
    gaps = (f"{row['title']} in {row['split']} ({percent(row['distance'])} apart)" for row in far)
    return Outcome(
        rows[0]["beyond_chance"] if rows else None,
        f"Drift: {' and '.join(in_split_order(row['split'] for row in far))} would not measure what train teaches",
        f"{listed(gaps, between='; ')}.",
    )


def duplicate_episodes(evidence: Evidence) -> Outcome:
    """The content is the entities, effects and actions on every tick.

    Seeds and maps do not matter, and a branch never repeats its own family.
    """
    found = _hazard(evidence, "duplicate_episodes")
    copied = "".join(f" Episode {each['id']} is there {each['times']:,} times." for each in found["examples"][:1])
    causes = "Either rows were copied, or the scenario ignores its seed."
    return _found(found, "Duplicated episodes", "repeat another", f"{copied} {causes}".strip(), any_is_notable=True)


def duplicate_moments(evidence: Evidence) -> Outcome:
    """The same kinds, positions, health, facing and animation are on screen throughout.

    That shows a scenario that ignores its seed.
    """
    found, leaked = _hazard(evidence, "duplicate_moments"), _hazard(evidence, "leaked_moments")["count"]
    worst = max((part["count"] / part["of"] for part in found["scenarios"].values()), default=0.0)
    return Outcome(
        worst if found["of"] else None,
        f"Duplicate moments: {found['count']:,} of {found['of']:,} show the same scene as another",
        f"In {worst_scenarios(found)}. Such a scenario ignores its seed, or fixes all that the stage would vary."
        + f" {leaked:,} of the moments are in more than one split." * (leaked > 0),
    )


def duplicate_segments(evidence: Evidence) -> Outcome:
    """The player must be the same too."""
    found = _hazard(evidence, "duplicate_segments")
    return _found(found, "Duplicate segments", "repeat another row for row", "They weigh more than they should.")


def near_duplicate_segments(evidence: Evidence) -> Outcome:
    """They have the same input on each tick, and the same scene on every eighth.

    A scene is the kinds on screen and their offsets from the player's start, to half a cell.
    """
    meaning = "They have the same input and nearly the same arrangement on screen, wherever on the map it is."
    return _found(
        _hazard(evidence, "near_duplicate_segments"), "Near-duplicate segments", "nearly repeat another", meaning
    )


def idle_segments(evidence: Evidence) -> Outcome:
    meaning = "The player presses nothing, and nothing on screen moves."
    return _found(_hazard(evidence, "idle_segments"), "Idle segments", "show nothing happening", meaning)


def frozen_segments(evidence: Evidence) -> Outcome:
    """One picture stays while its player moves three times, or is animated for 21 ticks."""
    found = _hazard(evidence, "frozen_segments")
    meaning = "The picture stays the same while the player's state goes on."
    return _found(found, "Frozen frames", "examined segments stand still", meaning, any_is_notable=True)


def blank_segments(evidence: Evidence) -> Outcome:
    """No colour channel varies by 8 or more."""
    found = _hazard(evidence, "blank_segments")
    return _found(
        found, "Blank frames", "examined segments have one", "A blank frame is all one colour.", any_is_notable=True
    )


def out_of_step(evidence: Evidence) -> Outcome:
    """Moving them by a tick or two explains more of the episode's walking and idle steps.

    An episode also counts if a quarter of those steps go unexplained.
    """
    found = _hazard(evidence, "out_of_step")
    ways = listed(
        f"{'explained by no shift' if way == UNEXPLAINED else f'shifted {way}'} in {counted(count, 'episode')}"
        for way, count in found["episodes"].items()
    )
    return Outcome(
        found["share"],
        f"Actions are out of step with movement: {ways}",
        f"In {worst_scenarios(found)}. Action t should lead from state t to state t + 1.",
        notable=found["count"] > 0,
    )


def prefix_overflow(evidence: Evidence) -> Outcome:
    """A spawn found no slot, or the view left the map window inside a pair of frames.

    Imported art that reached the view from beyond the window counts too. See docs/tokens.md.
    """
    found = evidence.figures["hazards"].get("prefix")
    if found is None:
        return Outcome(None)
    causes = listed(f"{cause.replace('_', ' ')} ({count:,})" for cause, count in found["causes"].items())
    return _found(
        found, "Did not fit the prefix", "segments lack something", f"Left out: {causes}.", any_is_notable=True
    )


def missing_shards(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "missing_shards")
    if not found["count"] and not found["complete"]:
        return Outcome(found["count"], "The dataset is not marked complete", "A run may still be writing it.", True)
    names = (f"{name} (set aside: {error})" if error else name for name, error in found["shards"].items())
    return Outcome(
        found["count"],
        f"The dataset is incomplete: {counted(found['count'] or 0, 'shard is', 'shards are')} missing",
        f"{listed(names, found['count'], '; ')}. `isoloom run DATA --out DATA` records them.",
        notable=bool(found["count"]),
    )


def broken_rows(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "broken_rows")
    problems = listed((f"{count:,} {problem}" for problem, count in found["problems"].items()), between="; ")
    title = f"{counted(found['count'], 'row does', 'rows do')} not fit the other tables"
    return Outcome(found["count"], title, f"{problems}. {_REPAIR}", notable=found["count"] > 0)


def damaged_files(evidence: Evidence) -> Outcome:
    found = _hazard(evidence, "damaged_files")
    files = listed((f"{key} {problem}" for key, problem in found["files"].items()), found["count"], "; ")
    return Outcome(
        found["count"],
        f"Damage: {counted(found['count'], 'file is', 'files are')} not as committed",
        f"{files}. The figures count the files as they are now; the fingerprint is of what was committed. {_REPAIR}",
        notable=found["count"] > 0,
    )


def soundness_notes(evidence: Evidence) -> Iterator[tuple[str, str]]:
    maps = _hazard(evidence, "leaked_maps")
    if count := maps["declared_shared"]:
        title = f"{counted(count, 'fixed map is', 'fixed maps are')} in several splits, as the recipe declares"
        yield title, f"{_maps(maps['shared_examples'], count)}."
    for name in ("segment", "moment"):
        if (found := _hazard(evidence, f"leaked_{name}s"))["count"]:
            title = f"{counted(found['count'], name)} with the same content as one in another split"
            yield title, f"In {worst_scenarios(found)}."


def _found(found: dict[str, Any], name: str, predicate: str, meaning: str, any_is_notable: bool = False) -> Outcome:
    """A share of the whole dataset. One scenario that is mostly affected is notable, however small it is."""
    swamped = any(
        part["of"] >= _FEWEST_TO_JUDGE and part["count"] > _MOST_OF_A_SCENARIO * part["of"]
        for part in found["scenarios"].values()
    )
    return Outcome(
        found["share"],
        f"{name}: {found['count']:,} of {found['of']:,} {predicate}",
        f"In {worst_scenarios(found)}. {meaning}",
        notable=swamped or (any_is_notable and found["count"] > 0),
    )


def _maps(examples: list[dict[str, Any]], count: int) -> str:
    uses = (
        f"Map {level['map_id']} is in {' and '.join(level['splits'])} ({listed(level['scenarios']) or 'unused'})"
        for level in examples
    )
    return listed(uses, count, "; ")


def _hazard(evidence: Evidence, name: str) -> dict[str, Any]:
    found: dict[str, Any] = evidence.figures["hazards"][name]
    return found


SEVERITIES = FAIL, WARN, NOTE = ("fail", "warn", "note")
_TOP_UP = " `isoloom audit --top-up` writes a recipe that mends this."


class Check(NamedTuple):
    name: str
    """Its key in the recipe's `[audit]` table."""
    title: str
    judge: Callable[[Evidence], Outcome]


# Gravest first. Causes come before what follows from them; damage is last, since any edit is damage as well.
CHECKS = (
    Check("max_missing_shards", "Missing shards", missing_shards),
    Check("max_out_of_step_episodes", "Actions out of step", out_of_step),
    Check("max_frozen_segments", "Frozen frames", frozen_segments),
    Check("max_blank_segments", "Blank frames", blank_segments),
    Check("max_duplicate_episodes", "Duplicate episodes", duplicate_episodes),
    Check("max_duplicate_moments", "Duplicate moments", duplicate_moments),
    Check("max_leaked_episodes", "Episodes leaked between splits", leaked_episodes),
    Check("max_leaked_maps", "Maps leaked between splits", leaked_maps),
    Check("max_leaked_frames", "Frames leaked between splits", leaked_frames),
    Check("min_scenario_share", "Scenarios against the plan", balance.scenario_shares),
    Check("min_skill_casts", "Skills", balance.skill_casts),
    Check("require_all", "Required values", balance.required_values),
    Check("min_stratum_share", "Strata against the plan", balance.stratum_shares),
    Check("min_stratum_segments", "Thin strata", balance.stratum_segments),
    Check("min_split_segments", "Thin strata within a split", balance.split_segments),
    Check("max_split_drift", "Drift between splits", split_drift),
    Check("max_duplicate_segments", "Duplicate segments", duplicate_segments),
    Check("max_near_duplicate_segments", "Near-duplicate segments", near_duplicate_segments),
    Check("max_idle_segments", "Idle segments", idle_segments),
    Check("max_prefix_overflow", "Did not fit the prefix", prefix_overflow),
    Check("min_yield", "Yield", balance.yields),
    Check("max_broken_rows", "Rows that do not fit", broken_rows),
    Check("max_damaged_files", "Damaged files", damaged_files),
)


def judge(evidence: Evidence, mendable: Collection[str]) -> dict[str, Any]:
    """The `verdict`, `findings` and `checks` of a report. `mendable` are the checks that a top-up would mend."""
    checks: list[dict[str, Any]] = []
    findings: list[dict[str, Any]] = []
    for check, outcome in _judged(evidence):
        checks.append(check)
        if check["status"] == FAIL or outcome.notable:
            severity, name = FAIL if check["status"] == FAIL else WARN, check["name"]
            detail = outcome.detail + _TOP_UP * (name in mendable)
            holes = [
                {"scenario": scenario, "split": split, "strata": count}
                for (scenario, split), count in Counter(outcome.holes).items()
            ]
            findings.append(
                {"severity": severity, "check": name, "title": outcome.title, "detail": detail, "holes": holes}
            )
    for title, detail in (*soundness_notes(evidence), *balance.balance_notes(evidence)):
        findings.append({"severity": NOTE, "check": None, "title": title, "detail": detail, "holes": []})
    findings.sort(key=lambda finding: SEVERITIES.index(finding["severity"]))
    return {"verdict": _verdict(checks, findings), "findings": findings, "checks": checks}


def _judged(evidence: Evidence) -> Iterator[tuple[dict[str, Any], Outcome]]:
    for check in CHECKS:
        outcome, field = check.judge(evidence), Thresholds.model_fields[check.name]
        limit = 0 if check.name == "require_all" else getattr(evidence.thresholds, check.name)
        yield _result(check.name, check.title, check.name, field, limit, outcome.value), outcome
    for each in situation_limits(evidence):
        field = SituationLimits.model_fields[each.key]
        yield _result(each.name, each.title, each.key, field, each.threshold, each.outcome.value), each.outcome


def _result(name: str, title: str, key: str, field: FieldInfo, limit: float, value: float | None) -> dict[str, Any]:
    at_least = key.startswith("min_")
    return {
        "name": name,
        "title": title,
        "measures": field.description,
        "unit": "share" if field.annotation is float or key == "max_share" else "count",
        "bound": "at least" if at_least else "at most",
        "threshold": limit,
        "value": value,
        "status": "skipped" if value is None else "pass" if (value >= limit if at_least else value <= limit) else FAIL,
    }


def _verdict(checks: list[dict[str, Any]], findings: list[dict[str, Any]]) -> dict[str, Any]:
    judged = sum(check["status"] != "skipped" for check in checks)
    failed, warnings = (sum(finding["severity"] == severity for finding in findings) for severity in (FAIL, WARN))
    if failed:
        return {"passed": False, "headline": f"Fails {failed} of {judged} checks"}
    return {
        "passed": True,
        "headline": f"Passes all {judged} checks" + f", with {counted(warnings, 'warning')}" * (warnings > 0),
    }

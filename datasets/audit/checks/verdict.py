"""Runs every check, and ranks what they find."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from ..thresholds import Thresholds
from . import balance, soundness
from .wording import Evidence, Outcome, counted

SEVERITIES = FAIL, WARN, NOTE = ("fail", "warn", "note")
_TOP_UP = " `isoloom audit --top-up` writes a recipe that mends this."


class Check(NamedTuple):
    name: str
    """Its key in the recipe's `[audit]` table."""
    title: str
    judge: Callable[[Evidence], Outcome]


# Gravest first. Causes come before what follows from them; damage is last, since any edit is damage as well.
CHECKS = (
    Check("max_missing_shards", "Missing shards", soundness.missing_shards),
    Check("max_out_of_step_episodes", "Actions out of step", soundness.out_of_step),
    Check("max_frozen_segments", "Frozen frames", soundness.frozen_segments),
    Check("max_blank_segments", "Blank frames", soundness.blank_segments),
    Check("max_duplicate_episodes", "Duplicate episodes", soundness.duplicate_episodes),
    Check("max_duplicate_moments", "Duplicate moments", soundness.duplicate_moments),
    Check("max_leaked_episodes", "Episodes leaked between splits", soundness.leaked_episodes),
    Check("max_leaked_maps", "Maps leaked between splits", soundness.leaked_maps),
    Check("max_leaked_frames", "Frames leaked between splits", soundness.leaked_frames),
    Check("min_scenario_share", "Scenarios against the plan", balance.scenario_shares),
    Check("min_skill_casts", "Skills", balance.skill_casts),
    Check("require_all", "Required values", balance.required_values),
    Check("min_stratum_share", "Strata against the plan", balance.stratum_shares),
    Check("min_stratum_segments", "Thin strata", balance.stratum_segments),
    Check("min_split_segments", "Thin strata within a split", balance.split_segments),
    Check("max_split_drift", "Drift between splits", soundness.split_drift),
    Check("max_duplicate_segments", "Duplicate segments", soundness.duplicate_segments),
    Check("max_near_duplicate_segments", "Near-duplicate segments", soundness.near_duplicate_segments),
    Check("max_idle_segments", "Idle segments", soundness.idle_segments),
    Check("max_prefix_overflow", "Did not fit the prefix", soundness.prefix_overflow),
    Check("min_yield", "Yield", balance.yields),
    Check("max_broken_rows", "Rows that do not fit", soundness.broken_rows),
    Check("max_damaged_files", "Damaged files", soundness.damaged_files),
)


def judge(evidence: Evidence, mendable: Collection[str]) -> dict[str, Any]:
    """The `verdict`, `findings` and `checks` of a report. `mendable` are the checks that a top-up would mend."""
    checks: list[dict[str, Any]] = []
    findings: list[dict[str, Any]] = []
    for check in CHECKS:
        outcome = check.judge(evidence)
        checks.append(_result(check, outcome.value, evidence.thresholds))
        if checks[-1]["status"] == FAIL or outcome.notable:
            severity = FAIL if checks[-1]["status"] == FAIL else WARN
            detail = outcome.detail + _TOP_UP * (check.name in mendable)
            findings.append({"severity": severity, "check": check.name, "title": outcome.title, "detail": detail})
    for title, detail in (*soundness.soundness_notes(evidence), *balance.balance_notes(evidence)):
        findings.append({"severity": NOTE, "check": None, "title": title, "detail": detail})
    findings.sort(key=lambda finding: SEVERITIES.index(finding["severity"]))
    return {"verdict": _verdict(checks, findings), "findings": findings, "checks": checks}


def _result(check: Check, value: float | None, thresholds: Thresholds) -> dict[str, Any]:
    field = Thresholds.model_fields[check.name]
    limit = 0 if check.name == "require_all" else getattr(thresholds, check.name)
    at_least = check.name.startswith("min_")
    return {
        "name": check.name,
        "title": check.title,
        "measures": field.description,
        "unit": "share" if field.annotation is float else "count",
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

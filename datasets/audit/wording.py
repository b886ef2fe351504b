"""What a check gives, and the phrases that findings share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...engine_bridge.audit_profile import AuditProfile
from .thresholds import Thresholds

_NAMED = 6
SCENARIOS_NAMED = 50
"""A scenario that goes unnamed is taken to be sound, so such lists are cut only where they are very long."""


class Evidence(NamedTuple):
    figures: Mapping[str, Any]
    game: AuditProfile
    thresholds: Thresholds


class Outcome(NamedTuple):
    value: float | None
    """None where the dataset gives the check nothing to judge."""
    title: str = ""
    """The finding, should the value be beyond its threshold."""
    detail: str = ""
    notable: bool = False
    """Whether the finding is worth a warning even within the threshold."""
    holes: Sequence[tuple[str, str | None]] = ()
    """The scenario of each stratum at fault, and the split if it is at fault in just that."""


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def listed(names: Iterable[str], total: int | None = None, between: str = ", ", most: int = _NAMED) -> str:
    """The first few, and how many more there are."""
    items = list(names)
    rest = (len(items) if total is None else total) - len(items[:most])
    return between.join(items[:most]) + (f"{between}and {rest:,} more" if rest > 0 else "")


def worst_scenarios(found: Mapping[str, Any]) -> str:
    ranked = sorted(found["scenarios"].items(), key=lambda item: -item[1]["count"] / max(item[1]["of"], 1))
    return listed((f"{name} ({part['count']:,} of {part['of']:,})" for name, part in ranked), most=SCENARIOS_NAMED)


def measure(value: float | None, unit: str) -> str:
    """A check's value or threshold."""
    return percent(value) if unit == "share" or value is None else f"{value:,}"


def strata_by_scenario(holes: Iterable[Mapping[str, Any]]) -> dict[str, list[str]]:
    """Names for a comparison's holes."""
    names: dict[str, list[str]] = {}
    for hole in holes:
        names.setdefault(hole["scenario"], []).append(hole["stratum"] + f" in {hole['split']}" * bool(hole["split"]))
    return names

"""What a check gives, and the phrases that findings share."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ...engine_bridge.audit_profile import AuditProfile
from .thresholds import Thresholds

_NAMED = 6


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


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def listed(names: Iterable[str], total: int | None = None, between: str = ", ") -> str:
    """The first few, and how many more there are."""
    items = list(names)
    rest = (len(items) if total is None else total) - len(items[:_NAMED])
    return between.join(items[:_NAMED]) + (f"{between}and {rest:,} more" if rest > 0 else "")


def worst_scenarios(found: Mapping[str, Any]) -> str:
    ranked = sorted(found["scenarios"].items(), key=lambda item: -item[1]["count"] / max(item[1]["of"], 1))
    return listed(f"{name} ({part['count']:,} of {part['of']:,})" for name, part in ranked)

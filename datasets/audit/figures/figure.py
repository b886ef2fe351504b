"""The form that every figure has."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from ....engine_bridge.records import SPLITS

Figure: TypeAlias = dict[str, Any]

ALL_TICKS = "all ticks"
VISIBLE = "what is visible inside segments"
SEGMENTS = "all segments"
EPISODES = "all episodes"


def figure(title: str, population: str, sampled: bool = False, **values: Any) -> Figure:
    return {"title": title, "population": population, "sampled": sampled, **values}


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def distance(first: Mapping[Any, int], second: Mapping[Any, int]) -> float | None:
    """Total variation distance: the share of one distribution that would have to move to give the other."""
    firsts, seconds = sum(first.values()), sum(second.values())
    if not firsts or not seconds:
        return None
    moved = sum(abs(first.get(key, 0) * seconds - second.get(key, 0) * firsts) for key in {*first, *second})
    return moved / (2 * firsts * seconds)


def in_split_order(splits: Iterable[str]) -> list[str]:
    present = set(splits)
    return [split for split in SPLITS if split in present] + sorted(present - set(SPLITS))

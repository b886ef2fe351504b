"""Chooses the play in which to search for a situation, from where the dataset shows it already."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain, count, product
from typing import Any, NamedTuple, TypeAlias

import tomli_w

from ...scenarios.definition import plain_name
from ...scenarios.episodes import parse_stratum_label, stratum_label
from .plan import AuditPlan, PlannedEntry

Seen: TypeAlias = Counter[tuple[str, str]]
"""The episodes that show a situation, by entry and stratum. A search plays no branches, so those are left out."""
_NARROWED = "# Only where the dataset shows it already. Widen this if it can happen elsewhere.\n"


class Source(NamedTuple):
    entry: PlannedEntry
    keys: dict[str, Any]
    """Those of a `[[mix]]` entry that say what is played."""
    strata: int
    is_sure: bool
    """Whether the situation was seen in each of its strata."""


def open_entries(plan: AuditPlan) -> list[PlannedEntry]:
    return [entry for scenario in plan.scenarios for entry in scenario.entries if entry.is_open]


def choose_source(plan: AuditPlan, seen: Seen, serves: Callable[[PlannedEntry, str], bool] | None = None) -> Source:
    """The entry with the most episodes that show it, in strata that `serves` accepts; or else the largest one.

    What another query selected says little of how often ordinary play holds this one, so such entries come last.
    Before them come those with long segments, of which a moment is little.
    """
    entries = {entry.name: entry for entry in open_entries(plan)}
    found = defaultdict[str, Counter[str]](Counter)
    for (name, stratum), episodes in sorted(seen.items()):
        if name in entries and (serves is None or serves(entries[name], stratum)):
            found[name][stratum_label(_own_cell(entries[name], stratum))] += episodes
    if not found and serves and seen:
        return choose_source(plan, seen)._replace(is_sure=False)

    def rank(entry: PlannedEntry) -> tuple[int, ...]:
        episodes = found.get(entry.name, Counter()).total()
        return episodes > 0, "where" not in entry.settings, not entry.is_long, episodes, sum(entry.strata.values())

    entry = max(entries.values(), key=rank)
    axes = _within(found[entry.name]) if entry.name in found else entry.axes
    keys = {key: value for key, value in entry.settings.items() if key not in ("where", "strata", "forks")}
    if narrowed := {
        axis: [value for value in entry.axes[axis] if value in values]
        for axis, values in axes.items()
        if "strata" in entry.settings or len(values) < len(entry.axes[axis])
    }:
        keys["strata"] = narrowed
    return Source(entry, keys, len(list(product(*axes.values()))), entry.name in found)


def free_name(name: str, taken: Iterable[str]) -> str:
    """An entry whose name the recipe has would take that one's place."""
    plain = set(map(plain_name, taken))
    return next(each for each in chain([name], (f"{name}_{n}" for n in count(2))) if plain_name(each) not in plain)


def entry_text(entry: Mapping[str, Any]) -> str:
    """A `[[mix]]` table. Left to itself, the writer would put a short one inline, where no other could join it."""
    tables = {key: value for key, value in entry.items() if isinstance(value, Mapping)}
    keys = {key: value for key, value in entry.items() if key not in (*tables, "extra")}
    parts = [f"[[mix]]\n{tomli_w.dumps(keys)}"]
    for key, table in tables.items():
        parts.append(_NARROWED * (key == "strata") + tomli_w.dumps({"mix": {key: table}}, multiline_strings=True))
    for extra in entry.get("extra", ()):
        parts.append(f"[[mix.extra]]\n{tomli_w.dumps(extra)}".replace("\n\n[", "\n[mix.extra."))
    return "\n".join(parts)


def _own_cell(entry: PlannedEntry, stratum: str) -> dict[str, str]:
    return {axis: value for axis, value in parse_stratum_label(stratum).items() if axis in entry.axes}


def _within(strata: Counter[str]) -> Mapping[str, list[str]]:
    """Values for each axis, whose every crossing is among these strata. A search keeps to what `strata` lists."""
    cells = [parse_stratum_label(label) for label, _ in strata.most_common()]
    known, axes = {tuple(cell.values()) for cell in cells}, {axis: [value] for axis, value in cells[0].items()}
    for cell in cells:
        for axis, value in cell.items():
            if value not in axes[axis] and known.issuperset(product(*(axes | {axis: [value]}).values())):
                axes[axis].append(value)
    return axes

"""Writes a recipe that adds segments to chosen strata of a dataset, and leaves what is recorded as it is."""

import os
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import tomli_w

from ...datasets.audit.situation_top_up import Search
from ...datasets.audit.sources import entry_text
from ...datasets.reading.dataset import Dataset
from ...engine_bridge.errors import InputError
from ..plans.entry_plan import EntryPlan
from ..plans.for_copy import plan_to_extend
from ..plans.plan import Plan
from ..recipe import RECIPE_FORMAT, Extra

Cell: TypeAlias = tuple[str, str | None, str | None]
"""A scenario, a stratum's label (None for all in turn), and a split (None for the usual fractions)."""

_HEADING = "# Adds to the dataset that it extends. "


def check_top_up(dataset: Dataset, path: str | Path) -> Plan:
    """The dataset's plan, if a top-up for it may be written there. It overwrites only another top-up."""
    plan, path = plan_to_extend(dataset.manifest), Path(path)
    if plan is None:
        raise InputError(f"{dataset.store.uri} was not recorded from a recipe, so no recipe can add to it.")
    if path.exists() and not (path.is_file() and path.read_bytes().startswith(_HEADING.encode())):
        raise InputError(f"{path} exists and is no top-up recipe. Choose another name.")
    return plan.asked()


def top_up_commands(dataset: Dataset, path: str | Path) -> str:
    """One line for a shell. A subset or a merge cannot grow, so what is recorded for it is merged with it."""
    uri = dataset.store.uri
    if not dataset.manifest.copy:
        return shlex.join(["isoloom", "run", str(path), "--out", uri])
    place, mark, options = (uri, "", "") if dataset.store.is_local else uri.partition("?")
    added, both = (f"{place.rstrip('/')}-{word}{Path(path).stem}{mark}{options}" for word in ("", "with-"))
    commands = ["isoloom", "run", str(path), "--out", added], ["isoloom", "merge", uri, added, "--out", both]
    return " && ".join(map(shlex.join, commands))


def write_top_up(
    dataset: Dataset,
    path: str | Path,
    wanted: Mapping[Cell, int],
    chosen: Mapping[Cell, str] | None = None,
    searches: Iterable[Search] = (),
    extras: Iterable[tuple[str, Extra]] = (),
) -> None:
    """A cell goes to its `chosen` entry, or else to the largest that has its stratum.

    The file lists earlier additions too, so recording it twice adds nothing more.
    """
    plan, path = check_top_up(dataset, path), Path(path)
    entries: dict[str, dict[str, Any]] = {}
    for cell, segments in wanted.items():
        _add(entries, plan, cell, segments, (chosen or {}).get(cell))
    for search in searches:
        new = {"name": search.entry, **search.keys, "segments": 0, "extra": []}
        table = entries.setdefault(search.entry, new if search.keys else _as_it_is(plan.entry(search.entry)))
        table["segments"] += search.segments
        table["extra"] += [{"split": split, "segments": count} for split, count in search.splits.items()]
    for name, item in extras:
        entries.setdefault(name, _as_it_is(plan.entry(name)))["extra"].append(item.model_dump(exclude_none=True))
    where = dataset.store.uri
    if dataset.store.is_local:
        where = os.path.join(".", os.path.relpath(os.path.realpath(where), os.path.realpath(path.parent)))
    tables = [tomli_w.dumps({"format": RECIPE_FORMAT, "extends": where}), *map(entry_text, entries.values())]
    path.parent.mkdir(parents=True, exist_ok=True)
    how = "into that dataset: isoloom run THIS_FILE --out DATA"
    if dataset.manifest.copy:
        how = "into a new folder, then join the two with isoloom merge."
    path.write_text(f"{_HEADING}Record it {how}\n" + "\n".join(tables), encoding="utf-8")


def _add(entries: dict[str, dict[str, Any]], plan: Plan, cell: Cell, segments: int, chosen: str | None) -> None:
    scenario, stratum, split = cell
    fitting = [one for one in plan.entries if one.scenario == scenario and (stratum is None or stratum in one.strata)]
    entry = max(fitting, key=lambda one: (one.name == chosen, one.total_segments), default=None)
    if entry is None:
        taken = any(one.name == scenario for one in plan.entries)
        name = f"{scenario}_top_up" if taken else scenario
        table = entries.setdefault(name, {"name": name, "scenario": scenario, "segments": 0, "extra": []})
    else:
        table = entries.setdefault(entry.name, _as_it_is(entry))
    if stratum is None:
        table["segments"] += segments
    else:
        table["extra"].append({"stratum": stratum, **({"split": split} if split else {}), "segments": segments})


def _as_it_is(entry: EntryPlan) -> dict[str, Any]:
    extras = [extra.model_dump(exclude_none=True) for extra in entry.extra]
    return {"name": entry.name, "segments": entry.segments, "extra": extras}

"""Writes the recipe that grows a dataset's train split around the failures."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomli_w

from .....capture.plans.plan import Plan
from .....capture.recipes.top_up import Cell, check_top_up, write_top_up
from .....datasets.reader import Dataset
from .....engine_bridge.errors import InputError
from .....engine_bridge.seeds import stable_id
from .....scenarios.episodes import DEFAULT_SEGMENT_TICKS, NO_STRATA
from .cases import Case
from .search import SCENARIO_FILE

MOST_STRATA = 24


def check_destination(dataset: Dataset, path: Path, trust_code: bool) -> Plan:
    """Refuse, before any work, whatever would stop `write_recipe`."""
    plan, beside = check_top_up(dataset, path), path.with_name(SCENARIO_FILE.name)
    if path.suffix != ".toml":
        raise InputError(f"A recipe is a TOML file. Give --out a name such as {path.with_suffix('.toml').name}.")
    if beside.exists() and not (beside.is_file() and beside.read_bytes() == SCENARIO_FILE.read_bytes()):
        raise InputError(f"The recipe needs its scenario beside it, and another {beside} is in the way. Move it.")
    plan = plan.to_run(dataset.store.uri, trust_code)
    for entry in plan.entries:
        plan.scenario(entry)  # A dataset cannot grow once an installed scenario of its own has changed.
    return plan


def share_out(plan: Plan, rates: Mapping[tuple[str, str], float], ticks: int) -> dict[Cell, int]:
    """Segments for the worst strata that add up to at most `ticks`, in proportion to their disagreement."""
    costs: dict[tuple[str, str], tuple[int, int]] = {}
    for entry in sorted(plan.entries, key=lambda entry: entry.total_segments):
        views = plan.scenario(entry).views  # They show the same ticks.
        costs |= {(entry.scenario, stratum): (entry.segment_ticks, views) for stratum in entry.strata}
    spent = dict.fromkeys([cell for cell in rates if cell in costs and rates[cell] > 0][:MOST_STRATA], 0)
    while affordable := [cell for cell in spent if costs[cell][0] <= ticks]:
        cell = max(affordable, key=lambda cell: rates[cell] / (spent[cell] + costs[cell][0]))
        spent[cell] += costs[cell][0]
        ticks -= costs[cell][0]
    return {(*cell, "train"): spent[cell] // costs[cell][0] * costs[cell][1] for cell in spent if spent[cell]}


def write_recipe(
    dataset: Dataset, path: Path, wanted: Mapping[Cell, int], cases: Sequence[Case], segments: int
) -> None:
    write_top_up(dataset, path, wanted)
    if not cases or not segments:
        return
    path.with_name(SCENARIO_FILE.name).write_bytes(SCENARIO_FILE.read_bytes())
    entry = {
        "name": f"mined_{stable_id(cases, dataset.fingerprint) % 16**8:08x}",
        "scenario": SCENARIO_FILE.name,
        "segments": 0,
        "segment_ticks": DEFAULT_SEGMENT_TICKS,
    }
    extra = {"stratum": NO_STRATA, "split": "train", "segments": segments}
    tables = [f"[[mix]]\n{tomli_w.dumps(entry)}", f"[[mix.extra]]\n{tomli_w.dumps(extra)}", *map(_case_text, cases)]
    with path.open("a", encoding="utf-8") as recipe:
        recipe.write("\n" + "\n".join(tables))


def _case_text(case: Case) -> str:
    """A line for each key. A case's names and numbers read the same in JSON as in TOML."""
    return "[[mix.parameters.cases]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in case.items())

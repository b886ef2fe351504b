"""From a dataset and its simulator to a recipe that grows the train split around the failures: rank, search, write."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import tomli_w

from .....capture.plans.plan import Plan
from .....capture.recipes.top_up import Cell, check_top_up, write_top_up
from .....datasets.reader import Dataset, open_dataset
from .....engine_bridge.errors import InputError
from .....engine_bridge.iso.engine import IsoEngine
from .....engine_bridge.seeds import stable_id
from .....scenarios.episodes import DEFAULT_SEGMENT_TICKS, NO_STRATA
from ...stored import load_simulator
from .ranking import Scorer, rank_moments, rank_strata
from .search import SCENARIO_FILE, Case, Search

MOMENTS_REPORTED = 20
_FRESH_PLAYS = 2

MOST_STRATA = 24


@dataclass(frozen=True)
class MiningRequest:
    data: str
    models: Path
    out: Path
    ticks: int
    rank_ticks: int
    trials: int
    seed: int
    device: str
    trust_code: bool = False


def mine(request: MiningRequest) -> dict[str, Any]:
    """Half of the new ticks go to the worst recorded strata, and the rest to the cases that the search found."""
    dataset, stored = open_dataset(request.data), load_simulator(request.models, request.device)
    stored.card.require_vocabulary(dataset.spec.vocabulary)
    plan, options = check_destination(dataset, request.out, request.trust_code), dataset.manifest.engine_options
    if "simulator" in options.learned:
        raise InputError(f"A learned world recorded {dataset.store.uri}. Mine a dataset that the engine recorded.")
    engine, random = IsoEngine(options), Random(request.seed)

    moments = rank_moments(dataset, Scorer(stored.network, engine, dataset.spec), request.rank_ticks, random)
    if not moments:
        raise InputError(f"{dataset.store.uri} has no train or val episodes, and mining never reads the test split.")
    rates = rank_strata(moments)
    wanted = share_out(plan, rates, request.ticks // 2 if request.trials else request.ticks)

    search = Search(Scorer(stored.network, engine), options, random)
    elite = search.run(request.trials) if request.trials else []
    segments = -(-request.ticks // (2 * DEFAULT_SEGMENT_TICKS)) if elite else 0
    # The search's own scores flatter the cases that it chose by them.
    replayed = [search.play(candidate.case) for candidate in elite for _ in range(_FRESH_PLAYS)]
    write_recipe(dataset, request.out, wanted, [candidate.case for candidate in elite], segments)

    ranked_ticks = sum(moment.ticks for moment in moments)
    return {
        "recipe": str(request.out),
        "dataset": dataset.store.uri,
        "ranked_ticks": ranked_ticks,
        "disagreement_per_tick": {
            "recorded": sum(moment.disagreement for moment in moments) / ranked_ticks,
            "random_cases": fmean(search.random_scores) / DEFAULT_SEGMENT_TICKS if elite else None,
            "found_cases": fmean(replayed) / DEFAULT_SEGMENT_TICKS if elite else None,
        },
        "moments": [one._asdict() | {"episode_id": str(one.episode_id)} for one in moments[:MOMENTS_REPORTED]],
        "strata": [
            {"scenario": scenario, "stratum": stratum, "segments": count, "per_tick": rates[scenario, str(stratum)]}
            for (scenario, stratum, _), count in wanted.items()
        ],
        "cases": [{"disagreement": candidate.score, **candidate.case} for candidate in elite],
        "case_segments": segments,
    }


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

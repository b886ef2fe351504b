"""From a dataset and its simulator to a recipe: rank, search, write."""

from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

from .....datasets.reader import open_dataset
from .....engine_bridge.errors import InputError
from .....engine_bridge.iso.engine import IsoEngine
from .....scenarios.episodes import DEFAULT_SEGMENT_TICKS
from ...stored import load_simulator
from .disagreement import Judge
from .ranking import rank_moments, rank_strata
from .recipe import check_destination, share_out, write_recipe
from .search import Search

MOMENTS_REPORTED = 20
_FRESH_PLAYS = 2


@dataclass(frozen=True)
class MiningOrder:
    data: str
    models: Path
    out: Path
    ticks: int
    rank_ticks: int
    trials: int
    seed: int
    device: str
    trust_code: bool = False


def mine(order: MiningOrder) -> dict[str, Any]:
    """Half of the new ticks go to the worst recorded strata, and the rest to the cases that the search found."""
    dataset, stored = open_dataset(order.data), load_simulator(order.models, order.device)
    stored.card.require_vocabulary(dataset.spec.vocabulary)
    plan, options = check_destination(dataset, order.out, order.trust_code), dataset.manifest.engine_options
    if "simulator" in options.learned:
        raise InputError(f"A learned world recorded {dataset.store.uri}. Mine a dataset that the engine recorded.")
    engine, random = IsoEngine(options), Random(order.seed)

    moments = rank_moments(dataset, Judge(stored.network, engine, dataset.spec), order.rank_ticks, random)
    if not moments:
        raise InputError(f"{dataset.store.uri} has no train or val episodes, and mining never reads the test split.")
    rates = rank_strata(moments)
    wanted = share_out(plan, rates, order.ticks // 2 if order.trials else order.ticks)

    search = Search(Judge(stored.network, engine), options, random)
    elite = search.run(order.trials) if order.trials else []
    segments = -(-order.ticks // (2 * DEFAULT_SEGMENT_TICKS)) if elite else 0
    # The search's own scores flatter the cases that it chose by them.
    replayed = [search.play(candidate.case) for candidate in elite for _ in range(_FRESH_PLAYS)]
    write_recipe(dataset, order.out, wanted, [candidate.case for candidate in elite], segments)

    ranked_ticks = sum(moment.ticks for moment in moments)
    return {
        "recipe": str(order.out),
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

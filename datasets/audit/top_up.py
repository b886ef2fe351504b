"""Works out which segments would fill the holes that an audit found, and which failed checks they are sure to mend."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...scenarios.episodes import parse_stratum_label
from .balance import expected_skills
from .plan import PlannedEntry, Routes
from .situation_top_up import Search
from .totals import Totals
from .wording import Evidence


class Addition(NamedTuple):
    scenario: str
    stratum: str
    split: str | None
    """None where any will do."""
    entry: str
    segments: int


class TopUp(NamedTuple):
    additions: list[Addition]
    mends: set[str]
    """The checks that pass once it is recorded."""
    searches: Sequence[Search] = ()


def plan_top_up(evidence: Evidence, totals: Totals, all_routes: Routes) -> TopUp:
    """Recording a top-up records the missing shards too, so it adds only what the whole plan would still lack."""
    thresholds, hazards = evidence.thresholds, evidence.figures["hazards"]
    casts, has_every_skill = _casts(evidence, totals, all_routes)
    additions: list[Addition] = []
    unsure = set() if has_every_skill else {"min_skill_casts"}
    for row in evidence.figures["mix"]["strata"]["rows"]:
        key, least = (row["scenario"], row["stratum"]), thresholds.min_split_segments
        lacking = +Counter({split: least - row["splits"][split] for split in row["meant_for"]})
        short = thresholds.min_stratum_segments - max(row["segments"], row["planned"] or 0)
        # Only the strata of an open entry can be asked for.
        routes = [route for route in all_routes.get(key, ()) if route.entry.is_open]
        for split in lacking.keys() - {split for route in routes for split in route.splits}:
            unsure.add("min_split_segments")
            del lacking[split]
        if not routes:
            unsure.update(["min_stratum_segments"] * (short > 0))
            continue
        wanted = max(short, casts[key] * max(route.entry.segments_per_episode for route in routes))
        for split, count in lacking.items():
            route = max((route for route in routes if split in route.splits), key=lambda route: route.certain)
            additions.append(
                Addition(*key, split, route.entry.asked_name, _in_whole_groups(count, route.entry, totals))
            )
            wanted -= additions[-1].segments
            if not route.certain:
                unsure.add("min_split_segments")
        if wanted > 0:
            entry = routes[0].entry
            additions.append(Addition(*key, None, entry.asked_name, _in_whole_groups(wanted, entry, totals)))

    # Damage takes a repair, and a shard that was set aside is likely to fail again.
    if not all_routes or hazards["damaged_files"]["count"] or any(hazards["missing_shards"]["shards"].values()):
        return TopUp(additions, set())
    mends = {"min_stratum_segments", "min_split_segments", "min_skill_casts"} - unsure
    if hazards["missing_shards"]["count"]:
        mends |= {"max_missing_shards", "min_scenario_share", "min_stratum_share"}
    return TopUp(additions, mends)


def _in_whole_groups(segments: int, entry: PlannedEntry, totals: Totals) -> int:
    return segments + -segments % entry.group_size(totals)


def _casts(evidence: Evidence, totals: Totals, routes: Routes) -> tuple[Counter[tuple[str, str]], bool]:
    """The casts that are lacking, spread over the strata that name each skill; and whether that makes up for all."""
    hazards = evidence.figures["hazards"]
    wanted: Counter[tuple[str, str]] = Counter()
    if hazards["missing_shards"]["count"]:
        return wanted, False
    named = {
        key: evidence.game.skills_named(parse_stratum_label(key[1]))
        for key, each in routes.items()
        if any(route.entry.is_open for route in each)
    }
    # A stratum may name a skill and not cast it, unless it is damage that took the casts away.
    uncast = () if hazards["damaged_files"]["count"] else totals.tallies["uncast"]
    has_all = True
    for skill, casts in expected_skills(evidence).items():
        if (lacking := evidence.thresholds.min_skill_casts - casts) > 0:
            keys = [key for key, skills in named.items() if skill in skills and (*key, skill) not in uncast]
            has_all &= bool(keys)
            wanted |= Counter({key: math.ceil(lacking / len(keys)) for key in keys})
    return wanted, has_all

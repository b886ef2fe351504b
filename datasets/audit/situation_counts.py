"""Counts the recipe's situations as `isoloom find` does. Each shard's counts are kept until it or a query changes."""

import contextlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...engine_bridge.errors import InputError, one_line
from ...engine_bridge.protocol import EngineSpec
from ...engine_bridge.seeds import stable_id
from ..reader import Dataset
from ..situations.counting import Counts
from ..situations.query import Query
from ..situations.search import search
from ..storage.faults import AccessError, DamagedFileError
from ..storage.outputs import Outputs
from .sources import Seen
from .thresholds import Thresholds
from .units import Unit

SAMPLES_A_SITUATION = 6
_KEPT, _COUNTING_VERSION = "_meta/situations", "1"


class UnitCounts(NamedTuple):
    states: dict[str, Any]
    """Of each situation's `Counts`."""
    seen: list[tuple[str, str, str, str, int]]
    """A situation, its stratum, an entry, the entry's stratum, and how many episodes show it there."""


@dataclass
class Searched:
    counts: Counts
    seen: defaultdict[str, Seen] = field(default_factory=lambda: defaultdict(Counter))
    """By the query's stratum."""
    damaged_shards: int = 0
    """Those that could not be searched."""


def checked_queries(thresholds: Thresholds, spec: EngineSpec) -> dict[str, Query]:
    queries = {}
    for name, limits in thresholds.situations.items():
        with _naming(name):
            if limits.where is None:
                raise InputError(f'It has no query. Add one, as in where = "{one_line(name)}.sql".')
            queries[name] = Query(limits.where.situation, spec)
            if limits.min_stratum_segments and not queries[name].axes:
                raise InputError("`min_stratum_segments` needs strata. Give the query one more column, such as kind.")
    return queries


def kept_counts(dataset: Dataset, queries: Mapping[str, Query]) -> Outputs:
    texts = sorted((name, query.situation.sql) for name, query in queries.items())
    return Outputs(dataset.store, _KEPT, f"{_COUNTING_VERSION}-{stable_id(texts):x}")


def search_unit(dataset: Dataset, queries: Mapping[str, Query], unit: Unit) -> UnitCounts | None:
    """None if the shard is damaged, which has a check of its own."""
    kept, key = kept_counts(dataset, queries), f"{unit.name}.json"
    with contextlib.suppress(DamagedFileError):
        return UnitCounts(*json.loads(kept.open(unit).read(key)))
    counts = {name: Counts(dataset, query, SAMPLES_A_SITUATION) for name, query in queries.items()}
    seen = Counter[tuple[str, str, str, str]]()
    try:
        shard = dataset.shard(unit.name)
        for name, query in queries.items():
            with _naming(name):
                for found in search(query, shard):
                    strata, episode = counts[name].add(found), found.episode
                    if episode.parent_id is None:
                        seen.update((name, stratum, episode.entry, episode.stratum) for stratum in strata)
    except DamagedFileError:
        return None
    result = UnitCounts({name: each.state() for name, each in counts.items()}, [(*key, n) for key, n in seen.items()])
    with contextlib.suppress(AccessError):
        kept.write(unit, {key: json.dumps(result).encode()})
    return result


def merged_counts(
    dataset: Dataset, queries: Mapping[str, Query], units: Iterable[UnitCounts | None]
) -> dict[str, Searched]:
    searched = {name: Searched(Counts(dataset, query, SAMPLES_A_SITUATION)) for name, query in queries.items()}
    for unit in units:
        for name, each in searched.items():
            if unit is None:
                each.damaged_shards += 1
            else:
                each.counts.merge(unit.states[name])
        for name, label, entry, stratum, episodes in unit.seen if unit else ():
            searched[name].seen[searched[name].counts.stratum(label)][entry, stratum] += episodes
    return searched


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In [audit.situations.{one_line(name)}]: {error}") from None

"""What a query finds in each segment, kept so that paging and filtering do not run it again."""

from typing import Any

from ...datasets.reading.episode import Shard
from ...datasets.reading.source import Cache
from ...datasets.situations.query import Query, Situation
from ...datasets.situations.search import search
from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import EngineSpec
from ...engine_bridge.records import NOBODY

Find = dict[str, Any]
"""A moment, with the first `tick` at which one segment shows it."""

_CACHE_BYTES = 64 << 20
_FIND_BYTES = 500


class Finds:
    def __init__(self) -> None:
        self._cache = Cache(_CACHE_BYTES)

    def check(self, situation: Situation, spec: EngineSpec) -> Query:
        """Raises `InputError` with DuckDB's message."""
        return self._cache.get(situation, lambda: Query(situation, spec), lambda _: _FIND_BYTES + len(situation.sql))

    def in_shard(self, query: Query, shard: Shard) -> dict[int, list[Find]]:
        """By the id of each segment that shows any, the earliest first."""

        def load() -> dict[int, list[Find]] | str:
            try:
                return _search(query, shard)
            except InputError as error:  # It is kept too, since it may have taken a minute to come.
                return str(error)

        def weigh(found: dict[int, list[Find]] | str) -> int:
            return len(found) if isinstance(found, str) else _FIND_BYTES * (1 + sum(map(len, found.values())))

        found = self._cache.get((query.situation, shard.digest), load, weigh)
        if isinstance(found, str):
            raise InputError(found)
        return found


def _search(query: Query, shard: Shard) -> dict[int, list[Find]]:
    return {
        segment.segment_id: [
            {
                "tick": tick,
                "start_tick": moment.start_tick,
                "ticks": moment.ticks,
                "subjects": [] if moment.entity_id == NOBODY else [moment.entity_id],
                "stratum": ", ".join(f"{axis}={value}" for axis, value in zip(query.axes, moment.stratum, strict=True)),
            }
            for moment, tick in sorted(shown.items(), key=lambda pair: pair[1])
        ]
        for found in search(query, shard)
        for segment, shown in found.views()
    }

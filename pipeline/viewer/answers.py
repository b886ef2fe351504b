"""What the page can ask about a dataset. Ids travel as text, since JavaScript's numbers would round them."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from ...datasets.audit.figures import in_split_order
from ...datasets.reader import Dataset, Episode, Segment
from ...datasets.reading.selection import Selection
from ...datasets.situations.query import Query as CheckedQuery
from ...datasets.situations.query import Situation
from ...datasets.storage.schemas import to_arrow
from ...engine_bridge.audit_profile import column_names
from ...engine_bridge.errors import InputError, IsoloomError
from ...engine_bridge.records import Rows
from ...engine_bridge.seeds import stable_id
from ..previews.clips import picture_url
from .finds import Find, Finds
from .minimaps import minimap

Query: TypeAlias = Mapping[str, str]
Answer: TypeAlias = dict[str, Any]

PAGE_LENGTH = 100
_MOST_COUNTED = 5_000
"""Beyond so many further matches, a search stops counting."""


class Answers:
    def __init__(self, dataset: Dataset, where: Situation | None = None) -> None:
        """`where` holds for every question that does not give one, even an empty one."""
        self._dataset, self._where, self._finds = dataset, where.sql if where else "", Finds()
        if where:
            self._finds.check(where, dataset.spec)
        self.by_path: dict[str, Callable[[Query], Answer]] = {
            f"/api/{question.__name__}": question
            for question in (self.version, self.dataset, self.segments, self.place, self.episode, self.tick)
        }

    def version(self, _: Query) -> Answer:
        """Changes when the dataset does. The page asks every few seconds."""
        dataset = self._reopen()
        planned = [(entry.name, entry.segments) for entry in dataset.manifest.entries]
        return {"version": str(stable_id(planned, [shard.digest for shard in dataset.shards]))}

    def dataset(self, _: Query) -> Answer:
        """What can be filtered by. The dataset is read for it only if its entries do not say."""
        dataset = self._dataset
        entries = dataset.manifest.entries if all(entry.scenario for entry in dataset.manifest.entries) else ()
        planned = [(entry.scenario, stratum) for entry in entries for stratum in entry.strata]
        strata: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for scenario, stratum in planned or ((each.scenario, each.stratum) for each in dataset.episodes()):
            strata[scenario][stratum] = None
        return {
            "name": dataset.store.uri,
            "where": self._where,
            "tick_rate": dataset.spec.tick_rate,
            "strata": [(scenario, list(names)) for scenario, names in strata.items()],
            "events": column_names(dataset.spec, "events", "kind") or (),
            "splits": in_split_order(split for shard in dataset.shards for split in shard.summary.splits),
        }

    def segments(self, query: Query) -> Answer:
        """From `offset`; or the page that has the segment `around`, if the filters let that through."""
        offset, length = _number(query, "offset", 0), _number(query, "length", PAGE_LENGTH)
        if "around" in query:
            wanted = _number(query, "around")
            places = (place for place, each in enumerate(self._filtered(query)) if each.segment_id == wanted)
            offset = next(places, 0) // PAGE_LENGTH * PAGE_LENGTH
        found = self._filtered(query)
        passed = sum(1 for _ in islice(found, offset))
        page = [_segment_row(segment, self._found_in(segment, query)) for segment in islice(found, length)]
        rest = sum(1 for _ in islice(found, _MOST_COUNTED))
        total = passed + len(page) + rest
        return {"segments": page, "offset": passed, "total": total, "uncounted": rest == _MOST_COUNTED}

    def place(self, query: Query) -> Answer:
        """The episode, player and tick that a link names; for an empty link, the start of the list's first segment."""
        known = self._dataset
        try:
            return self._place(query)
        except InputError:
            if self._reopen() is known:
                raise
        return self._place(query)

    def _place(self, query: Query) -> Answer:
        filters = query
        if "id" in query:
            query = self._named_by_id(_number(query, "id"))
        if "episode" in query:
            episode = self._episode(query)
            segment = _linked_segment(episode.segments(), query)
        elif query.keys() & {"segment", "moment"}:
            segment = _linked_segment(self._dataset.segments(), query)
            assert segment is not None
            episode = segment.episode
        elif segment := next(self._filtered(query), None):
            episode = segment.episode
        else:
            raise InputError(f"{self._dataset.store.uri} has no such segments yet.")
        player = _number(query, "player", segment.player if segment else episode.players[0])
        if player not in episode.players:
            raise InputError(f"Episode {episode.episode_id} has players {list(episode.players)}, not {player}.")
        starts = {str(moment.moment_id): moment.start_tick for moment in episode.moments()}
        found = self._found_in(segment, filters) if segment else []
        start = found[0]["tick"] if found else segment.start_tick if segment else 0
        tick = _tick(query, episode, starts.get(query.get("moment", ""), start))
        segment_id = str(segment.segment_id) if segment else None
        return {"episode_id": str(episode.episode_id), "player": player, "tick": tick, "segment_id": segment_id}

    def _named_by_id(self, wanted: int) -> Query:
        """For a link of digits alone."""
        with contextlib.suppress(InputError):
            return {"episode": str(self._dataset.episode(wanted).episode_id)}
        for each in self._dataset.segments():
            if wanted in (each.segment_id, each.moment_id):
                return {
                    "episode": str(each.episode_id),
                    "segment" if wanted == each.segment_id else "moment": str(wanted),
                }
        raise InputError(f"This dataset has no segment, moment or episode {wanted}. Choose a segment from the list.")

    def episode(self, query: Query) -> Answer:
        episode = self._episode(query)
        events, kinds = episode.rows("events"), column_names(self._dataset.spec, "events", "kind")
        return {
            "episode_id": str(episode.episode_id),
            **{name: getattr(episode, name) for name in ("scenario", "stratum", "split", "ticks", "players")},
            "branch": _branch(episode),
            "segments": [_segment_row(segment, self._found_in(segment, query)) for segment in episode.segments()],
            "moments": [
                {"moment_id": str(moment.moment_id), "label": moment.label or "moment"}
                | {name: getattr(moment, name) for name in ("start_tick", "ticks", "subjects")}
                for moment in episode.moments()
            ],
            "event_ticks": [
                (kinds[kind] if kinds else str(kind), np.unique(events["tick"][events["kind"] == kind]).tolist())
                for kind in np.unique(events["kind"]).tolist()
            ],
        }

    def tick(self, query: Query) -> Answer:
        """Everything of one tick in one answer, so that the page cannot mix two."""
        episode = self._episode(query)
        tick = _tick(query, episode, 0)
        state = episode.clip(tick, 1, frames=False, state=True).state or {}
        actions = state["actions"]
        return {
            "views": [_view(self._dataset, episode, player, tick) for player in episode.players],
            "minimap": minimap(self._dataset, episode, state),
            "actions": self._readable("actions", actions[np.isin(actions["entity_id"], episode.players)]),
            "events": self._readable("events", state["events"]),
            "entities": self._readable("entities", state["entities"]),
        }

    def _reopen(self) -> Dataset:
        self._dataset = self._dataset.reopened()
        return self._dataset

    def _filtered(self, query: Query) -> Iterator[Segment]:
        dataset, where = self._dataset, self._checked(query)
        names = (query.get(name) or None for name in ("scenario", "stratum", "split", "event"))
        selection = Selection(dataset.manifest, dataset.shards, *names)
        for shard in selection.shards:
            if where is None:
                yield from selection.segments_of(shard)
            elif found := self._finds.in_shard(where, shard):
                yield from (segment for segment in selection.segments_of(shard) if segment.segment_id in found)

    def _checked(self, query: Query) -> CheckedQuery | None:
        """`where` is a query's text. It never names a file."""
        sql = query.get("where", self._where).rstrip()
        return self._finds.check(Situation(sql), self._dataset.spec) if sql else None

    def _found_in(self, segment: Segment, query: Query) -> list[Find]:
        with contextlib.suppress(InputError):  # The list tells what is wrong with the query, and a link still opens.
            if where := self._checked(query):
                return self._finds.in_shard(where, segment.episode.shard).get(segment.segment_id, [])
        return []

    def _episode(self, query: Query) -> Episode:
        return self._dataset.episode(_number(query, "episode"))

    def _readable(self, table: str, rows: Rows) -> list[dict[str, Any]]:
        spec = self._dataset.spec
        columns = {
            name: column.to_pylist() for name, column in to_arrow(rows, spec.table(table), spec.vocabulary).items()
        }
        del columns["tick"]
        return [dict(zip(columns, map(str, values), strict=True)) for values in zip(*columns.values(), strict=True)]


def _linked_segment(segments: Iterable[Segment], query: Query) -> Segment | None:
    wanted = {f"{name}_id": _number(query, name) for name in ("segment", "moment") if name in query}
    found = next(
        (each for each in segments if all(getattr(each, name) == value for name, value in wanted.items())), None
    )
    if wanted and found is None:
        names = " and ".join(f"{name.removesuffix('_id')} {value}" for name, value in wanted.items())
        raise InputError(f"This dataset has no {names}. Choose a segment from the list.")
    return found


def _segment_row(segment: Segment, found: list[Find]) -> dict[str, Any]:
    plain = {name: getattr(segment, name) for name in ("scenario", "stratum", "split", "player", "start_tick", "ticks")}
    ids = {"segment_id": str(segment.segment_id), "episode_id": str(segment.episode_id)}
    return plain | ids | {"branch": _branch(segment.episode), "found": found}


def _branch(episode: Episode) -> dict[str, Any] | None:
    if episode.parent_id is None:
        return None
    branches = [each.episode_id for each in episode.family() if each.parent_id is not None]
    return {
        "number": branches.index(episode.episode_id) + 1,
        "parent_id": str(episode.parent_id),
        "tick": episode.fork_tick,
    }


def _tick(query: Query, episode: Episode, default: int) -> int:
    tick = _number(query, "tick", default)
    if tick > episode.ticks:
        raise InputError(f"Episode {episode.episode_id} has ticks 0 to {episode.ticks}, not {tick}.")
    return tick


def _number(query: Query, name: str, default: int | None = None) -> int:
    text = query.get(name, str(default))
    if not (text.isascii() and text.isdecimal() and len(text) < 20 and int(text) < 2**63):
        raise InputError(f"`{name}` must be a whole number, not {query.get(name, '')!r}.")
    return int(text)


def _view(dataset: Dataset, episode: Episode, player: int, tick: int) -> dict[str, Any]:
    """A stored frame where there is one; otherwise one drawn from state, if the engine can do that."""
    covered = (each.player == player and 0 <= tick - each.start_tick < each.ticks for each in episode.segments())
    stored = episode.shard.frame_mode == "stored" and any(covered)
    if not stored and not dataset.spec.abilities.draw_from_state:
        return {"player": player, "missing": "No frame is stored for this tick, and the engine cannot draw one."}
    try:
        frames = episode.clip(tick, 1, player, frames=True).frames
    except IsoloomError as error:  # The tables may still be whole.
        return {"player": player, "missing": str(error)}
    assert frames is not None
    return {"player": player, "source": "stored" if stored else "drawn from state", "image": picture_url(frames[0, 0])}

"""What the audit knows of a game: its labels, and what else its rows mean.

A label is something that a model may be asked to predict. The default profile follows from an engine's declaration.
An engine that has more to say offers a subclass as its `audit_profile`.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .audit_batch import NO_ROW, Batch, Flags, Indices, hash_fields
from .crossing import Crossing, declared_crossing
from .protocol import EngineOptions, EngineSpec, Size
from .records import EpisodeRecord, MapRecord, Rows


class Readings(NamedTuple):
    """A label's value in each row that has one."""

    codes: NDArray[Any]
    previous: Indices
    """The reading that a guess of "the same as before" would repeat, or `NO_ROW`."""
    episode: Indices
    seen: Flags

    def only(self, kept: Flags) -> "Readings":
        """Some of the readings. One that followed a dropped reading has no previous one."""
        places = np.append(np.where(kept, np.cumsum(kept) - 1, NO_ROW), NO_ROW)
        return Readings(self.codes[kept], places[self.previous[kept]], self.episode[kept], self.seen[kept])


class Label(NamedTuple):
    key: str
    title: str
    rows: str
    """What is counted, in the plural."""
    names: tuple[str, ...] | None
    """Its values in code order; None where the codes are plain numbers."""
    read: Callable[[Batch], Readings]
    unusual: tuple[str, ...] = ()
    """Values that a sound dataset need not have."""
    axes: tuple[str, ...] = ()
    """If each value is several names joined by `/`, what those are. The page then shows a grid."""
    shows_switches: bool = False
    """Whether the page says how often its value changes."""


def column_names(spec: EngineSpec, table: str, column: str) -> tuple[str, ...] | None:
    enum = next(field.enum for field in spec.table(table).fields if field.name == column)
    return tuple(spec.vocabulary[enum]) if enum else None


def entity_label(spec: EngineSpec, column: str, title: str, unusual: tuple[str, ...] = ()) -> Label:
    """A column of `entities` as a label: its names if it is an enumeration, or else its whole numbers."""
    names = column_names(spec, "entities", column)
    return Label(column, title, "entity ticks", names, partial(read_entities, column=column), unusual)


def action_label(spec: EngineSpec, column: str, players: bool = True) -> Label:
    key, title, rows = (
        (f"action_{column}", f"Players' actions: {column}", "player ticks")
        if players
        else (f"other_action_{column}", f"Other entities' actions: {column}", "entity ticks")
    )
    return Label(key, title, rows, column_names(spec, "actions", column), partial(_read_actions, column, players))


def event_label(spec: EngineSpec, unusual: tuple[str, ...] = ()) -> Label:
    return Label("event", "Events", "events", column_names(spec, "events", "kind"), _read_event_kinds, unusual)


def read_entities(batch: Batch, column: str) -> Readings:
    entities = batch.entities
    return Readings(entities.rows[column], entities.previous, entities.episode, batch.seen[:-1])


def read_events(batch: Batch, chosen: Indices, codes: NDArray[Any], by_source: bool) -> Readings:
    """Each follows the last chosen event of its episode or its source. It is seen if its source or target is."""
    rows, clock, episode = batch.events.rows[chosen], batch.events.clock[chosen], batch.events.episode[chosen]
    source, target = (batch.entities.find(clock, rows[name]) for name in ("source_id", "target_id"))
    groups = (episode << 32) + rows["source_id"] if by_source else episode
    order = np.argsort(groups, kind="stable")
    previous = np.full(len(order), NO_ROW)
    previous[order[1:]] = np.where(np.diff(groups[order]) == 0, order[:-1], NO_ROW)
    return Readings(codes, previous, episode, batch.seen[source] | batch.seen[target])


def read_ticks(batch: Batch, by_clock: NDArray[Any]) -> Readings:
    """One reading for each state, from an array as long as the clock. It is seen if a segment covers it."""
    episode = np.repeat(np.arange(len(batch.episodes)), np.diff(batch.starts))
    clock = np.arange(len(episode))
    covered = np.zeros(len(clock), np.bool_)
    covered[batch.segment_ticks[1]] = True
    return Readings(by_clock, clock - 1, episode, covered).only(clock - batch.starts[episode] <= batch.ticks[episode])


def _read_entity_counts(batch: Batch) -> Readings:
    return read_ticks(batch, np.bincount(batch.entities.clock, minlength=batch.starts[-1]))


def _read_counts_on_screen(batch: Batch) -> Readings:
    segment, clock = batch.segment_ticks
    sighted, row = batch.sightings
    shifts = np.searchsorted(segment, np.arange(len(batch.segments))) - batch.of_segments("clock")
    counts = np.bincount(batch.entities.clock[row] + shifts[sighted], minlength=len(clock))
    previous = np.where(np.diff(segment, prepend=-1) == 0, np.arange(len(clock)) - 1, NO_ROW)
    return Readings(counts, previous, batch.of_segments("episode")[segment], np.ones(len(clock), np.bool_))


ENTITY_COUNT = Label("entity_count", "Entities in the world", "ticks", None, _read_entity_counts)
ON_SCREEN_COUNT = Label("on_screen_count", "Entities on screen", "segment frames", None, _read_counts_on_screen)


def _read_actions(column: str, players: bool, batch: Batch) -> Readings:
    actions = batch.actions
    readings = Readings(actions.rows[column], actions.previous, actions.episode, batch.seen[batch.actors])
    return readings.only(batch.players_actions == players)


def _read_event_kinds(batch: Batch) -> Readings:
    return read_events(batch, np.arange(len(batch.events.rows)), batch.events.rows["kind"], by_source=False)


LAGS = (-2, -1, 0, 1, 2)
"""By how many ticks actions are tried late; 0 is how they should be."""


class Agreement(NamedTuple):
    """How well the recorded actions explain the recorded steps."""

    episode: Indices
    """Each step's episode."""
    explained: Mapping[int, Flags]
    """For each of `LAGS`, the steps that agree with the action that many ticks later."""


class AuditProfile:
    """What can be audited of any game, from its declaration alone. An engine that knows more subclasses it."""

    exact_steps = False
    """Whether all steps of a sound episode agree with their actions, or only more than at any other lag."""
    near = 1
    """Positions count as nearly equal within a square of this side."""
    has_directions = False
    """Whether `held_keys` are directions, which can reverse."""
    has_prefix = False
    has_fixed_maps = False
    """Whether a scenario can draw a map, which takes its episode to the `fixed_map_split`."""
    set_by_the_map: tuple[str, ...] = ()
    """Labels that are bound to drift, since each split has a few maps of its own."""
    set_by_a_holdout: tuple[str, ...] = ()
    """Those that are bound to drift where an environment is held out."""
    reference_mix: ClassVar[Mapping[str, int]] = {}
    """The segments of each scenario in the Agora-2 report's renderer corpus. Shown for reference; no check uses it."""
    skills: tuple[str, ...] = ()
    skill_tables: tuple[str, ...] = ()

    def __init__(self, spec: EngineSpec, options: EngineOptions, resolution: Size) -> None:
        self.spec = spec
        self.inputs = self._columns("actions", "tick", "entity_id", "driver")
        state = self._columns("entities", "tick", "entity_id")
        self.position: list[str] = [name for name in ("x", "y") if name in state]
        self.identity: list[str] = [name for name in ("kind",) if name in state]
        self.motion = self.position or state
        """Columns of `entities` whose change is certain to show in the picture."""
        self.animation = state
        """Those whose change shows if it goes on."""
        self.least_shown: dict[str, int] = {}
        """For some of those columns, the smallest change that shows."""
        self.scene: list[str] = []
        """Moments with the same values of these on screen are duplicates; with none, it takes the same rows."""
        self.content_tables = [table.name for table in self.spec.tables]
        """Episodes with the same rows in these tables are duplicates."""
        self.thumbnail_source_size = resolution

    def labels(self) -> list[Label]:
        """What the report counts, charts and compares between splits."""
        actions, entities = self.spec.table("actions").fields, self.spec.table("entities").fields
        return [
            *(action_label(self.spec, field.name) for field in actions if field.enum or field.dtype[-1] in "1?"),
            *(entity_label(self.spec, field.name, f"Entities: {field.name}") for field in entities if field.enum),
            event_label(self.spec),
            ENTITY_COUNT,
            ON_SCREEN_COUNT,
        ]

    def crossing(self) -> Crossing:
        """The traits whose rare combinations the report proposes as situations."""
        return declared_crossing(self.spec)

    def held_keys(self, actions: Rows) -> NDArray[Any]:
        """A number for what each action holds down; 0 for nothing."""
        return np.where(self.has_input(actions), hash_fields(actions, self.inputs), 0)

    def has_input(self, actions: Rows) -> Flags:
        return np.asarray(np.any([actions[name] != 0 for name in self.inputs], axis=0))

    def reverses(self, before: NDArray[Any], after: NDArray[Any]) -> Flags:
        """Which changes of `held_keys` turn right round."""
        return np.zeros(len(after), np.bool_)

    def agreement(self, batch: Batch) -> Agreement | None:
        """Steps are the ticks at which a player's velocity changes, as it should when the input does."""
        if not self.position:
            return None
        entities, actions = batch.entities, batch.actions
        before = entities.previous
        turns = np.zeros(len(before), np.bool_)
        for name in self.position:
            place = entities.rows[name].astype(np.int64)
            velocity = np.sign(place - place[before])
            turns |= velocity != velocity[before]
        steps = np.flatnonzero(turns & (before != NO_ROW) & (before[before] != NO_ROW))
        keys = self.held_keys(actions.rows)
        changes = np.append((keys != keys[actions.previous]) & (actions.previous != NO_ROW), False)
        clock, ids = entities.clock[steps] - 1, entities.rows["entity_id"][steps]
        return Agreement(entities.episode[steps], {lag: changes[actions.find(clock + lag, ids)] for lag in LAGS})

    def map_visits(self, batch: Batch) -> Iterator[tuple[int, int]]:
        """Each map and cell that a player stood on."""
        return iter(())

    def used_maps(self, batch: Batch) -> Iterator[tuple[int, int]]:
        """Each episode's place, with each map that it is on."""
        return ((place, level) for place, episode in enumerate(batch.episodes) for level in episode["map_ids"])

    def shared_maps(self) -> set[int]:
        """The pooled maps that are meant to be in every split."""
        return set()

    def home_split(self, dealt: str, scenario: str, stratum: Mapping[str, str], drawn_map_split: str | None) -> str:
        """Where an episode that was dealt a split is expected. `drawn_map_split` is for one that draws its map."""
        return dealt

    def walkable_cells(self, level: MapRecord) -> int:
        return 0

    def prefix_omissions(self, record: EpisodeRecord, player: int, start: int, stop: int) -> Counter[str]:
        """What the renderer's prefix leaves out of a segment, by cause."""
        return Counter()

    def skill_traces(self, batch: Batch) -> Iterator[tuple[str, str, int]]:
        """Each table that shows skills in use, with each skill and its number of rows there."""
        return iter(())

    def skills_named(self, stratum: Mapping[str, str]) -> set[str]:
        return set()

    def casts(self, batch: Batch) -> set[tuple[int, str]]:
        """Each episode's place, with each skill that is cast in it."""
        return set()

    def focus(self, entities: Rows, player: int, subjects: list[int]) -> tuple[float, float, float]:
        """Where a thumbnail of this state is centred, and how much of the view it spans, as shares."""
        return 0.5, 0.5, 1.0

    def _columns(self, table: str, *left_out: str) -> list[str]:
        return [field.name for field in self.spec.table(table).fields if field.name not in left_out]

"""One ViZDoom episode, played on the smallest screen: the game lists its objects only when it draws."""

import functools

import numpy as np
from numpy.typing import NDArray

from ..compilation import kernel
from ..errors import InputError
from ..records import EpisodeRecord, GrowingTable, MapRecord, Rows, TableSpec
from .declaration import (
    ACTIONS,
    ENTITIES,
    EVENT_KINDS,
    EVENTS,
    FULL_ANGLE,
    INTERVENTIONS,
    LEVELS,
    PLAYER,
    SLOTS,
    SPEC,
    UNIT,
    WORLD,
    classify,
)
from .events import Event, EventFinder, State
from .game import Action, Game
from .process import Sighting


class VizdoomSession:
    """Steps are noted, and played when the record is asked for.

    A console command works only as part of a tick, so this lets `intervene` join the step before it. If the game
    has played that tick already, or has been lent to another session, the episode is played again from its start.
    """

    def __init__(self, game: Game, level: str, level_map: MapRecord, seed: int) -> None:
        self._game, self._level, self._map, self._seed = game, level, level_map, seed
        self._actions: list[Action] = []
        self._interventions: dict[int, list[tuple[int, ...]]] = {}
        self._playing: _Playing | None = None
        self._record: EpisodeRecord | None = None

    @property
    def tick(self) -> int:
        return len(self._actions)

    def step(self, actions: Rows) -> None:
        _check(ACTIONS, actions)
        if len(actions) > 1 or (len(actions) and actions["entity_id"][0] != PLAYER):
            raise InputError(f"ViZDoom takes one action a tick, for entity {PLAYER}, its only player.")
        self._actions.append(Action(self.tick, *actions[0].item()[1:]) if len(actions) else Action(self.tick))
        self._record = None

    def intervene(self, interventions: Rows) -> None:
        _check(INTERVENTIONS, interventions)
        if not self.tick:
            raise InputError("In ViZDoom an intervention is part of a tick. Take a step first.")
        last = self.tick - 1
        self._interventions.setdefault(last, []).extend((last, *row[1:]) for row in interventions.tolist())
        self._record = None
        if self._playing is not None and self._playing.tick > last:
            self._playing = None

    def record(self) -> EpisodeRecord:
        if self._record is None:
            if self._playing is None or self._game.holder is not self._playing.token:
                self._playing = _Playing(self._game, self._level, self._map.map_id, self._seed)
            for action in self._actions[self._playing.tick :]:
                self._playing.play(action, self._interventions.get(action.tick, []))
            tables = {name: table.rows for name, table in self._playing.tables.items()}
            self._record = EpisodeRecord(self.tick, tables, (PLAYER,), {self._map.map_id: self._map})
        return self._record


class _Playing:
    """One pass through an episode, from loading its level."""

    def __init__(self, game: Game, level: str, map_id: int, seed: int) -> None:
        self.tick, self.token = 0, object()
        self.tables = {table.name: GrowingTable(table) for table in SPEC.tables}
        self._game, self._tracker, self._finder = game, _EntityTracker(), EventFinder()
        self._constants, self._is_over = (LEVELS.index(level), map_id, seed), False
        game.load(level, seed, self.token)
        self._first, self._picture = game.status(), b""
        self._add_state(self._look())

    def play(self, action: Action, interventions: list[tuple[int, ...]]) -> None:
        self.tables[ACTIONS.name].add([action])
        self.tables[INTERVENTIONS.name].add(interventions)
        self.tick += 1
        before, events = self._state, []
        if not self._is_over:
            self._game.advance(action, interventions, draw=True)
            if self._game.is_over:
                self._is_over, events = True, [Event("end")]
        if self._is_over:
            after = State(before.status, before.entities.copy())
            after.entities["tick"] = self.tick
        else:
            after = self._look()
            events += self._finder.find(before, action, after, bool(interventions), self._tracker.has_changed)
        self.tables[EVENTS.name].add([(action.tick, EVENT_KINDS.index(kind), *rest) for kind, *rest in events])
        self._add_state(after)

    def _look(self) -> State:
        status = self._game.status()
        status = status._replace(
            weapon=status.weapon if 0 <= status.weapon < len(SLOTS) else 0,
            damage_dealt=status.damage_dealt - self._first.damage_dealt,
            damage_taken=status.damage_taken - self._first.damage_taken,
        )
        return State(status, self._tracker.rows(self.tick, self._game.objects()))

    def _add_state(self, state: State) -> None:
        self._state = state
        picture = self._picture if self._is_over else self._game.screen().tobytes()
        is_same, self._picture = picture == self._picture, picture
        self.tables[WORLD.name].add([(self.tick, *self._constants, self._is_over, is_same, *state.status)])
        self.tables[ENTITIES.name].add(state.entities)


def _check(table: TableSpec, rows: Rows) -> None:
    if rows.dtype != table.dtype:
        raise InputError(f"These are not rows of ViZDoom's `{table.name}` table.")
    for column in table.fields if len(rows) else ():
        if column.enum and max(rows[column.name].tolist()) >= len(SPEC.vocabulary[column.enum]):
            raise InputError(f"`{column.name}` of `{table.name}` has a code that its names do not cover.")


_SELF = b"Self"


class _EntityTracker:
    """One episode's objects. Most ticks have the same ones as the last, so what is known of them is kept."""

    def __init__(self) -> None:
        self._entity_ids: dict[int, int] = {}
        self._listed = b""
        self._blank = ENTITIES.empty()
        self.has_changed = False
        """Whether an object came, went or died in the last sighting."""

    def rows(self, tick: int, sighting: Sighting) -> Rows:
        objects = sighting.objects
        listed = objects["id"].tobytes() + objects["name"].tobytes()
        self.has_changed = listed != self._listed
        if self.has_changed:
            self._listed = listed
            self._learn(objects)
        rows = np.frombuffer(bytearray(self._blank), ENTITIES.dtype)
        _fill(rows, tick, objects, self._order)
        rows["visible"][[PLAYER, *(self._places[one] for one in sighting.in_view if one in self._places)]] = 1
        return rows

    def _learn(self, objects: Rows) -> None:
        game_ids, categories = objects["id"].tolist(), objects["category"].tolist()
        known = self._entity_ids
        if not known:
            known[game_ids[categories.index(_SELF)]] = PLAYER
        entity_ids = np.array([known.setdefault(game_id, len(known)) for game_id in game_ids])
        self._order = np.argsort(entity_ids)
        self._places = dict(zip(objects["id"][self._order].tolist(), range(len(objects)), strict=True))
        codes = b"".join(map(_codes, objects["name"].tolist(), categories))
        self._blank = blank = ENTITIES.empty(len(objects))
        blank["entity_id"] = entity_ids[self._order]
        blank["kind"], blank["category"], blank["dead"] = np.frombuffer(codes, np.uint8).reshape(-1, 3)[self._order].T


@functools.cache
def _codes(name: bytes, category: bytes) -> bytes:
    return bytes(classify(name.decode(), category.decode()))


@kernel
def _fill(rows: Rows, tick: int, objects: Rows, order: NDArray[np.intp]) -> None:
    for place in range(len(rows)):
        row, one = rows[place], objects[order[place]]
        row.tick, row.sector = tick, one.sector
        row.x, row.y, row.z = one.x * UNIT, one.y * UNIT, one.z * UNIT
        row.velocity_x, row.velocity_y = one.velocity_x * UNIT, one.velocity_y * UNIT
        row.velocity_z = one.velocity_z * UNIT
        # ViZDoom divides by the largest angle, not by a circle.
        row.angle = round(one.angle * ((FULL_ANGLE - 1) / 360))

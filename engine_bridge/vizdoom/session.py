"""One ViZDoom episode, played on the smallest screen: the game lists its objects only when it draws."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..compilation import kernel, subkernel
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
from .process import OBJECT, Sighting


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
            playing, self._playing = self._playing, None  # One that is interrupted is of no more use.
            if playing is None or self._game.holder is not playing.token:
                playing = _Playing(self._game, self._level, self._map.map_id, self._seed)
            playing.play(self._actions[playing.tick :], self._interventions)
            self._playing, tables = playing, {name: table.rows for name, table in playing.tables.items()}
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
        self._world: list[tuple[int, ...]] = []
        self._state = self._look()

    def play(self, actions: Sequence[Action], interventions: Mapping[int, list[tuple[int, ...]]]) -> None:
        """All the ticks first and their events after, since the game drives our code out of the processor's cache."""
        steps = []
        for action in actions:
            before, was_over = self._state, self._is_over
            if not was_over:
                self._game.advance(action, interventions.get(action.tick, ()), draw=True)
                self._is_over = self._game.is_over
            self.tick += 1
            self._state = self._stand_still() if self._is_over else self._look()
            if not was_over:
                steps.append((before, action, None if self._is_over else self._state, self._tracker.has_changed))
        events = []
        for before, action, after, changed in steps:
            staged = bool(interventions.get(action.tick))
            found = self._finder.find(before, action, after, staged, changed) if after else [Event("end")]
            events += [(action.tick, EVENT_KINDS.index(kind), *rest) for kind, *rest in found]
        self.tables[EVENTS.name].add(events)
        self.tables[ACTIONS.name].add(actions)
        self.tables[INTERVENTIONS.name].add([row for action in actions for row in interventions.get(action.tick, ())])
        self.tables[WORLD.name].add(self._world)
        self._world = []

    def _look(self) -> State:
        status = self._game.status()
        status = status._replace(
            weapon=status.weapon if 0 <= status.weapon < len(SLOTS) else 0,
            damage_dealt=status.damage_dealt - self._first.damage_dealt,
            damage_taken=status.damage_taken - self._first.damage_taken,
        )
        entities = self._tracker.rows(self.tick, self._game.objects())
        return self._noted(State(status, entities), self._game.screen().tobytes())

    def _stand_still(self) -> State:
        entities = self._state.entities.copy()
        entities["tick"] = self.tick
        return self._noted(State(self._state.status, entities), self._picture)

    def _noted(self, state: State, picture: bytes) -> State:
        is_same, self._picture = picture == self._picture, picture
        self._world.append((self.tick, *self._constants, self._is_over, is_same, *state.status))
        self.tables[ENTITIES.name].add(state.entities)
        return state


def _check(table: TableSpec, rows: Rows) -> None:
    if rows.dtype != table.dtype:
        raise InputError(f"These are not rows of ViZDoom's `{table.name}` table.")
    for column in table.fields if len(rows) else ():
        if column.enum and max(rows[column.name].tolist()) >= len(SPEC.vocabulary[column.enum]):
            raise InputError(f"`{column.name}` of `{table.name}` has a code that its names do not cover.")


_SELF = b"Self"
_IDENTITY = np.dtype([("entity_id", "<i4"), ("kind", "u1"), ("category", "u1"), ("dead", "u1")])
_OBJECT_WORDS, _TEXT_WORDS = OBJECT.itemsize // 8, OBJECT["name"].itemsize // 8
_TEXTS_AT = _OBJECT_WORDS - 2 * _TEXT_WORDS, _OBJECT_WORDS - _TEXT_WORDS
"""An object ends with its category and its name."""


class _EntityTracker:
    """One episode's objects. Most ticks have the same ones as the last, so what is known of them is kept."""

    def __init__(self) -> None:
        self._entity_ids: dict[int, int] = {}
        self._identities: dict[int, bytes] = {}
        """By an object's key, its row of `_IDENTITY`."""
        self._keys = b""
        self.has_changed = False
        """Whether an object came, went or died in the last sighting."""

    def rows(self, tick: int, sighting: Sighting) -> Rows:
        objects, keys = sighting.objects, np.empty(len(sighting.objects), np.uint64)
        _find_keys(np.frombuffer(objects, np.uint64), keys)
        self.has_changed = keys.tobytes() != self._keys
        if self.has_changed:
            self._keys = keys.tobytes()
            self._learn(objects, keys.tolist())
        rows = np.empty(len(objects), ENTITIES.dtype)
        _fill(rows, tick, objects, self._listed, self._order, sighting.in_view)
        return rows

    def _learn(self, objects: Rows, keys: list[int]) -> None:
        known, identities = self._entity_ids, self._identities
        if not known:
            known[int(objects["id"][objects["category"].tolist().index(_SELF)])] = PLAYER
        for place in [place for place, key in enumerate(keys) if key not in identities]:
            game_id, *_, category, name = objects[place].item()
            entity_id = known.setdefault(game_id, len(known))
            identities[keys[place]] = entity_id.to_bytes(4, "little") + _codes(name, category)
        self._listed = np.frombuffer(b"".join(map(identities.__getitem__, keys)), _IDENTITY)
        self._order = self._listed["entity_id"].argsort()


@functools.cache
def _codes(name: bytes, category: bytes) -> bytes:
    return bytes(classify(name.decode(), category.decode()))


@kernel
def _find_keys(words: NDArray[np.uint64], keys: NDArray[np.uint64]) -> None:
    """A hash of each object's id, category and name."""
    for place in range(len(keys)):
        one = words[place * _OBJECT_WORDS :]
        key = _mixed(one[0] & np.uint64(0xFFFFFFFF))
        for at in _TEXTS_AT:
            for word in one[at : at + _TEXT_WORDS]:
                key = _mixed(key ^ word)
                if not word:
                    break
        keys[place] = key


@subkernel
def _mixed(word: np.uint64) -> np.uint64:
    word *= np.uint64(0x9E3779B97F4A7C15)
    return word ^ word >> np.uint64(32)


@kernel
def _fill(rows: Rows, tick: int, objects: Rows, listed: Rows, order: NDArray[np.intp], in_view: Rows) -> None:
    for place in range(len(rows)):
        row, one, identity = rows[place], objects[order[place]], listed[order[place]]
        row.entity_id, row.kind = identity.entity_id, identity.kind
        row.category, row.dead = identity.category, identity.dead
        row.visible = place == PLAYER
        for label in in_view:
            row.visible |= label == one.id
        row.tick, row.sector = tick, one.sector
        row.x, row.y, row.z = one.x * UNIT, one.y * UNIT, one.z * UNIT
        row.velocity_x, row.velocity_y = one.velocity_x * UNIT, one.velocity_y * UNIT
        row.velocity_z = one.velocity_z * UNIT
        # ViZDoom divides by the largest angle, not by a circle.
        row.angle = round(one.angle * ((FULL_ANGLE - 1) / 360))

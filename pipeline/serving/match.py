"""One match's rules, a tick at a time, and the clock that paces it. Nothing here knows of sockets."""

import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...engine_bridge.iso.codes import Event, Team
from ...engine_bridge.iso.drivers.memory import Order, Task
from ...engine_bridge.iso.drivers.tactics import COMPANION_SIGHT, LEASH
from ...engine_bridge.iso.geometry import STEP_X, STEP_Y, TICK_RATE
from ...engine_bridge.iso.loop import copy_rows
from ...engine_bridge.iso.session import IsoSession
from ...engine_bridge.iso.state import ACTIONS, EMPTY, EVENTS, HERO_SLOTS, State
from ...engine_bridge.records import MapRecord, Rows
from .seats import BUTTONS, COMPANION, DRIVERS, Seat

STYLE = "aggressive"
THINK_TICKS = 8
MAKE_WAY_TICKS = 6
LOOK_AHEAD = 28
CLEARANCE = 40

_FIGHT = Order(Task.FIGHT)

CATCH_UP_SECONDS = 0.25


class Tick(NamedTuple):
    """A state and what led to it. Nothing in it changes afterwards, so any thread may read it."""

    state: State
    level: MapRecord
    rows: Mapping[str, Rows]
    """Each table's rows of the step before; empty at tick 0."""
    acks: Sequence[int] = ()
    """For each seat, the `seq` of the last input that the step took in."""
    seats: Sequence[Seat] = ()
    """Who held each hero in the step before. Their scores go on changing."""

    @property
    def number(self) -> int:
        return int(self.state.world["tick"][0])

    @property
    def events(self) -> Rows:
        return self.rows[EVENTS.name] if self.rows else EVENTS.empty()


class Match:
    def __init__(self, session: IsoSession, seats: Sequence[Seat], ticks: int, empty_ticks: int) -> None:
        """Another thread may replace one of `seats` at any time, which counts from the next step."""
        self.session, self.seats, self.ticks = session, tuple(seats), ticks
        self._next_seats = seats
        self._empty_ticks, self._last_attended = empty_ticks, 0
        session.start_match([seat.hero_class for seat in seats], [STYLE] * HERO_SLOTS)
        self._companions = Companions(session)
        self._hands = [[(0, seat.played_by == COMPANION)] for seat in seats]
        """For each hero, from which effect id on its skills are the seat's own, or are a stand-in's."""
        self.latest = self._snapshot({}, [0] * HERO_SLOTS)

    @property
    def ending(self) -> str | None:
        """Why the match is over, if it is."""
        if self.latest.number >= self.ticks:
            return "time"
        is_empty = self.latest.number - self._last_attended >= self._empty_ticks
        return "abandoned" if is_empty or all(seat.is_open for seat in self._next_seats) else None

    def advance(self) -> Tick:
        self._seat_newcomers()
        heroes = self.session.state.entities
        controls = {
            player: seat.keyboard.take(_ready_buttons(heroes[player]))
            for player, seat in enumerate(self.seats)
            if seat.is_connected
        }
        self._companions.direct({player: control.move for player, control in controls.items()})
        actions = [
            (0, player, control.move, control.button, DRIVERS[self.seats[player].played_by])
            for player, control in controls.items()
        ]
        self.session.step(np.array(actions, ACTIONS.dtype))
        acks = [controls[player].seq if player in controls else 0 for player in range(HERO_SLOTS)]
        first_effect = int(self.latest.state.world["next_effect_id"][0])
        self.latest = self._snapshot(self.session.drain(), acks)
        self._keep_score(self.latest.events, controls, first_effect)
        if controls:
            self._last_attended = self.latest.number
        return self.latest

    def _seat_newcomers(self) -> None:
        earlier, self.seats = self.seats, tuple(self._next_seats)
        for hero, seat in enumerate(self.seats):
            if seat is not earlier[hero]:
                seat.joined_at, self._hands[hero] = self.latest.number, [(0, False)]

    def _snapshot(self, rows: Mapping[str, Rows], acks: Sequence[int]) -> Tick:
        return Tick(State(*map(copy_rows, self.session.state)), self.session.map, rows, acks, self.seats)

    def _keep_score(self, events: Rows, steered: Container[int], first_effect: int) -> None:
        """A kill goes to whoever started the skill, though its shot may land after the hero has changed hands."""
        is_own = [hero in steered or seat.played_by == COMPANION for hero, seat in enumerate(self.seats)]
        blows = {}
        for kind, source, target, effect in events[["kind", "source_id", "target_id", "effect_id"]].tolist():
            is_by_hero = 0 <= source < HERO_SLOTS
            if kind == Event.CAST and is_by_hero and self._hands[source][-1][1] != is_own[source]:
                self._hands[source].append((first_effect, is_own[source]))
            elif kind == Event.HIT:
                blows[source, target] = effect
            elif kind == Event.DEATH:
                if is_by_hero:
                    blow = blows.get((source, target), first_effect)
                    self.seats[source].kills += next(own for since, own in self._hands[source][::-1] if since <= blow)
                if target < HERO_SLOTS:
                    self.seats[target].deaths += is_own[target]


def cooldowns_of(hero: Any) -> list[int]:
    return [int(hero[f"cooldown_{number}"]) for number in range(1, len(BUTTONS))]


def _ready_buttons(hero: Any) -> list[str]:
    if hero["hp"] <= 0 or hero["skill"] != EMPTY or hero["stun"] or hero["knockback"]:
        return []
    return [button for button, cooldown in zip(BUTTONS, (0, *cooldowns_of(hero)), strict=True) if not cooldown]


class Companions:
    """Keeps the heroes that nobody steers with the players, and allies out of the players' way.

    Left to their style, they would run off and take the portal while the players read the keys.
    """

    def __init__(self, session: IsoSession) -> None:
        self._session = session
        self._orders = dict.fromkeys(range(HERO_SLOTS), _FIGHT)
        self._making_way: dict[int, int] = {}
        """By entity id, the tick at which it goes back to its own business."""

    def direct(self, moves: Mapping[int, int]) -> None:
        """`moves` has each connected player's move for this tick."""
        tick, entities = self._session.tick, self._session.state.entities
        for entity_id in [entity_id for entity_id, until in self._making_way.items() if until <= tick]:
            del self._making_way[entity_id]
            if entity_id in entities["entity_id"]:
                self._session.set_order(entity_id, self._orders.get(entity_id, _FIGHT))
        for player, move in moves.items():
            if move and entities["hp"][player] > 0 and entities["skill"][player] == EMPTY:
                self._clear_the_way(player, move - 1, moves)
        if tick % THINK_TICKS == 0:
            for hero in self._orders.keys() - moves.keys() - self._making_way.keys():
                self._follow_or_fight(hero, list(moves))

    def _clear_the_way(self, player: int, direction: int, players: Container[int]) -> None:
        """Bodies never push. So an ally just ahead steps aside and onwards, as do those ahead of it in a corridor."""
        entities, step_x, step_y = self._session.state.entities, STEP_X[direction], STEP_Y[direction]
        is_unasked, queue = (entities["team"] == Team.HEROES) & (entities["hp"] > 0), [player]
        for behind in queue:
            dx, dy = (entities[axis].astype(int) - entities[axis][behind] for axis in "xy")
            is_near = np.maximum(abs(dx - step_x * LOOK_AHEAD), abs(dy - step_y * LOOK_AHEAD)) < CLEARANCE
            for slot in np.flatnonzero(is_near & is_unasked & (dx * step_x + dy * step_y > 0)).tolist():
                if (ally := int(entities["entity_id"][slot])) not in players:
                    turn = 1 if step_x * dy[slot] >= step_y * dx[slot] else -1
                    self._session.set_order(ally, Order(Task.HOLD, move=1 + (direction + turn) % len(STEP_X)))
                    self._making_way[ally], is_unasked[slot] = self._session.tick + MAKE_WAY_TICKS, False
                    queue.append(slot)

    def _follow_or_fight(self, hero: int, players: list[int]) -> None:
        entities = self._session.state.entities
        gaps = np.hypot(*(entities[axis].astype(float) - entities[axis][hero] for axis in "xy"))
        gaps[entities["hp"] <= 0] = np.inf
        leader = min(players, key=gaps.__getitem__, default=None)
        order = _FIGHT
        if leader is not None and np.isfinite(gaps[leader]):
            sees_enemy = (gaps[entities["team"] == Team.MONSTERS] < COMPANION_SIGHT).any()
            order = _FIGHT if sees_enemy and gaps[leader] < LEASH else Order(Task.FOLLOW, target_id=leader)
        # An order to follow lapses when the leader dies, and repeating the one to fight would cut a decision short.
        if order != _FIGHT or self._orders[hero] != _FIGHT:
            self._orders[hero] = order
            self._session.set_order(hero, order)


Clock: TypeAlias = Callable[[Match], Iterator[None]]
"""Runs on a match's thread, and yields whenever its next tick is due."""


def real_time(_: Match) -> Iterator[None]:
    """A short delay is made up. A long one, as when the machine slept, is forgiven rather than raced through."""
    due = time.monotonic()
    while True:
        now = time.monotonic()
        due = max(due + 1 / TICK_RATE, now - CATCH_UP_SECONDS)
        time.sleep(max(due - now, 0))
        yield

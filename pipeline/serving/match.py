"""One match's rules, a tick at a time. It knows nothing of sockets or of the clock."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...engine_bridge.iso.codes import Event
from ...engine_bridge.iso.loop import copy_rows
from ...engine_bridge.iso.session import IsoSession
from ...engine_bridge.iso.state import ACTIONS, EMPTY, EVENTS, HERO_SLOTS, State
from ...engine_bridge.records import MapRecord, Rows
from .companions import STYLE, Companions
from .keys import BUTTONS
from .seats import COMPANION, DRIVERS, Seat


class Tick(NamedTuple):
    """A state and what led to it. Nothing in it changes afterwards, so any thread may read it."""

    number: int
    state: State
    level: MapRecord
    rows: Mapping[str, Rows]
    """Each table's rows of the step before; empty at tick 0."""
    acks: Sequence[int]
    """For each seat, the `seq` of the last input that the step took in."""

    @property
    def events(self) -> Rows:
        return self.rows[EVENTS.name] if self.rows else EVENTS.empty()


class Match:
    def __init__(self, session: IsoSession, seats: Sequence[Seat], ticks: int, empty_ticks: int) -> None:
        self.session, self.seats, self.ticks = session, seats, ticks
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
        return "abandoned" if is_empty or all(seat.has_left for seat in self.seats) else None

    def advance(self) -> Tick:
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

    def _snapshot(self, rows: Mapping[str, Rows], acks: Sequence[int]) -> Tick:
        session = self.session
        return Tick(session.tick, State(*map(copy_rows, session.state)), session.map, rows, acks)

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

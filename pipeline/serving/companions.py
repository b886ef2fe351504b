"""Keeps the heroes that nobody steers with the players, and allies out of the players' way."""

from collections.abc import Mapping

import numpy as np

from ...engine_bridge.iso.codes import Event, Team
from ...engine_bridge.iso.drivers.creatures import COMPANION_SIGHT, LEASH
from ...engine_bridge.iso.drivers.minds import Order, Task
from ...engine_bridge.iso.session import IsoSession
from ...engine_bridge.iso.state import HERO_SLOTS
from ...engine_bridge.records import Rows

STYLE = "aggressive"
THINK_TICKS = 8
MAKE_WAY_TICKS = 10

_FIGHT = Order(Task.FIGHT)


class Companions:
    """Left to their style, they would run off and take the portal while the players read the keys."""

    def __init__(self, session: IsoSession) -> None:
        self._session = session
        self._orders = dict.fromkeys(range(HERO_SLOTS), _FIGHT)
        self._making_way: dict[int, int] = {}
        """By entity id, the tick at which it goes back to its own business."""

    def direct(self, moves: Mapping[int, int], last_events: Rows) -> None:
        """`moves` has each connected player's move for this tick."""
        tick = self._session.tick
        for entity_id in [entity_id for entity_id, until in self._making_way.items() if until <= tick]:
            del self._making_way[entity_id]
            self._order(entity_id, self._orders.get(entity_id, _FIGHT))
        for player, ally in last_events[last_events["kind"] == Event.BLOCKED][["source_id", "target_id"]].tolist():
            if moves.get(player) and ally not in moves and self._order(ally, Order(Task.HOLD, moves[player])):
                self._making_way[ally] = tick + MAKE_WAY_TICKS
        if tick % THINK_TICKS == 0:
            for hero in self._orders.keys() - moves.keys() - self._making_way.keys():
                self._follow_or_fight(hero, list(moves))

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

    def _order(self, entity_id: int, order: Order) -> bool:
        """Only an ally that is still in the world takes it."""
        entities = self._session.state.entities
        is_ally = (entities["entity_id"] == entity_id) & (entities["team"] == Team.HEROES) & (entities["max_hp"] > 0)
        if is_ally.any():
            self._session.set_order(entity_id, order)
        return bool(is_ally.any())

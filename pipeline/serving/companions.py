"""Keeps the heroes that nobody steers with the players, and allies out of the players' way."""

from collections.abc import Container, Mapping

import numpy as np

from ...engine_bridge.iso.codes import Team
from ...engine_bridge.iso.drivers.memory import Order, Task
from ...engine_bridge.iso.drivers.tactics import COMPANION_SIGHT, LEASH
from ...engine_bridge.iso.geometry import STEP_X, STEP_Y
from ...engine_bridge.iso.session import IsoSession
from ...engine_bridge.iso.state import EMPTY, HERO_SLOTS

STYLE = "aggressive"
THINK_TICKS = 8
MAKE_WAY_TICKS = 6
LOOK_AHEAD = 28
ELBOW_ROOM = 40

_FIGHT = Order(Task.FIGHT)


class Companions:
    """Left to their style, they would run off and take the portal while the players read the keys."""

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
            is_near = np.maximum(abs(dx - step_x * LOOK_AHEAD), abs(dy - step_y * LOOK_AHEAD)) < ELBOW_ROOM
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

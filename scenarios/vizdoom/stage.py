"""The stage of a ViZDoom scenario: where the player stands, what it holds down, and who else is there."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...engine_bridge.vizdoom import declaration
from ...engine_bridge.vizdoom.declaration import (
    COMMANDS,
    FULL_ANGLE,
    FULL_TURN,
    KINDS,
    MOVES,
    PLAYER,
    SLOTS,
    STRAFES,
    UNIT,
)
from ...engine_bridge.vizdoom.game import Action
from ..arguments import code_of, flag, number, whole_number
from ..moments import Entity
from ..staging.base_stage import BaseStage
from .places import Place, Spots, Walls, as_place, shortest_turn

_RADII = {
    **dict.fromkeys(("Zombieman", "ShotgunGuy", "ChaingunGuy", "DoomImp", "Revenant", "Archvile"), 20),
    "Demon": 30,
    "LostSoul": 16,
    "Cacodemon": 31,
    "HellKnight": 24,
    "BaronOfHell": 24,
    "PainElemental": 31,
}
MONSTERS = tuple(_RADII)
_RADII |= {"ExplosiveBarrel": 10, **dict.fromkeys(("Stimpack", "Medikit", "GreenArmor", "Clip", "Shell"), 20)}
_PLAYER_RADIUS = 16
_WEAPON_GIFTS = {
    "pistol": ("ClipBox",),
    "shotgun": ("Shotgun", "ShellBox"),
    "chaingun": ("Chaingun", "ClipBox"),
    "rocket_launcher": ("RocketLauncher", "RocketBox"),
    "plasma_rifle": ("PlasmaRifle", "CellPack"),
}
WEAPONS = tuple(_WEAPON_GIFTS)
_FARTHEST = 32_000
_MOST_BLIND_STEPS = 2
_WANDER_HOLD, _WANDER_TURN = 8, 3


class VizdoomStage(BaseStage):
    """The seed chooses the level. The player begins at its start, with a pistol, among the level's own monsters."""

    _input: Callable[[int], Action] = staticmethod(lambda tick: Action())

    @property
    def player(self) -> int:
        """The player's id, which is 0."""
        return PLAYER

    @property
    def level(self) -> str:
        """The level's name."""
        return declaration.LEVELS[int(self.record.tables["world"]["level"][0])]

    def where(self, entity: Entity = PLAYER, tick: int | None = None) -> Place:
        """An entity's `Place`, now or at an earlier tick."""
        state = self.state(entity, tick)
        return Place(state.x / UNIT, state.y / UNIT, state.angle * 360 / FULL_ANGLE)

    def wall_distance(self, place: Place) -> float:
        """How far ahead of this place the first wall or ledge is."""
        return self._walls.first_ahead(_checked(place)).distance

    def spot_in_open(self, ahead: float = 0) -> Place:
        """A random lit place, with a free walk of this length ahead of it."""
        return self._spots().in_open(number("ahead", ahead, 0, _FARTHEST))

    def spot_facing_wall(self, distance: float) -> Place:
        """A random lit place that faces a wall this far away, within 25° of head-on."""
        return self._spots().facing_wall(number("distance", distance, 0, _FARTHEST))

    def place(self, at: Place) -> None:
        """Put the player there. It takes a tick, and no segment begins before its end."""
        turn = _steps(_checked(at).angle - self.where().angle)
        self._stage(Action(turn=turn), [_command("warp", place=at)])

    def spawn(self, kind: str, at: Place) -> int:
        """Add one of `MONSTERS`, or an `ExplosiveBarrel`, `Stimpack`, `Medikit`, `GreenArmor`, `Clip` or `Shell`, and
        return its id. It takes a tick, like `place`."""
        code_of("kind that can be spawned", kind, tuple(_RADII))
        me, known = self.where(), self.record.tables["entities"]["entity_id"].max()
        # The game summons only just ahead of the player, who therefore goes there and back within the tick.
        behind = _checked(at)._replace(angle=me.angle).ahead(-2 * _RADII[kind] - _PLAYER_RADIUS)
        summon = _command("summon", kind, angle=round(me.angle - at.angle) % 360)
        self._stage(Action(), [_command("warp", place=behind), summon, _command("warp", place=me)])
        rows = self.rows("entities", since=self.tick, kind=kind)
        new = [one for one in rows["entity_id"].tolist() if one > known and self.where(one).distance_to(at) < 32]
        self.require(new, "what it spawned did not appear")
        return int(new[0])

    def arm(self, weapon: str) -> None:
        """Give the player one of `WEAPONS` with ammunition, and play on until it is in hand: up to a second."""
        code_of("weapon", weapon, WEAPONS)
        slot = SLOTS.index(weapon)
        self._stage(Action(), [_command("give", gift) for gift in _WEAPON_GIFTS[weapon]], hidden=False)
        if self._world()["weapon"] != slot:
            self._play(self._input(self.tick)._replace(select=slot))
            self._spend(1)
        self.run_until(lambda: self._world()["weapon"] == slot and self._world()["attack_ready"], seconds=3)

    def hold(
        self,
        move: str = "none",
        strafe: str = "none",
        *,
        turn: float = 0,
        run: bool = False,
        attack: bool = False,
        use: bool = False,
    ) -> None:
        """Hold these from now on, and nothing else. `turn` is in degrees a tick, to the left."""
        keys = code_of("move", move, MOVES), code_of("strafe", strafe, STRAFES)
        held = Action(
            0,
            PLAYER,
            *keys,
            _steps(number("turn", turn, -180, 180)),
            *map(flag, ("run", "attack", "use"), (run, attack, use)),
        )
        self._input = lambda tick: held

    def wander(self) -> None:
        """From now on press keys at random, changing them every few ticks."""
        drawn: dict[int, Action] = {}

        def keys(tick: int) -> Action:
            if (span := tick // _WANDER_HOLD) not in drawn:
                choose, turn = self.random.randrange, _steps(self.random.uniform(-_WANDER_TURN, _WANDER_TURN))
                move = self.random.choices(range(len(MOVES)), (1, 2, 1))[0]
                drawn[span] = Action(0, PLAYER, move, choose(len(STRAFES)), turn, choose(2), choose(2), choose(2))
            return drawn[span]

        self._input = keys

    def aim(self, target: Entity, off: float = 0, ticks: int = 6) -> None:
        """Spend these ticks turning to face `off` degrees to the left of the target, while the held keys stay down."""
        off = number("off", off, -180, 180)
        for left in range(whole_number("ticks", ticks, 1, 10_000), 0, -1):
            turn = shortest_turn(self.where().bearing_to(self.where(target)) + off) / left
            self._spend(1)
            self._play(self._input(self.tick)._replace(turn=_steps(turn)))

    def play_on(self, tick: int) -> None:
        super().play_on(tick)
        self._world()
        self.require(self._blind_steps() < _MOST_BLIND_STEPS, "it walked where nothing can be seen")

    def _blind_steps(self) -> int:
        """Ticks in which the player moved and the picture did not, as in the dark or facing the sky."""
        path, world = (self.rows("entities", entity_id=PLAYER), self.rows("world"))
        moved = np.hypot(*(np.diff(path[axis].astype(np.int64)) for axis in "xy")) >= 2 * UNIT
        return int(np.count_nonzero((moved & (world["same_picture"][1:] != 0))[self.earliest_start :]))

    @cached_property
    def _walls(self) -> Walls:
        return Walls(next(iter(self.record.maps.values())).cells[0])

    def _spots(self) -> Spots:
        return Spots(self._walls, self.record.at("entities", self.tick), self.random)

    def _world(self) -> Any:
        """The latest row of `world`, of a game that is still going."""
        world = self.record.tables["world"][-1]
        self.require(not world["over"], "the player died or left the level")
        return world

    def _advance(self, ticks: int, stop_at: Sequence[str] = ()) -> None:
        for _ in range(1 if stop_at else ticks):
            self._play(self._input(self.tick))

    def _play(self, action: Action) -> None:
        self.session.step(np.array([action], declaration.ACTIONS.dtype))

    def _stage(self, action: Action, commands: list[tuple[int, ...]], hidden: bool = True) -> None:
        self._spend(1)
        self._play(action)
        self.session.intervene(np.array(commands, declaration.INTERVENTIONS.dtype))
        if hidden:
            self._earliest_start = self.tick


def _checked(given: object) -> Place:
    place = as_place(given)
    x, y = (number("A place's x or y", value, -_FARTHEST, _FARTHEST) for value in place[:2])
    return Place(x, y, number("A place's angle", place.angle))


def _steps(degrees: float) -> int:
    return (round(degrees * FULL_TURN / 360) + FULL_TURN // 2) % FULL_TURN - FULL_TURN // 2


def _command(command: str, kind: str = KINDS[0], place: Place | None = None, angle: int = 0) -> tuple[int, ...]:
    x, y = (round(place.x), round(place.y)) if place else (0, 0)
    return 0, COMMANDS.index(command), KINDS.index(kind), x, y, angle

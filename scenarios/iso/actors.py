"""The entities that a scenario has put on the stage: what they are like, and the orders that they take.

Orders go to the compiled drivers. Policies that are written in Python are called on every tick.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress
from types import SimpleNamespace
from typing import Any, TypeAlias

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.iso.codes import HERO_STYLES, Button, Driver
from ...engine_bridge.iso.declaration import SPEC
from ...engine_bridge.iso.drivers.memory import FOR_EVER, Order, Task
from ...engine_bridge.iso.geometry import CELL, DIRECTIONS
from ...engine_bridge.iso.loop import Until
from ...engine_bridge.iso.rulebook import SKILL_COLUMNS
from ...engine_bridge.iso.session import IsoSession
from ...engine_bridge.iso.state import ACTIONS, EMPTY, ENTITIES, KNOCKBACK_TICKS, NEVER
from ...engine_bridge.records import NOBODY, EpisodeRecord
from ..arguments import check_callback, code_of, usage, whole_number
from ..moments import Entity, entity_id
from ..staging.counterfactuals import Input, action_row
from .places import Places
from .spots import Direction, Place, Spot, direction_code, position_of

Command: TypeAlias = Order | str | Callable[[], Input | None]
"""An order, a hero's style, or a function that gives each tick's input."""


class Orders:
    def __init__(self, session: IsoSession) -> None:
        self._session = session
        self._waiting: dict[int, Command] = {}
        self._policies: dict[int, Callable[[], Input | None]] = {}
        self._is_asking = False

    def give(self, entity: int, command: Command) -> None:
        """It takes effect with the next `run`, so that none is used up during the warm-up."""
        self._waiting[entity] = command

    def is_done(self, entity: int) -> bool:
        return (
            entity not in self._waiting and entity not in self._policies and self._session.task_of(entity) == Task.STAND
        )

    def run(self, ticks: int, stop_at: Sequence[str] = ()) -> None:
        """Simulate this many ticks, or fewer if an event of a kind in `stop_at` may have come."""
        if self._is_asking:
            raise InputError("A policy gives one tick's input, and cannot run the stage itself.")
        until = Until(sum({1 << code_of("event", kind, self._session.vocabulary["event"]) for kind in stop_at}))
        end = self._session.tick + ticks
        self._hand_over()
        while self._policies and self._session.tick < end:
            self._step_policies()
            self._hand_over()
            if until.kinds:
                return
        if end > self._session.tick:
            self._session.run(end - self._session.tick, until)

    def _hand_over(self) -> None:
        present = self._present() if self._waiting else []
        for entity, command in self._waiting.items():
            self._policies.pop(entity, None)
            if entity not in present:
                continue
            if callable(command):
                self._policies[entity] = command
            elif isinstance(command, str):
                self._session.set_style(entity, command)
            else:
                self._session.set_order(entity, command)
        self._waiting.clear()

    def _step_policies(self) -> None:
        present, self._is_asking = self._present(), True
        try:
            given = {entity: policy() for entity, policy in self._policies.items() if entity in present}
        finally:
            self._is_asking = False
        actions = ACTIONS.empty(len(given))
        for place, (entity, values) in enumerate(given.items()):
            actions[place : place + 1] = action_row(SPEC, entity, {} if values is None else values)
        actions["driver"] = Driver.CALLBACK
        self._session.step(actions)

    def _present(self) -> list[int]:
        entities = self._session.state.entities
        return list(compress(entities["entity_id"].tolist(), entities["kind"].tolist()))


Policy: TypeAlias = Callable[["Actor"], Input | None]
Cooldowns: TypeAlias = int | Mapping[str, int]

_COLUMNS = {column.name: column for column in ENTITIES.fields}
_BUTTONS = Button.names()
_LONGEST_COOLDOWN = SKILL_COLUMNS["cooldown"].highest
_LONGEST_STATUS = {
    "slow": SKILL_COLUMNS["slow"].highest,
    "stun": SKILL_COLUMNS["stun"].highest,
    "knockback": KNOCKBACK_TICKS,
}


class ActorStage(Places):
    """The part of the stage that takes actors' orders, and changes to their state."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._is_open = False
        """Whether the warm-up is over."""
        self._at_opening: list[Callable[[], None]] = []

    @cached_property
    def orders(self) -> Orders:
        return Orders(self.live)

    @contextlib.contextmanager
    def editing(self) -> Iterator[None]:
        # Before the first tick there is nothing to record, and the values have been checked.
        with self.live.editing() if self.live.tick else contextlib.nullcontext():
            yield

    def after_warm_up(self, change: Callable[[], None]) -> None:
        """Now, if it is over. This is for what would wear off in it, or keep a hero from pacing back to its place."""
        if self._is_open:
            change()
        else:
            self._at_opening.append(change)


class Actor:
    """An entity on the stage. The `entities` table's columns are its attributes: `actor.hp`, `actor.facing`.

    An order stands until the next one or until it is done, and is carried out while the stage runs.
    """

    id: int
    kind: str
    _stage: ActorStage
    _in_slot: Any
    """The live row of its slot, which someone else may come to hold."""
    _rules: Any

    def __init__(self, stage: ActorStage, id: int) -> None:
        row = stage.live.state.entities[stage.live.slot_of(id)]
        kind, rules = stage.live.vocabulary["kind"][row["kind"]], stage.engine.rules.kinds[int(row["kind"])]
        vars(self).update(id=id, kind=kind, _stage=stage, _in_slot=row, _rules=rules)

    def __index__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return f"<{self.kind} {self.id}>"

    def __eq__(self, other: object) -> bool:
        return self.id == (other.id if isinstance(other, Actor) else other)

    def __hash__(self) -> int:
        return self.id

    def __getattr__(self, name: str) -> Any:
        if name not in _COLUMNS:
            known = [*_COLUMNS, *(member for member in dir(type(self)) if not member.startswith("_"))]
            raise AttributeError(unknown_name("attribute of an actor", name, known))
        value, enum = int(self._row()[name]), _COLUMNS[name].enum
        return self._stage.live.vocabulary[enum][value] if enum else value

    def __setattr__(self, name: str, value: object) -> None:
        raise InputError(f"An actor's {name} cannot be assigned. Use actor.{usage(Actor.set)}.")

    @property
    def position(self) -> Spot:
        """Where it is, as a spot."""
        row = self._row()
        return Spot(int(row["x"]), int(row["y"]), DIRECTIONS[row["facing"]])

    @property
    def present(self) -> bool:
        """Whether it is in the world, alive or as a corpse."""
        return int(self._in_slot["entity_id"]) == self.id and int(self._in_slot["kind"]) != EMPTY

    @property
    def alive(self) -> bool:
        """Whether it is in the world, and has not died."""
        return self.present and int(self._in_slot["died_at"]) == NEVER

    @property
    def done(self) -> bool:
        """Whether it has carried out its order."""
        return not self.alive or self._stage.orders.is_done(self.id)

    @property
    def radius(self) -> int:
        """Half the side of its body, in world units."""
        return int(self._rules["radius"])

    @property
    def speed(self) -> int:
        """World units walked in a tick."""
        return int(self._rules["speed"])

    @property
    def skills(self) -> tuple[str, ...]:
        """Its basic attack, then its special skills."""
        names = self._stage.live.vocabulary["skill"]
        return tuple([names[code] for code in self._rules["skills"].tolist() if code != EMPTY])

    def rules_of(self, skill: str = "attack") -> SimpleNamespace:
        """A skill's row of the rule table, with its `name`. A skill is given by its name or by its button."""
        code = self._rules["skills"][self._button(skill)]
        row = self._stage.engine.rules.skills[code]
        return SimpleNamespace(
            name=self._stage.live.vocabulary["skill"][code], **dict(zip(row.dtype.names, row.item(), strict=True))
        )

    def distance_to(self, place: Place) -> float:
        """In cells."""
        return self.position.distance_to(place)

    def direction_to(self, place: Place) -> Direction:
        """The nearest of the eight directions."""
        return self.position.direction_to(place)

    def sees(self, other: Entity) -> bool:
        """Whether the other is on this player's screen now."""
        if self.kind not in self._stage.live.hero_classes:
            raise InputError(f"Only a player has a screen, and the {self.kind} is none.")
        slots = self._stage.live.state.entities
        present = slots.compress(slots["kind"] != EMPTY)
        now = EpisodeRecord(self._stage.live.tick, {"entities": present}, (self.id,))
        return bool(self._stage.engine.visible(now, self.id, present)[present["entity_id"] == entity_id(other)].any())

    def hold(self, direction: Direction | None = None, button: str | None = None, *, ticks: int | None = None) -> None:
        """Keep a direction, a skill's button or both held, for so many ticks or until further orders."""
        move = 0 if direction is None else 1 + direction_code(direction)
        duration = FOR_EVER if ticks is None else whole_number("ticks", ticks, 0, 10**9)
        self._obey(Order(Task.HOLD, move, 0 if button is None else self._button(button), ticks=duration))

    def walk_to(self, place: Place) -> None:
        """Find a way there, and stand."""
        spot, (rows, columns) = position_of(place), self._stage.live.map.cells.shape
        self._stage.require(0 <= spot.x < columns * CELL and 0 <= spot.y < rows * CELL, "a walk leads off the map")
        self._obey(Order(Task.WALK_TO, x=spot.x, y=spot.y))

    def attack(self, target: Entity, skill: str | None = None) -> None:
        """Close in and use this skill, or any, until the target is dead."""
        button = 0 if skill is None else self._button(skill)
        self._obey(Order(Task.ATTACK, button=button, target_id=self._target(target)))

    def cast(self, skill: str = "attack", toward: Direction | Place | None = None) -> None:
        """Use a skill once, as soon as it is ready: in a direction, at an actor or a spot, or as it is facing."""
        if isinstance(toward, Actor):
            self._obey(Order(Task.CAST, button=self._button(skill), target_id=toward.id))
        else:
            aim = toward if toward is None or isinstance(toward, str) else self.direction_to(toward)
            self._obey(Order(Task.CAST, 0 if aim is None else 1 + direction_code(aim), self._button(skill)))

    def follow(self, target: Entity) -> None:
        """Stay near the target."""
        self._obey(Order(Task.FOLLOW, target_id=self._target(target)))

    def wander(self) -> None:
        """Stroll about here, and harm nobody."""
        self._obey(Order(Task.WANDER, x=self.x, y=self.y))

    def stop(self) -> None:
        """Stand still."""
        self._obey(Order(Task.STAND))

    def fight(self, style: str | None = None) -> None:
        """Play as in a match: a hero in one of `HERO_STYLES` (by default any), the rest as their kind does."""
        if self.kind in self._stage.live.hero_classes:
            style = self._stage.random.choice(HERO_STYLES) if style is None else style
            self._obey(HERO_STYLES[code_of("style", style, HERO_STYLES)])
        elif style is None:
            self._obey(Order(Task.FIGHT))
        else:
            raise InputError(f"Only heroes have styles, and the {self.kind} is none.")

    def drive(self, policy: Policy) -> None:
        """Call `policy(actor)` on every tick for its input: `{"move": "ne", "button": "attack"}`, or None for none."""
        check_callback("drive", policy, "actor")
        self._obey(lambda: policy(self))

    def set(
        self,
        *,
        hp: int | None = None,
        cooldowns: Cooldowns | None = None,
        facing: Direction | None = None,
        slow: int | None = None,
        stun: int | None = None,
        knockback: int | None = None,
        knock_direction: Direction | None = None,
    ) -> None:
        """Change its state; once the stage has run, that is recorded as an intervention. At `hp=0` it dies.

        `slow`, `stun` and `knockback` are ticks left. Set before the stage runs, they begin when the warm-up ends.
        """
        statuses = self._status_columns({"slow": slow, "stun": stun, "knockback": knockback}, knock_direction)
        changes = {} if facing is None else {"facing": direction_code(facing)}
        if hp is not None:
            changes["hp"] = whole_number(f"The hp of the {self.kind}", hp, 0, self.max_hp)
        if cooldowns is not None:
            changes |= self._cooldown_columns(cooldowns)
        self._stage.require(self.alive or not (changes or statuses), f"the {self.kind} is dead and cannot be changed")
        self._change(changes)
        if statuses:
            self._stage.after_warm_up(lambda: self._change(statuses if self.alive else {}))

    def open(self) -> None:
        """Open this door on the next tick."""
        self._require_door()
        self._change({"hp": 0, "expires_at": NEVER} | ({"hit_by": NOBODY} if self.alive else {}))

    def shut(self) -> None:
        """Shut this door, as soon as nobody is in its way."""
        self._require_door()
        self._change({"hp": self.hp or self.max_hp} if self.alive else {"expires_at": self._stage.live.tick})

    def _require_door(self) -> None:
        if not self._rules["opens"]:
            raise InputError(f"Only a door opens and shuts, and the {self.kind} is none. A wall breaks at set(hp=0).")

    def _change(self, changes: Mapping[str, int]) -> None:
        with self._stage.editing():
            for name, value in changes.items():
                self._row()[name] = value

    def _status_columns(self, given: Mapping[str, int | None], knock_direction: Direction | None) -> dict[str, int]:
        columns = {
            name: whole_number(f"The {name} of the {self.kind}", ticks, 0, _LONGEST_STATUS[name])
            for name, ticks in given.items()
            if ticks is not None
        }
        if self._rules["steadfast"] and (columns.get("stun") or columns.get("knockback")):
            raise InputError(f"The {self.kind} is steadfast, so it cannot be stunned or thrown. Choose another kind.")
        if bool(columns.get("knockback")) != (knock_direction is not None):
            raise InputError('A knockback takes ticks and a direction, as in knockback=6, knock_direction="ne".')
        return columns if knock_direction is None else columns | {"knock_direction": direction_code(knock_direction)}

    def _cooldown_columns(self, cooldowns: Cooldowns) -> dict[str, int]:
        given = cooldowns if isinstance(cooldowns, Mapping) else dict.fromkeys(self.skills[1:], cooldowns)
        columns = {}
        for skill, ticks in given.items():
            if (special := self._button(skill) - Button.ATTACK) == 0:
                raise InputError("A basic attack has no cooldown.")
            ticks = whole_number("A cooldown", ticks, 0, _LONGEST_COOLDOWN)
            # It is meant for the tick at which the author's part begins.
            columns[f"cooldown_{special}"] = (
                min(ticks + self._stage.tick - self._stage.live.tick, 2**15 - 1) if ticks else 0
            )
        return columns

    def _button(self, skill: str) -> int:
        if self._rules["passive"]:
            raise InputError(f"The {self.kind} is passive, so it uses no skills.")
        buttons = _BUTTONS[1 : len(skills := self.skills) + 1]
        return 1 + code_of(f"skill of the {self.kind}", skill, (*buttons, *skills)) % len(buttons)

    def _target(self, target: Entity) -> int:
        return whole_number("The target's id", entity_id(target), 0, 2**31 - 1)

    def _obey(self, order: Command) -> None:
        self._stage.orders.give(self.id, order)

    def _row(self) -> Any:
        if not self.present:
            self._stage.reject(f"the {self.kind} had left the world")
        return self._in_slot

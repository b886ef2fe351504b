"""The stage of the isometric game, which a scenario's function is handed, and the queries that only it answers."""

import weakref
from collections.abc import Sequence, Set
from random import Random
from types import SimpleNamespace
from typing import Any

from ...engine_bridge.errors import InputError
from ...engine_bridge.iso.codes import HERO_STYLES, Button
from ...engine_bridge.iso.declaration import MOVES
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.iso.geometry import middle_of_cell
from ...engine_bridge.iso.rulebook import COMPANIONS, HERO_CLASSES, KIND_COLUMNS
from ...engine_bridge.iso.session import MATCH_POPULATION
from ...engine_bridge.iso.state import ENTITY_SLOTS, EVENTS, HERO_SLOTS, NEVER
from ...engine_bridge.iso.world_rules import COMPANIONS_IN_A_MATCH
from ...engine_bridge.records import NOBODY, EpisodeRecord, Rows, TableSpec
from ...engine_bridge.seeds import stable_id
from ..arguments import code_of, whole_number
from ..moments import Entity, Event, entity_id, tick_number
from ..staging.counterfactuals import Input
from ..staging.timeline import Timeline
from .actors import Actor, ActorStage, Cooldowns
from .spots import Direction, Place, Spot, direction_code, position_of
from .warm_up import add_bystanders, play_warm_up


class IsoTimeline(Timeline):
    engine: IsoEngine

    def projectiles(self, tick: int | None = None, *, owner: Entity | None = None) -> list[SimpleNamespace]:
        """The shots in flight at a tick, by default the latest, each with the `effects` table's columns."""
        rows = self.record.at("effects", self._past(tick))
        rows = rows[(self.engine.rules.skills["speed"][rows["kind"]] > 0) & (rows["fade"] == 0)]
        return self._states("effects", rows if owner is None else rows[rows["owner_id"] == entity_id(owner)])

    def _states(self, table: str, rows: Rows) -> list[SimpleNamespace]:
        """With a `position`, so that each can stand wherever a place is wanted."""
        states = super()._states(table, rows)
        for state in states:
            state.position = Spot(state.x, state.y, state.facing)
        return states

    def cause_of(self, event: Event) -> int:
        """The tick of the press that led to a hit, miss, heal, stopped shot or death; for any other event, its own."""
        if not isinstance(event, Event):
            raise InputError(f"Expected one event, such as stage.events('hit')[0], not {type(event).__name__}.")
        if event.kind in ("death", "broken"):
            blows = self.rows("events", since=event.tick, kind="hit", target_id=event.target_id, tick=event.tick)
            effect = int(blows["effect_id"][-1]) if len(blows) else NOBODY
        else:
            effect = event.effect_id
        if not len(rows := self.rows("effects", since=0, effect_id=effect)):
            return int(event.tick)
        released, skill = int(rows["tick"][0]), self.engine.spec.vocabulary["skill"][rows["kind"][0]]
        presses = self.rows("events", since=0, kind="cast", source_id=rows["owner_id"][0], skill=skill)["tick"]
        return int(presses[presses < released].max(initial=0))


MOST_BYSTANDERS = 12
_USUAL_BYSTANDERS = (0, 1, 1, 2, 2, 3, 4, 5)
_WARM_UP_SPREAD = 16


class Stage(ActorStage, IsoTimeline):
    """The stage of our game. What is left open varies: environment, place, facing, health, timing and bystanders.

    The first `run` begins with a warm-up. It ends at the tick that `stage.tick` gives until then, with every actor
    as it was placed and no order begun.
    """

    _timeline_type = IsoTimeline
    _given_input = {"driver": "callback"}  # noqa: RUF012

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._opening = self.segment_ticks + self.random.randrange(_WARM_UP_SPREAD)
        self._bystanders = self.random.choice(_USUAL_BYSTANDERS)
        self._actors: list[Actor] = []
        self._recorded: tuple[bytes, EpisodeRecord] | None = None

    @property
    def tick(self) -> int:
        return max(self.live.tick, self._opening)

    @property
    def record(self) -> EpisodeRecord:
        # A record is a copy, and queries come in bursts.
        state = b"".join(rows.tobytes() for rows in self.live.state)
        if self._recorded is None or self._recorded[0] != state:
            self._recorded = state, self.live.record()
        return self._recorded[1]

    def spawn_hero(self, hero: str | None = None, at: Place | None = None, **details: Any) -> Actor:
        """Add the next player's hero, of this class or of any. It takes the same details as `spawn`.

        There may be four, and they come before the first `run`.
        """
        if hero is not None:
            code_of("hero class", hero, self.live.hero_classes)
        return self.spawn(hero or self.random.choice(HERO_CLASSES), at, **details)

    def spawn(
        self,
        kind: str,
        at: Place | None = None,
        *,
        facing: Direction | Place | None = None,
        hp: int | None = None,
        cooldowns: Cooldowns | None = None,
    ) -> Actor:
        """Add an entity of any kind, which stands until it is given an order. With `hp=0` it is a corpse.

        Without `at`, the first goes in the open and the rest near it. `facing` is a direction or a place. `cooldowns`
        are ticks, for all special skills or as `{"tumble": 20}`. After the first `run`, a spawn is recorded as an
        intervention.
        """
        rules = self._kind_rules(kind)
        if kind in self.live.hero_classes and self._is_open:
            raise InputError("Spawn every hero before the stage runs: a player has a view from the first tick.")
        full, radius = int(rules["hp"]), int(rules["radius"])
        hp = full if hp is None and rules["passive"] else hp
        hp = min(full, self.random.randint((full + 1) // 2, full * 7 // 6)) if hp is None else hp
        hp = whole_number(f"The hp of the {kind}", hp, 0, full)
        is_dead = hp == 0
        spot = position_of(self._anywhere() if at is None else at)
        if rules["barrier"]:
            spot = Spot(middle_of_cell(spot.x), middle_of_cell(spot.y), spot.facing)
            self.require(self.live.fits(spot.x, spot.y, radius), f"the {kind} does not fit in its cell")
        elif is_dead:
            self.require(self.terrain.is_clear_between(spot, spot), f"the {kind} does not fit at its spot")
        spot = self._claim(spot if is_dead else self._fitted(spot, kind, radius))
        aim = facing if facing is None or isinstance(facing, str) else spot.direction_to(facing)
        turn = direction_code(aim or spot.facing or self.any_direction())
        actor = Actor(self, self.live.spawn(kind, spot.x, spot.y, turn, dead=is_dead))
        if not is_dead and (hp != full or cooldowns is not None):
            actor.set(hp=hp, cooldowns=cooldowns)
        # With no cycle, an episode's buffers are freed at once, and the next one finds them in the processor's cache.
        self._actors.append(Actor(weakref.proxy(self), actor.id))
        return actor

    def rules_of(self, kind: str) -> SimpleNamespace:
        """A kind's numbers in the rule table, with the recipe's overrides: `hp`, `speed`, `radius`, and so on."""
        row = self._kind_rules(kind)
        return SimpleNamespace(**{name: int(row[name]) for name in (*KIND_COLUMNS, "passive")})

    def actor(self, entity_id: int) -> Actor:
        """The actor for an entity that the world brought in, such as a summon or a match's boss."""
        return Actor(self, whole_number("The entity's id", entity_id, 0, 2**31 - 1))

    def doors(self) -> list[Actor]:
        """The actors for all doors in the world now, with any that the map came with. Asking settles the map."""
        entities = self.live.state.entities
        doors = [
            self.actor(one)
            for one in entities["entity_id"][self.engine.rules.kinds["opens"][entities["kind"]] > 0].tolist()
        ]
        self._claimed += [door.position for door in doors]
        return doors

    def bystanders(self, count: int) -> None:
        """Have this many harmless wanderers (up to 12) around the action, where there is room."""
        if self._is_open:
            raise InputError("Choose the number of bystanders before the stage runs.")
        self._bystanders = whole_number("The number of bystanders", count, 0, MOST_BYSTANDERS)

    def populate(self, count: int) -> None:
        """From now on, spawning keeps this many monsters, bosses and companions alive, as in a match."""
        count = whole_number("The population", count, 0, ENTITY_SLOTS - HERO_SLOTS)
        self._advance(0)
        with self.editing():
            self.live.state.world["population"] = count

    def start_match(self, classes: Sequence[str] | None = None, styles: Sequence[str] | None = None) -> list[Actor]:
        """Begin ordinary play somewhere in the open, with no warm-up, and get the heroes.

        By default there are four, of any classes and styles. Sixteen monsters, companions and a boss play on their own.
        """
        if self._is_open or self._actors:
            raise InputError("start_match comes before any spawn and before the stage runs.")
        are_lists = all(
            isinstance(given, Sequence | Set | None) and not isinstance(given, str) for given in (classes, styles)
        )
        count = len(classes or styles or range(HERO_SLOTS)) if are_lists else 0
        if not 0 < count <= HERO_SLOTS or len(styles or range(count)) != count:
            raise InputError(f"A match takes lists of 1 to {HERO_SLOTS} classes and of as many styles.")
        heroes = [self.spawn_hero(hero) for hero in classes or self.random.choices(HERO_CLASSES, k=count)]
        for hero, style in zip(heroes, styles or self.random.sample(HERO_STYLES, count), strict=True):
            hero.fight(style)
        for companion in self.random.choices(COMPANIONS, k=COMPANIONS_IN_A_MATCH):
            self.spawn(companion).fight()
        self.live.start_match((), (), MATCH_POPULATION)
        self._opening, self._is_open = 0, True
        return heroes

    def traced(self, event: Event) -> Event:
        """The event as a moment that starts at the press that caused it, or 3/4 of a segment back if that is later."""
        earliest = max(self.cause_of(event), event.end + 1 - self.segment_ticks * 3 // 4)
        return event.since(min(earliest, event.tick))

    def _kind_rules(self, kind: str) -> Any:
        return self.engine.rules.kinds[1 + code_of("kind", kind, self.live.vocabulary["kind"][1:])]

    def _anywhere(self) -> Place:
        if not self._actors:
            return self.spot_in_open(self._usual_room())
        return self.spot_near(self._actors[0], self.random.uniform(1.1, 2.8))

    def _advance(self, ticks: int, stop_at: Sequence[str] = ()) -> None:
        if not self._is_open:
            self._open()
        self.orders.run(ticks, stop_at)

    def _open(self) -> None:
        self._is_open = True
        # A stream of its own, so that the author's draws do not depend on where the first `run` stands.
        random = Random(stable_id("warm-up", self._seed))
        expires_at = self.live.state.entities["expires_at"]
        if max(expires_at.tolist()) > 0:  # A free slot has 0.
            expires_at[(expires_at != NEVER) & (self.live.state.entities["kind"] != 0)] += self._opening
        self._ignored = tuple(add_bystanders(self.live, self.terrain, self._claimed[::-1], self._bystanders, random))
        play_warm_up(self.live, self.terrain, self._actors, self._opening, random)
        for change in self._at_opening:
            change()

    def _rows_so_far(self, table: TableSpec) -> Rows:
        # Events are asked for all the time, and need no copy of the whole record.
        return self.live.rows(table.name) if table is EVENTS else super()._rows_so_far(table)

    def _past(self, tick: int | None) -> int:
        # Until the warm-up has been played, the first state stands for the one that it will end on.
        is_opening = not self._is_open and tick is not None and tick_number("The tick", tick) == self._opening
        return super()._past(None if is_opening else tick)

    def _random_input(self, random: Random) -> Input:
        return {
            "move": random.choice(MOVES),
            "button": random.choice(Button.names()) if random.random() < 0.3 else None,
        }

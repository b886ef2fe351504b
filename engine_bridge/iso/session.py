"""One live episode of the isometric game."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ..compilation import Record
from ..errors import InputError, unknown_name
from ..fixed_types import with_fixed_types
from ..records import EpisodeRecord, MapRecord, Rows, Vocabulary
from . import loop
from .barriers import add_map_doors, facing_between_walls
from .codes import ANIM_PHASES, HERO_STYLES, Anim, Branch, Button, Driver, Role
from .declaration import MOVES, VOCABULARY, check_map, check_rows, check_state
from .drivers.memory import Drivers, Order, Task, blank_memories, blank_paths
from .drivers.paths import exits_of
from .dynamics.decide import blank_bodies
from .event_log import blank_log
from .geometry import middle_of_cell
from .looks import ENVIRONMENTS
from .loop import Buffers, Stop, Until, Workspace, buffers_from, close_step, copy_rows, has_room, tables_in
from .rulebook import Rules
from .session_kernels import body_fits, find_slot, give_order, place, prepare_memory, starting_place
from .slots import NO_SLOT
from .state import ACTIONS, ENTITY_SLOTS, HERO_SLOTS, INTERVENTIONS, State, blank_decisions
from .transition import FindMap, apply_interventions, changes_between, enter_map, spawns_between
from .world_rules import populate

MATCH_POPULATION = 16
_NO_ACTIONS = ACTIONS.empty()
_NO_EVENT = Until()
_BUTTONS = len(Button)
_MOST_ENTITY_ID = 2**31 - 1
run_ticks, write_state = with_fixed_types(loop.run_ticks), with_fixed_types(loop.write_state)


class IsoSession:
    """Holds the live state, the drivers and the recorded rows. Names and codes are those of the engine's vocabulary."""

    def __init__(
        self,
        state: State,
        rules: Rules,
        find_map: FindMap,
        seed: int,
        past: EpisodeRecord | None = None,
        vocabulary: Vocabulary = VOCABULARY,
    ) -> None:
        """With a `past` (the rows before this state), the session is a restored one, whose drivers are at rest."""
        self.state = state
        self.rules, self.vocabulary = rules, vocabulary
        self._find_pooled_map = find_map
        self._maps = dict(past.maps) if past else {}
        self._buffers: Buffers = buffers_from(dict(past.tables) if past else {})
        self._interventions = [past.tables[INTERVENTIONS.name] if past else INTERVENTIONS.empty()]
        self._work = Workspace(ACTIONS.empty(ENTITY_SLOTS), blank_decisions(), blank_bodies())
        self._memories, self._unread = blank_memories(), blank_log()
        self._clock = state.world["tick"]
        self._driver_seed = seed & 0xFFFFFFFF
        self._default_task = int(Task.STAND if past else Task.FIGHT)
        self._map_doors = 0
        self._unedited: tuple[State, int] | None = None
        self._use_map(self._find_map(int(state.world["map_id"][0])))

    @property
    def tick(self) -> int:
        tick: int = self._clock.item()
        return tick

    @cached_property
    def hero_classes(self) -> tuple[str, ...]:
        """With those that the rules add."""
        roles, hero = self.rules.kinds["role"].tolist(), Role.HERO.value
        return tuple([name for name, role in zip(self.vocabulary["kind"], roles, strict=True) if role == hero])

    def load_map(self, level: MapRecord) -> None:
        """Choose the map, before anything is spawned or run."""
        if self.tick > 0 or np.count_nonzero(self.state.entities["kind"]) > self._map_doors:
            raise InputError("Choose the map before spawning anything or running.")
        if not level.pooled:
            check_map(level)
        self.state.world["map_id"] = level.map_id
        self.state.world["environment"] = ENVIRONMENTS.index(level.environment)
        self._maps.clear()
        self._use_map(level)
        self.add_map_doors()

    def add_map_doors(self) -> None:
        """Begin the world with its map's doors, in place of any other map's."""
        if np.count_nonzero(self.rules.kinds["opens"]):
            self.state.entities[:], self.state.world["next_entity_id"] = 0, HERO_SLOTS
            add_map_doors(self.state, self.rules, self.map.cells, blank_log())
            self._map_doors = int(np.count_nonzero(self.state.entities["kind"]))

    def fits(self, x: int, y: int, radius: int) -> bool:
        """Whether a body of this size would be clear of walls, cliffs and the living."""
        return body_fits(self.state.entities, self.rules.kinds, self._cells, int(x), int(y), int(radius))

    def slot_of(self, entity_id: int) -> int:
        slot = find_slot(self.state.entities, int(entity_id)) if 0 <= entity_id <= _MOST_ENTITY_ID else NO_SLOT
        if slot == NO_SLOT:
            raise InputError(f"Entity {entity_id} is not in the world at tick {self.tick}.")
        return slot

    def spawn(self, kind: str, x: int, y: int, facing: int = 4, *, dead: bool = False) -> int:
        """Add an entity, or its corpse, and return its id. It stands until it is given an order.

        A door or a cracked wall goes in the middle of its cell, in line with the walls beside it.
        """
        if kind not in (kinds := self.vocabulary["kind"])[1:]:
            raise unknown_name("kind", kind, kinds[1:])
        code = kinds.index(kind)
        if self.rules.kinds["barrier"][code]:
            x, y = middle_of_cell(int(x)), middle_of_cell(int(y))
            facing = facing_between_walls(self.map.cells, x, y, int(facing))
        if not dead and not self.fits(x, y, self.rules.kinds["radius"][code]):
            raise InputError(f"A {kind} does not fit at ({x}, {y}): a wall, a cliff or another body is in the way.")
        with self._changing():
            slot = place(self.state, self.rules, self._cells, self._unread, code, int(x), int(y), int(facing) % 8)
            if slot == NO_SLOT:
                others = ENTITY_SLOTS - HERO_SLOTS
                raise InputError(f"No slot for a {kind}: a world holds {HERO_SLOTS} heroes and {others} others.")
            entity = self.state.entities[slot]
            if dead:
                entity["hp"], entity["died_at"], entity["branch"] = 0, self.tick, Branch.DEAD
                entity["anim_mode"], entity["anim_phase"] = Anim.DEATH, ANIM_PHASES[Anim.DEATH] - 1
        self._memory_at(slot)["task"] = Task.STAND.value
        return int(entity["entity_id"])

    def start_match(self, classes: Sequence[str], styles: Sequence[str], population: int = MATCH_POPULATION) -> None:
        """Put heroes at the map's start, playing in these styles, and fill the area with its boss and population."""
        for hero_class, style in zip(classes, styles, strict=True):
            if hero_class not in self.hero_classes:
                raise unknown_name("hero class", hero_class, self.hero_classes)
            x, y = starting_place(self.state, self.rules, self.map.cells)
            self.set_style(self.spawn(hero_class, x, y), style)
        with self._changing():
            self.state.world["population"] = population
            populate(self.state, self.rules, self.map.cells, blank_log())

    @contextlib.contextmanager
    def editing(self) -> Iterator[State]:
        """Change the state by hand. After tick 0, the changes are recorded as interventions."""
        with self._changing():
            yield self.state
            check_state(self.state, self.vocabulary)

    def intervene(self, interventions: Rows) -> None:
        if len(interventions):
            check_rows(interventions, INTERVENTIONS)
            with self.editing() as state:
                apply_interventions(state, interventions)

    def set_order(self, entity_id: int, order: Order) -> None:
        if not (0 <= order.move < len(MOVES) and 0 <= order.button < _BUTTONS):
            raise InputError(f"An order's move must be 0 to {len(MOVES) - 1}, and its button 0 to {_BUTTONS - 1}.")
        give_order(self._drivers, self.state.entities, self.slot_of(entity_id), tuple(map(int, vars(order).values())))

    def task_of(self, entity_id: int) -> Task:
        """`STAND` once an order is done."""
        return Task(self._memory_at(self.slot_of(entity_id))["task"])

    def set_style(self, entity_id: int, style: str) -> None:
        """Let a hero play on its own, in one of `HERO_STYLES`."""
        if style not in HERO_STYLES:
            raise unknown_name("style", style, HERO_STYLES)
        self.set_order(entity_id, Order(Task.FIGHT))
        self._memory_at(self.slot_of(entity_id))["style"] = Driver[style.upper()].value

    def run(self, ticks: int, until: Until = _NO_EVENT) -> bool:
        """Let the drivers play for `ticks`, or up to the end of the tick that has the event; says if it came."""
        return self._run(ticks, _NO_ACTIONS, until if until is _NO_EVENT else Until(*map(int, until)))

    def step(self, actions: Rows, ticks: int = 1) -> None:
        """These rows, held for `ticks`, replace their entities' drivers' input."""
        check_rows(actions, ACTIONS)
        self._run(ticks, copy_rows(actions), _NO_EVENT)

    def rows(self, table: str) -> Rows:
        """A table so far, without the current state. It is a view, good until the session next changes."""
        rows, used = self._buffers._asdict()[table]
        so_far: Rows = rows[: used.item()]
        return so_far

    def record(self) -> EpisodeRecord:
        before = [used.item() for _, used in self._buffers]
        write_state(self._buffers, self.state)
        tables = self._copies()
        for (_, used), count in zip(self._buffers, before, strict=True):
            used[0] = count
        players = tuple(self.state.entities["kind"][:HERO_SLOTS].nonzero()[0].tolist())
        return EpisodeRecord(self.tick, tables, players, dict(self._maps))

    def drain(self) -> dict[str, Rows]:
        """Hand over every table's rows so far and forget them, which keeps a live session's memory flat.

        The current state is not among them. From then on, `rows` and `record` hold only what came since.
        """
        tables = self._copies()
        for _, used in self._buffers:
            used[0] = 0
        self._interventions, self._unedited = [INTERVENTIONS.empty()], None
        return tables

    def _copies(self) -> dict[str, Rows]:
        edits = np.concatenate(self._interventions) if len(self._interventions) > 1 else self._interventions[0]
        tables = tables_in(self._buffers) | {INTERVENTIONS.name: edits}
        return {name: copy_rows(rows) for name, rows in tables.items()}

    def _run(self, ticks: int, given: Rows, until: Until) -> bool:
        last_tick = self.tick + int(ticks)
        if last_tick > self.tick:
            self._unedited = None
        while True:
            stop = self._run_ticks(given, last_tick, until)
            if stop == Stop.BUFFERS_FULL:
                self._grow_buffers(min(last_tick - self.tick, 4096))
            elif stop == Stop.PORTAL:
                if self._take_portal(until):
                    return True
            else:
                return stop == Stop.EVENT

    def _run_ticks(self, given: Rows, last_tick: int, until: Until) -> int:
        return run_ticks(
            self.state, self._drivers, self.rules, self._cells, self._buffers, self._work, given, last_tick, until
        )

    def _take_portal(self, until: Until) -> bool:
        """Finish the tick on the next map, and say whether it had the awaited event."""
        self._use_map(self._find_map(self.map.next_map_id))
        self._memories["roam_ticks"] = 0
        log, tick = self._buffers.events, self.tick - 1
        first_event = int(np.searchsorted(self.rows("events")["tick"], tick))
        enter_map(self.state, self.rules, self.map, log)
        return close_step(log, first_event, tick, until, False) == Stop.EVENT

    def _grow_buffers(self, ticks: int = 0) -> None:
        self._buffers = buffers_from(tables_in(self._buffers), max(ticks, self.tick, 64))

    def _find_map(self, map_id: int) -> MapRecord:
        return self._maps.get(map_id) or self._find_pooled_map(map_id)

    def _use_map(self, level: MapRecord) -> None:
        self.map = self._maps[level.map_id] = level
        self._cells = np.ascontiguousarray(level.cells)
        self._drivers = Drivers(self._memories, blank_paths(exits_of(level)), self._driver_seed, self._default_task)

    def _memory_at(self, slot: int) -> Record:
        prepare_memory(self._drivers, self.state.entities, slot)
        return self._memories[slot]

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        """After tick 0, record how the state now differs from what the last step left, and who has appeared."""
        if self.tick > 0 and self._unedited is None:
            self._unedited = State(*map(copy_rows, self.state)), len(self.rows("events"))
            self._interventions.append(INTERVENTIONS.empty())
        try:
            yield
        finally:
            if self._unedited is not None:
                before, event_count = self._unedited
                self._interventions[-1] = changes_between(before, self.state, self.tick - 1)
                self._buffers.events.used[0] = event_count
                self._add_events(spawns_between(before, self.state))

    def _add_events(self, events: Rows) -> None:
        """Events from outside the loop belong to the tick just ended."""
        if not has_room(self._buffers):
            self._grow_buffers()
        log = self._buffers.events
        events["tick"] = self.tick - 1
        log.rows[log.used[0] : log.used[0] + len(events)] = events
        log.used[0] += len(events)

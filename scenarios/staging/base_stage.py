"""The part of a stage that works on any engine: time, chance, moments, rejection and counterfactuals."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from random import Random
from typing import Any, ClassVar, NoReturn, Protocol, TypeVar, overload

import numpy as np

from ...engine_bridge.errors import InputError
from ...engine_bridge.protocol import Engine, EpisodeSetup, Session
from ...engine_bridge.records import EpisodeRecord, Rows
from ...engine_bridge.seeds import stable_id
from ..arguments import MAX_TICK_LIMIT, check_callback, number, whole_number
from ..episodes import EpisodeRequest
from ..failures import Rejected
from ..moments import Entity, Event, Moment, OrdinaryPlay, entity_id, entity_ids, tick_number
from .counterfactuals import ADDRESS_COLUMNS, Change, Input, action_row, replay_with
from .timeline import Timeline

DEFAULT_WAIT_SECONDS = 10
Found = TypeVar("Found")


class Declared(Protocol):
    """What a stage reads of its scenario, whose definition in turn names the stage."""

    @property
    def name(self) -> str: ...
    @property
    def windows(self) -> int: ...
    @property
    def forks(self) -> int: ...
    @property
    def tick_limit(self) -> int: ...


class BaseStage(Timeline):
    """One attempt at an episode, in its author's hands."""

    _timeline_type: ClassVar[type[Timeline]] = Timeline
    _given_input: ClassVar[Input] = {}
    """Columns that mark an input as the scenario's doing."""

    def __init__(self, engine: Engine, scenario: Declared, request: EpisodeRequest, seed: int) -> None:
        super().__init__(engine)
        self.random = Random(seed)
        """The only source of chance that a scenario may use."""
        self._split = request.split
        self._forks: list[Change] = []
        self._scenario = scenario
        self._request = request
        self._seed = seed
        self._earliest_start = 0
        self._ticks_left = scenario.tick_limit + self.kept_ticks

    def __setattr__(self, name: str, value: object) -> None:
        # Such an assignment would do nothing, or would put a wrong label on the data.
        if not name.startswith("_") and hasattr(type(self), name):
            member = getattr(type(self), name)
            if inspect.isfunction(member):
                raise InputError(f"{name} is called, not assigned: stage.{name}(...).")
            if isinstance(member, property) and member.fset is None:
                raise InputError(f"The stage's {name} can only be read.")
        object.__setattr__(self, name, value)

    @property
    def segment_ticks(self) -> int:
        """The length of a segment."""
        return self._request.segment_ticks

    @property
    def min_visible(self) -> float:
        return self._request.min_visible

    @property
    def kept_ticks(self) -> int:
        """How many ticks the episode's segments cover together."""
        return max(self._scenario.windows, self._request.least_kept_ticks // self.segment_ticks) * self.segment_ticks

    @property
    def earliest_start(self) -> int:
        """No segment begins before this tick, since up to it the scene was still being set."""
        return self._earliest_start + 1 & ~1

    @property
    def split(self) -> str:
        """The split that the episode goes to."""
        return self._split

    @property
    def forks(self) -> Sequence[Change]:
        """Those that the author has made so far."""
        return self._forks

    @cached_property
    def session(self) -> Session:
        """The engine's live episode."""
        return self.engine.begin(EpisodeSetup(self._seed, self.split))

    @property
    def record(self) -> EpisodeRecord:
        return self.session.record()

    @property
    def tick(self) -> int:
        """The current tick."""
        return self.session.tick

    @property
    def ended_at(self) -> int | None:
        """The tick of the last state, once the game has ended by itself."""
        return None

    def ticks_played(self) -> int:
        """It begins no session and changes nothing, so a signal handler may ask."""
        return self.session.tick if "session" in vars(self) else 0

    def run(self, seconds: float | None = None, *, ticks: int | None = None) -> None:
        """Let this much time pass."""
        count = self._duration(seconds, ticks)
        self._spend(count)
        self._advance(count)

    @overload
    def run_until(
        self, what: str | Sequence[str], *, seconds: float | None = None, ticks: int | None = None, **filters: Any
    ) -> Event: ...
    @overload
    def run_until(
        self, what: Callable[[], Found], *, seconds: float | None = None, ticks: int | None = None
    ) -> Found: ...
    def run_until(self, what: Any, *, seconds: float | None = None, ticks: int | None = None, **filters: Any) -> Any:
        """Run until an event of this kind or these kinds, or until a function gives something true, and return that.

        `filters` are those of `events`. If the time (ten seconds by default) runs out, the attempt is rejected.
        """
        if callable(what) and filters:
            raise InputError(f"run_until takes {', '.join(filters)} only with a kind of event, not with a function.")
        if callable(what):
            check_callback("run_until", what)
        kinds = () if callable(what) else _event_kinds(what)
        wait = self._duration(DEFAULT_WAIT_SECONDS if seconds is None and ticks is None else seconds, ticks)
        deadline = self.tick + wait
        while (since := self.tick) < deadline:
            self._advance(min(deadline - since, self._ticks_left + 1) if kinds else 1, stop_at=kinds)
            self._spend(self.tick - since)
            found = next(iter(self.events(kinds, since=since, **filters)), None) if kinds else what()
            if _holds(found):
                return found
        raise Rejected(f"no {' or '.join(kinds)} event came in time" if kinds else "what it waited for did not come")

    def step(self, actions: Rows) -> None:
        """Advance one tick with these raw rows of the engine's `actions` table."""
        spec = self.engine.spec
        table = spec.table("actions")
        if not isinstance(actions, np.ndarray) or actions.dtype != table.dtype or actions.ndim != 1:
            raise InputError("step takes rows of the actions table: stage.engine.spec.table('actions').empty(count).")
        for column in table.fields:
            if column.enum is not None and len(actions):
                whole_number(column.name, actions[column.name].max(), 0, len(spec.vocabulary[column.enum]) - 1)
        self._spend(1)
        self._advance(0)
        self.session.step(actions)

    def moment(
        self, start: int, end: int | None = None, *, subjects: Entity | Iterable[Entity] = (), kind: str = "moment"
    ) -> Moment:
        """The states from `start`, the cause, to `end` (by default now), the first to show the outcome.

        `kind` is its `label` in the `moments` table.
        """
        last = self.tick if end is None else tick_number("The moment's end", end)
        return Moment(tick_number("The moment's start", start), last, entity_ids(subjects), str(kind))

    def ordinary_play(self) -> OrdinaryPlay:
        """Return this instead of moments to have the last `kept_ticks` cut into segments as they come."""
        return OrdinaryPlay()

    def reject(self, cause: str) -> NoReturn:
        """Give up this attempt. The audit counts rejections by cause, so keep changing numbers out of it."""
        raise Rejected(str(cause))

    def require(self, condition: object, cause: str = "a requirement was not met") -> None:
        """Reject this attempt unless the condition holds."""
        if not isinstance(cause, str):
            raise InputError(f"require takes one condition and then its cause as text, not {cause!r}.")
        if not _holds(condition):
            self.reject(cause)

    def what_if(
        self,
        tick: int,
        who: Entity,
        inputs: Callable[[int], Input | None] | None = None,
        *,
        delay: int = 0,
        **held: Any,
    ) -> Any:
        """What would have happened from `tick` until now, had `who` given other input. Nothing is recorded.

        The other input is one that is held (`move="n"`), the recorded one `delay` ticks late, or a function of the
        tick, which gives None to keep the recorded input. With none of them, it is no input at all. Everyone else
        repeats their recorded input. The answer has the stage's queries, starting at `tick`.
        """
        if max(tick_number("The tick", tick), self._opening) >= self.tick:
            raise InputError(
                f"what_if is called too early: it plays the past again, from tick {tick} until now, and the stage is "
                f"at tick {self.tick}. Note the tick, run the stage until the outcome has shown, and then call it."
            )
        change = self._change(tick, who, inputs, delay, held)
        self._spend(0)
        record = replay_with(self.engine, self.record, change, self.record.ticks)
        return self._timeline_type(self.engine, record, change.tick, self._ignored)

    def fork(
        self,
        tick: int,
        player: Entity,
        inputs: Callable[[int], Input | None] | None = None,
        *,
        delay: int = 0,
        **held: Any,
    ) -> None:
        """Record, as a branch of this episode, the future that `what_if` would give."""
        change = self._change(tick, player, inputs, delay, held)
        if change.entity not in self.record.players:
            raise InputError(f"A fork changes a player's input, and entity {change.entity} is no player.")
        if len(self.forks) == self._scenario.forks:
            raise InputError(f"Declare how many forks an episode records: @scenario(forks={len(self.forks) + 1}).")
        self._forks.append(change)

    def random_change(self, tick: int, player: int, random: Random) -> Change:
        """Other input for a fork that the author left open: random values, each held for a third of a second."""
        spec, seed = self.engine.spec, random.getrandbits(63)
        hold = math.ceil(spec.tick_rate / 3)

        def input_at(now: int) -> Input:
            return {**self._random_input(Random(stable_id(seed, (now - tick) // hold))), **self._given_input}

        return Change(tick, player, input_at)

    def play_on(self, tick: int) -> None:
        """After the author has finished, keep going until this tick's state exists."""
        self._advance(0)
        self._advance(max(0, tick - self.session.tick))

    def _random_input(self, random: Random) -> Input:
        spec = self.engine.spec
        return {
            column.name: random.choice(spec.vocabulary[column.enum]) if column.enum else random.randrange(2)
            for column in spec.table("actions").fields
            if column.name not in ADDRESS_COLUMNS
        }

    def _advance(self, ticks: int, stop_at: Sequence[str] = ()) -> None:
        """Simulate this many ticks, but stop early enough not to pass an event of the kinds in `stop_at`."""
        nothing = self.engine.spec.table("actions").empty()
        for _ in range(1 if stop_at else ticks):
            self.session.step(nothing)

    def _spend(self, ticks: int) -> None:
        # A call that takes no time still counts, so that no loop over the stage is endless.
        self._ticks_left -= max(ticks, 1)
        if self._ticks_left < 0:
            raise InputError(
                f"The scenario ran past its limit of {self._scenario.tick_limit:,} ticks. If it is not endless, raise "
                f"the limit with @scenario(tick_limit=...), up to {MAX_TICK_LIMIT:,}."
            )

    def _duration(self, seconds: float | None, ticks: int | None) -> int:
        if (seconds is None) == (ticks is None):
            raise InputError("Give a time as either seconds= or ticks=.")
        if ticks is not None:
            return whole_number("ticks", ticks, 0, 10**9)
        return round(number("seconds", seconds, 0, 10**9) * self.engine.spec.tick_rate)

    def _change(
        self, tick: int, who: Entity, inputs: Callable[[int], Input | None] | None, delay: int, held: Input
    ) -> Change:
        delay = whole_number("delay", delay, 0, MAX_TICK_LIMIT)
        if (inputs is not None) + bool(delay) + bool(held) > 1 or not (inputs is None or callable(inputs)):
            raise InputError("Give one kind of other input: held values (move='n'), delay=, or a function of the tick.")
        if inputs is not None:
            check_callback("Other input", inputs, "tick")
        self._advance(0)
        start, entity = self._past(tick_number("The tick", tick)), entity_id(who)
        self.state(entity, start)
        action_row(self.engine.spec, entity, held)

        def input_at(now: int) -> Input | None:
            values = inputs(now) if inputs is not None else None if delay else held
            return {**self._given_input, **values} if isinstance(values, dict) else values

        return Change(start, entity, input_at, delay)


def _event_kinds(given: object) -> tuple[str, ...]:
    kinds = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not kinds or not all(isinstance(kind, str) for kind in kinds):
        raise InputError(
            f"run_until takes a kind of event, a list of them or a function such as `lambda: hero.done`, not {given!r}."
        )
    return kinds


def _holds(condition: object) -> bool:
    """Python takes any function or generator for true, which would pass off an episode that shows nothing."""
    if type(condition) is bool:
        return condition
    if inspect.isroutine(condition):
        raise InputError("This condition is a function, which is always true. Call it.")
    if isinstance(condition, Iterator):
        raise InputError("This condition is a generator, which is always true. Put it in any(...) or all(...).")
    if isinstance(condition, np.ndarray) and condition.size != 1:
        raise InputError("This condition is an array. Say which is meant: its .any(), its .all() or its len(...).")
    return bool(condition)

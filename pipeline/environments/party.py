"""A party's episodes, whichever library's interface they are played through.

An action is a pair of a direction and a button. Rewards are counted from a step's events.
"""

import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from ...engine_bridge.errors import InputError, unknown_name
from ...engine_bridge.iso.codes import Button, Driver
from ...engine_bridge.iso.declaration import MOVES
from ...engine_bridge.iso.engine import IsoEngine
from ...engine_bridge.iso.geometry import VIEW_HEIGHT, VIEW_WIDTH
from ...engine_bridge.iso.imports.importing import import_content
from ...engine_bridge.iso.learned_session import LearnedSession
from ...engine_bridge.iso.rewards import REWARDS, counts_for, is_end, objects_among
from ...engine_bridge.iso.rulebook import HERO_CLASSES
from ...engine_bridge.iso.session import MATCH_POPULATION, IsoSession
from ...engine_bridge.iso.state import ACTIONS as ACTIONS_TABLE
from ...engine_bridge.iso.state import HERO_SLOTS
from ...engine_bridge.learned import identify, rules_to_play
from ...engine_bridge.protocol import Camera, EngineOptions, EpisodeSetup, Pixels
from ...engine_bridge.records import Rows
from ...engine_bridge.registry import DEFAULT_ENGINE, load_engine
from ..settings import Settings, overridden
from .state_vector import sense

ACTIONS = tuple(itertools.product(MOVES, Button.names()))
"""The move and the button that each action's number stands for."""

_Side = Annotated[int, Field(ge=1, le=4096)]
_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str | Path) else given)

RENDER_MODES = ["rgb_array"]
_ALLY_STYLE = "aggressive"


class EnvSettings(Settings):
    """The arguments that all the environments take."""

    allies: int = Field(default=0, ge=0, lt=HERO_SLOTS)
    """Scripted heroes who join the party, up to four heroes in all."""
    observation: Literal["state", "pixels"] = "state"
    """Or `"pixels"`: the hero's view as uint8 [height, width, 3]."""
    size: tuple[_Side, _Side] = (160, 120)
    """The width and height of those pixels."""
    ticks_per_step: int = Field(default=3, ge=1, le=30)
    """How long an action is held, 1 to 30. The game has 30 ticks a second."""
    max_steps: int = Field(default=3_000, ge=1)
    """An episode is truncated after this many steps."""
    rewards: Mapping[str, float] = Field(default_factory=dict)
    """Other weights, such as `{"deaths": -10}`."""
    population: int = Field(default=MATCH_POPULATION, ge=1, le=MATCH_POPULATION)
    """How many monsters and companions are kept alive, 1 to 16. The boss is one."""
    split: Literal["train", "val", "test"] = "train"
    """Whose maps to play on. Evaluate on `"test"`."""
    models: Path | None = None
    """The folder of trained models, for the learned world."""
    learned: Annotated[Sequence[str], _ONE_OR_MORE] = ()
    """Which of `"simulator"` and `"policies"` to use. By default, all that the folder holds."""
    rules: Mapping[str, Any] = Field(default_factory=dict)
    """Overrides of the rule tables, as nested dicts."""
    maps: Annotated[Sequence[Path], _ONE_OR_MORE] = ()
    """One Tiled map, or a list."""
    art: Path | None = None
    """An art pack."""

    def engine_options(self) -> EngineOptions:
        learned = identify(self.models, dict.fromkeys(self.learned, ""))
        return EngineOptions(
            rules=rules_to_play(self.rules, self.models, learned),
            learned=learned,
            models=str(self.models) if self.models else None,
            imported=import_content(self.maps, self.art),
        )


class Game:
    """An environment's arguments, checked, and the engine and cameras that all its worlds share."""

    def __init__(self, heroes: object, render_mode: str | None, settings: Mapping[str, Any]) -> None:
        self.settings = overridden(EnvSettings(), settings, "the environment's arguments")
        self.classes = _classes_of(heroes, self.settings.allies)
        for name in self.settings.rewards.keys() - REWARDS.keys():
            raise unknown_name("reward", name, REWARDS)
        self.weights = {**REWARDS, **self.settings.rewards}
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise unknown_name("render mode", render_mode, RENDER_MODES)
        self.render_mode = render_mode
        self.engine = cast(IsoEngine, load_engine(DEFAULT_ENGINE, self.settings.engine_options()))

    @cached_property
    def small_camera(self) -> Camera:
        return self.engine.camera(self.engine.make_art(), self.settings.size)

    @cached_property
    def full_camera(self) -> Camera:
        return self.engine.camera(self.engine.make_art(), (VIEW_WIDTH, VIEW_HEIGHT))


class Result(NamedTuple):
    """Of one hero's step, in Gymnasium's order."""

    observation: NDArray[Any]
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, int]
    """Wrappers and recorders stack these, so they are all numbers, under the same keys on reset and on step."""


class Party:
    """One world. A step is `advance`, which takes many parties at once, and then each one's `results`."""

    def __init__(self, game: Game) -> None:
        self.game, self._random = game, np.random.default_rng()
        self._session: IsoSession | None = None
        self._steps, self._classes = 0, list[int]()
        self.playing: list[int] = []
        """The heroes whose episode goes on."""

    @property
    def session(self) -> IsoSession:
        if self._session is None:
            raise InputError("There is no episode yet. Call reset() first.")
        return self._session

    def reset(self, seed: int | None) -> dict[int, Result]:
        if seed is not None:
            if not isinstance(seed, Integral) or int(seed) < 0:
                raise InputError(f"seed is {seed!r}; give a whole number, 0 or more.")
            self._random = np.random.default_rng(seed)
        game, settings = self.game, self.game.settings
        classes = [
            name or str(self._random.choice(HERO_CLASSES)) for name in (*game.classes, *[None] * settings.allies)
        ]
        self._session = game.engine.begin(EpisodeSetup(int(self._random.integers(2**62)), settings.split))
        self._session.start_match(classes, [_ALLY_STYLE] * len(classes), settings.population)
        self._session.drain()
        self._classes = [*map(HERO_CLASSES.index, classes)]
        self._steps, self.playing = 0, list(range(len(game.classes)))
        return {hero: self._result(hero, dict.fromkeys(REWARDS, 0)) for hero in self.playing}

    @staticmethod
    def advance(steps: Sequence[tuple["Party", Mapping[int, Any]]]) -> None:
        """Hold each hero's action for `ticks_per_step`, in these parties of one game. A hero with none stands."""
        if not steps:
            return
        sessions, ticks = [party.session for party, _ in steps], steps[0][0].game.settings.ticks_per_step
        rows = [action_rows({hero: actions.get(hero, 0) for hero in party.playing}) for party, actions in steps]
        if isinstance(sessions[0], LearnedSession):
            LearnedSession.step_together(cast(list[LearnedSession], sessions), rows, ticks)
        else:
            for session, own in zip(sessions, rows, strict=True):
                session.step(own, ticks)

    def results(self) -> dict[int, Result]:
        """Of the step that `advance` has just taken."""
        tables = self.session.drain()
        events, objects = tables["events"], objects_among(tables["entities"])
        self._steps += 1
        results = {hero: self._result(hero, counts_for(hero, events, objects)) for hero in self.playing}
        self.playing = [hero for hero, own in results.items() if not (own.terminated or own.truncated)]
        return results

    def vector(self, hero: int) -> NDArray[np.float32]:
        session = self.session
        return sense(session.state, session.rules, session.map.cells, hero)

    def render(self) -> Pixels | None:
        """The agents' 640×480 views, side by side."""
        if self.game.render_mode is None:
            return None
        return np.hstack(self._views(self.game.full_camera, range(len(self.game.classes))))

    def close(self) -> None:
        self._session, self.playing = None, []

    def _result(self, hero: int, counts: dict[str, int]) -> Result:
        game, ended = self.game, is_end(counts)
        is_state = game.settings.observation == "state"
        return Result(
            self.vector(hero) if is_state else self._views(game.small_camera, [hero])[0],
            float(sum(game.weights[name] * count for name, count in counts.items())),
            ended,
            self._steps >= game.settings.max_steps and not ended,
            {"hero_class": self._classes[hero], **counts},
        )

    def _views(self, camera: Camera, heroes: Iterable[int]) -> list[NDArray[Any]]:
        now = self.session.record()
        return [frame.pixels.copy() for hero in heroes for frame in camera.film(now, hero, [now.ticks])]


def action_rows(actions: Mapping[int, Any]) -> Rows:
    """Rows of the engine's `actions` table, from each hero's action."""
    rows = [(0, hero, *divmod(_number(action), len(Button)), Driver.POLICY) for hero, action in actions.items()]
    return np.array(rows, ACTIONS_TABLE.dtype)


def _number(action: Any) -> int:
    try:
        number = operator.index(action)
    except TypeError:
        number = -1
    if not 0 <= number < len(ACTIONS):
        raise InputError(f"An action is a whole number from 0 to {len(ACTIONS) - 1}, not {action!r}.")
    return number


def _classes_of(heroes: object, allies: int) -> Sequence[str | None]:
    given = heroes.tolist() if isinstance(heroes, np.ndarray | np.generic) else heroes
    names = list(given) if isinstance(given, list | tuple) else []
    count = given if type(given) is int else len(names)
    if not 1 <= count <= HERO_SLOTS - allies:
        raise InputError(
            f"heroes is {heroes!r}; give a number or a list of classes. A party has at least 1 agent, and at most "
            f"{HERO_SLOTS} heroes with its {allies} allies."
        )
    for name in names:
        if name not in HERO_CLASSES:
            raise unknown_name("hero class", name, HERO_CLASSES)
    return names or [None] * count

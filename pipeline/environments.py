"""The game and the learned world as places to train agents in: PettingZoo's for a party, Gymnasium's for one hero.

An action is a pair of a direction and a button. Rewards are counted from a step's events. The state vector is what a
hero knows of itself and its surroundings, in numbers from -1 to 1.
"""

# ruff: noqa: E402
from ..engine_bridge.extras import require_extra

require_extra("agents", __name__)

import itertools
import operator
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal, cast

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle
from numpy.typing import NDArray
from pettingzoo import ParallelEnv  # type: ignore[import-untyped,unused-ignore]
from pydantic import BeforeValidator, Field

from ..engine_bridge.errors import InputError, unknown_name
from ..engine_bridge.iso.codes import Block, Button, Driver, Portal, Role, Team
from ..engine_bridge.iso.declaration import MOVES
from ..engine_bridge.iso.engine import IsoEngine
from ..engine_bridge.iso.geometry import (
    CELL,
    DIRECTIONS,
    LEVEL_PIXELS,
    STEP_X,
    STEP_Y,
    TICK_RATE,
    VIEW_HEIGHT,
    VIEW_WIDTH,
)
from ..engine_bridge.iso.imports.importing import import_content
from ..engine_bridge.iso.rewards import REWARDS, counts_for, is_end, objects_among
from ..engine_bridge.iso.rulebook import HERO_CLASSES, KINDS, PORTAL_EFFECT, Rules
from ..engine_bridge.iso.session import MATCH_POPULATION, IsoSession
from ..engine_bridge.iso.state import ACTIONS as ACTIONS_TABLE
from ..engine_bridge.iso.state import EMPTY, HERO_SLOTS, State
from ..engine_bridge.learned import identify, rules_to_play
from ..engine_bridge.protocol import Camera, EngineOptions, EpisodeSetup, Pixels
from ..engine_bridge.records import Rows
from ..engine_bridge.registry import DEFAULT_ENGINE, load_engine
from .settings import Settings, overridden

__all__ = ["ACTIONS", "HERO_CLASSES", "REWARDS", "STATE", "HeroEnv", "PartyEnv"]

ACTIONS = tuple(itertools.product(MOVES, Button.names()))
"""The move and the button that each action's number stands for."""

SIGHT = 8 * CELL
GOAL_SIGHT = 64 * CELL
WINDOW = 11
_HIGHEST = 2 * LEVEL_PIXELS

_PLACE = [("present", "f4"), ("offset", "f4", 2), ("rise", "f4"), ("heading", "f4", 2), ("is_enemy", "f4")]
_BODY = np.dtype([*_PLACE, ("is_boss", "f4"), ("health", "f4"), ("winding_up", "f4")])

STATE = np.dtype(
    [
        ("hero_class", "f4", len(HERO_CLASSES)),
        ("health", "f4"),
        ("facing", "f4", len(DIRECTIONS)),
        ("cooldowns", "f4", 3),
        ("hindered", "f4", 3),
        ("in_cell", "f4", 2),
        ("goal", "f4", 2),
        ("portal_open", "f4"),
        ("bodies", _BODY, 12),
        ("effects", _PLACE, 8),
        ("blocked", "f4", (WINDOW, WINDOW)),
        ("heights", "f4", (WINDOW, WINDOW)),
    ]
)
"""The vector's parts: `vector.view(STATE)["health"]`."""
LENGTH = STATE.itemsize // 4

_Side = Annotated[int, Field(ge=1, le=4096)]
_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str | Path) else given)

RENDER_MODES = ["rgb_array"]
_ALLY_STYLE = "aggressive"

Observations = dict[str, NDArray[Any]]
Infos = dict[str, dict[str, int]]

ENV_ID = "isoloom/Hero-v0"
_AGENT = "hero_0"


def action_rows(actions: Mapping[int, Any]) -> Rows:
    """Rows of the engine's `actions` table, from each hero's action."""
    rows = ACTIONS_TABLE.empty(len(actions))
    rows["entity_id"], rows["driver"] = list(actions), Driver.POLICY
    for row, action in zip(rows, actions.values(), strict=True):
        row["move"], row["button"] = divmod(_number(action), len(Button))
    return rows


def _number(action: Any) -> int:
    try:
        number = operator.index(action)
    except TypeError:
        number = -1
    if not 0 <= number < len(ACTIONS):
        raise InputError(f"An action is a whole number from 0 to {len(ACTIONS) - 1}, not {action!r}.")
    return number


def weights_with(overrides: Mapping[str, float]) -> dict[str, float]:
    for name in overrides:
        if name not in REWARDS:
            raise unknown_name("reward", name, REWARDS)
    return {**REWARDS, **overrides}


def sense(state: State, rules: Rules, cells: Rows, slot: int) -> NDArray[np.float32]:
    vector = np.zeros(LENGTH, np.float32)
    parts, hero = vector.view(STATE)[0], state.entities[slot]
    _sense_self(parts, hero, rules)
    _sense_others(parts, hero, state, rules)
    _sense_ground(parts, hero, cells)
    return vector.clip(-1, 1)


def _sense_self(parts: Any, hero: Any, rules: Rules) -> None:
    parts["hero_class"][HERO_CLASSES.index(KINDS[hero["kind"]])] = 1
    parts["health"] = hero["hp"] / hero["max_hp"]
    parts["facing"][hero["facing"]] = 1
    full = rules.skills["cooldown"][rules.kinds["skills"][hero["kind"], 2:]]
    parts["cooldowns"] = [hero[f"cooldown_{number}"] for number in (1, 2, 3)] / np.maximum(full, 1)
    parts["hindered"] = hero["skill"] != EMPTY, hero["stun"] > 0 or hero["knockback"] > 0, hero["slow"] > 0
    parts["in_cell"] = hero["x"] % CELL / CELL, hero["y"] % CELL / CELL


def _sense_others(parts: Any, hero: Any, state: State, rules: Rules) -> None:
    entities, effects = state.entities, state.effects
    living = entities.compress((entities["hp"] > 0) & (entities["entity_id"] != hero["entity_id"]))
    is_boss = rules.kinds["role"][living["kind"]] == Role.BOSS
    seen = _place_nearest(parts["bodies"], living, hero)
    bodies = parts["bodies"][: len(seen)]
    bodies["is_boss"], bodies["winding_up"] = is_boss[seen], living["windup"][seen] > 0
    bodies["health"] = living["hp"][seen] / living["max_hp"][seen]
    is_portal = effects["kind"] == PORTAL_EFFECT
    is_live = (effects["kind"] != EMPTY) & ~is_portal & (effects["fade"] == 0)
    _place_nearest(parts["effects"], effects.compress(is_live), hero)
    goals = effects.compress(is_portal) if is_portal.any() else living.compress(is_boss)
    if len(goals):
        parts["goal"] = _offsets(goals, hero)[0] / GOAL_SIGHT
    parts["portal_open"] = state.world["portal"][0] == Portal.OPEN


def _offsets(rows: Rows, hero: Any) -> NDArray[np.int32]:
    return np.stack([rows[axis].astype(np.int32) - int(hero[axis]) for axis in ("x", "y")], 1)


def _place_nearest(places: Rows, rows: Rows, hero: Any) -> NDArray[np.intp]:
    """Fill the places with the nearest rows in sight, and say which those are."""
    offsets = _offsets(rows, hero)
    distances = np.hypot(*offsets.T)
    nearest = np.argsort(distances, kind="stable")[: min(len(places), int((distances <= SIGHT).sum()))]
    filled, facings = places[: len(nearest)], rows["facing"][nearest]
    filled["present"], filled["offset"] = 1, offsets[nearest] / SIGHT
    filled["rise"] = (rows["z"][nearest].astype(np.int32) - int(hero["z"])) / _HIGHEST
    filled["heading"] = np.stack([np.take(STEP_X, facings), np.take(STEP_Y, facings)], 1)
    filled["is_enemy"] = ((rows["team"] != hero["team"]) & (rows["team"] != Team.OBJECTS))[nearest]
    return nearest


def _sense_ground(parts: Any, hero: Any, cells: Rows) -> None:
    y, x = (int(hero[axis]) // CELL + np.arange(WINDOW) - WINDOW // 2 for axis in ("y", "x"))
    on_y, on_x = y.clip(0, cells.shape[0] - 1), x.clip(0, cells.shape[1] - 1)
    around, is_on_map = np.ix_(on_y, on_x), np.outer(y == on_y, x == on_x)
    parts["blocked"] = np.where(is_on_map, cells["block"][around] / Block.EVERYTHING, 1)
    parts["heights"] = np.where(is_on_map, cells["floor"][around] * (LEVEL_PIXELS / 2) - hero["z"], 0) / _HIGHEST


class EnvSettings(Settings):
    """The arguments that both environments take."""

    allies: int = Field(default=0, ge=0, lt=HERO_SLOTS)
    observation: Literal["state", "pixels"] = "state"
    size: tuple[_Side, _Side] = (160, 120)
    ticks_per_step: int = Field(default=3, ge=1, le=30)
    max_steps: int = Field(default=3_000, ge=1)
    rewards: Mapping[str, float] = Field(default_factory=dict)
    population: int = Field(default=MATCH_POPULATION, ge=1, le=MATCH_POPULATION)
    split: Literal["train", "val", "test"] = "train"
    models: Path | None = None
    learned: Annotated[Sequence[str], _ONE_OR_MORE] = ()
    rules: Mapping[str, Any] = Field(default_factory=dict)
    maps: Annotated[Sequence[Path], _ONE_OR_MORE] = ()
    art: Path | None = None

    def engine_options(self) -> EngineOptions:
        learned = identify(self.models, dict.fromkeys(self.learned, ""))
        return EngineOptions(
            rules=rules_to_play(self.rules, self.models, learned),
            learned=learned,
            models=str(self.models) if self.models else None,
            imported=import_content(self.maps, self.art),
        )


class PartyEnv(ParallelEnv[str, NDArray[Any], int], EzPickle):  # type: ignore[misc,unused-ignore]
    """Agents `hero_0`, `hero_1`, ... fight to the boss and its portal. docs/environments.md lists the settings."""

    metadata: dict[str, Any] = {"name": "isoloom_party_v0", "render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(
        self, heroes: int | Sequence[str] = HERO_SLOTS, render_mode: str | None = None, **settings: Any
    ) -> None:
        """`heroes` is their classes, or how many to draw anew for each episode."""
        EzPickle.__init__(self, heroes, render_mode, **settings)
        chosen = self._settings = overridden(EnvSettings(), settings, "the environment's arguments")
        self._classes = _classes_of(heroes, chosen.allies)
        self._weights = weights_with(chosen.rewards)
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise unknown_name("render mode", render_mode, RENDER_MODES)
        self._engine = cast(IsoEngine, load_engine(DEFAULT_ENGINE, chosen.engine_options()))
        self._session: IsoSession | None = None
        self._random = np.random.default_rng()
        self._steps = 0
        self._class_numbers: dict[str, int] = {}
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": TICK_RATE / chosen.ticks_per_step}
        self.agents: list[str] = []
        self.possible_agents = [f"hero_{number}" for number in range(len(self._classes))]
        self.action_spaces = {agent: spaces.Discrete(len(ACTIONS)) for agent in self.possible_agents}
        self.observation_spaces = {agent: self._new_observation_space() for agent in self.possible_agents}
        self.state_space = spaces.Box(-1, 1, (len(self._classes) * LENGTH,), np.float32)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observations, Infos]:
        """A seed fixes this episode and those after it. There are no options."""
        if seed is not None:
            if not isinstance(seed, Integral) or int(seed) < 0:
                raise InputError(f"seed is {seed!r}; give a whole number, 0 or more.")
            self._random = np.random.default_rng(seed)
        seats = [*self._classes, *[None] * self._settings.allies]
        classes = [name or str(self._random.choice(HERO_CLASSES)) for name in seats]
        self._session = self._engine.begin(EpisodeSetup(int(self._random.integers(2**62)), self._settings.split))
        self._session.start_match(classes, [_ALLY_STYLE] * len(classes), self._settings.population)
        self._session.drain()
        self._class_numbers = dict(zip(self.possible_agents, map(HERO_CLASSES.index, classes), strict=False))
        self._steps, self.agents = 0, list(self.possible_agents)
        heroes = self._heroes()
        return self._observe(heroes), self._infos({agent: dict.fromkeys(REWARDS, 0) for agent in heroes})

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Hold each action for `ticks_per_step`. An agent with no action stands still."""
        if not isinstance(actions, Mapping):
            raise InputError(f'Give the actions by agent, as in {{"hero_0": 3}}, not {actions!r}.')
        for stranger in actions.keys() - set(self.possible_agents):
            raise unknown_name("agent", stranger, self.possible_agents)
        session, heroes = self._live_session, self._heroes()
        if not heroes:
            return {}, {}, {}, {}, {}
        rows = action_rows({hero: actions.get(agent, 0) for agent, hero in heroes.items()})
        session.step(rows, self._settings.ticks_per_step)
        tables = session.drain()
        events, objects = tables["events"], objects_among(tables["entities"])
        self._steps += 1
        counts = {agent: counts_for(hero, events, objects) for agent, hero in heroes.items()}
        rewards = {agent: float(sum(self._weights[name] * n for name, n in counts[agent].items())) for agent in heroes}
        ended = {agent: is_end(counts[agent]) for agent in heroes}
        cut_short = {agent: self._steps >= self._settings.max_steps and not ended[agent] for agent in heroes}
        self.agents = [agent for agent in heroes if not (ended[agent] or cut_short[agent])]
        return self._observe(heroes), rewards, ended, cut_short, self._infos(counts)

    def state(self) -> NDArray[np.float32]:
        """Every agent's state vector, end to end, for a central critic."""
        return np.concatenate(self._vectors(range(len(self.possible_agents))))

    def render(self) -> Pixels | None:
        """The agents' 640×480 views, side by side."""
        if self.render_mode is None:
            return None
        return np.hstack(self._views(self._full_camera, range(len(self.possible_agents))))

    def close(self) -> None:
        self._session, self.agents = None, []

    @property
    def _live_session(self) -> IsoSession:
        if self._session is None:
            raise InputError("There is no episode yet. Call reset() first.")
        return self._session

    @cached_property
    def _small_camera(self) -> Camera:
        return self._engine.camera(self._engine.make_art(), self._settings.size)

    @cached_property
    def _full_camera(self) -> Camera:
        return self._engine.camera(self._engine.make_art(), (VIEW_WIDTH, VIEW_HEIGHT))

    def _heroes(self) -> dict[str, int]:
        return {agent: self.possible_agents.index(agent) for agent in self.agents}

    def _infos(self, counts: Infos) -> Infos:
        """Wrappers and recorders stack these, so they are all numbers, under the same keys on reset and on step."""
        return {agent: {"hero_class": self._class_numbers[agent], **own} for agent, own in counts.items()}

    def _new_observation_space(self) -> spaces.Box:
        if self._settings.observation == "pixels":
            width, height = self._settings.size
            return spaces.Box(0, 255, (height, width, 3), np.uint8)
        return spaces.Box(-1, 1, (LENGTH,), np.float32)

    def _observe(self, heroes: Mapping[str, int]) -> Observations:
        numbers = list(heroes.values())
        is_state = self._settings.observation == "state"
        return dict(
            zip(heroes, self._vectors(numbers) if is_state else self._views(self._small_camera, numbers), strict=True)
        )

    def _vectors(self, heroes: Sequence[int]) -> list[NDArray[Any]]:
        session = self._live_session
        return [sense(session.state, session.rules, session.map.cells, hero) for hero in heroes]

    def _views(self, camera: Camera, heroes: Sequence[int]) -> list[NDArray[Any]]:
        now = self._live_session.record()
        return [frame.pixels.copy() for hero in heroes for frame in camera.film(now, hero, [now.ticks])]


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


class HeroEnv(gymnasium.Env[NDArray[Any], int], EzPickle):
    """A `PartyEnv` with one agent, of the class `hero` or of one drawn anew for each episode."""

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(self, hero: str | None = None, render_mode: str | None = None, **settings: Any) -> None:
        EzPickle.__init__(self, hero, render_mode, **settings)
        if "heroes" in settings:
            raise InputError('HeroEnv has one agent, as in hero="mage". For `heroes`, use PartyEnv.')
        self._party = PartyEnv(1 if hero is None else [hero], render_mode, **settings)
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": self._party.metadata["render_fps"]}
        self.action_space = self._party.action_space(_AGENT)
        self.observation_space = self._party.observation_space(_AGENT)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        super().reset(seed=seed)
        observations, infos = self._party.reset(int(self.np_random.integers(2**62)))
        return observations[_AGENT], infos[_AGENT]

    def step(self, action: int) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        if not self._party.agents:
            raise InputError("No episode is running. Call reset() first.")
        observations, rewards, ended, cut_short, infos = self._party.step({_AGENT: action})
        return observations[_AGENT], rewards[_AGENT], ended[_AGENT], cut_short[_AGENT], infos[_AGENT]

    def render(self) -> Pixels | None:
        return self._party.render()

    def close(self) -> None:
        self._party.close()


gymnasium.register(ENV_ID, f"{__name__}:HeroEnv")

"""ViZDoom as an engine, with what a recipe may set in its `[rules]`.

Building one starts nothing, and needs no ViZDoom: a dataset can be read without it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from ..credits import Credit
from ..errors import InputError, unknown_name
from ..protocol import Camera, EngineOptions, EpisodeSetup, Session, Size
from ..records import SPLITS, EpisodeRecord, MapRecord, Rows
from ..seeds import stable_id
from .assets import CREDITS, edition, level_map
from .audit import VizdoomProfile
from .declaration import ACTIONS, ANNOTATIONS, LEVELS, MOVES, NAME, SPEC
from .game import SIZES, Game
from .tokens import TOKENS

QUICK_LEVELS = tuple(f"map{number:02}" for number in (1, 2, 4, 5, 7, 13, 16, 17, 19, 29, 32, 6, 24, 14, 21))
"""Those that load soonest, which counts when episodes are short."""
_HELD_OUT_ONE_IN = 6
_SAMPLE_TICKS = 32
_FOR_ANY_ENGINE = ("seed", "rules", "map_pool")
_RECIPE_KEYS = {"imported": "`maps` and `art`"}


@dataclass(frozen=True)
class Settings:
    levels: tuple[str, ...] = QUICK_LEVELS
    skill: int = 3

    def levels_of(self, split: str) -> tuple[str, ...]:
        """Val and test get the last ones. Fewer than three cannot be dealt out, and are shared."""
        if len(self.levels) < 3:
            return self.levels
        each = max(1, len(self.levels) // _HELD_OUT_ONE_IN)
        parts = {"train": slice(-2 * each), "val": slice(-2 * each, -each), "test": slice(-each, None)}
        if split not in parts:
            raise unknown_name("split", split, parts)
        return self.levels[parts[split]]


def read_settings(options: EngineOptions) -> Settings:
    usual = EngineOptions()
    for option in fields(options):
        if option.name not in _FOR_ANY_ENGINE and getattr(options, option.name) != getattr(usual, option.name):
            raise InputError(
                f"The engine {NAME} plays its own levels with its own art, and has no use for "
                f"{_RECIPE_KEYS.get(option.name, f'`{option.name}`')}. Leave that out; `levels` under [rules] "
                "chooses among its levels."
            )
    for name in options.rules:
        if name not in vars(Settings()):
            raise unknown_name(f"rule of {NAME}", name, vars(Settings()))
    skill = options.rules.get("skill", Settings.skill)
    if type(skill) is not int or not 1 <= skill <= 5:
        raise InputError(f"rules.skill is {skill!r}; give a whole number from 1 to 5.")
    return Settings(_levels(options.rules.get("levels", Settings.levels)), skill)


def _levels(given: object) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not names:
        raise InputError(f'rules.levels is {given!r}; give a list of levels, as in ["map01", "map02", "map04"].')
    for name in names:
        if name not in LEVELS:
            raise unknown_name("level", name, LEVELS)
    return tuple(dict.fromkeys(names))


class VizdoomEngine:
    spec = SPEC
    tokens = TOKENS
    annotations = ANNOTATIONS
    audit_profile = VizdoomProfile

    def __init__(self, options: EngineOptions) -> None:
        self._settings = read_settings(options)
        self._game = Game(SIZES[0], self._settings.skill, observed=True)
        self.splits_share_maps = self._settings.levels_of("train") == self._settings.levels_of("test")

    def begin(self, setup: EpisodeSetup) -> Session:
        from .session import VizdoomSession  # Only playing needs numba.

        levels = self._settings.levels_of(setup.split)
        level = levels[stable_id("level", setup.seed) % len(levels)]
        return VizdoomSession(self._game, level, self._map(level), stable_id("game", setup.seed) % 2**32)

    def restore(self, record: EpisodeRecord, tick: int) -> Session:
        raise InputError(f"The engine {NAME} cannot go back to a recorded tick.")

    def sample(self) -> EpisodeRecord:
        session, walking = self.begin(EpisodeSetup(0)), ACTIONS.empty(1)
        walking["move"], walking["turn"] = MOVES.index("forward"), 200
        for _ in range(_SAMPLE_TICKS):
            session.step(walking)
        return session.record()

    def map_pool(self) -> Iterator[MapRecord]:
        return map(self._map, self._settings.levels)

    def visible(self, record: EpisodeRecord, player: int, rows: Rows) -> NDArray[np.bool_]:
        return np.asarray(rows["visible"] != 0)

    def make_art(self) -> bytes:
        return edition()

    def credits(self) -> Sequence[Credit]:
        return CREDITS

    def camera(self, art: bytes, size: Size) -> Camera:
        from .camera import VizdoomCamera

        return VizdoomCamera(art, size, self._settings.skill)

    def warm_up(self) -> None:
        self.begin(EpisodeSetup(0)).record()

    def _map(self, level: str) -> MapRecord:
        return level_map(level, next(split for split in SPLITS if level in self._settings.levels_of(split)))

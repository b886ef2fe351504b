"""ViZDoom as an engine. Building one starts nothing, and needs no ViZDoom: a dataset can be read without it."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ..credits import Credit
from ..errors import InputError
from ..protocol import Camera, EngineOptions, EpisodeSetup, Session, Size
from ..records import SPLITS, EpisodeRecord, MapRecord, Rows
from ..seeds import stable_id
from .assets import CREDITS, edition
from .declaration import ACTIONS, MOVES, NAME, SPEC
from .game import SIZES, Game
from .levels import level_map
from .settings import read_settings
from .tokens import TOKENS

_SAMPLE_TICKS = 32


class VizdoomEngine:
    spec = SPEC
    tokens = TOKENS

    def __init__(self, options: EngineOptions) -> None:
        self._settings = read_settings(options)
        self._game = Game(SIZES[0], self._settings.skill, observed=True)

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

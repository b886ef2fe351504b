"""Films an episode by playing its actions again, drawing only the ticks that are asked for."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..errors import InputError, IsoloomError
from ..frame_hints import Palette
from ..protocol import Frame, Size
from ..records import EpisodeRecord
from .assets import edition, palette
from .declaration import LEVELS, NAME, PLAYER, UNIT
from .game import SIZES, Action, Game


class VizdoomCamera:
    """It holds one frame, and goes on from where it is when later ticks of the same record are asked for."""

    def __init__(self, art: bytes, size: Size, skill: int) -> None:
        if size not in SIZES:
            sizes = ", ".join(f"{width}x{height}" for width, height in SIZES)
            raise InputError(f"The engine {NAME} cannot draw {size[0]}x{size[1]}. Set `resolution` to one of: {sizes}.")
        if art != edition():
            raise IsoloomError(
                f"The dataset was begun with another ViZDoom, which may play and draw differently: {art[:400]!r}. "
                "Install that version, or record into a new folder."
            )
        self._game, self._palette, self._tick = Game(size, skill, observed=False), Palette(palette(), size), 0

    def film(self, record: EpisodeRecord, player: int, ticks: Sequence[int]) -> Iterator[Frame]:
        if player != PLAYER or len(record.tables["actions"]) != record.ticks:
            raise InputError(f"The engine {NAME} films only player {PLAYER}, and only from an episode's whole record.")
        last_live = int(np.count_nonzero(record.tables["world"]["over"] == 0)) - 1
        for tick in ticks:
            self._play_to(record, min(tick, last_live))
            yield self._palette.frame(self._game.screen())

    def _play_to(self, record: EpisodeRecord, tick: int) -> None:
        if self._game.holder is not record or tick < self._tick:
            world = record.tables["world"][0]
            self._game.load(LEVELS[world["level"]], int(world["seed"]), record)
            self._tick = 0
            self._interventions: dict[int, list[tuple[int, ...]]] = {}
            for row in record.tables["interventions"].tolist():
                self._interventions.setdefault(row[0], []).append(row)
            entities = record.tables["entities"]
            self._path = entities[entities["entity_id"] == PLAYER][["x", "y"]].tolist()
        for row in record.tables["actions"][self._tick : tick].tolist():
            self._game.advance(Action(*row), self._interventions.get(self._tick, ()), draw=self._tick + 1 == tick)
            self._tick += 1
        if self._game.is_over or tuple(value * UNIT for value in self._game.place()) != self._path[tick]:
            raise IsoloomError(
                f"ViZDoom played an episode differently the second time, by tick {tick}, so its frames would not "
                "match its rows. Check that every machine has the same version of vizdoom."
            )

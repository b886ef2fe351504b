"""The renderer's prefixes for a world that is running, or for any ticks of a recorded episode."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ...records import EpisodeRecord, MapRecord, Rows
from ...tokens.excerpts import Take, View, join_rows, record_of
from ...tokens.layout import Arrays, blank_samples
from ..state import ACTIONS, EMPTY, State
from .assembly import assemble, unpack_frames
from .fields import LAYOUT, PAIR
from .tokenizing import describe


def live_rows(state: State) -> dict[str, Rows]:
    """The rows that recording this state would give."""
    entities, effects = (rows.compress(rows["kind"] != EMPTY) for rows in (state.entities, state.effects))
    return {"world": join_rows([state.world]), "entities": entities, "effects": effects}


def recorded_prefixes(record: EpisodeRecord, players: Sequence[int], start: int, pairs: int = 1) -> Arrays:
    """A batch with a sample for each player, of so many pairs from an even tick."""
    if start % PAIR or start < 0 or not 0 < pairs * PAIR <= record.ticks + 1 - start:
        raise InputError(
            f"{pairs} pairs from tick {start} do not fit: pairs start on even ticks, up to {record.ticks}."
        )
    views = [View(0, player, start, pairs * PAIR) for player in players]
    frames = unpack_frames(describe([Take(0, record, views)], pairs, 1), record.maps.__getitem__)
    batch, rows = blank_samples(LAYOUT, len(views), pairs), np.arange(len(views))
    assemble(batch, rows, frames, rows * pairs * PAIR)
    return batch


class LivePrefixes:
    """Remembers the last three states of one world. Its prefixes equal the corpus's."""

    def __init__(self) -> None:
        self._ticks: deque[dict[str, Rows]] = deque(maxlen=PAIR + 1)
        self._maps: deque[MapRecord] = deque(maxlen=PAIR + 1)

    def observe(self, state: State, level: MapRecord, last_actions: Rows | None = None) -> None:
        """Take in each tick's state, with the `actions` rows that led to it."""
        tick = int(state.world["tick"][0])
        if self._ticks and self._ticks[-1]["world"]["tick"][0] != tick - 1:
            self._ticks.clear()
        actions = ACTIONS.empty() if last_actions is None else last_actions.copy()
        actions["tick"] = tick - 1
        self._ticks.append(live_rows(state) | {"actions": actions})
        self._maps.append(level)

    def prefixes(self, players: Sequence[int]) -> Arrays:
        """A batch with each player's prefix for the pair of frames that the last state, an odd tick's, ended."""
        if len(self._ticks) < PAIR:
            raise InputError("Observe both ticks of a pair before asking for its prefixes.")
        record = record_of(self._ticks, self._maps)
        return recorded_prefixes(record, players, record.ticks - 1)

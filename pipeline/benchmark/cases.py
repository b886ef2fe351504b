"""What a case is made of, as rows: where the prediction starts, the true future, the foils, and what is judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...engine_bridge.iso.picture.window import visible
from ...engine_bridge.records import EpisodeRecord, Rows

CONTEXT = 16
HORIZON = 16


class Start(NamedTuple):
    """The last state that a model is given, in a record that also has the input after it."""

    record: EpisodeRecord
    tick: int
    player: int

    def seen(self, ticks: int) -> Rows:
        """The ids of those who were on the player's screen in the last so many frames."""
        rows = self.record.between("entities", self.tick + 1 - ticks, self.tick + 1)
        return np.unique(rows["entity_id"][visible(self.record, self.player, rows)])

    def off_screen(self, ticks: int = 1) -> Rows:
        return np.setdiff1d(self.record.at("entities", self.tick)["entity_id"], self.seen(ticks))


class Judged(NamedTuple):
    """Those on whom the truth and the foils differ."""

    entities: tuple[int, ...]
    owners: tuple[int, ...]
    """Their effects are judged."""


@dataclass(frozen=True, eq=False)
class Futures:
    start: Start
    """Its record holds the context and the true future."""
    foils: Mapping[str, EpisodeRecord]
    """By fault. Each holds the states after the start."""
    judged: Judged

    @property
    def context(self) -> range:
        return range(int(self.start.record.tables["world"]["tick"][0]), self.start.tick + 1)

    @property
    def ticks(self) -> range:
        return range(self.start.tick + 1, self.start.record.ticks + 1)

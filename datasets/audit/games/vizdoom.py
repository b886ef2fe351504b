"""What the audit knows of ViZDoom beyond its declaration."""

import numpy as np

from ....engine_bridge.vizdoom.declaration import FULL_ANGLE, FULL_TURN, PLAYER, UNIT
from ...storage.manifest import Manifest
from ..unit_rows import NO_ROW, UnitRows
from .declared import LAGS, Agreement, DeclaredGame


class VizdoomGame(DeclaredGame):
    exact_steps = True
    near = 32 * UNIT
    set_by_the_map = ("kind", "category", "entity_count", "on_screen_count")

    def __init__(self, manifest: Manifest) -> None:
        super().__init__(manifest)
        self.motion = self.animation = ["x", "y", "angle"]
        self.least_shown = {"x": 2 * UNIT, "y": 2 * UNIT, "angle": FULL_ANGLE // 360}
        self.scene = ["kind", "dead", "x", "y", "angle"]
        # `world` holds the seed, which differs even where nothing that happens does.
        self.content_tables = ["entities", "actions"]

    def agreement(self, unit: UnitRows) -> Agreement:
        """Movement has momentum, but the player turns by exactly what its action says."""
        rows, before = unit.entities.rows, unit.entities.previous
        steps = np.flatnonzero((rows["entity_id"] == PLAYER) & (before != NO_ROW))
        clock, ids = unit.entities.clock[steps] - 1, rows["entity_id"][steps]
        turned = (rows["angle"][steps] - rows["angle"][before[steps]]).astype(np.int32) // (FULL_ANGLE // FULL_TURN)
        wanted = np.append(unit.actions.rows["turn"].astype(np.int32), FULL_TURN)
        explained = {lag: wanted[unit.actions.find(clock + lag, ids)] == turned for lag in LAGS}
        return Agreement(unit.entities.episode[steps], explained)

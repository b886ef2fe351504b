"""What the audit knows of ViZDoom beyond its declaration."""

import numpy as np

from ..audit_batch import NO_ROW, Batch
from ..audit_profile import LAGS, Agreement, AuditProfile
from ..crossing import Crossing, Trait, event_trait, named_traits
from ..protocol import EngineOptions, EngineSpec, Size
from .declaration import FULL_ANGLE, FULL_TURN, PLAYER, UNIT


class VizdoomProfile(AuditProfile):
    exact_steps = True
    near = 32 * UNIT
    set_by_the_map = ("kind", "category", "entity_count", "on_screen_count")

    def __init__(self, spec: EngineSpec, options: EngineOptions, resolution: Size) -> None:
        super().__init__(spec, options, resolution)
        self.motion = self.animation = ["x", "y", "angle"]
        self.least_shown = {"x": 2 * UNIT, "y": 2 * UNIT, "angle": FULL_ANGLE // 360}
        self.scene = ["kind", "dead", "x", "y", "angle"]
        # `world` holds the seed, which differs even where nothing that happens does.
        self.content_tables = ["entities", "actions"]

    def crossing(self) -> Crossing:
        """Only the player acts, and its status is in `world`."""
        doing = (
            *named_traits(self.spec, "actions", "move", "moving {}"),
            *named_traits(self.spec, "actions", "strafe", "strafing {}"),
            Trait("turning left", "actions", "turn", ">"),
            Trait("turning right", "actions", "turn", "<"),
            Trait("firing", "actions", "attack"),
            Trait("pressing use", "actions", "use"),
        )
        status = (
            *named_traits(self.spec, "world", "weapon", "holding the {}"),
            Trait("in the air", "world", "on_ground", "="),
            Trait("low on health", "world", "health", "<", 30),
        )
        own = {"blocked": "is blocked", "hit": "lands a hit", "miss": "misses", "pickup": "picks something up"}
        happens = [event_trait(words, kind, "source_id") for kind, words in own.items()]
        happens += [event_trait("is hurt", "hurt"), event_trait("dies", "death")]
        return Crossing(doing, tuple(trait._replace(subject=PLAYER) for trait in status), tuple(happens))

    def agreement(self, batch: Batch) -> Agreement:
        """Movement has momentum, but the player turns by exactly what its action says."""
        rows, before = batch.entities.rows, batch.entities.previous
        steps = np.flatnonzero((rows["entity_id"] == PLAYER) & (before != NO_ROW))
        clock, ids = batch.entities.clock[steps] - 1, rows["entity_id"][steps]
        turned = (rows["angle"][steps] - rows["angle"][before[steps]]).astype(np.int32) // (FULL_ANGLE // FULL_TURN)
        wanted = np.append(batch.actions.rows["turn"].astype(np.int32), FULL_TURN)
        explained = {lag: wanted[batch.actions.find(clock + lag, ids)] == turned for lag in LAGS}
        return Agreement(batch.entities.episode[steps], explained)

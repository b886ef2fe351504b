"""The compositor's pictures of a running match."""

import numpy as np

from ....engine_bridge.iso.geometry import camera_corner
from ....engine_bridge.iso.picture.atlas import Atlas
from ....engine_bridge.iso.picture.compositor import Compositor, FrameRows, Screen, arrange, site_of
from ....engine_bridge.iso.picture.terrain import Site
from ....engine_bridge.iso.prefix.live import live_rows
from ....engine_bridge.iso.state import State
from ....engine_bridge.protocol import Pixels
from ....engine_bridge.records import MapRecord


class ComposedView:
    """One player's view. It keeps the scenery that it has painted, which a hero elsewhere on the map would evict."""

    def __init__(self, atlas: Atlas, player: int) -> None:
        self._atlas, self._player = atlas, player
        self._compositor, self._screen = Compositor(atlas), Screen()
        self._sites: dict[int, Site] = {}

    def draw(self, state: State, level: MapRecord) -> Pixels:
        """Good until the next call."""
        if level.map_id not in self._sites:
            self._sites = {level.map_id: site_of(level.cells)}
        hero, rows = state.entities[self._player], live_rows(state)
        left, top = camera_corner(int(hero["x"]), int(hero["y"]))
        bodies, spells = (
            FrameRows(rows[name], np.zeros(len(rows[name]), np.int64)) for name in ("entities", "effects")
        )
        stamps, _ = arrange(self._atlas, bodies, spells, self._player, np.array([left]), np.array([top]))
        return self._compositor.compose(self._screen, self._sites[level.map_id], (left, top), stamps)

import numpy as np
import pytest

from isoloom.engine_bridge.iso.art.pack import default_art
from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.geometry import camera_corner
from isoloom.engine_bridge.iso.looks import ENVIRONMENTS, LOOKS
from isoloom.engine_bridge.iso.picture.camera import IsoCamera
from isoloom.engine_bridge.iso.rulebook import HERO_CLASSES, KINDS, SKILLS
from isoloom.engine_bridge.iso.state import CELLS, EFFECTS, ENTITIES
from isoloom.engine_bridge.protocol import EngineOptions, EpisodeSetup


@pytest.fixture(scope="package")
def camera():
    return IsoCamera(default_art())


@pytest.fixture(scope="package")
def matches():
    """Twenty seconds of a full match in each environment."""
    engine, records = IsoEngine(EngineOptions()), []
    for number, environment in enumerate(ENVIRONMENTS):
        session = engine.begin(EpisodeSetup(number))
        session.load_map(engine.pool_map("train", environment, number))
        session.start_match(np.roll(HERO_CLASSES, number)[:4].tolist(), ["aggressive", "explorer"] * 2)
        session.run(600)
        records.append(session.record())
    return records


class Scene:
    """A lawn, seen with the middle of cell (15, 15) at pixel (320, 280). Places are world units from there."""

    def __init__(self, camera):
        self.camera = camera
        self.cells = np.zeros((31, 31), CELLS.dtype)
        self.cells["ground"], self.cells["light"] = LOOKS.index("meadow/grass_0"), 255

    def figure(self, kind, x=0, y=0, **fields):
        return self._row(
            ENTITIES, x, y, {"kind": KINDS.index(kind), "slot": 5, "hp": 9, "max_hp": 9, "facing": 4} | fields
        )

    def effect(self, skill, x=0, y=0, **fields):
        return self._row(EFFECTS, x, y, {"kind": SKILLS.index(skill), "facing": 2} | fields)

    def draw(self, *rows):
        entities, effects = (
            np.concatenate([table.empty(), *(row for row in rows if row.dtype == table.dtype)])
            for table in (ENTITIES, EFFECTS)
        )
        return self.camera.draw(self.cells, (0, 0), camera_corner(992, 992), 0, entities, effects).pixels.astype(int)

    def changed(self, *rows):
        """The pixels that these rows alter."""
        return (self.draw(*rows) != self.draw()).any(-1)

    def _row(self, table, x, y, fields):
        row = table.empty(1)
        for name, value in {"x": 992 + x, "y": 992 + y, **fields}.items():
            row[name] = value
        return row


@pytest.fixture
def scene(camera):
    return Scene(camera)

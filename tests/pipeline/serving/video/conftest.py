import pytest

from isoloom.engine_bridge.iso.art.pack import default_art
from isoloom.engine_bridge.iso.engine import IsoEngine
from isoloom.engine_bridge.iso.picture.camera import IsoCamera
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.simulator.iso.free_running import match_on_test_map
from support.pictures import RecordedMatch


@pytest.fixture(scope="session")
def played():
    session = match_on_test_map(IsoEngine(EngineOptions(map_pool=1)), 0, "video")
    session.run(90)
    return RecordedMatch(session.record(), IsoCamera(default_art()))

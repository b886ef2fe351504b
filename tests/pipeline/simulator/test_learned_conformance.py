import shutil

import pytest

from isoloom.engine_bridge.api import EngineOptions
from isoloom.engine_bridge.conformance import CHECKS, check_engine
from isoloom.engine_bridge.learned import identify


@pytest.mark.parametrize(
    "checks",
    [
        pytest.param([check for check in CHECKS if check != "fresh_process"], id="here"),
        pytest.param(["fresh_process"], id="elsewhere", marks=pytest.mark.slow),
    ],
)
def test_the_learned_world_passes_every_conformance_check(checks, trained, pinned_models, tmp_path):
    shutil.copytree(trained.models / "simulator", tmp_path / "simulator")
    shutil.copytree(pinned_models / "policies", tmp_path / "policies")
    options = EngineOptions(map_pool=1, models=str(tmp_path), learned=identify(tmp_path, {}))
    assert set(options.learned) == {"simulator", "policies"}
    report = check_engine("iso", options, only=checks, ticks=12)
    assert [one.status for one in report.results] == ["passed"] * len(checks), report

import os
import subprocess
import sys

CALLER = """
from isoloom.engine_bridge.compilation import kernel
from .constants import AMOUNT

@kernel
def add(value):
    return value + AMOUNT
"""


def run_kernel(folder, **environment):
    script = "from game.caller import add; print(add(1), len(add.stats.cache_hits))"
    command = [sys.executable, "-B", "-c", script]
    return subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True).split()


def test_a_kernel_is_cached_until_a_file_that_it_imports_changes(tmp_path):
    (tmp_path / "game").mkdir()
    (tmp_path / "game/caller.py").write_text(CALLER)
    (tmp_path / "game/constants.py").write_text("AMOUNT = 1")
    cache = {"ISOLOOM_CACHE": str(tmp_path / "cache")}
    assert run_kernel(tmp_path, **cache) == ["2", "0"]
    assert run_kernel(tmp_path, **cache) == ["2", "1"]
    (tmp_path / "game/constants.py").write_text("AMOUNT = 5")
    assert run_kernel(tmp_path, **cache) == ["6", "0"]
    unusable = {"ISOLOOM_CACHE": str(tmp_path / "game/caller.py/cache"), "TMPDIR": str(tmp_path)}
    assert run_kernel(tmp_path, **unusable) == ["6", "0"]

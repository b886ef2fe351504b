"""The first run on a machine, which compiles."""

import os
import subprocess
from pathlib import Path

import pytest

from isoloom.engine_bridge import compilation
from support.namespaces import OWN_MOUNTS, works
from support.small_datasets import ISOLOOM

INSTALL = Path(compilation.__file__).resolve().parents[1]
RECIPE = 'resolution = [160, 120]\nmap_pool = 1\n[[mix]]\nscenario = "wall_push"\nsegments = 40\n'
READ_ONLY = 'for folder in "$1" "$2"; do mount -o bind,ro "$folder" "$folder" || exit; done; shift 2; exec "$@"'


@pytest.mark.slow
def test_a_read_only_install_with_a_read_only_home_compiles_once_and_says_so(tmp_path):
    home, scratch = tmp_path / "home", tmp_path / "scratch"
    home.mkdir()
    scratch.mkdir()
    confined = (*OWN_MOUNTS, "sh", "-c", READ_ONLY, "sh", str(INSTALL), str(home))
    if not works(*confined, "true"):
        pytest.skip("needs mount namespaces")
    assert not any(works(*confined, "test", "-w", str(folder)) for folder in (INSTALL, home))
    (tmp_path / "recipe.toml").write_text(RECIPE)
    environment = {name: value for name, value in os.environ.items() if name not in ("ISOLOOM_CACHE", "XDG_CACHE_HOME")}
    environment |= {"HOME": str(home), "TMPDIR": str(scratch)}

    def capture(out, *options):
        command = [*confined, *ISOLOOM, "capture", "recipe.toml", "--out", out, *options]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "is complete" in done.stdout
        return done.stderr

    assert "Compiling, once for each machine" in capture("first")
    assert list(scratch.glob("isoloom-cache-*/kernels/*/*run_ticks*.nbc"))
    assert "Compiling" not in capture("second", "--workers", "0")

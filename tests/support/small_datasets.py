"""Runs the command line, and records the small real dataset that tests share."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from isoloom.pipeline.cli import main

ISOLOOM = [sys.executable, "-c", "from isoloom.pipeline.cli import main; main(prog_name='isoloom')"]
"""The command, for a process of its own."""

SMALL_RECIPE = """
seed = 7
resolution = [160, 120]
segment_ticks = 16
map_pool = 2

[splits]
train = 0.5
val = 0.25
test = 0.25

[[mix]]
scenario = "full_roster_combat"
segments = 32
strata = { environment = "crypt" }

[[mix]]
scenario = "wall_push"
segments = 20
strata = { direction = ["n", "e"] }

[[mix]]
scenario = "boss_portal"
segments = 15
frames = "on-demand"

[[mix]]
scenario = "whiffed_attack"
segments = 8
forks = 1
strata = { hero = ["archer", "knight"], reason = ["wrong_way", "near_miss"] }
"""


class Ran(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def run_cli(*arguments, status=0) -> Ran:
    """Runs a command in this process, and checks its exit status unless that is None. A traceback fails the test."""
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    return _checked(Ran(result.exit_code, result.stdout, result.stderr), status)


def run_cli_process(*arguments, status=0, **options) -> Ran:
    """The same in a fresh process. `options` are those of `subprocess.run`."""
    done = subprocess.run([*ISOLOOM, *map(str, arguments)], capture_output=True, text=True, **options)
    return _checked(Ran(done.returncode, done.stdout, done.stderr), status)


def _checked(ran, status):
    assert status in (None, ran.status), f"Exit status {ran.status}:\n{ran.stdout}\n{ran.stderr}"
    return ran


def write_recipe(folder, text, name="recipe.toml") -> Path:
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def small_dataset(tmp_path_factory) -> Path:
    """`SMALL_RECIPE` after `isoloom run`, with both corpora and an audit. Tests must leave it as it is."""
    folder = tmp_path_factory.mktemp("small")
    run_cli("run", write_recipe(folder, SMALL_RECIPE), "--out", folder / "data", "--workers", 0)
    return folder / "data"


@pytest.fixture
def small_dataset_copy(small_dataset, tmp_path) -> Path:
    return Path(shutil.copytree(small_dataset, tmp_path / "data"))

import os
import shutil
import subprocess
import sys

import pytest

CALLER = """
from isoloom.engine_bridge.compilation import kernel, subkernel
from .constants import AMOUNT

@kernel
def add(value):
    return value + amount()

@subkernel
def amount():
    return AMOUNT
"""
CALL = "from game.caller import add; print(add(1), 'compiled' if add.stats.cache_misses else 'loaded')"
WATCH = """
from isoloom.engine_bridge.cache import watching_compilation
from game.caller import add
with watching_compilation(print):
    add(1)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project/game").mkdir(parents=True)
    (tmp_path / "project/game/caller.py").write_text(CALLER)
    (tmp_path / "project/game/constants.py").write_text("AMOUNT = 1")
    monkeypatch.setenv("ISOLOOM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "project"


def start(folder, script=CALL, **environment):
    command = [sys.executable, "-B", "-c", script]
    return subprocess.Popen(command, cwd=folder, env=os.environ | environment, text=True, stdout=subprocess.PIPE)


def output(process):
    printed, _ = process.communicate()
    assert process.returncode == 0
    return printed.strip()


def test_a_kernel_is_cached_for_every_copy_of_its_source_until_a_file_that_it_imports_changes(project, tmp_path):
    assert output(start(project)) == "2 compiled"
    assert output(start(shutil.copytree(project, tmp_path / "copy", copy_function=shutil.copy))) == "2 loaded"
    (project / "game/constants.py").write_text("AMOUNT = 5")
    assert output(start(project)) == "6 compiled"


def test_of_processes_that_start_together_one_compiles(project):
    processes = [start(project) for _ in range(3)]
    assert sorted(map(output, processes)) == ["2 compiled", "2 loaded", "2 loaded"]


def test_a_compile_reports_each_function_and_a_load_nothing(project):
    assert output(start(project, WATCH)).splitlines() == ["add", "add, function 1", "add, function 2"]
    assert output(start(project, WATCH)) == ""


def test_files_that_a_power_cut_left_short_are_compiled_again(project, tmp_path):
    output(start(project))
    for file in (tmp_path / "cache").rglob("*.nb?"):
        os.truncate(file, file.stat().st_size // 2)
    assert [output(start(project)) for _ in range(2)] == ["2 compiled", "2 loaded"]


def test_a_cache_folder_that_cannot_be_made_gives_way_to_a_temporary_one(project, tmp_path):
    unusable = {"ISOLOOM_CACHE": str(project / "game/caller.py/cache"), "TMPDIR": str(tmp_path)}
    assert [output(start(project, **unusable)) for _ in range(2)] == ["2 compiled", "2 loaded"]

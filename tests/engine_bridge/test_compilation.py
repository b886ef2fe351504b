import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from isoloom.engine_bridge import compilation, numba_internals
from isoloom.engine_bridge.cache import COMPILING, FINISHED

ROOT = Path(__file__).parents[2]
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


@pytest.mark.parametrize(
    ("imports", "edited"),
    [
        ("from game.constants import AMOUNT", "game/constants.py"),
        ("from game import (  # (the one)\n    constants as ours,\n)", "game/constants.py"),
        ("import os, game.constants", "game/constants.py"),
        ("import game.constants", "game/__init__.py"),
        ("try:\n    from .constants import AMOUNT\nexcept ImportError:\n    pass", "game/constants.py"),
        ("import neighbour", "neighbour.py"),
        ("import neighbour", "game/constants.py"),
        ("TABLE = 'numbers.toml'", "game/numbers.toml"),
    ],
)
def test_the_digest_follows_every_form_of_import(imports, edited, project, monkeypatch):
    (project / "game/caller.py").write_text(imports)
    (project / "neighbour.py").write_text("from game.constants import *")
    for name in ("game/__init__.py", "game/numbers.toml", "game/unused.py"):
        (project / name).touch()
    monkeypatch.syspath_prepend(project)

    def digest_after_editing(name):
        (project / name).write_text((project / name).read_text() + "\n# edited")
        for cached in (compilation.source_digest, compilation._files_used_by, compilation._roots):
            cached.cache_clear()
        return compilation.source_digest(project / "game/caller.py")

    assert (
        digest_after_editing("game/unused.py") == digest_after_editing("game/unused.py") != digest_after_editing(edited)
    )


def test_the_digest_follows_absolute_imports_of_isoloom_but_not_of_libraries(project):
    (project / "game/caller.py").write_text("import numpy\nfrom isoloom.engine_bridge.iso import geometry")
    used = compilation._files_used_by(project / "game/caller.py")
    assert {path.relative_to(ROOT).as_posix() for path in used} == {
        "engine_bridge/iso/__init__.py",
        "engine_bridge/iso/geometry.py",
    }


def test_the_private_names_that_we_use_or_override_exist_in_numba():
    import numba
    from numba.core import base, caching, codegen, compiler, cpu, dispatcher

    jitted = numba.njit(lambda: 1)
    assert all(hasattr(jitted, name) for name in ("_cache", "py_func", "compile", "get_call_template", "get_overload"))
    assert "self._cache.load_overload(" in inspect.getsource(dispatcher.Dispatcher.compile)
    assert all(hasattr(caching.FunctionCache, name) for name in ("load_overload", "save_overload", "flush"))
    assert all(
        hasattr(cpu.CPUTargetOptions, name) for name in numba_internals.SUBKERNEL_OPTIONS.keys() - {"pipeline_class"}
    )
    overridden = ("_optimize_functions", "_optimize_final_module", "_finalize_final_module")
    assert all(f"self.{name}(" in inspect.getsource(codegen.CPUCodeLibrary) for name in overridden)
    flags = compiler.Flags()
    flags.error_model = "numpy"
    assert numba_internals._QuickFlags(flags).values() == flags.values() != compiler.Flags().values()
    assert all(hasattr(base.BaseContext, name) for name in ("make_array", "get_dummy_value", "cast"))
    assert numba.config.CACHE_LOCATOR_CLASSES == ""


def test_of_processes_that_start_together_one_compiles(project):
    processes = [start(project) for _ in range(3)]
    assert sorted(map(output, processes)) == ["2 compiled", "2 loaded", "2 loaded"]


def test_a_compile_reports_each_function_and_a_load_nothing(project):
    assert output(start(project, WATCH)).splitlines() == [COMPILING, COMPILING, FINISHED]
    assert output(start(project, WATCH)) == ""


NESTED = """
@kernel
def twice(value):
    return add(add(value))
"""
USERS_OWN = """
import gc, numba, numpy as np
from game.caller import add, amount, twice
usual = gc.get_threshold()
print(twice(1), len(add.signatures), add(1), gc.get_threshold() == usual)
own = numba.njit(lambda count: np.ones(count).sum() + twice(1) + amount())
print(own(4), type(own.overloads[own.signatures[0]].library).__name__)
"""


def test_a_kernel_links_what_it_calls_and_a_users_own_numba_code_is_compiled_as_ever(project, tmp_path):
    (project / "game/caller.py").write_text(CALLER + NESTED)
    assert output(start(project, USERS_OWN)).splitlines() == ["3 0 2 True", "8.0 JITCodeLibrary"]


def test_files_that_a_power_cut_left_short_are_compiled_again(project, tmp_path):
    output(start(project))
    for file in (tmp_path / "cache").rglob("*.nb?"):
        os.truncate(file, file.stat().st_size // 2)
    assert [output(start(project)) for _ in range(2)] == ["2 compiled", "2 loaded"]


def test_a_cache_folder_that_cannot_be_made_gives_way_to_a_temporary_one(project, tmp_path):
    unusable = {"ISOLOOM_CACHE": str(project / "game/caller.py/cache"), "TMPDIR": str(tmp_path)}
    assert [output(start(project, **unusable)) for _ in range(2)] == ["2 compiled", "2 loaded"]

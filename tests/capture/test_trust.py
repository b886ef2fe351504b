"""A dataset from someone else is only data: no command runs its code until the user says so."""

import os
import sys
from dataclasses import replace

import pytest

from isoloom.capture.plans.plan import Plan
from isoloom.capture.recipes.loading import game_of
from isoloom.datasets.storage.manifest import read_manifest, write_manifest
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.errors import InputError
from support.painting_recipes import GRID, PAINT, capture, entry, files_of, painting_recipe
from support.small_datasets import run_cli, write_recipe

MARKING = 'import os\nos.environ["CODE_RAN"] = "yes"\n'


class Received:
    """A dataset with code of its own, recorded by another user."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.data = folder, folder / "data"
        monkeypatch.setenv("CODE_RAN", "")
        write_recipe(folder, MARKING, "marking.py")
        write_recipe(folder, f"import marking{GRID}", "grid.py")
        self.recipe = painting_recipe(folder, entry("grid.py", 20), top='frames = "on-demand"')
        capture(self.recipe, self.data)
        assert self.code_ran()
        monkeypatch.setenv("XDG_STATE_HOME", str(folder / "receiver"))
        self.more = write_recipe(folder, 'extends = "./data"\n[[mix]]\nname = "grid"\nsegments = 30', "more.toml")

    def code_ran(self):
        """Since the last call. Each command is as in a new process, which has loaded nothing."""
        for name in [name for name in sys.modules if name.startswith("_isoloom_scenario_")]:
            del sys.modules[name]
        ran, os.environ["CODE_RAN"] = os.environ["CODE_RAN"], ""
        return bool(ran)

    def forge(self, change):
        manifest = read_manifest(Store(self.data))
        write_manifest(Store(self.data), change(manifest))


@pytest.fixture
def received(tmp_path, monkeypatch):
    return Received(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    "command",
    [
        "run DATA --out DATA",
        "run DATA --out DATA --dry-run",
        "capture DATA --out NEW",
        "capture MORE --out DATA",
        "verify DATA --repair",
    ],
)
def test_a_command_that_would_run_it_names_the_files_and_stops_until_it_is_trusted(command, received):
    if "repair" in command:
        min(received.data.glob("events/*")).unlink()
    places = {"DATA": received.data, "NEW": received.folder / "new", "MORE": received.more}
    words, before = [places.get(word, word) for word in command.split()], files_of(received.data)
    refusal = run_cli(*words, "--workers", 0, status=2).stderr
    assert all(part in refusal for part in ("'grid.py', 'marking.py'", f"info {received.data} --code", "--trust-code"))
    assert not received.code_ran() and files_of(received.data) == before
    run_cli(*words, "--workers", 0, "--trust-code")
    assert received.code_ran()
    capture(received.data, received.data, status=2 if "--dry-run" in command else 0)


def test_whatever_needs_no_scenario_runs_none(received):
    assert MARKING in run_cli("info", received.data, "--code").stdout
    assert game_of(received.more)[0] == "painting"
    (received.data / "art.bin").unlink()
    run_cli("verify", received.data, "--repair", "--replay", "--workers", 0)
    run_cli("audit", received.data, "--top-up", received.folder / "top-up.toml", "--workers", 0)
    plan = Plan.from_manifest(read_manifest(Store(received.data)))
    with pytest.raises(InputError, match="--trust-code"):
        plan.scenario(plan.entries[0])
    assert not received.code_ran()


def test_ones_own_dataset_resumes_and_grows_with_no_flag_when_its_files_are_gone(received):
    capture(received.recipe, received.data)
    (received.folder / "grid.py").unlink()
    assert capture(received.more, received.data).json["segments"] == 30


def test_trust_is_for_the_very_text_of_every_file(received):
    capture(received.recipe, received.data)
    received.forge(lambda old: replace(old, sources={"grid": {**old.sources["grid"], "marking.py": f"{MARKING}#"}}))
    received.code_ran()
    capture(received.data, received.data, status=2)
    assert not received.code_ran()


def test_a_dataset_cannot_name_a_module_to_import(received, monkeypatch):
    monkeypatch.syspath_prepend(received.folder)

    def as_installed(old):
        (planned,) = old.entries
        return replace(old, entries=(replace(planned, details={**planned.details, "module": "marking"}),))

    received.forge(as_installed)
    assert "the installed module 'marking'" in capture(received.data, received.data, status=2).stderr
    assert not received.code_ran()


def test_a_repair_asks_about_all_the_code_whichever_entry_is_damaged(received):
    write_recipe(received.folder, f"import marking\n{PAINT}", "paint.py")
    both = painting_recipe(received.folder, entry("grid.py", 20), entry(segments=2), top='frames = "on-demand"')
    capture(both, received.data)
    min((received.folder / "receiver").rglob("trusted/*")).unlink()
    for entry_name in ("grid", "paint"):
        file = min(received.data.glob(f"events/{entry_name}-*"))
        kept = file.rename(received.folder / "aside")
        run_cli("verify", received.data, "--repair", "--workers", 0, status=2)
        kept.rename(file)


def test_a_file_that_the_user_names_runs_in_place_of_the_stored_one(received):
    write_recipe(received.folder, GRID, "mine/grid.py")
    mine = write_recipe(received.folder, 'extends = "../data"\n[[mix]]\nscenario = "grid.py"', "mine/recipe.toml")
    assert capture(mine, received.data, "--replace", "grid").json["complete"]
    assert not received.code_ran()

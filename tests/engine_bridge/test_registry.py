import tomllib
from pathlib import Path

import pytest

from isoloom.engine_bridge import registry
from isoloom.engine_bridge.api import EngineOptions, InputError, IsoloomError, load_engine
from support.plugins import install_entry_points
from support.small_datasets import run_cli, write_recipe

MODULE = """
from dataclasses import replace
from support.painting_engine import SPEC, PaintingEngine

class Good(PaintingEngine):
    spec = replace(SPEC, name="mine")

class Raises:
    def __init__(self, options):
        raise KeyError("no licence")

def nothing(options):
    return None
"""


@pytest.fixture
def install(monkeypatch, tmp_path):
    (tmp_path / "my_engines.py").write_text(MODULE)
    (tmp_path / "my_exiting_engine.py").write_text("raise SystemExit('no display')")

    def install(package="my-package", **engines):
        install_entry_points(monkeypatch, tmp_path, package, {"isoloom.engines": engines})

    return install


def test_an_installed_package_s_engine_loads_with_the_options_and_is_listed(install):
    install(mine="my_engines:Good")
    assert load_engine("mine", EngineOptions(seed=5)).options.seed == 5
    listed = {one["name"]: one for one in run_cli("engine", "list", "--json").json["engines"]}
    assert (listed["mine"]["package"], listed["iso"]["package"]) == ("my-package", "isoloom")
    assert listed["mine"]["abilities"] == ["restore", "draw_from_state", "deterministic"]
    assert (listed["vizdoom"]["abilities"], listed["vizdoom"]["tick_rate"]) == (["deterministic"], 35)


def test_the_built_in_engines_are_our_own_entry_points_and_load_uninstalled(monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["entry-points"]["isoloom.engines"] == registry.BUILT_IN
    monkeypatch.setattr(registry, "entry_points", lambda group: [])
    assert [load_engine(one.name).spec.name for one in registry.registrations()] == ["iso", "vizdoom"]


def test_a_package_cannot_take_a_built_in_name(install):
    install(iso="my_engines:Good")
    assert type(load_engine("iso")).__name__ == "IsoEngine"


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("not_installed:Engine", "No module named 'not_installed'"),
        ("my_engines:Missing", "has no attribute 'Missing'"),
        ("my_engines:Raises", r"no licence.*my_engines\.py, line 10"),
        ("my_exiting_engine:Engine", "no display"),
        ("my_engines", "not callable"),
        ("my_engines:nothing", "is no engine"),
        ("my_engines:Good", "calls itself 'mine'"),
    ],
)
def test_a_broken_plugin_is_named_with_its_package_and_its_fault(install, tmp_path, target, cause):
    install(broken=target)
    with pytest.raises(IsoloomError, match=rf"'broken' of the package my-package.*{cause}"):
        load_engine("broken")
    assert "my-package" in run_cli("engine", "check", "broken", "--json", status=1).json["error"]
    errors = {one["name"]: one["error"] for one in run_cli("engine", "list", "--json").json["engines"]}
    assert errors["iso"] is None and "my-package" in errors["broken"]


def test_a_recipe_that_names_a_broken_plugin_writes_nothing(install, tmp_path):
    install(broken="not_installed:Engine")
    recipe = write_recipe(tmp_path, 'engine = "broken"\n[[mix]]\nscenario = "wall_push"\nsegments = 1')
    assert "not_installed" in run_cli("capture", recipe, "--out", tmp_path / "data", status=1).stderr
    assert not (tmp_path / "data").exists()


def test_two_packages_with_one_name_are_both_named(install):
    install("one", mine="my_engines:Good")
    install("other", mine="my_engines:Raises")
    with pytest.raises(IsoloomError, match="one and other"):
        load_engine("mine")


def test_a_mistyped_name_gets_a_suggestion(install):
    install(mine="my_engines:Good")
    with pytest.raises(InputError, match="Did you mean 'mine'"):
        load_engine("mien")

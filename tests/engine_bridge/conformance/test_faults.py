"""Each check fails on an engine that is rigged with its fault, and passes on the same engine without."""

import re
from pathlib import Path

import pytest

from isoloom.engine_bridge.api import InputError
from isoloom.engine_bridge.conformance import CHECKS, check_engine
from support import rigged_engines
from support.plugins import install_entry_points
from support.rigged_engines import RIGGED
from support.small_datasets import run_cli


@pytest.fixture(autouse=True)
def installed(monkeypatch, tmp_path):
    engines = {name: f"{rigged_engines.__name__}:{name}" for name in RIGGED}
    install_entry_points(monkeypatch, tmp_path, "rigged", {"isoloom.engines": engines})
    monkeypatch.setattr(rigged_engines.WorksOnlyHere, "is_set_up", True)


def test_the_sound_engine_passes_every_check():
    assert [(one.check, one.status) for one in check_engine("painting").results] == [(one, "passed") for one in CHECKS]


def test_every_check_has_a_rigged_engine():
    assert {check for check, _ in RIGGED.values()} == set(CHECKS)


@pytest.mark.parametrize("name", RIGGED)
def test_a_fault_is_caught_and_described(name):
    check, saying = RIGGED[name]
    report = check_engine(name, only=[check])
    assert not report.passed
    assert [failure.check for failure in report.failures] == [check]
    assert saying in report.failures[0].message and saying in repr(report)


def test_abilities_that_are_not_declared_are_not_checked():
    report = check_engine("painting-film-only")
    skipped = {one.check: one.message for one in report.results if one.status == "skipped"}
    assert report.passed and "frames" not in skipped
    assert "`deterministic`" in skipped["replay"] and "`restore`" in skipped["restore"] and "draw_from_state" in skipped


def test_a_bad_declaration_stops_the_other_checks():
    assert [one.status for one in check_engine("NoVocabulary").results] == ["failed"] + ["skipped"] * (len(CHECKS) - 1)


def test_the_command_fails_with_the_check_and_its_cause():
    arguments = ("engine", "check", "OneViewLags", "--only", "frame_alignment", "--only", "rows")
    assert "OneViewLags failed 1 of 2 checks." in run_cli(*arguments, status=1).stdout
    answer = run_cli(*arguments, "--json", status=1).json
    assert (answer["engine"], answer["passed"]) == ("OneViewLags", False)
    assert [(one["check"], one["status"]) for one in answer["results"]] == [
        ("rows", "passed"),
        ("frame_alignment", "failed"),
    ]


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["paintin"], "Did you mean 'painting'"),
        (["painting", "--only", "replya"], "Did you mean 'replay'"),
        (["painting", "--ticks", "0"], "from 4 to 2,000"),
        (["painting", "--size", "0x5"], "1 to 4,096 pixels"),
        (["painting", "--size", "big"], "as in 320x240"),
        (["iso", "--models", "nowhere"], "holds no simulator"),
    ],
)
def test_bad_usage_is_refused(arguments, saying):
    assert saying in run_cli("engine", "check", *arguments, status=2).stderr


def test_a_size_must_be_two_numbers():
    with pytest.raises(InputError, match="a width and a height"):
        check_engine("painting", size=(160,))


def test_the_page_lists_every_check_with_the_ability_that_it_needs():
    page = (Path(__file__).parents[3] / "docs/engines.md").read_text(encoding="utf-8").partition("| Check |")[2]
    listed = dict(re.findall(r"^\| `(\w+)` \| `?(\w*)", page.partition("\n\n")[0], re.MULTILINE))
    results = check_engine("painting-film-only").results
    assert listed == {one.check: one.message.split("`")[1] if one.status == "skipped" else "" for one in results}

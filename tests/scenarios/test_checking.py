"""`check` finds each kind of fault that is planted in a scenario."""

import pytest

from isoloom.scenarios.episodes import EpisodeRequest
from isoloom.scenarios.finding import find_scenario
from isoloom.scenarios.tools.checking import check_scenario
from isoloom.scenarios.tools.sampling import Sampler
from support.staging import ARENA, FEW_MAPS, shared_engine, write_source

TEMPLATE = """
import datetime, random, time
from time import monotonic
import numpy as np
from isoloom.scenarios import scenario
CALLS = []

@scenario(strata={{"side": ["se", "nw"]}})
def planted(stage, side):
    {fault}
    player = stage.spawn_hero()
    player.hold(side)
    stage.run(ticks=8)
    return stage.moment(stage.tick - 2, subjects=player).measure(fixed=7)
"""


@pytest.fixture
def check(tmp_path):
    def run(fault, seeds=6, fresh_process=False):
        declared = find_scenario(str(write_source(tmp_path / "planted.py", TEMPLATE.format(fault=fault))))
        sampler = Sampler(shared_engine(), declared, declared.cells(), EpisodeRequest(0, options=FEW_MAPS))
        return check_scenario(shared_engine(), declared, sampler.every_stratum(seeds), fresh_process)

    return run


def test_a_sound_scenario_passes_and_its_constants_are_listed(check):
    report = check("np.random.default_rng(stage.random.getrandbits(64)).random()")
    assert (report.failures, report.warnings, report.deterministic) == ([], [], True)
    assert (report.episodes, report.distinct_trajectories, report.never_varies) == (
        12,
        12,
        {"measurement fixed": "7.0"},
    )


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("int(time.time()) // 10**9", "line 9, reads the clock"),
        ("monotonic()", "line 9, reads the clock"),
        ("datetime.date.today()", "line 9, reads the clock"),
        ("random.random()", "line 9, uses Python's global random state"),
        ("random.choice([1])", "line 9, uses Python's global random state"),
        ("np.random.rand()", "NumPy's global random state"),
        ("stage.bystanders(random.Random().randrange(13))", "came out differently when played again"),
        ("CALLS.append(1); stage.bystanders(int(len(CALLS) > 12) * 3)", "came out differently when played again"),
    ],
)
def test_non_determinism_is_found(check, fault, finding):
    report = check(fault)
    assert report.deterministic is False and finding in "".join(report.failures)


def test_a_dependence_on_hash_order_is_found_in_a_fresh_process(check):
    report = check("stage.random.seed(str(set('abcdefghijklmnop')) + str(stage.random.random()))", 2, True)
    assert "came out differently in a fresh process" in "".join(report.failures)


@pytest.mark.parametrize("path", ["'level.txt'", "__file__.replace('planted.py', 'level.txt')"])
def test_a_data_file_that_would_not_reach_other_nodes_is_found(check, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "level.txt").write_text("#")
    (failure,) = check(f"open({path}).close()", 2, True).failures
    assert "planted.py, line 9: FileNotFoundError" in failure and "Put data in a module" in failure


def test_a_breakpoint_does_not_stop_the_fresh_process(check, monkeypatch):
    monkeypatch.setattr("sys.breakpointhook", lambda: None)
    assert check("breakpoint()", 2, True).failures == []


def test_a_stratum_that_never_succeeds_is_named(check):
    report = check("stage.require(side == 'se', 'wrong side')")
    assert (report.never_succeed, report.rejections, report.episodes) == (["side=nw"], {"wrong side": 100}, 6)
    assert report.failures[0].startswith("These strata never succeed: side=nw.")


@pytest.mark.parametrize(("share", "warnings", "failures"), [(0.5, 1, 0), (0.12, 0, 1)])
def test_a_low_yield_warns_and_a_very_low_one_fails(check, share, warnings, failures):
    report = check(f"stage.require(stage.random.random() < {share}, 'unlucky')", seeds=10)
    assert report.rejections == {"unlucky": report.attempts - 20} and report.yield_ == pytest.approx(share, rel=0.4)
    assert (len(report.warnings), len(report.failures)) == (warnings, failures)


@pytest.mark.parametrize("shift", ["0", "stage.random.uniform(-1, 1)"])
def test_a_scenario_that_ignores_its_seed_is_flagged_by_content_even_if_it_is_moved_about(check, shift):
    report = check(
        f"stage.bystanders(0); spot = stage.draw_map({ARENA!r})['A'].toward('sw', {shift}); "
        "player = stage.spawn_hero('mage', at=spot, hp=5); stage.run(2); player.hold(side); stage.run(ticks=8); "
        "return stage.moment(stage.tick - 2, subjects=player)"
    )
    assert report.distinct_trajectories == 2 and "ignores its seed" in report.failures[0]
    assert report.never_varies.items() >= {"kind": "mage", "health": "5"}.items()

"""A loop that never lets the stage run is stopped, and slow work that does is not."""

import signal
import subprocess
import sys
import time

import pytest

from isoloom.engine_bridge.errors import InputError
from isoloom.scenarios import scenario, stalls
from isoloom.scenarios.failures import ScenarioError
from isoloom.scenarios.finding import find_scenario
from support.small_datasets import run_cli
from support.staging import episode_of, play, write_source

LIMIT = 0.4


@pytest.fixture(autouse=True)
def short_limit(monkeypatch):
    episode_of(scenario()(lambda stage: stage.moment(stage.tick, subjects=stage.spawn_hero())))
    monkeypatch.setattr(stalls, "STALL_SECONDS", LIMIT)
    yield
    assert signal.getitimer(signal.ITIMER_PROF) == (0, 0)


@pytest.mark.parametrize(
    "loop",
    [
        "while True: pass",
        "while hero.alive: hero.hold('n')",
        "while not stage.events('hit'): pass",
        "hero.drive(lambda me: all(1 for _ in iter(int, 1))); stage.run(1)",
        "while True:\n        try: stage.run(10**6)\n        except Exception: pass",
    ],
)
def test_a_loop_in_which_no_tick_passes_is_stopped_at_the_authors_line(loop, tmp_path):
    text = "from isoloom.scenarios import scenario\n@scenario\ndef stuck(stage):\n    hero = stage.spawn_hero()\n"
    stuck = find_scenario(str(write_source(tmp_path / "stuck.py", f"{text}    {loop}\n")))
    with pytest.raises(ScenarioError, match=r"(?s)stuck\.py, line [5-7]: It computed .*isoloom scenario check"):
        play(stuck)


def test_a_loop_at_the_top_of_the_file_is_stopped(tmp_path):
    with pytest.raises(InputError, match=r"top\.py, line 2: It computed for 0.4 seconds"):
        find_scenario(str(write_source(tmp_path / "top.py", "x = 1\nwhile x: x = 2\n")))


def test_a_slow_policy_may_take_longer_than_the_limit_in_all():
    def ponder(me):
        until = time.thread_time() + LIMIT / 8
        while time.thread_time() < until:
            pass

    @scenario()
    def slow(stage):
        stage.spawn_hero().drive(ponder)
        stage.run(ticks=16)
        return stage.moment(stage.tick - 1, subjects=0)

    assert episode_of(slow).attempt == 0


@pytest.mark.parametrize(
    ("command", "wait"),
    [("check", "time.sleep(1e6)"), ("check", "while True: time.sleep(0.05)"), ("preview", "threading.Event().wait()")],
)
def test_a_scenario_that_sleeps_for_ever_is_stopped_at_the_authors_line(command, wait, tmp_path, monkeypatch):
    monkeypatch.setattr(stalls, "WAIT_SECONDS", 1.0)
    monkeypatch.setattr(stalls, "STALL_SECONDS", 60.0)
    monkeypatch.chdir(tmp_path)
    text = "import threading, time\nfrom isoloom.scenarios import scenario\n@scenario\ndef asleep(stage):\n"
    write_source(tmp_path / "asleep.py", f"{text}    {wait}\n")
    ran = run_cli("scenario", command, "asleep.py", "--map-pool", 1, status=1)
    assert "asleep.py, line 5: It waited for 1 seconds" in ran.stdout + ran.stderr


def test_a_policy_may_wait_longer_than_the_limit_in_all(monkeypatch):
    monkeypatch.setattr(stalls, "WAIT_SECONDS", 0.5)

    @scenario()
    def remote(stage):
        stage.spawn_hero().drive(lambda me: time.sleep(0.1))
        stage.run(ticks=8)
        return stage.moment(stage.tick - 1, subjects=0)

    assert episode_of(remote, segment_ticks=4).attempt == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "hang", ["sum(itertools.repeat(0))", "while True:\n        try: time.sleep(9)\n        except: pass"]
)
def test_a_hang_that_cannot_be_interrupted_ends_the_check_with_a_message(hang, tmp_path):
    text = "import itertools, time\nfrom isoloom.scenarios import scenario\n@scenario\ndef hung(stage):\n"
    command = (
        "from isoloom.scenarios import stalls; stalls.HANG_SECONDS, stalls.WAIT_SECONDS = 4, 1\n"
        "from isoloom.pipeline.cli import main; main()"
    )
    arguments = "scenario", "check", write_source(tmp_path / "hung.py", f"{text}    {hang}\n"), "--map-pool", "1"
    ran = subprocess.run([sys.executable, "-c", command, *arguments], capture_output=True, text=True, timeout=300)
    assert ran.returncode and "has hung for 4 seconds" in ran.stderr and "Traceback" not in ran.stderr

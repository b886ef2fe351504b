"""The game's process, files and shared memory, however its owner ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from isoloom.engine_bridge.errors import IsoloomError
from isoloom.engine_bridge.registry import load_engine
from support.processes import wait_until, wait_until_gone

pytest.importorskip("vizdoom")

OWNER = """
import os, signal, sys, vizdoom
from isoloom.engine_bridge.registry import load_engine

def init(game, start=vizdoom.DoomGame.init):
    start(game)
    print(game.get_instance_id(), flush=True)
    if sys.argv[1] == "starting":
        input()

vizdoom.DoomGame.init = init
engine = load_engine("vizdoom")
engine.sample()
print("playing", flush=True)
input()
"""


@pytest.mark.parametrize(("phase", "killed"), [("starting", True), ("playing", True), ("playing", False)])
def test_nothing_is_left_behind(tmp_path, phase, killed):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER, phase], cwd=tmp_path, env=environment, **pipes) as owner:
        instance = owner.stdout.readline().strip()
        if phase == "playing":
            assert owner.stdout.readline() == "playing\n"
        else:
            assert len(list(Path("/dev/shm").glob(f"*{instance}"))) == 3
        family = psutil.Process(owner.pid).children(recursive=True)
        assert "vizdoom" in [process.name() for process in family]
        if killed:
            owner.kill()
        owner.communicate(None if killed else "\n")
        assert owner.returncode == (-signal.SIGKILL if killed else 0)
    wait_until_gone(family)
    assert not [*tmp_path.iterdir(), *Path("/dev/shm").glob(f"*{instance}")]


def test_a_game_that_dies_is_reported_and_the_next_episode_gets_a_new_one():
    engine, before = load_engine("vizdoom"), psutil.Process().children()
    first = engine.sample()
    (game,) = set(psutil.Process().children()) - set(before)
    game.kill()
    wait_until(lambda: not game.is_running(), "the game has ended")
    with pytest.raises(IsoloomError, match="ViZDoom stopped"):
        engine.sample()
    assert engine.sample().tables["entities"].tobytes() == first.tables["entities"].tobytes()


FORKING = """
import gc, os, sys
from isoloom.engine_bridge.registry import load_engine

engine = load_engine("vizdoom")
first = engine.sample().tables["entities"].tobytes()
if not os.fork():
    del engine
    gc.collect()
    sys.exit()
assert os.wait()[1] == 0
assert engine.sample().tables["entities"].tobytes() == first
"""


def test_a_fork_that_drops_its_copy_leaves_the_parent_s_game_alone():
    assert subprocess.run([sys.executable, "-c", FORKING], timeout=120).returncode == 0

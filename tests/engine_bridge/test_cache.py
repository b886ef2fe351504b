"""One process waits for another's cache lock only while that is worth it, and says so."""

import contextlib
import logging
import signal
import subprocess
import sys

import pytest

from isoloom.engine_bridge import cache

HOLD = """
import sys
from isoloom.engine_bridge import cache
cache.SILENT_SECONDS = 1.0
with cache.cache_lock("part"):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def start_holder(tmp_path, monkeypatch):
    monkeypatch.setenv("ISOLOOM_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(cache, "SILENT_SECONDS", 1.0)
    with contextlib.ExitStack() as cleanup:

        def start():
            process = subprocess.Popen([sys.executable, "-c", HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            assert process.stdout.readline() == b"held\n"
            return process

        yield start


@pytest.mark.parametrize("has_named_itself", [True, False])
def test_a_suspended_holder_is_named_and_passed_over(has_named_itself, start_holder, tmp_path, caplog):
    holder = start_holder()
    holder.send_signal(signal.SIGSTOP)
    if not has_named_itself:
        (tmp_path / "part.holder").unlink()
    with caplog.at_level(logging.WARNING), cache.cache_lock("part"):
        pass
    who = f"process {holder.pid}" if has_named_itself else "another process"
    assert caplog.messages[0].startswith(f"Waiting for {who}")
    assert caplog.messages[-1].startswith(f"Going on without {who}")


@pytest.mark.parametrize("behind_a_suspended_one", [False, True])
def test_a_live_holder_is_waited_for_however_quiet(behind_a_suspended_one, start_holder):
    if behind_a_suspended_one:
        start_holder().send_signal(signal.SIGSTOP)
    holder, lines = start_holder(), []

    def release_after_twice_the_silence(line):
        lines.append(line)
        if sum(f"process {holder.pid} " in each for each in lines) == 7:
            holder.stdin.close()

    with cache.watching_compilation(release_after_twice_the_silence), cache.cache_lock("part"):
        assert holder.stdin.closed


def test_the_wait_for_a_live_holder_has_an_end(start_holder, monkeypatch, caplog):
    monkeypatch.setattr(cache, "LONGEST_WAIT_SECONDS", 0.2)
    holder = start_holder()
    with cache.cache_lock("part"):
        assert holder.poll() is None
    assert f"Going on without process {holder.pid}" in caplog.text

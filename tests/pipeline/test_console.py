import contextlib
import os
import pty
import subprocess
import sys
from types import SimpleNamespace

import pyte
import pytest

from isoloom.engine_bridge.cache import COMPILING, FINISHED, report_compiling
from isoloom.pipeline import console


def test_a_log_gets_occasional_lines_whose_rate_leaves_out_kept_work(monkeypatch, capsys):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with console.progress_bar("Recording", 5_000, "segments", done=4_000) as advance:
        for clock.now, amount in ((5, 50), (20, 150), (100, 800)):
            advance(amount)
    assert capsys.readouterr() == (
        "",
        "Recording: 4,200/5,000 segments, 10.0/s, 1 min 20 s left\n"
        "Recording: 5,000/5,000 segments, 10.0/s, took 1 min 40 s\n",
    )


def test_a_terminal_gets_a_bar_whose_title_stays_text(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "120")
    with console.progress_bar("[/red]", 10, "[/clips]") as advance:
        advance(4)
    printed = capsys.readouterr()
    assert all(part in printed.err for part in ("[/red]", "4/10 [/clips]", "left")) and not printed.out


WAIT = "Waiting for process 7 on [far], which holds the cache's lock art.lock"


def test_a_log_gets_one_line_for_all_compiling_and_occasional_ones_for_a_wait(monkeypatch, capsys):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with console.compile_bar():
        for clock.now in range(60):
            for news in (COMPILING, WAIT, COMPILING, FINISHED):  # as when one worker waits for another
                report_compiling(news)
        for clock.now in range(100, 115, 3):
            report_compiling(WAIT)
    assert capsys.readouterr().err.splitlines() == ["Compiling, once for each machine.", WAIT, WAIT]


COLD_START = f"""
import time
from isoloom.engine_bridge.cache import COMPILING, FINISHED, report_compiling
from isoloom.pipeline.console import *

def kernel(functions):
    for _ in range(functions):
        report_compiling(COMPILING)
    input()
    report_compiling(FINISHED)

with compile_bar():
    report_compiling({WAIT!r})
    kernel(0)
    kernel(2)
    print("An answer.", flush=True)
    with waiting("Preparing"):
        kernel(100)
        note("A note.")
        kernel(20)
    with progress_bar("Recording", 10) as advance:
        advance(4)
        kernel(3)
        advance(6)
"""


@pytest.mark.parametrize("width", [100, 60])
def test_a_terminal_gets_one_compile_bar_among_its_other_bars_and_keeps_no_trace_of_it(width):
    screen, (ours, theirs) = pyte.Screen(width, 24), pty.openpty()
    stream, environment = pyte.ByteStream(screen), os.environ | {"COLUMNS": str(width), "TERM": "xterm"}
    subprocess.run(["stty", "-echo"], stdin=theirs, check=True)

    def shows(*expected):
        while True:
            lines = [line for line in screen.display if line.strip()]
            assert sum("Compiling" in line for line in lines) <= 1, lines
            if len(lines) == len(expected) and all(part in line for part, line in zip(expected, lines, strict=True)):
                return
            stream.feed(os.read(ours, 4096))

    command = [sys.executable, "-c", COLD_START]
    with contextlib.ExitStack() as held:
        held.enter_context(subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment))
        held.callback(os.close, ours)
        os.close(theirs)
        for expected in (
            [WAIT[:40], *([".lock"] if width < len(WAIT) else [])],
            [" 2 functions"],
            ["An answer.", "Preparing", " 102 functions"],
            ["An answer.", "A note.", "Preparing", " 122 functions"],
            ["An answer.", "A note.", "4/10 shards", " 125 functions"],
        ):
            shows(*expected)
            os.write(ours, b"\n")
        with contextlib.suppress(OSError):  # Linux's way to say that the other end has closed
            while printed := os.read(ours, 4096):
                stream.feed(printed)
    assert [line.split()[0] for line in screen.display if line.strip()] == ["An", "A", "Recording"]
    assert "10/10 shards" in screen.display[2] and not screen.cursor.hidden

import sys
from types import SimpleNamespace

import pytest

from isoloom.pipeline import console
from isoloom.pipeline.console import duration_text, size_text, table_text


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


@pytest.mark.parametrize(("count", "text"), [(999, "999 B"), (999_999, "1.0 MB"), (5.5e15, "5,500.0 TB")])
def test_sizes_are_decimal(count, text):
    assert size_text(count) == text


def test_durations_and_tables_read_plainly():
    assert [duration_text(seconds) for seconds in (59.6, 7_380)] == ["1 min 0 s", "2 h 3 min"]
    assert table_text([("a", 1_000), ("bcd", 2)], ("name", "n")) == "name      n\na     1,000\nbcd       2"

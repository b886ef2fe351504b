import pytest

from isoloom.pipeline.formatting import duration_text, size_text, table_text


@pytest.mark.parametrize(("count", "text"), [(999, "999 B"), (999_999, "1.0 MB"), (5.5e15, "5,500.0 TB")])
def test_sizes_are_decimal(count, text):
    assert size_text(count) == text


def test_durations_and_tables_read_plainly():
    assert [duration_text(seconds) for seconds in (59.6, 7_380)] == ["1 min 0 s", "2 h 3 min"]
    assert table_text([("a", 1_000), ("bcd", 2)], ("name", "n")) == "name      n\na     1,000\nbcd       2"

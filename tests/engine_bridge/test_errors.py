import pytest

from isoloom.engine_bridge.errors import did_you_mean


@pytest.mark.parametrize(
    ("given", "meant"), [("validation", "val"), ("TEST", "test"), ("trian", "train"), ("sim", "simulator")]
)
def test_a_correction_is_found_for_a_slip_another_case_or_a_longer_or_shorter_form(given, meant):
    assert did_you_mean(given, ["train", "val", "test", "simulator"]) == f" Did you mean {meant!r}?"


@pytest.mark.parametrize("given", ["", "s", "nothing", 7])
def test_no_correction_is_made_up(given):
    assert did_you_mean(given, ["train", "val", "test", "simulator"]) == ""

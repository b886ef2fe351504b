"""The dry run and the check for room, against what a run then writes."""

import pytest

from isoloom.capture.estimates import Cost, _fit
from isoloom.capture.plans.entry_plan import PlannedShard
from isoloom.datasets.storage.store import Store
from support.painting_recipes import capture, entry, files_of, painting_recipe
from support.small_datasets import SMALL_RECIPE, run_cli, write_recipe

BROKEN = """
from isoloom.scenarios import scenario

@scenario(engine="painting")
def broken(stage):
    return 1 / 0
"""


def size(folder, *subfolders):
    return sum(map(len, files_of(folder, *subfolders).values()))


def within_a_quarter(value):
    return pytest.approx(value, rel=0.25)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def recipe(tmp_path):
    return painting_recipe(tmp_path, entry(segments=300), entry("grid.py", 90, 'frames = "none"'))


def test_a_dry_run_writes_nothing_and_foretells_the_bytes_of_each_part(small_dataset, tmp_path, data):
    estimate = run_cli("run", write_recipe(tmp_path, SMALL_RECIPE), "--out", data, "--dry-run", "--json").json
    assert not data.exists()
    for part, folder in {"frames": "frames", "simulator": "corpora/simulator", "renderer": "corpora/renderer"}.items():
        assert estimate["parts"][part]["bytes"] == within_a_quarter(size(small_dataset, folder)), part
    assert estimate["parts"]["report"]["bytes"] == within_a_quarter(
        size(small_dataset, "audit", "preview", "_meta/thumbnails")
    )
    assert estimate["bytes"] == within_a_quarter(size(small_dataset))
    without_frames = size(small_dataset) - size(small_dataset, "frames", "views")
    assert estimate["frame_modes"]["on-demand"]["bytes"] == within_a_quarter(without_frames)
    assert estimate["files"] == within_a_quarter(len(files_of(small_dataset)))
    assert estimate["core_hours"] > 0


@pytest.mark.parametrize("mode", ["stored", "on-demand"])
def test_each_frame_modes_figure_is_what_that_mode_writes(mode, recipe, data):
    estimate = capture(recipe, data, "--dry-run").json
    recorded = capture(recipe, data, "--frames", mode).json
    assert (estimate["shards"], estimate["segments"]) == (recorded["shards"], recorded["segments"])
    assert estimate["frame_modes"][mode]["bytes"] == within_a_quarter(size(data))
    assert estimate["frame_modes"][mode]["files"] == pytest.approx(len(files_of(data)), rel=0.05)


def test_only_what_is_left_is_estimated(recipe, data):
    capture(recipe, data, "--frames", "on-demand")
    assert capture(recipe, data, "--frames", "on-demand", "--dry-run").json["bytes"] == 0
    parts = capture(recipe, data, "--dry-run").json["parts"]
    assert parts["state"]["bytes"] == 0 < parts["frames"]["bytes"]


def test_a_dry_run_reports_a_scenario_that_fails(tmp_path, data):
    write_recipe(tmp_path, BROKEN, "broken.py")
    assert "broken.py" in capture(painting_recipe(tmp_path, entry("broken.py")), data, "--dry-run", status=1).stderr


def test_what_a_scenario_prints_stays_out_of_a_dry_runs_json(tmp_path, data):
    write_recipe(tmp_path, BROKEN.replace("1 / 0", "print('a note') or stage.moment(0)"), "chatty.py")
    ran = capture(painting_recipe(tmp_path, entry("chatty.py", 2)), data, "--dry-run")
    assert ran.json["segments"] == 2 and "a note" in ran.stderr


def test_a_run_that_cannot_fit_is_refused_untouched_and_one_that_barely_fits_is_warned(recipe, data, monkeypatch):
    needed = capture(recipe, data, "--dry-run").json["bytes"]
    monkeypatch.setattr(Store, "free_bytes", lambda _: needed // 2)
    assert "does NOT fit" in run_cli("capture", recipe, "--out", data, "--dry-run").stdout
    assert "will not fit" in capture(recipe, data, status=1).stderr
    assert not data.exists()
    assert capture(recipe, data.with_name("forced"), "--ignore-space").json["complete"]
    monkeypatch.setattr(Store, "free_bytes", lambda _: needed)
    assert "may not fit" in capture(recipe, data).stderr


def test_the_time_that_every_shard_takes_is_not_charged_to_each_segment():
    small, large = PlannedShard("a", "e", 0, 1, 1), PlannedShard("b", "e", 1, 50, 49)
    samples = small, Cost(0.032, 1010, 3), large, Cost(0.128, 1490, 3)
    assert _fit(*samples, is_warm=True).cost(10, 5000) == pytest.approx((10 * 0.03 + 5000 * 0.002, 60_000, 30))
    assert _fit(*samples, is_warm=False).cost(10, 4900).seconds == pytest.approx(12.8)

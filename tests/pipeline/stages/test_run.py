"""`run` and `tokenize`, end to end."""

import json
import subprocess
import sys
from pathlib import Path

import av
import pytest

from support.painting_recipes import GRID, entry, painting_recipe, rows
from support.small_datasets import run_cli, write_recipe

SMALL = "resolution = [80, 60]\nmap_pool = 1\nsegment_ticks = 16\n"


def run(recipe, out, *options, status=0):
    return run_cli("run", recipe, "--out", out, "--workers", 0, "--json", *options, status=status)


def written_at(data, *patterns):
    return {path: path.stat().st_mtime_ns for pattern in patterns for path in data.glob(pattern)}


def episodes_in(data, table, where=""):
    return set(rows(data, table, "DISTINCT episode_id", where))


def test_a_run_ends_with_corpora_an_audit_and_a_clip_and_says_what_to_open(small_dataset_copy):
    data = small_dataset_copy
    before = written_at(data, "*/*.parquet", "frames/*", "corpora/*/*/*", "preview/*")
    ran = run_cli("run", data, "--out", data, "--workers", 0)
    assert "nothing is left to record" in ran.stderr
    assert written_at(data, "*/*.parquet", "frames/*", "corpora/*/*/*", "preview/*") == before
    for mentioned in (data / "preview/clip.mp4", data / "audit/report.html"):
        assert str(mentioned) in ran.stdout and mentioned.is_file()
    assert f"isoloom view {data}" in ran.stdout
    with av.open(data / "preview/clip.mp4") as clip:
        assert [(frame.width, frame.height) for frame in clip.decode(video=0)] == [(160, 120)] * 4 * 16
    for corpus in ("simulator", "renderer"):
        assert episodes_in(data, f"corpora/{corpus}/steps") == episodes_in(data, "episodes")


def test_growth_tokenizes_only_the_new_shards_for_every_corpus_that_wants_them(tmp_path):
    data, first = tmp_path / "data", entry("wall_push", 3)
    run(write_recipe(tmp_path, SMALL + first), data)
    run_cli("tokenize", data, "--history", 8, "--stride", 2, "--workers", 0)
    before = written_at(data, "corpora/*/*/*")
    grown = run(write_recipe(tmp_path, SMALL + first + entry("narrow_gap", 2, 'corpora = ["simulator"]')), data).json
    assert {name: one["shards"] for name, one in grown["corpora"].items()} == {
        "simulator": 2,
        "renderer": 1,
        "simulator-h8-s2": 2,
    }
    assert before.items() < written_at(data, "corpora/*/*/*").items()
    assert episodes_in(data, "corpora/renderer/steps") == episodes_in(data, "episodes", "WHERE scenario = 'wall_push'")


def test_no_corpora_skips_tokenizing_until_it_is_asked_for(tmp_path):
    data = tmp_path / "data"
    assert run(write_recipe(tmp_path, f"{SMALL}corpora = []\n{entry('wall_push', 2)}"), data).json["corpora"] == {}
    assert not (data / "corpora").exists()
    options = "--corpus", "renderer", "--history", 2, "--name", "pairs"
    made = run_cli("tokenize", data, *options, "--workers", 0, "--json").json["corpora"]
    assert (list(made), made["pairs"]["kind"], made["pairs"]["samples"]) == (["pairs"], "renderer", 2 * 7)


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--history", 0], "history is 0"), (["--corpus", "render"], "'renderer'?"), (["--name", "../up"], "cannot name")],
)
def test_bad_tokenize_options_are_refused(options, message, small_dataset):
    assert message in run_cli("tokenize", small_dataset, *options, status=2).stderr


def test_tokenizing_a_place_that_holds_no_dataset_creates_nothing(tmp_path):
    assert "no isoloom dataset" in run_cli("tokenize", tmp_path / "nowhere", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_stage_that_the_engine_cannot_do_is_skipped_and_said(tmp_path):
    ran = run(painting_recipe(tmp_path, entry(segments=4)), tmp_path / "data")
    assert "Tokenizing is skipped" in ran.stderr
    assert Path(ran.json["audit"]["report"]).is_file() and Path(ran.json["clip"]).is_file()
    assert "no tokenizer" in run_cli("tokenize", tmp_path / "data", status=2).stderr


@pytest.mark.parametrize("others", ["", entry(segments=4)], ids=["nothing recorded", "the rest recorded"])
def test_the_exit_status_and_the_audit_say_that_a_dataset_is_incomplete(others, tmp_path):
    write_recipe(tmp_path, GRID.replace("    stage.run(", "    {}['oops']\n    stage.run("), "grid.py")
    ran = run(painting_recipe(tmp_path, entry("grid.py", 15), others), tmp_path / "data", status=1)
    assert not ran.json["complete"] and not ran.json["audit"]["passed"]
    findings = json.dumps(json.loads((tmp_path / "data/audit/report.json").read_text())["findings"])
    assert ran.json["failures"][0]["shard"] in findings


def test_a_run_needs_neither_ray_nor_torch(tmp_path):
    code = "import sys; sys.modules.update(ray=None, torch=None); from isoloom.pipeline.cli import main; main()"
    recipe = write_recipe(tmp_path, SMALL + entry("wall_push", 1))
    command = [sys.executable, "-c", code, "run", recipe, "--out", tmp_path / "data", "--workers", "0", "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert result["complete"] and set(result["corpora"]) == {"simulator", "renderer"}


@pytest.mark.slow
def test_the_quickstart_is_about_a_gigabyte_and_passes_its_audit(tmp_path):
    result = run_cli("run", "--out", tmp_path, "--workers", 0, "--json").json
    assert 0.7e9 < result["bytes"] < 1.3e9
    run_cli("audit", tmp_path, "--check", "--workers", 0)

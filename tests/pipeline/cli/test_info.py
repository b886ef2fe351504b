import contextlib
import time

import duckdb
import pytest

from isoloom.datasets.storage.commits import Failure, set_aside
from support.gated_runs import Driver, GatedRecipe
from support.painted_datasets import begin_painted, painted_dataset
from support.processes import wait_until
from support.s3_server import SECRET_KEY
from support.small_datasets import run_cli, write_recipe


def test_the_counts_equal_a_recount_of_the_files(small_dataset):
    facts = run_cli("info", small_dataset, "--json").json

    def query(what, table, rest=""):
        return duckdb.sql(f"SELECT {what} FROM '{small_dataset}/{table}/*.parquet' {rest}").fetchall()

    assert [(facts["episodes"], facts["ticks"])] == query("count(*), sum(ticks)", "episodes")
    assert [(facts["frames"],)] == query("count(*)", "views")
    assert facts["splits"] == dict(query("split, count(*)", "segments", "GROUP BY 1"))
    by_entry = dict(query("entry, count(*)", "segments", "GROUP BY 1"))
    assert {entry["name"]: entry["segments"] for entry in facts["entries"]} == by_entry
    assert facts["segments"] == sum(by_entry.values())
    recorded = [*small_dataset.glob("*/*.parquet"), *small_dataset.glob("frames/*"), small_dataset / "art.bin"]
    assert facts["bytes"] == sum(path.stat().st_size for path in [*recorded, small_dataset / "_meta/sample.npz"])
    assert (facts["complete"], facts["corpora"]) == (True, ["renderer", "simulator"])


def test_an_incomplete_dataset_says_so_with_what_was_set_aside(tmp_path):
    store, _ = begin_painted(tmp_path)
    set_aside(store, Failure("paint-7", "paint", "It [bold]broke", "sh from-the-dataset.sh"))
    text = run_cli("info", tmp_path).stdout
    for words in ("INCOMPLETE", "paint-7 was set aside", "It [bold]broke", f"--out {tmp_path} --shard paint-7"):
        assert words in text
    assert "from-the-dataset" not in text


def test_after_growth_every_command_says_what_is_behind_until_it_is_made_again(tmp_path):
    text = 'frames = "none"\nmap_pool = 1\ncorpora = "simulator"\n[[mix]]\nscenario = "wall_push"\nsegments = 2'
    order = write_recipe(tmp_path, text), "--out", (data := tmp_path / "data"), "--workers", 0, "--json"
    assert run_cli("run", *order).json["behind"] == []
    behind = run_cli("capture", *order, "--scale", 2).json["behind"]
    assert [sentence.rpartition("isoloom ")[2] for sentence in behind] == [f"tokenize {data}", f"audit {data}"]
    assert all(sentence in run_cli(command, data).stdout for sentence in behind for command in ("info", "verify"))
    assert run_cli("info", data, "--json").json["corpora"] == []
    run_cli("run", *order, "--scale", 2)
    facts = run_cli("info", data, "--json").json
    assert (facts["corpora"], facts["behind"]) == (["simulator"], [])


def test_s3_gives_the_local_fingerprint_and_shows_no_secret(tmp_path, s3_uri):
    painted_dataset(s3_uri)
    text = run_cli("info", s3_uri).stdout
    assert painted_dataset(tmp_path).fingerprint in text
    assert SECRET_KEY not in text


@pytest.mark.parametrize("place", ["local", pytest.param("s3", marks=pytest.mark.slow)])
def test_a_running_dataset_has_a_rate_and_a_time_left_until_its_writer_dies(place, request, tmp_path):
    recipe, data = GatedRecipe(tmp_path, 128), request.getfixturevalue("s3_uri") if place == "s3" else tmp_path / "data"
    recipe.close_gate(after=20)
    began = time.monotonic()
    with contextlib.ExitStack() as stack:
        Driver(stack, ["capture", recipe.path, "--out", data, "--workers", 0])
        recipe.held()

        def at_the_gate():
            running = run_cli("info", data, "--json").json["running"]
            return running and running["done"] == 2 * 20 and running  # An episode has two views.

        running = wait_until(at_the_gate, "the lease tells of every episode", 60)
        assert [running[key] for key in ("writers", "stage", "unit", "total")] == [1, "Recording", "segments", 128]
        assert running["per_second"] > 40 / (time.monotonic() - began)
        assert running["seconds_left"] == pytest.approx((128 - 40) / running["per_second"])
        (line,) = (line for line in run_cli("info", data).stdout.splitlines() if line.startswith("Running"))
        assert "Recording: 40/128 segments, " in line and line.endswith(" left")
    assert run_cli("info", data, "--json").json["running"] is None
    text = run_cli("info", data).stdout
    assert "INCOMPLETE" in text and "Running" not in text and " left" not in text


def test_a_place_with_no_dataset_is_bad_input_and_stays_as_it_was(tmp_path):
    for command in (["info"], ["verify"], ["verify", "--repair"]):
        assert "no isoloom dataset" in run_cli(*command, tmp_path / "absent", status=2).stderr
    assert not list(tmp_path.iterdir())

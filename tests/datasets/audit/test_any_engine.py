"""The audit follows an engine's declaration, and needs no plan."""

import json

import av
import pytest

from isoloom.datasets.audit import summarizing
from isoloom.datasets.storage.faults import AccessError
from isoloom.datasets.storage.ledger import finish
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge import api
from isoloom.pipeline.stages.derived import write_preview_clip
from support.auditing import database, failures, figures_of, rewrite
from support.painted_datasets import begin_painted, painted_dataset, painted_episode, write_painted_shard
from support.painting_engine import FilmOnlyEngine, PaintingCamera, PaintingEngine
from support.small_datasets import run_cli


def lengths(index):
    return 40 + 7 * index


def test_another_engine_gets_the_figures_that_its_declaration_allows(tmp_path):
    painted_dataset(tmp_path, ticks=lengths, segment_ticks=16, engine=FilmOnlyEngine())
    report = run_cli("audit", tmp_path, "--check", "--json").json
    moves = dict(database(tmp_path).sql("SELECT move, count(*) FROM actions GROUP BY 1").fetchall())
    assert report["labels"]["action_move"]["all"]["counts"] == moves
    assert set(report["labels"]) == {"action_move", "event", "entity_count", "on_screen_count"}
    assert "prefix" not in report["hazards"] and "map_coverage" not in report["variety"]
    skipped = {check["name"] for check in report["checks"] if check["status"] == "skipped"}
    assert {"min_scenario_share", "min_skill_casts", "max_missing_shards"} <= skipped
    assert (tmp_path / "audit/report.html").read_text().count("data:image/jpeg") == len(report["samples"]["rows"]) > 0


def test_an_engine_brings_labels_of_its_own_and_kept_counts_give_way_to_them(tmp_path, monkeypatch):
    class Profile(api.AuditProfile):
        def labels(self):
            return [*super().labels(), api.entity_label(self.spec, "x", "Columns")]

    painted_dataset(tmp_path)
    assert "x" not in figures_of(tmp_path)["labels"]
    monkeypatch.setattr(PaintingEngine, "audit_profile", Profile, raising=False)
    counts = figures_of(tmp_path)["labels"]["x"]["all"]["counts"]
    recounted = database(tmp_path).sql("SELECT x::TEXT, count(*) FROM entities GROUP BY 1").fetchall()
    assert {value: count for value, count in counts.items() if count} == dict(recounted)
    run_cli("audit", tmp_path)
    assert "<h3>Columns</h3>" in (tmp_path / "audit/report.html").read_text()


def test_unequal_shards_give_the_same_figures_as_one(tmp_path):
    reports = []
    for name, shards in {"one": (12,), "unequal": (1, 9, 2)}.items():
        painted_dataset(tmp_path / name, shards, ticks=lengths, frames="on-demand")
        reports.append(figures_of(tmp_path / name))
        del reports[-1]["dataset"]["location"]
    assert reports[0] == reports[1]


def test_shifted_actions_are_found_without_knowing_the_rules(tmp_path):
    painted_dataset(tmp_path / "data", ticks=lengths)
    rewrite(tmp_path / "data", ["actions"], "SELECT * REPLACE (tick - 1 AS tick) FROM rows")
    assert "shifted 1 tick early in 6 episodes" in failures(figures_of(tmp_path / "data"))["max_out_of_step_episodes"]


def test_a_camera_that_sticks_in_one_segment_of_many_is_caught_though_the_files_are_sound(tmp_path, monkeypatch):
    film, (store, manifest) = PaintingCamera.film, begin_painted(tmp_path)
    episodes = [painted_episode(index, 64, 32) for index in range(20)]

    def sticking(camera, record, player, ticks):
        stuck = record is episodes[13].record and player == 1 and ticks[0] == 32
        return film(camera, record, player, [min(tick, 40) for tick in ticks] if stuck else ticks)

    monkeypatch.setattr(PaintingCamera, "film", sticking)
    write_painted_shard(store, manifest, episodes)
    finish(store, complete=True)
    found = failures(figures_of(tmp_path))
    assert list(found) == ["max_frozen_segments"] and "1 of 80" in found["max_frozen_segments"]


def test_only_the_shards_that_changed_are_read_again(tmp_path, monkeypatch):
    store, manifest = begin_painted(tmp_path)
    write_painted_shard(store, manifest, [painted_episode(0)])
    run_cli("audit", tmp_path)
    added = write_painted_shard(store, manifest, [painted_episode(1)])
    read, original = [], Store.read
    monkeypatch.setattr(Store, "read", lambda self, key: read.append(key) or original(self, key))
    assert figures_of(tmp_path)["totals"]["episodes"] == 2
    assert [key for key in read if key.startswith("entities/")] == [f"entities/{added.name}.parquet"]


def test_a_damaged_partial_is_made_again(tmp_path):
    painted_dataset(tmp_path)
    before = figures_of(tmp_path)
    for file in (tmp_path / summarizing.PARTIALS).iterdir():
        file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert figures_of(tmp_path) == before


def test_files_of_a_shard_that_is_still_being_written_are_not_counted(tmp_path):
    store, manifest = begin_painted(tmp_path)
    write_painted_shard(store, manifest, [painted_episode(0)])
    store.delete(f"_meta/commits/{write_painted_shard(store, manifest, [painted_episode(1)]).name}.json")
    report = figures_of(tmp_path)
    assert report["totals"]["episodes"] == 1 and report["hazards"]["damaged_files"]["count"] == 0
    assert report["findings"][0]["title"] == "The dataset is not marked complete"


def test_a_dataset_with_no_episodes_fails_and_says_so(tmp_path):
    begin_painted(tmp_path)
    assert "The dataset has no segments" in run_cli("audit", tmp_path, "--check", status=1).stdout


def test_against_counts_what_two_datasets_share_and_how_they_differ(tmp_path):
    painted_dataset(tmp_path / "ours", (3, 3), ticks=lengths)
    painted_dataset(tmp_path / "theirs", (2,), ticks=lengths)
    ran = run_cli("audit", tmp_path / "ours", "--against", tmp_path / "theirs", "--out", tmp_path / "report")
    comparison = json.loads((tmp_path / "report/report.json").read_text())["comparison"]
    query = "SELECT kind, count(*) FROM events JOIN episodes USING (episode_id) WHERE tick < ticks // 8 * 8 GROUP BY 1"
    ours, theirs = (dict(database(tmp_path / name).sql(query).fetchall()) for name in ("ours", "theirs"))
    (events,) = (row for row in comparison["labels"]["rows"] if row["label"] == "event")
    assert events["distance"] == pytest.approx(
        abs(ours["met"] / sum(ours.values()) - theirs.get("met", 0) / sum(theirs.values()))
    )
    assert comparison["totals"]["episodes"] == [6, 2] and comparison["in_both"]["episodes"] == 2
    assert (
        f"Against {tmp_path / 'theirs'}" in ran.stdout
        and 'id="comparison"' in (tmp_path / "report/report.html").read_text()
    )
    assert not (tmp_path / "ours/audit").exists() and not (tmp_path / "theirs/audit").exists()


def test_a_dataset_in_object_storage_gets_the_same_figures_and_its_report(s3_uri, tmp_path):
    painted_dataset(s3_uri), painted_dataset(tmp_path)
    remote, local = run_cli("audit", s3_uri, "--json").json, figures_of(tmp_path)
    assert all(remote[part] == local[part] for part in ("totals", "mix", "variety", "labels", "hazards"))
    page = Store(s3_uri).read("audit/report.html").decode()
    credentials = s3_uri.removeprefix("s3://").partition("@")[0]
    assert remote["verdict"]["headline"] in page and credentials not in page + json.dumps(remote)


def test_a_dataset_that_may_only_be_read_is_audited_into_another_folder(tmp_path, monkeypatch):
    data, write = painted_dataset(tmp_path / "data").store.uri, Store.write_all

    def refusing(store, files):
        if store.uri == data:
            raise AccessError("Permission denied.")
        write(store, files)

    monkeypatch.setattr(Store, "write_all", refusing)
    assert "--out FOLDER" in run_cli("audit", data, status=1).stderr
    run_cli("audit", data, "--out", tmp_path / "report")
    assert "data:image/jpeg" in (tmp_path / "report/report.html").read_text()


@pytest.mark.parametrize("check", ["max_frozen_segments", "max_blank_segments"])
def test_frames_that_are_drawn_on_demand_are_examined_too(tmp_path, monkeypatch, check):
    film = PaintingCamera.film

    def faulty(camera, record, player, ticks):
        if len(ticks) == 1:  # The stored sample, which a camera must draw as it did.
            return film(camera, record, player, ticks)
        if check == "max_frozen_segments":
            return film(camera, record, player, [ticks[0]] * len(ticks))
        return (frame._replace(pixels=frame.pixels * 0) for frame in film(camera, record, player, ticks))

    for name in ("sound", "faulty"):
        painted_dataset(tmp_path / name, shards=(60,), ticks=64, segment_ticks=32, frames="on-demand")
    sound = figures_of(tmp_path / "sound")
    assert not failures(sound) and sound["hazards"]["frozen_segments"]["drawn_frames"] > 32
    monkeypatch.setattr(PaintingCamera, "film", faulty)
    assert check in failures(figures_of(tmp_path / "faulty"))


def test_a_shard_whose_episodes_are_too_short_for_a_segment_is_audited_and_left_out_of_the_clip(tmp_path):
    dataset = painted_dataset(tmp_path, shards=(1, 1), ticks=lambda index: 3 + 20 * index, frames="on-demand")
    assert figures_of(tmp_path)["totals"]["segments"] == 4
    with av.open(write_preview_clip(dataset)) as clip:
        assert sum(1 for _ in clip.decode(video=0)) == 8

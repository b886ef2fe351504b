"""Each fault is planted in the files of a copy whose audit had passed, and whose partials are therefore cached."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from isoloom.datasets.frames.frame_file import FrameFile, FrameFileWriter
from isoloom.datasets.storage.checksums import record_bytes
from isoloom.datasets.storage.commits import commit_key, read_commit
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.protocol import Frame
from support.auditing import EPISODE_TABLES, database, failures, figures_of, rewrite
from support.small_datasets import run_cli


def values(folder, query):
    return [value for (value,) in database(folder).sql(query).fetchall()]


def drop_episodes(folder, query):
    rewrite(folder, EPISODE_TABLES, f"FROM rows WHERE episode_id NOT IN {tuple(values(folder, query))}")


def first_shard(folder, scenario):
    return min(folder.glob(f"episodes/{scenario}*")).stem


def refilm(file, change):
    """Encode a frame file again, with `change` applied to each group's list of frames."""
    frames, number = FrameFile.from_bytes(file.read_bytes()), 0
    with file.open("wb") as stream:
        writer = FrameFileWriter(stream, frames.size)
        for episode_id, player, start, count in frames.groups.tolist():
            group = [Frame(frame.pixels.copy(), frame.camera) for frame in frames.decode(range(number, number + count))]
            list(writer.add(episode_id, player, start, change(group)))
            number += count
        writer.finish()


def remove_a_skill(folder):
    drop_episodes(folder, "SELECT episode_id FROM events WHERE skill = 'rime_burst'")
    return "min_skill_casts", "missing: rime_burst"


def cut_a_scenario_to_a_tenth(folder):
    drop_episodes(folder, "SELECT episode_id FROM episodes WHERE scenario = 'wall_push' AND index >= 2")
    return "min_scenario_share", "wall_push is at 10% of its planned share"


def duplicate_episodes_under_new_ids(folder):
    new_ids = (
        "SELECT xor(COLUMNS('^(episode|segment|moment)_id$'), 1), COLUMNS(lambda c: c !~ '(episode|segment|moment)_id')"
    )
    rewrite(folder, EPISODE_TABLES, f"{new_ids} FROM rows", first_shard(folder, "stratified_skills"), into="more")
    copies = values(folder, "SELECT count(*) - 26 FROM episodes")[0]
    return "max_duplicate_episodes", f"Duplicated episodes: {copies} of {26 + copies}"


def put_a_test_episode_on_a_training_map(folder):
    (level,) = values(folder, "SELECT min(map_ids[1]) FROM episodes WHERE split = 'train'")
    (episode,) = values(folder, "SELECT min(episode_id) FROM episodes WHERE split = 'test'")
    rewrite(folder, ["world"], f"SELECT * REPLACE (if(episode_id = {episode}, {level}, map_id) AS map_id) FROM rows")
    return "max_leaked_maps", f"1 map is shared by train and test. Map {level}"


def freeze_frames(folder):
    refilm(folder / "frames" / f"{first_shard(folder, 'wall_push')}.frames", lambda group: [group[0]] * len(group))
    return "max_frozen_segments", "Frozen frames"


def shift_actions(folder):
    rewrite(folder, ["actions"], "SELECT * REPLACE (tick + 1 AS tick) FROM rows")
    return "max_out_of_step_episodes", "shifted 1 tick late"


@pytest.mark.parametrize(
    "plant",
    [
        remove_a_skill,
        cut_a_scenario_to_a_tenth,
        duplicate_episodes_under_new_ids,
        put_a_test_episode_on_a_training_map,
        freeze_frames,
        shift_actions,
    ],
)
def test_check_fails_and_names_a_planted_fault_ahead_of_the_damage(copy, plant):
    assert figures_of(copy)["verdict"]["passed"]
    check, words = plant(copy)
    printed = " ".join(run_cli("audit", copy, "--check", status=1).stdout.split())
    found = failures(json.loads((copy / "audit/report.json").read_text()))
    assert words in found[check] and f"[{check}]" in printed
    assert list(found)[-1] == "max_damaged_files"


def test_without_check_a_failing_audit_exits_with_zero(copy):
    shift_actions(copy)
    assert not run_cli("audit", copy, "--json").json["verdict"]["passed"]


def test_a_skill_whose_casts_alone_are_removed_is_missing(copy):
    rewrite(copy, ["events"], "FROM rows WHERE skill != 'flame_fan'")
    assert "missing: flame_fan" in failures(figures_of(copy))["min_skill_casts"]


def test_a_scenario_whose_files_are_deleted_is_short_whatever_its_commits_claim(copy):
    for file in copy.glob("segments/wall_push*"):
        file.unlink()
    found = failures(figures_of(copy))
    assert "wall_push has 0 of 20" in found["min_scenario_share"] and "is missing" in found["max_damaged_files"]
    assert "--top-up" not in " ".join(found.values())


@pytest.mark.parametrize(
    ("tables", "query", "into"),
    [
        (EPISODE_TABLES, "FROM rows", "again"),
        (EPISODE_TABLES, "FROM rows", "More {table}"),
        (["episodes"], "FROM rows", "again"),
        (EPISODE_TABLES, "FROM rows UNION ALL FROM rows", None),
    ],
    ids=["copied files", "copied under several names", "one copied file", "doubled rows"],
)
def test_episodes_that_are_there_twice_under_one_id_are_duplicates(copy, tables, query, into):
    rewrite(copy, tables, query, first_shard(copy, "wall_push"), into)
    assert (
        figures_of(copy)["hazards"]["duplicate_episodes"]["count"]
        == values(copy, "SELECT count(*) - 26 FROM episodes")[0]
        > 0
    )


def test_a_shard_copied_with_its_commit_is_named_as_duplicates(copy):
    shard = first_shard(copy, "wall_push")
    for file in [*copy.glob(f"*/{shard}.*"), copy / f"_meta/commits/{shard}.json"]:
        shutil.copy(file, file.with_stem("again"))
    found = failures(run_cli("audit", copy, "--check", "--json", status=1).json)
    assert "wall_push" in found["max_duplicate_episodes"] and "again.json" in found["max_damaged_files"]


@pytest.mark.parametrize("tables", [["episodes"], ["segments"], ["episodes", "segments"]], ids="+".join)
def test_an_episode_moved_to_another_split_leaks_its_map(copy, tables):
    (episode,) = values(copy, "SELECT min(episode_id) FROM episodes WHERE split = 'train'")
    rewrite(copy, tables, f"SELECT * REPLACE (if(episode_id = {episode}, 'test', split) AS split) FROM rows")
    assert "shared by train and test" in failures(figures_of(copy))["max_leaked_maps"]


def test_a_map_copied_into_another_split_under_a_new_id_is_found_by_its_cells(copy):
    copied = "SELECT * REPLACE (1 AS map_id, 'test' AS split) FROM rows WHERE split = 'train' LIMIT 1"
    rewrite(copy, ["maps"], copied, "pool", into="more")
    assert "Map 1 is in train and test" in failures(figures_of(copy))["max_leaked_maps"]


def test_early_actions_in_a_single_episode_are_found_even_with_their_ticks_intact(copy):
    (episode,) = values(copy, "SELECT min(episode_id) FROM episodes WHERE scenario = 'wall_push'")
    following = "lead(move, 1, move) OVER (PARTITION BY episode_id, entity_id ORDER BY tick)"
    rewrite(copy, ["actions"], f"SELECT * REPLACE (if(episode_id = {episode}, {following}, move) AS move) FROM rows")
    assert figures_of(copy)["hazards"]["out_of_step"]["episodes"] == {"1 tick early": 1}


def test_actions_that_no_shift_explains_are_out_of_step(copy):
    rewrite(copy, ["actions"], "SELECT * REPLACE ('s' AS move) FROM rows", "wall_push*")
    assert "explained by no shift" in failures(figures_of(copy))["max_out_of_step_episodes"]


def test_frozen_frames_are_found_even_if_the_commit_is_made_to_agree_with_them(copy):
    freeze_frames(copy)
    store, shard = Store(copy), first_shard(copy, "wall_push")
    commit, key = read_commit(store, shard), f"frames/{shard}.frames"
    files = {**commit.files, "frames": record_bytes(key, store.read(key))}
    store.write(commit_key(shard), replace(commit, files=files).to_bytes())
    assert "wall_push" in failures(figures_of(copy))["max_frozen_segments"]


@pytest.mark.parametrize("column", ["checksum", "frame"])
def test_views_that_list_one_frame_again_and_again_are_frozen(copy, column):
    rewrite(copy, ["views"], f"SELECT * REPLACE (0 AS {column}) FROM rows", "stratified*")
    assert "In stratified_skills" in failures(figures_of(copy))["max_frozen_segments"]


def test_one_grey_frame_in_each_segment_of_a_shard_is_blank(copy):
    def blanked(group):
        return [*group[:5], Frame(np.full_like(group[5].pixels, 90), group[5].camera), *group[6:]]

    shard = first_shard(copy, "wall_push")
    refilm(copy / f"frames/{shard}.frames", blanked)
    blank = figures_of(copy)["hazards"]["blank_segments"]
    assert blank["count"] == values(copy, f"SELECT count(*) FROM '{copy}/segments/{shard}.parquet'")[0]
    assert blank["sampled"] and list(blank["scenarios"]) == ["wall_push"]


def test_segments_with_no_input_and_no_motion_are_idle(copy):
    rewrite(copy, ["actions"], "SELECT * REPLACE ('none' AS move, 'none' AS button) FROM rows", "wall_push*")
    rewrite(copy, ["entities"], "SELECT * REPLACE (500 AS x, 500 AS y) FROM rows", "wall_push*")
    assert "wall_push (20 of 20)" in failures(figures_of(copy))["max_idle_segments"]


def test_a_copy_that_is_moved_and_has_other_health_is_a_near_duplicate(copy):
    shard = first_shard(copy, "wall_push")
    rewrite(copy, EPISODE_TABLES, "SELECT * REPLACE (xor(episode_id, 1) AS episode_id) FROM rows", shard, into="more")
    rewrite(copy, ["segments"], "SELECT * REPLACE (xor(segment_id, 1) AS segment_id) FROM rows", "more")
    rewrite(copy, ["entities"], "SELECT * REPLACE (x + 64 AS x, hp + 1 AS hp) FROM rows", "more")
    hazards = figures_of(copy)["hazards"]
    assert hazards["near_duplicate_segments"]["count"] == values(copy, "SELECT count(*) - 26 FROM segments")[0]
    assert hazards["duplicate_segments"]["count"] == hazards["duplicate_episodes"]["count"] == 0


def test_a_split_with_other_labels_has_drifted(copy):
    tested = tuple(values(copy, "SELECT episode_id FROM episodes WHERE split = 'test'"))
    changed = f"if(episode_id IN {tested}, 'crypt', 'meadow') AS environment"
    rewrite(copy, ["world"], f"SELECT * REPLACE ({changed}) FROM rows")
    assert "Environments in test (100% apart)" in failures(figures_of(copy))["max_split_drift"]


def test_a_spawn_that_found_no_slot_did_not_fit_the_prefix(copy):
    rewrite(copy, ["events"], "SELECT * REPLACE (if(kind = 'blocked', 'slots_full', kind) AS kind) FROM rows")
    found = failures(figures_of(copy))["max_prefix_overflow"]
    assert "wall_push (20 of 20)" in found and "spawns without a slot" in found


def test_a_shard_that_was_never_committed_is_missing(copy):
    shard = first_shard(copy, "wall_push")
    for file in [*copy.glob(f"*/{shard}.*"), copy / f"_meta/commits/{shard}.json"]:
        file.unlink()
    assert shard in failures(figures_of(copy))["max_missing_shards"]


def test_an_edit_that_keeps_the_size_and_the_time_still_outdates_the_cached_partial(copy):
    assert figures_of(copy)["verdict"]["passed"]
    file = min(copy.glob("entities/*"))
    before, data = file.stat(), bytearray(file.read_bytes())
    data[len(data) // 3] ^= 1
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.name in failures(figures_of(copy))["max_damaged_files"]


SPOILERS = {
    "deleted": lambda file: file.unlink(),
    "truncated": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "emptied": lambda file: rewrite(file.parents[1], [file.parent.name], "FROM rows LIMIT 0", file.stem),
    "other columns": lambda file: rewrite(file.parents[1], [file.parent.name], "SELECT 1 AS one", file.stem),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_a_spoilt_file_of_any_table_is_a_finding_and_no_crash(copy, spoiler):
    shard = first_shard(copy, "stratified_skills")
    files = [*copy.glob(f"*/{shard}.parquet"), copy / "maps/pool.parquet"]
    for file in files + ([copy / f"frames/{shard}.frames"] if spoiler in ("deleted", "truncated") else []):
        intact = file.read_bytes()
        SPOILERS[spoiler](file)
        assert list(figures_of(copy)["hazards"]["damaged_files"]["files"]) == [str(file.relative_to(copy))]
        file.write_bytes(intact)


@pytest.mark.parametrize(
    ("table", "change", "words"),
    [
        ("entities", "'dragon' AS kind", "unknown name 'dragon'"),
        ("entities", "NULL::SMALLINT AS x", "has nulls"),
        ("entities", "100000 AS x", "cannot be read"),
        ("episodes", "2000000000 AS ticks", "not as committed"),
        ("segments", "-5 AS start_tick", "no state on some tick"),
        ("segments", "77 AS player", "no state on some tick"),
        ("segments", "5 AS episode_id", "episode that is not there"),
        ("maps", "3 AS width", "not as committed"),
    ],
)
def test_absurd_values_are_a_finding_and_no_crash(copy, table, change, words):
    rewrite(copy, [table], f"SELECT * REPLACE ({change}) FROM rows")
    assert words in " ".join(failures(figures_of(copy)).values())

"""An entry with `where`, against recounts from the Parquet files."""

from collections import Counter

import pytest

from isoloom.capture import estimates, searching
from isoloom.capture.plans.entry_plan import FIRST_EXTRA
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.registry import load_engine
from support.painting_recipes import capture, entry, files_of, painting_recipe, plan_of, rows
from support.situations import query_file, rows_of
from support.small_datasets import run_cli, run_cli_process, write_recipe

KNOCKED = "SELECT episode_id, tick, entity_id, kind FROM entities WHERE branch = 'knockback_blocked' AND slow > 0"
FAR = "SELECT episode_id, tick, entity_id, if(x < 0, 'left', 'right') AS side FROM entities WHERE abs(x) = 9"
NEVER = "SELECT episode_id, tick FROM entities WHERE x > 100"
RED = "SELECT episode_id, 3 AS tick FROM episodes WHERE stratum LIKE '%red%'"
WHERE = 'where = "case.sql"\n'


def painted(folder, query=FAR, segments=30, more=""):
    query_file(folder, query)
    return painting_recipe(folder, entry("grid.py", segments, WHERE + more))


def combat(folder, query, segments, more="", top="map_pool = 2"):
    query_file(folder, query)
    mix = entry("full_roster_combat", segments, WHERE + more)
    return write_recipe(folder, f'frames = "on-demand"\nresolution = [80, 60]\n{top}\n{mix}')


def found_segments(data):
    return run_cli("find", data, data.with_name("case.sql"), "--json").json["segments"]


def knocked_offsets(data):
    """For each segment that has a knocked body on its 640×480 screen, the first such tick, from its start."""
    columns = ["episode_id", "tick", "entity_id", "x", "y", "z", "branch", "slow"]
    entities = rows_of(data, "entities", columns)
    places = {(row["episode_id"], row["tick"], row["entity_id"]): row for row in entities}
    knocked = [row for row in entities if row["branch"] == "knockback_blocked" and row["slow"] > 0]
    offsets = {}
    for segment in rows_of(data, "segments"):
        for row in (row for row in knocked if row["episode_id"] == segment["episode_id"]):
            hero = places[row["episode_id"], row["tick"], segment["player"]]
            dx, dy = row["x"] - hero["x"], row["y"] - hero["y"]
            is_seen = abs(dx - dy) / 2 < 320 and 0 < 280 + (dx + dy) / 4 - row["z"] < 481
            if is_seen and 0 <= (offset := row["tick"] - segment["start_tick"]) < segment["ticks"]:
                offsets.setdefault(segment["segment_id"], offset)
    return offsets


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def test_each_segment_shows_the_situation_in_a_short_episode_that_replays_and_passes_the_audit(tmp_path, data):
    capture(combat(tmp_path, KNOCKED, 12), data)
    offsets = knocked_offsets(data)
    assert len(offsets) == found_segments(data) == 12
    assert len(set(offsets.values())) > 6
    assert rows(data, "episodes", "count(*), median(ticks)") == [(12, 48)]
    run_cli("verify", data, "--replay", "--workers", 0)
    run_cli("audit", data, "--check", "--workers", 0)


@pytest.mark.parametrize(
    ("condition", "fewest_ticks"),
    [
        ("QUALIFY damage > 0 AND lag(hp, 60) OVER (PARTITION BY episode_id, entity_id ORDER BY tick) > 0", 60),
        ("QUALIFY damage > 0 AND lead(hp, 60) OVER (PARTITION BY episode_id, entity_id ORDER BY tick) > 0", 60),
        ("WHERE damage > 0 AND tick > 200", 200),
        ("JOIN episodes USING (episode_id) JOIN maps ON map_id = map_ids[1] WHERE damage > 0 AND pooled", 32),
    ],
)
def test_an_episode_keeps_as_much_as_its_query_looks_at(condition, fewest_ticks, tmp_path, data):
    capture(combat(tmp_path, f"SELECT episode_id, tick, entity_id FROM entities {condition}", 3), data)
    assert found_segments(data) == 3
    assert rows(data, "episodes", "min(ticks)")[0][0] >= fewest_ticks


def test_batches_and_growth_change_nothing(tmp_path, data, monkeypatch):
    whole = capture(painted(tmp_path), tmp_path / "whole").json
    monkeypatch.setattr(searching, "_BATCH_PLAYS", 7)
    capture(painted(tmp_path, segments=5), data)
    grown = capture(painted(tmp_path, more='search_ticks = "1M"'), data).json
    assert grown["fingerprint"] == whole["fingerprint"]
    assert rows(data, "segments", "count(*), count(DISTINCT stratum), count(DISTINCT split)") == [(30, 15, 3)]
    assert found_segments(data) == 30


@pytest.mark.slow
def test_a_dry_run_foretells_the_play_that_is_searched(tmp_path, data, monkeypatch):
    monkeypatch.setattr(estimates, "_SEARCH_SECONDS", 10**6)
    recipe = painted(tmp_path, segments=60)
    foretold = capture(recipe, data, "--dry-run").json["searched_ticks"]["grid"]
    assert not data.exists()
    capture(recipe, data)
    ((searched,),) = rows(data, "moments", "sum((measurements ->> 'searched_ticks')::INT)")
    assert foretold == pytest.approx(searched, rel=0.3)


def test_another_query_is_refused_unless_it_replaces_the_entry(tmp_path, data):
    capture(painted(tmp_path, segments=3), data)
    before, other = set(rows(data, "episodes", "episode_id")), painted(tmp_path, FAR.replace("9", "3"), 3)
    assert "where was" in capture(other, data, status=2).stderr
    capture(other, data, "--replace", "grid")
    assert found_segments(data) == 3
    assert not before & set(rows(data, "episodes", "episode_id"))


def test_strata_can_weight_the_axes_of_the_query(tmp_path, data):
    more = 'strata = { colour = "red", size = 1, Side = { left = 3, right = 1 } }\n'
    recipe = painted(tmp_path, FAR.replace("9", "5"), 8, more + 'extra = { split = "val", segments = 4 }')
    run_cli("run", recipe, "--out", data, "--workers", 0)
    sides = {(row["episode_id"], row["tick"], row["entity_id"]): row["x"] for row in rows_of(data, "entities")}
    strata = dict(rows(data, "episodes", "episode_id, stratum"))
    moments = rows(data, "moments", "episode_id, start_tick, subjects[1]")
    assert Counter((strata[moment[0]], sides[moment]) for moment in moments) == {
        ("colour=red,size=1,side=left", -5): 9,
        ("colour=red,size=1,side=right", 5): 3,
    }
    assert rows(data, "episodes", "DISTINCT split", "WHERE index > 100") == [("val",)]


def test_a_longer_play_is_searched_only_on_the_map_that_its_stratum_names(tmp_path, data):
    more = 'strata = { environment = "crypt" }'
    capture(combat(tmp_path, "SELECT episode_id, tick FROM world WHERE tick % 1400 = 1399 OR area > 0", 6, more), data)
    assert rows(data, "world", "DISTINCT environment", "WHERE tick = 0") == [("crypt",)]


def test_a_find_is_forked_like_any_episode(tmp_path, data):
    capture(combat(tmp_path, KNOCKED, 6, "forks = 2\nclip_ticks = 81"), data)
    assert rows(data, "episodes", "count(*), count(parent_id)") == [(6, 4)]
    lengths = dict(rows(data, "episodes", "episode_id, ticks"))
    assert all(start + 81 <= lengths[episode] for episode, start in rows(data, "moments", "episode_id, start_tick"))
    assert {one.segment_id for one in open_dataset(data).segments() if not one.episode.parent_id} <= {
        *knocked_offsets(data)
    }
    run_cli("verify", data, "--replay", "--workers", 0)


@pytest.mark.parametrize(
    ("query", "more", "words"),
    [
        (NEVER, "", "found nothing to keep in 1,"),
        ("SELECT episode_id, tick FROM events WHERE kind = 'Blocked'", "", "nothing named 'Blocked'. Did you mean"),
        (FAR.replace("9", "1"), 'strata = { side = "up" }', "such as side=left; side=right"),
        (RED, 'strata = { colour = ["red", "blue"] }', "had finds in colour=red"),
        ("SELECT episode_id, tick, 77 AS entity_id FROM world", "", "moments were of no use"),
    ],
)
def test_a_search_that_finds_nothing_stops_at_its_first_shard_and_says_why(query, more, words, tmp_path, data):
    ran = capture(painted(tmp_path, query, 500, f"search_ticks = 1000\n{more}"), data, status=1)
    assert words in ran.stderr
    assert len(files_of(data, "_meta/fail")) == 1
    assert not files_of(data, "entities/")


def test_a_query_that_holds_in_some_strata_is_recorded_in_those_and_passes_the_audit(tmp_path, data, monkeypatch):
    monkeypatch.setattr(searching, "_OWN_PLAYS", 3)
    more = 'strata = { size = [1, 2] }\nextra = { split = "val", segments = 6 }'
    whole = capture(painted(tmp_path, RED, 6, more), data).json
    assert rows(data, "segments", "stratum, count(*)", "GROUP BY ALL ORDER BY ALL") == [
        ("colour=red,size=1", 6),
        ("colour=red,size=2", 6),
    ]
    assert rows(data, "episodes", "DISTINCT split", "WHERE index > 100") == [("val",)]
    checks = run_cli("audit", data, "--workers", 0, "--json").json["checks"]
    values = {check["name"]: check["value"] for check in checks}
    assert (values["min_stratum_share"], values["min_stratum_segments"]) == (1, 6)
    monkeypatch.setattr(searching, "_BATCH_PLAYS", 5)
    capture(painted(tmp_path, RED, 2, more), tmp_path / "grown")
    assert capture(painted(tmp_path, RED, 6, more), tmp_path / "grown").json["fingerprint"] == whole["fingerprint"]


def test_a_find_that_moved_is_the_one_that_its_new_stratum_gives(tmp_path, monkeypatch):
    monkeypatch.setattr(searching, "_OWN_PLAYS", 3)
    plan, engine = plan_of(painted(tmp_path, f"{RED} AND episode_id % 4 = 0", 3)), load_engine("painting")
    (moved,) = next(searching.Search(engine, plan, plan.entries[0]).episodes([1])).episodes
    origin = {"seed": plan.entries[0].place(1).seed, "player": 0, "start_tick": 0}
    again = plan.entries[0].changed(
        extra=[{"stratum": moved.stratum, "split": moved.split, "segments": 1, "branch_of": origin}]
    )
    assert plan.entries[0].place(1).stratum["colour"] == "green"
    assert next(searching.Search(engine, plan, again).episodes([FIRST_EXTRA])).episodes[0].seed == moved.seed


@pytest.mark.parametrize(
    ("query", "more", "words"),
    [
        ("SELECT episode_id, tick FROM entities\nWHERE nope", "", "case.sql, line 2"),
        ("SELECT episode_id, start_tick AS tick FROM segments", "", "reads `segments`"),
        (FAR, 'strata = { sid = "left" }', "side"),
        (FAR, 'strata = { side = "a,b" }', "no comma"),
        (FAR, "strata = { side = [] }", "at least one"),
    ],
)
def test_a_bad_query_is_refused_before_any_work(query, more, words, tmp_path, data):
    assert words in capture(painted(tmp_path, query, more=more), data, status=2).stderr
    assert not data.exists()


@pytest.mark.slow
@pytest.mark.parametrize(("length", "shown_until"), [(400, 20), (20, 21)])
def test_a_game_shows_its_last_state_only_if_it_has_ended(length, shown_until, tmp_path, data):
    pytest.importorskip("pettingzoo")
    query_file(tmp_path, "SELECT episode_id, tick, entity_id FROM entities WHERE tick = 19")
    top = f'engine = "gymnasium:support.toy_games:Counter-v0"\nrules.arguments.Length = {length}\nsegment_ticks = 8\n'
    capture(write_recipe(tmp_path, top + entry("random_play", 8, WHERE + "parameters.ticks = 20")), data)
    assert found_segments(data) == 8
    assert rows(data, "segments", "max(start_tick + ticks)") == [(shown_until,)]


@pytest.mark.slow
def test_it_works_on_vizdoom(tmp_path, data):
    pytest.importorskip("vizdoom")
    query_file(tmp_path, "SELECT episode_id, tick, entity_id FROM entities WHERE category = 'Monster' AND tick > 40")
    capture(
        write_recipe(tmp_path, 'engine = "vizdoom"\nresolution = [160, 120]\n' + entry("vizdoom_play", 4, WHERE)), data
    )
    assert found_segments(data) == 4
    run_cli("verify", data, "--replay", "--workers", 0)


@pytest.mark.slow
def test_workers_change_nothing(tmp_path, data):
    recipe = combat(tmp_path, KNOCKED, 40)
    on_ray = run_cli_process("capture", recipe, "--out", tmp_path / "ray", "--workers", 1, "--json").json
    assert on_ray["fingerprint"] == capture(recipe, data).json["fingerprint"]


@pytest.mark.slow
def test_five_hundred_segments_are_all_confirmed_by_a_recount_on_over_a_hundred_maps(tmp_path, data):
    capture(combat(tmp_path, KNOCKED, 500, top=""), data)
    offsets = knocked_offsets(data)
    assert len(offsets) == len(rows_of(data, "segments")) == 500
    assert len({map_id for row in rows_of(data, "episodes") for map_id in row["map_ids"]}) >= 100
    assert min(Counter(offset // 8 for offset in offsets.values()).values()) > 60
    run_cli("audit", data, "--check", "--workers", 0)

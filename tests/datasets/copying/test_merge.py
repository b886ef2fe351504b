import shlex
from dataclasses import replace

import pytest

from isoloom.datasets.corpora.corpus import member_shards
from isoloom.datasets.loaders import ClipDataset
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.ledger import finish
from isoloom.datasets.storage.manifest import read_manifest, write_manifest
from isoloom.datasets.storage.store import Store
from support.damage import delete, flip_byte
from support.painted_datasets import begin_painted, painted_dataset, painted_episode, write_painted_shard
from support.painting_recipes import capture, entry, painting_recipe, rows
from support.pinned_datasets import FOLDER
from support.situations import query_file
from support.small_datasets import run_cli, write_recipe

GAME = 'resolution = [64, 48]\nsegment_ticks = 16\nframes = "on-demand"\nsplits = { val = 0.25, test = 0.25 }\n'
PORTAL = '[[mix]]\nscenario = "boss_portal"\nsegments = 4\nstrata = { phase = "arrival", environment = "crypt" }\n'
DRAWN = '''
from isoloom.scenarios import scenario

@scenario()
def room(stage):
    spots = stage.draw_map("""
        #######
        #.....#
        #..A..#
        #.....#
        #######
    """)
    hero = stage.spawn_hero("knight", at=spots["A"])
    stage.run(ticks=20)
    return stage.moment(stage.tick - 2, subjects=[hero])
'''


def merge(*data, out, status=0):
    return run_cli("merge", *data, "--out", out, "--json", status=status)


def replays(data):
    return run_cli("verify", data, "--replay", "--workers", 0, "--json").json["ok"]


def game(folder, name, top="", mix=PORTAL, pool=1):
    capture(write_recipe(folder, f"{GAME}map_pool = {pool}\n{top}\n{mix}"), folder / name, "--ignore-space")
    return folder / name


def painting(folder, name, *entries, top=""):
    capture(painting_recipe(folder, *entries, top=top), folder / name)
    return folder / name


def checks(data):
    return {check["name"]: check for check in run_cli("audit", data, "--json").json["checks"]}


def test_overlapping_subsets_give_the_union_of_their_segments(tmp_path):
    dataset = painted_dataset(tmp_path / "data", ticks=25)
    conditions = {
        "a": "start_tick = 0 OR (start_tick = 16 AND seed < 3)",
        "b": "start_tick > 0 AND seed > 0",
        "c": "seed = 0",
    }
    for name, condition in conditions.items():
        sql = f"SELECT episode_id, start_tick AS tick FROM segments JOIN episodes USING (episode_id) WHERE {condition}"
        run_cli("subset", tmp_path / "data", "--where", query_file(tmp_path, sql), "--out", tmp_path / name)
    a, b, c = (tmp_path / name for name in conditions)
    merged = merge(a, b, out=tmp_path / "ab").json
    assert rows(tmp_path / "ab", "segments") == sorted({*rows(a, "segments"), *rows(b, "segments")})
    assert merged["segments"] < sum(each["segments"] for each in merged["inputs"])
    assert rows(tmp_path / "ab", "entities") == rows(tmp_path / "data", "entities")
    assert replays(tmp_path / "ab")
    assert merge(b, a, b, out=tmp_path / "ba").json["fingerprint"] == merged["fingerprint"]
    assert merge(c, tmp_path / "ab", out=tmp_path / "all").json["fingerprint"] == dataset.fingerprint
    assert replays(tmp_path / "all")


@pytest.mark.slow
def test_a_parent_and_its_branches_come_together_again(small_dataset, tmp_path):
    for name, test in {"parents": "IS NULL", "branches": "IS NOT NULL"}.items():
        sql = f"SELECT episode_id, 0 AS tick, ticks FROM episodes WHERE parent_id {test}"
        options = "--scenario", "whiffed_attack", "--where", query_file(tmp_path, sql)
        run_cli("subset", small_dataset, *options, "--out", tmp_path / name)
    merge(tmp_path / "parents", tmp_path / "branches", out=tmp_path / "both")
    for table in ("episodes", "segments"):
        expected = rows(small_dataset, table, rest="WHERE scenario = 'whiffed_attack' ORDER BY ALL")
        assert rows(tmp_path / "both", table) == expected
    assert replays(tmp_path / "both")


def test_other_seeds_pools_and_shares_bring_their_maps_and_replay(tmp_path):
    one, out = game(tmp_path, "one", "seed = 1"), tmp_path / "out"
    capture(
        write_recipe(tmp_path, f"seed = 2\nmap_pool = 2\n{GAME.replace('0.25', '0.5', 1)}{PORTAL}"), tmp_path / "two"
    )
    merge(one, tmp_path / "two", out=out)
    for table, columns in (("episodes", "episode_id, split"), ("maps", "map_id, split, next_map_id")):
        assert rows(out, table, columns) == sorted(rows(one, table, columns) + rows(tmp_path / "two", table, columns))
    assert replays(out)
    assert checks(out)["max_leaked_maps"]["value"] == 0

    flip_byte(out / "art.bin")
    run_cli("verify", out, "--repair")
    delete(out / "maps/pool.parquet")
    assert "run its merge again" in run_cli("verify", out, "--repair", status=1).stderr
    merge(tmp_path / "two", one, out=out)
    assert replays(out)
    assert (
        "map_pool: 1 against 2"
        in merge(one, game(tmp_path, "larger", "seed = 1", pool=2), out=tmp_path / "no", status=2).stderr
    )


def test_worlds_that_differ_are_refused_by_name(tmp_path):
    one = painting(tmp_path, "one", entry(segments=2))
    other = painting(tmp_path, "other", entry(segments=2), top="seed = 1")
    manifest = read_manifest(Store(other))
    spec, options = manifest.spec, manifest.engine_options
    for message, changes in {
        "(engine: painting against other)": {"spec": replace(spec, name="other", rules_version=7)},
        "rules_version: 1 against 2": {"spec": replace(spec, rules_version=2)},
        "picture_version: 1 against 2": {"spec": replace(spec, picture_version=2)},
        "vocabulary.move": {"spec": replace(spec, vocabulary={**spec.vocabulary, "move": ("none", "right", "left")})},
        "rules.speed: unset against 3": {"engine_options": replace(options, rules={"speed": 3})},
        "holdout_environment: unset against crypt": {"engine_options": replace(options, holdout_environment="crypt")},
        "learned.simulator": {"engine_options": replace(options, learned={"simulator": "abc"})},
        "(art: ": {"art_digest": "0" * 64},
        "resolution: 16x16 against 32x16": {"resolution": (32, 16)},
    }.items():
        write_manifest(Store(other), replace(manifest, **changes))
        assert message in merge(one, other, out=tmp_path / "out", status=2).stderr
    bare = painting(tmp_path, "bare", entry(segments=2), top='seed = 1\nframes = "none"')
    assert 'frames = "stored" in' in merge(one, bare, out=tmp_path / "out", status=2).stderr
    fixtures = FOLDER / "format-1"
    assert "map 1: unset" in merge(fixtures / "dataset", fixtures / "imported", out=tmp_path / "out", status=2).stderr
    assert "two or more" in merge(one, out=tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


def test_one_episode_with_two_contents_is_refused(tmp_path):
    one, other = (painting(tmp_path, f"{n}", entry(segments=2), top=f"segment_ticks = {n}") for n in (8, 16))
    assert "with different rows or segments" in merge(one, other, out=tmp_path / "out", status=2).stderr
    longer = [painted_dataset(tmp_path / f"painted{ticks}", ticks=ticks).store.uri for ticks in (21, 22)]
    assert "with different rows or segments" in merge(*longer, out=tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


def test_entries_of_one_name_and_other_content_are_all_kept(tmp_path):
    one = painting(tmp_path, "one", entry("paint.py", 6, 'name = "case"\nsegment_ticks = 8'))
    other = painting(tmp_path, "other", entry("grid.py", 5, 'name = "case"\nsegment_ticks = 16'))
    out = tmp_path / "out"
    assert "'case' differ in `scenario`" in merge(one, other, out=out).stderr
    assert rows(out, "segments") == sorted(rows(one, "segments") + rows(other, "segments"))
    assert len(ClipDataset(out, 8, split=None, scenario="case")) == 6 + 2 * 5
    assert len(list(open_dataset(out).segments("grid"))) == 5
    assert len(run_cli("info", out, "--code", "--json").json["code"]) == 2
    assert replays(out)


def test_a_merge_shows_the_holes_of_its_inputs_and_a_top_up_fills_them_with_new_episodes(tmp_path):
    one = painting(tmp_path, "one", entry("grid.py", 2, 'name = "case"'), top="segment_ticks = 8")
    other = painting(tmp_path, "other", entry("paint.py", 1), top="seed = 1\naudit.min_stratum_segments = 2")
    merge(one, other, out=tmp_path / "both")
    report = run_cli("audit", tmp_path / "both", "--top-up", tmp_path / "more.toml", "--json").json
    assert any(row["status"] == "empty" for row in report["mix"]["strata"]["rows"])
    for command in report["top_up"]["command"].split(" && "):
        run_cli(*shlex.split(command)[1:], "--workers", 0)
    filled, after = open_dataset(tmp_path / "both-with-more"), checks(tmp_path / "both-with-more")
    assert (after["min_stratum_segments"]["status"], after["min_stratum_segments"]["threshold"]) == ("pass", 2)
    assert filled.totals().segments == report["totals"]["segments"] + report["top_up"]["segments"]
    assert {(each.scenario, each.ticks) for each in filled.segments()} == {
        (each.scenario, each.ticks) for data in (one, other) for each in open_dataset(data).segments()
    }
    assert len(list(filled.segments("case"))) == len(list(filled.segments("grid"))) > 2


def test_a_corpus_of_a_merge_has_episodes_with_no_recipe_and_pairs_no_odd_segments(tmp_path):
    painted_dataset(tmp_path / "unplanned", shards=(2,), size=(16, 16))
    even = painting(tmp_path, "even", entry("grid.py", 2))
    odd = painting(tmp_path, "odd", entry("grid.py", 2), top='seed = 1\nsegment_ticks = 9\ncorpora = "simulator"')
    merge(tmp_path / "unplanned", even, odd, out=tmp_path / "out")
    merged = open_dataset(tmp_path / "out")
    for kind, entries in {"simulator": ["grid", "grid", "paint"], "renderer": ["paint"]}.items():
        assert [merged.shard(name).summary.entry for name in member_shards(merged, kind)] == entries
    assert replays(tmp_path / "out")


def test_shards_of_one_name_are_all_kept_and_a_map_in_two_splits_is_refused(tmp_path):
    def written(name, episode):
        store, manifest = begin_painted(tmp_path / name)
        write_painted_shard(store, manifest, [replace(episode, index=0)], "same")
        finish(store, complete=True)
        return tmp_path / name

    one, other = written("one", painted_episode(4)), written("other", painted_episode(9))
    assert merge(one, other, out=tmp_path / "out").json["episodes"] == 2
    assert replays(tmp_path / "out")
    tested = written("tested", replace(painted_episode(4), episode_id=1, split="test"))
    assert f"is in train of {one}, and in test of {tested}" in merge(one, tested, out=tmp_path / "no", status=2).stderr


@pytest.mark.slow
def test_a_drawn_map_stays_in_its_split_unless_both_recipes_share_it(tmp_path):
    write_recipe(tmp_path, DRAWN, "room.py")
    train, test, shared, also_shared = (
        game(tmp_path, f"{seed}", f'seed = {seed}\nfixed_map_split = "{split}"', entry("room.py", 4))
        for seed, split in enumerate(("train", "test", "shared", "shared"))
    )
    assert "The map that room draws is in train" in merge(train, test, out=tmp_path / "no", status=2).stderr
    run_cli("subset", shared, "--split", "test", "--out", tmp_path / "held")
    merge(train, tmp_path / "held", out=tmp_path / "no", status=2)
    merge(tmp_path / "held", also_shared, out=tmp_path / "out")
    assert checks(tmp_path / "out")["max_leaked_maps"]["value"] == 0


@pytest.mark.slow
def test_a_subset_keeps_tolerances_and_a_merge_every_threshold(tmp_path):
    audit = "audit = { max_idle_segments = 0.9, min_stratum_segments = 2, min_yield = %s }"
    one, other = (painting(tmp_path, f"{n}", entry(segments=4), top=f"seed = {n}\n{audit % (n / 10)}") for n in (1, 2))
    merge(one, other, out=tmp_path / "both")
    run_cli("subset", one, "--out", tmp_path / "part")
    names = "max_idle_segments", "min_stratum_segments", "min_yield"
    for data, limits in {"both": [0.9, 2, 0.1], "part": [0.9, 1, 0.1]}.items():
        found = checks(tmp_path / data)
        assert [found[name]["threshold"] for name in names] == limits


@pytest.mark.slow
def test_a_merge_of_two_seeds_made_on_ray_trains_and_evaluates(tmp_path):
    mix = '[[mix]]\nscenario = "full_roster_combat"\nsegments = 128\nforks = 1\n'
    one, other = (game(tmp_path, f"{seed}", f"seed = {seed}", mix + PORTAL) for seed in (1, 2))
    run_cli("tokenize", one, "--workers", 0)
    out, models = tmp_path / "out", tmp_path / "models"
    run_cli("merge", one, other, "--out", out, "--workers", 1)
    config = "--config", FOLDER / "format-1/recipes/training.toml"
    run_cli("train", "simulator", out, "--out", models, *config, "--steps", 2)
    effort = "--samples", 8, "--runs", 1, "--seconds", 1, "--branches", 4, "--clips", 0
    run_cli("eval", "simulator", out, "--models", models, *effort)

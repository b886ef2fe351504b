import pytest

from support.auditing import database, failures, figures_of, rewrite
from support.painting_engine import SCENARIO
from support.small_datasets import run_cli, write_recipe


def top_up(data, *options):
    recipe = data.parent / "more" / "top-up.toml"
    result = run_cli("audit", data, "--top-up", recipe, "--json", *options).json
    run_cli("capture", recipe, "--out", data, "--workers", 0)
    return result


def test_recording_the_top_up_clears_a_thin_stratum_and_adds_nothing_else(tmp_path):
    recipe = """
        frames = "none"
        map_pool = 2
        audit = { min_stratum_segments = 2 }
        mix = [{ scenario = "wall_push", segments = 7, strata = { direction = "n" } }]
    """
    data = tmp_path / "data"
    run_cli("capture", write_recipe(tmp_path, recipe), "--out", data, "--workers", 0)
    counts = "SELECT stratum, count(*) FROM segments GROUP BY 1"
    thin = [stratum for stratum, count in database(data).sql(counts).fetchall() if count < 2]
    earlier = set(database(data).sql("SELECT segment_id FROM segments").fetchall())

    before = top_up(data)
    assert len(thin) == before["top_up"]["segments"] == 3
    assert all(stratum in failures(before)["min_stratum_segments"] for stratum in thin)
    assert [count for _, count in database(data).sql(counts).fetchall()] == [2] * 5
    assert earlier < set(database(data).sql("SELECT segment_id FROM segments").fetchall())
    assert figures_of(data)["verdict"]["passed"]


def test_a_top_up_fills_empty_strata_in_each_split(tmp_path):
    recipe = f"""
        engine = "painting"
        resolution = [32, 24]
        splits = {{ train = 0.5, val = 0.0, test = 0.5 }}
        mix = [{{ scenario = {SCENARIO!r}, segments = 4 }}]
    """
    data, wanted = tmp_path / "data", "min_split_segments=4"
    run_cli("capture", write_recipe(tmp_path, recipe), "--out", data, "--workers", 0)
    assert "min_split_segments" in failures(top_up(data, "--threshold", wanted))
    counts = database(data).sql("SELECT count(*) FROM segments GROUP BY stratum, split").fetchall()
    assert counts == [(4,)] * 4 and figures_of(data, wanted)["verdict"]["passed"]


def test_a_top_up_asks_for_a_lost_skill_and_is_recorded_once_the_damage_is_repaired(copy):
    lost = tuple(
        row[0] for row in database(copy).sql("SELECT episode_id FROM events WHERE skill = 'rime_burst'").fetchall()
    )
    rewrite(copy, ["events"], f"FROM rows WHERE episode_id NOT IN {lost}", "stratified*")
    recipe = copy.parent / "more.toml"
    asked = run_cli("audit", copy, "--top-up", recipe, "--json").json["top_up"]
    assert asked["not_addressed"] == ["Damaged files"]
    record = ("capture", recipe, "--out", copy, "--workers", 0)
    assert "verify --repair" in run_cli(*record, status=1).stderr
    run_cli("verify", copy, "--repair", "--workers", 0)
    run_cli(*record)
    casting = database(copy).sql("SELECT DISTINCT episode_id FROM events WHERE skill = 'rime_burst'").fetchall()
    assert {row[0] for row in casting} > set(lost)
    assert "min_skill_casts" not in failures(figures_of(copy))


def test_a_top_up_does_not_overwrite_another_file(sound, tmp_path):
    mine = write_recipe(tmp_path, "seed = 1")
    assert str(mine) in run_cli("audit", sound, "--top-up", mine, status=2).stderr
    assert mine.read_text() == "seed = 1"


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("min_stratum_segment=3", "Did you mean 'min_stratum_segments'"),
        ("min_yield=2", "less than or equal to 1"),
        ("max_leaked_maps", "max_leaked_maps=VALUE"),
        ("require_all=skills", "'skill'"),
    ],
)
def test_a_bad_threshold_is_refused_with_its_cause(sound, setting, words):
    assert words in run_cli("audit", sound, "--threshold", setting, status=2).stderr
